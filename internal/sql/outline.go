package sql

import (
	"strings"

	"github.com/sqlc-dev/oliphant"
	"github.com/sqlc-dev/oliphant/ast"
)

// Outline cuts text into statements without parsing it, each as its tokens. It reports whether the last has its semicolon.
// The statements are nil if the text cannot be cut into tokens.
func Outline(text string) (statements [][]string, ended bool) {
	scanned, err := oliphant.Scan(text)
	if err != nil { // more text may close a quote or a comment, but mends nothing else
		return nil, !strings.Contains(err.Error(), "unterminated")
	}
	statements, ended = [][]string{}, true
	for _, t := range scanned.Tokens {
		switch {
		case t.Token == ast.Token_SQL_COMMENT || t.Token == ast.Token_C_COMMENT:
		case t.Token == ast.Token_ASCII_59:
			ended = true
		case ended:
			statements, ended = append(statements, nil), false
			fallthrough
		default:
			statements[len(statements)-1] = append(statements[len(statements)-1], text[t.Start:t.End])
		}
	}
	return statements, ended
}

// Spell returns a name as a query must write it.
func Spell(name string) string {
	if scanned, err := oliphant.Scan(name); err == nil && len(scanned.Tokens) == 1 && scanned.Tokens[0].KeywordKind >= ast.KeywordKind_TYPE_FUNC_NAME_KEYWORD {
		return `"` + name + `"`
	}
	return quoted(name)
}
