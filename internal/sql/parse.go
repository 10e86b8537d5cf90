package sql

import (
	"errors"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/sqlc-dev/oliphant"
	"github.com/sqlc-dev/oliphant/ast"
	"github.com/sqlc-dev/oliphant/parser"

	"github.com/varve-db/varve/internal/budget"
	"github.com/varve-db/varve/internal/fault"
)

// A Statement is one parsed statement.
type Statement struct {
	node    *ast.Node
	rule    *ruleStmt // for which the node is empty
	at, end int
	*source
}

// A source is SQL text and its tokens. PostgreSQL's parser folds the
// case of names and cuts long ones short, so names are read from here.
type source struct {
	text   string
	tokens []*ast.ScanToken
}

// Parse parses statements. It refuses them all if one is of a kind that cannot be run.
func Parse(text string, limits budget.Limits) ([]*Statement, error) {
	if len(text) > int(limits.MaxSQLSize) {
		return nil, fault.TooLarge.New("sql_too_large", "the SQL text is longer than %v (--max-sql-size)", limits.MaxSQLSize)
	}
	if at := strings.IndexByte(text, 0); at >= 0 || !utf8.ValidString(text) {
		return nil, fault.At(fault.Invalid.New("syntax_error", "SQL must be UTF-8 text without NUL characters"), at)
	}
	// A byte-order mark becomes spaces, so that positions hold.
	if rest, marked := strings.CutPrefix(text, "\ufeff"); marked {
		text = "   " + rest
	}
	scanned, err := oliphant.Scan(text)
	if err != nil {
		return nil, syntaxError(err, text)
	}
	src := &source{text, slices.DeleteFunc(scanned.Tokens, func(t *ast.ScanToken) bool {
		return t.Token == ast.Token_SQL_COMMENT || t.Token == ast.Token_C_COMMENT
	})}
	for i, t := range src.tokens {
		if word := src.spelling(i); len(word) > 3 && strings.EqualFold(word[:3], `U&"`) {
			return nil, unsupported("a name with Unicode escapes", int(t.Start))
		}
	}
	if err := src.guard(limits.MaxNesting); err != nil {
		return nil, err
	}
	masked := src.masked()
	rules, err := src.rules(masked)
	if err != nil {
		return nil, err
	}
	tree, err := oliphant.Parse(string(masked))
	if err != nil {
		return nil, src.hint(syntaxError(err, string(masked)))
	}
	var statements []*Statement
	for _, raw := range tree.Stmts {
		s := &Statement{node: raw.Stmt, at: int(src.tokens[src.tokenAt(int(raw.StmtLocation))].Start), end: len(text), source: src}
		if raw.StmtLen > 0 {
			s.end = int(raw.StmtLocation + raw.StmtLen)
		}
		if s.rule = rules[s.at]; s.rule != nil {
			if s.rule.condition, err = src.onlyWhere(s.node, s.rule.where, s.rule.do); err != nil {
				return nil, err
			}
			s.node, s.end = new(ast.Node), int(src.tokens[s.rule.last].End)
		}
		if s.binder() == nil {
			return nil, s.refuse()
		}
		statements = append(statements, s)
	}
	return statements, nil
}

func syntaxError(err error, text string) *fault.Error {
	e := fault.Invalid.New("syntax_error", "%.300s", err.Error())
	if parsed, ok := errors.AsType[*parser.Error](err); ok && parsed.Cursorpos > 0 {
		e.Position = len(string([]rune(text)[:min(parsed.Cursorpos-1, utf8.RuneCountInString(text))])) + 1
	}
	return e
}

// hint adds the usual cure to an error at a reserved word.
func (s *source) hint(e *fault.Error) error {
	if i := s.tokenAt(e.Position - 1); e.Position > 0 && i < len(s.tokens) && s.tokens[i].Token == ast.Token_DO && strings.HasSuffix(e.Message, `";"`) {
		e.Message = "syntax error: the condition is not complete at DO"
	} else if e.Position > 0 && i < len(s.tokens) && s.tokens[i].KeywordKind >= ast.KeywordKind_TYPE_FUNC_NAME_KEYWORD {
		e.Message += "; if that is the name of a field, put it in double quotes"
	}
	return e
}

// tokenAt returns the number of the first token at or after an offset.
func (s *source) tokenAt(offset int) int {
	i, _ := slices.BinarySearchFunc(s.tokens, offset, func(t *ast.ScanToken, offset int) int { return int(t.Start) - offset })
	return i
}

func (s *source) spelling(i int) string { return s.text[s.tokens[i].Start:s.tokens[i].End] }

// masked returns the text with each reserved word that starts a dotted name,
// such as user.id, overwritten by a plain name of the same length.
func (s *source) masked() []byte {
	text := []byte(s.text)
	for i, t := range s.tokens[:max(len(s.tokens)-1, 0)] {
		if next := s.tokens[i+1]; t.KeywordKind != ast.KeywordKind_NO_KEYWORD && next.Token == ast.Token_ASCII_46 && next.Start == t.End {
			copy(text[t.Start:], strings.Repeat("x", int(t.End-t.Start)))
		}
	}
	s.maskArchives(text)
	return text
}

// A name is one part of a dotted name, as it was typed.
type name struct {
	text   string
	quoted bool
}

// names reads a dotted name of so many parts that starts at an offset.
func (s *source) names(offset int32, parts int) []name {
	var names []name
	for i := s.tokenAt(int(offset)); len(names) < parts && i < len(s.tokens); i += 2 {
		word := s.spelling(i)
		if inner, quoted := strings.CutPrefix(word, `"`); quoted {
			names = append(names, name{strings.ReplaceAll(inner[:len(inner)-1], `""`, `"`), true})
		} else {
			names = append(names, name{text: word})
		}
	}
	return names
}

// refuse names a statement that cannot be run by its leading keywords.
func (s *Statement) refuse() error {
	i := s.tokenAt(s.at)
	words := strings.ToUpper(s.spelling(i))
	if verb := words; verb == "CREATE" || verb == "ALTER" || verb == "DROP" {
		for _, j := range []int{i + 1, i + 2} {
			if j < len(s.tokens) && s.tokens[j].KeywordKind != ast.KeywordKind_NO_KEYWORD && (j == i+1 || strings.HasSuffix(words, "MATERIALIZED")) {
				words += " " + strings.ToUpper(s.spelling(j))
			}
		}
	}
	return unsupported(words, s.at)
}

func unsupported(what string, at int) error {
	return fault.At(fault.Invalid.New("unsupported", "%s is not supported", what), at)
}
