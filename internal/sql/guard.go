package sql

import (
	"github.com/sqlc-dev/oliphant/ast"

	"github.com/varve-db/varve/internal/fault"
)

const (
	// maxChain bounds the tokens of the expressions that are open at any point, and so how deep the parser's stack gets.
	maxChain = 10_000
	// maxRereads bounds the tokens that the parser may read. Where brackets open
	// before SELECT, it tries each as the start of a subquery, and then starts over.
	maxRereads = 2_000_000
)

// guard refuses text that would take the parser too much time or stack.
func (s *source) guard(maxNesting int) error {
	type level struct {
		opener         ast.Token
		chain, rereads int
	}
	open := []level{{rereads: 1}}
	chain, work, run := 0, 0, 0
	for i, t := range s.tokens {
		top := &open[len(open)-1]
		chain, work = chain+1, work+top.rereads
		kind := t.Token
		if t.KeywordKind != ast.KeywordKind_NO_KEYWORD && s.isLabel(i) {
			kind = ast.Token_IDENT
		}
		switch kind {
		case ast.Token_ASCII_40, ast.Token_ASCII_91, ast.Token_CASE:
			open = append(open, level{kind, chain, top.rereads})
		case ast.Token_ASCII_41, ast.Token_ASCII_93, ast.Token_END_P:
			if len(open) > 1 && (kind == ast.Token_END_P) == (top.opener == ast.Token_CASE) {
				chain, open = top.chain, open[:len(open)-1]
			}
		case ast.Token_ASCII_44, ast.Token_ASCII_59, ast.Token_OR, ast.Token_WHEN:
			chain = top.chain
		case ast.Token_SELECT, ast.Token_VALUES, ast.Token_WITH, ast.Token_TABLE:
			// What is inside the nth of these brackets, even after the subquery, may be read n times.
			for n := range run {
				open[len(open)-run+n].rereads *= n + 1
			}
		}
		if run++; t.Token != ast.Token_ASCII_40 {
			run = 0
		}
		var problem *fault.Error
		switch {
		case len(open)-1 > maxNesting:
			problem = fault.Invalid.New("too_deep", "the query nests more than %d levels deep (--max-nesting)", maxNesting)
		case chain > maxChain:
			problem = fault.Invalid.New("too_deep", "an expression is more than %d tokens long; use IN, or split it up", maxChain)
		case work > maxRereads:
			problem = fault.Invalid.New("too_deep", "the query nests subqueries in too many extra brackets")
		default:
			continue
		}
		return fault.At(problem, int(t.Start))
	}
	return nil
}

// isLabel reports whether a keyword serves as a name: in a dotted one, or after AS.
func (s *source) isLabel(i int) bool {
	return i > 0 && (s.tokens[i-1].Token == ast.Token_ASCII_46 || s.tokens[i-1].Token == ast.Token_AS) ||
		i+1 < len(s.tokens) && s.tokens[i+1].Token == ast.Token_ASCII_46
}
