package sql

import (
	"slices"
	"strconv"
	"strings"

	"github.com/sqlc-dev/oliphant"
	"github.com/sqlc-dev/oliphant/ast"

	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/schema"
)

// PostgreSQL's grammar has other rules than these, so they are read from the tokens. Its parser is shown only the condition:
//
//	CREATE RULE noise ON logs WHERE level = 'debug' DO EXCLUDE
//	SELECT                    WHERE level = 'debug' ;

// A ruleStmt is a CREATE RULE or a DROP RULE, unless it has a version.
type ruleStmt struct {
	version *NameVersion

	schema.Rule
	drop, replace, ifExists bool
	table, to, before       located
	nameAt, matchingAt      int
	withAt                  int
	fieldsAt                []int

	// These number tokens. Where is that of DO if there is no condition.
	first, where, do, last int
	condition              *ast.Node
}

// A located is a dotted name, and its offset.
type located struct {
	parts []name
	at    int
}

// A ruleReader reads the tokens from next up to end.
type ruleReader struct {
	*binder
	next, end int
}

// rules reads the statements about rules, and overwrites them in the text that the parser is to see.
func (s *source) rules(masked []byte) (rules map[int]*ruleStmt, err error) {
	b := &binder{source: s}
	for first := 0; first < len(s.tokens) && err == nil; {
		r := &ruleReader{b, first, b.seek(first, ast.Token_ASCII_59)}
		var stmt *ruleStmt
		if err = attempt(func() { stmt = r.statement() }); stmt != nil {
			at, end := int(s.tokens[first].Start), int(s.tokens[stmt.last].End)
			where, do := int(s.tokens[stmt.where].Start), int(s.tokens[stmt.do].Start)
			copy(masked[at:where], "SELECT"+strings.Repeat(" ", where-at))
			copy(masked[do:end], ";"+strings.Repeat(" ", end-do))
			if rules == nil {
				rules = map[int]*ruleStmt{}
			}
			rules[at] = stmt
		}
		first = r.end + 1
	}
	return rules, err
}

func (r *ruleReader) offset() int {
	if r.next < len(r.tokens) {
		return int(r.tokens[r.next].Start)
	}
	return len(r.text)
}

// accept passes over some words, if they come next.
func (r *ruleReader) accept(words ...string) bool {
	for i, word := range words {
		if r.next+i >= r.end || !strings.EqualFold(r.spelling(r.next+i), word) {
			return false
		}
	}
	r.next += len(words)
	return true
}

func (r *ruleReader) expect(found bool, what string) {
	if found {
		return
	} else if r.next < r.end {
		r.fail(r.offset(), "syntax_error", "syntax error at or near %s; expected %s", fault.Quote(r.spelling(r.next)), what)
	}
	r.fail(r.offset(), "syntax_error", "syntax error at end of input; expected %s", what)
}

func (r *ruleReader) comes(kind ast.Token) bool {
	return r.next < r.end && r.tokens[r.next].Token == kind
}

// word reads one part of a name. Some keywords would more likely mean that the name was left out.
func (r *ruleReader) word(what string) name {
	keyword := r.next < r.end && r.tokens[r.next].KeywordKind != ast.KeywordKind_NO_KEYWORD
	r.expect(r.comes(ast.Token_IDENT) || keyword && (r.isLabel(r.next) ||
		!slices.Contains([]ast.Token{ast.Token_ON, ast.Token_WHERE, ast.Token_DO, ast.Token_WITH, ast.Token_TO}, r.tokens[r.next].Token)), what)
	r.next++
	return r.names(r.tokens[r.next-1].Start, 1)[0]
}

func (r *ruleReader) dotted(what string) located {
	n := located{at: r.offset()}
	for more := true; more; more = r.accept(".") {
		n.parts = append(n.parts, r.word(what))
	}
	return n
}

func (r *ruleReader) field(stmt *ruleStmt) {
	n := r.dotted("the name of a field")
	stmt.Fields, stmt.fieldsAt = append(stmt.Fields, schema.FieldName{Name: joined(n.parts).text, Quoted: joined(n.parts).quoted}), append(stmt.fieldsAt, n.at)
}

func (r *ruleReader) quotedText(what string) string {
	r.expect(r.comes(ast.Token_SCONST), what+" in single quotes")
	tree, err := oliphant.Parse("SELECT " + r.spelling(r.next))
	r.check(err, r.offset())
	r.next++
	return tree.Stmts[0].Stmt.GetSelectStmt().TargetList[0].GetResTarget().Val.GetAConst().GetSval().GetSval()
}

// statement returns nil for one that is not about a rule or a version.
func (r *ruleReader) statement() *ruleStmt {
	stmt := &ruleStmt{first: r.next, last: r.end - 1}
	if stmt.version = r.version(); stmt.version != nil {
		stmt.where, stmt.do = stmt.last, stmt.last
		return stmt
	}
	stmt.drop, stmt.replace = r.accept("DROP", "RULE"), r.accept("CREATE", "OR", "REPLACE", "RULE")
	if stmt.drop && stmt.replace {
		r.fail(int(r.tokens[stmt.first+2].Start), "syntax_error", "expected the name of a rule")
	} else if !stmt.drop && !stmt.replace && !r.accept("CREATE", "RULE") {
		return nil
	}
	stmt.ifExists = stmt.drop && r.accept("IF", "EXISTS")
	stmt.nameAt = r.offset()
	stmt.Name = r.word("the name of a rule").declared()
	r.expect(r.accept("ON"), "ON and a table")
	stmt.table = r.dotted("the name of a table")
	if stmt.where, stmt.do = stmt.last, stmt.last; !stmt.drop {
		r.condition(stmt)
		r.action(stmt)
		stmt.Text = r.text[r.tokens[stmt.do+1].Start:r.tokens[r.next-1].End]
		if r.accept("BEFORE") {
			stmt.before.at = r.offset()
			stmt.before.parts = []name{r.word("the name of a rule")}
		}
	}
	r.expect(r.next == r.end, "the end of the statement")
	return stmt
}

func (r *ruleReader) condition(stmt *ruleStmt) {
	if stmt.where = r.next; r.accept("WHERE") {
		r.expect(r.next < r.end && (!r.comes(ast.Token_DO) || r.isLabel(r.next)), "a condition")
		for r.next < r.end && (!r.comes(ast.Token_DO) || r.isLabel(r.next)) {
			r.next++
		}
		stmt.Where = r.text[r.tokens[stmt.where+1].Start:r.tokens[r.next-1].End]
	}
	stmt.do = r.next
	r.expect(r.accept("DO"), "DO and an action, after any WHERE")
}

func (r *ruleReader) action(stmt *ruleStmt) {
	switch {
	case r.accept("KEEP"):
		stmt.Action = schema.Keep
	case r.accept("EXCLUDE"):
		stmt.Action = schema.Exclude
	case r.accept("ROUTE"):
		r.expect(r.accept("TO"), "TO and a table")
		stmt.Action, stmt.to = schema.Route, r.dotted("the name of a table")
	case r.accept("SAMPLE"):
		r.expect(r.accept("1", "/") && r.next < r.end, "a share such as 1/10")
		stmt.Action = schema.Sample
		if stmt.Rate, _ = strconv.ParseInt(r.spelling(r.next), 10, 64); stmt.Rate < 2 || stmt.Rate > maxRate {
			r.fail(r.offset(), "invalid_value", "SAMPLE keeps from 1/2 to 1/%d", maxRate)
		}
		if r.next++; r.accept("BY") {
			r.field(stmt)
		}
	case r.accept("REDACT"):
		r.redaction(stmt)
	default:
		r.expect(false, "KEEP, EXCLUDE, SAMPLE, ROUTE TO or REDACT")
	}
}

func (r *ruleReader) redaction(stmt *ruleStmt) {
	stmt.Action, stmt.With = schema.Redact, new(schema.Redacted)
	for more := !r.accept("*"); more; more = r.accept(",") {
		r.field(stmt)
	}
	if r.accept("MATCHING") {
		stmt.matchingAt = r.offset()
		stmt.Matching = r.quotedText("a regular expression")
	} else {
		r.expect(stmt.Fields != nil, "MATCHING after *")
	}
	if !r.accept("WITH") {
		return
	} else if stmt.withAt = r.offset(); stmt.matchingAt == 0 && r.accept("NULL") {
		stmt.With = nil
		return
	}
	stmt.With = new(r.quotedText("the text to put in its place"))
}
