package function

import (
	"bytes"
	"regexp"
	"strings"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/match"
)

// SearchName is the name of the function that finds words.
const SearchName = "search"

func patterns() []*Scalar {
	test := func(name string, compile func([]byte, match.Case) (*match.Pattern, error), c match.Case) *Scalar {
		return &Scalar{Name: name, Args: []column.Type{text, text}, Result: boolean,
			Compile: func(pattern []byte) (*match.Pattern, error) { return compile(pattern, c) }}
	}
	return []*Scalar{
		test("~~", match.Like, match.ExactCase), test("~~*", match.Like, match.AnyCase),
		test("~", match.Regexp, match.ExactCase), test("~*", match.Regexp, match.AnyCase), test("regexp_like", match.Regexp, match.ExactCase),
		{Name: SearchName, Args: []column.Type{text, text}, Result: boolean, Compile: match.Search},
		define("like_escape", text, eachValue(likeEscape), text, text),
		prepared("substring", text, []int{1}, extractMatch, text, text),
		prepared("regexp_replace", text, []int{1, 2}, replaceMatches, text, text, text),
		prepared("regexp_replace", text, []int{1, 2, 3}, replaceMatches, text, text, text, text),
	}
}

func matching(pattern *match.Pattern) Kernel {
	return func(c Context, args []*column.Vector, out *column.Vector) error {
		pattern.MatchAll(out.SetWords(args[0].N), c.Flat(args[0]))
		return nil
	}
}

// likeEscape rewrites a pattern with an ESCAPE clause to one that escapes with a backslash.
func likeEscape(args []column.Value) (column.Value, error) {
	escape := []rune(string(args[1].Bytes))
	if len(escape) > 1 {
		return column.Value{}, badArgument("ESCAPE takes one character, or none")
	}
	var out []rune
	escaped := false
	for _, r := range string(args[0].Bytes) {
		switch {
		case escaped:
			out, escaped = append(out, r), false
		case len(escape) == 1 && r == escape[0]:
			out, escaped = append(out, '\\'), true
		case r == '\\':
			out = append(out, r, r)
		default:
			out = append(out, r)
		}
	}
	return column.TextValue(string(out)), nil
}

// extractMatch gives what the first group matches, or the whole match if there is no group.
func extractMatch(fixed []column.Value) (Kernel, error) {
	re, err := match.Compile(fixed[0].Bytes, match.ExactCase)
	if err != nil {
		return nil, err
	}
	group := 2 * min(re.NumSubexp(), 1)
	return eachValue(func(args []column.Value) (column.Value, error) {
		found := re.FindSubmatchIndex(args[0].Bytes)
		if found == nil || found[group] < 0 {
			return column.Value{}, nil
		}
		return textOf(args[0].Bytes[found[group]:found[group+1]]), nil
	}), nil
}

var replacementSyntax = regexp.MustCompile(`\\[1-9&\\]|\$`)

func replaceMatches(fixed []column.Value) (Kernel, error) {
	var flags []byte
	if len(fixed) == 3 {
		flags = fixed[2].Bytes
	}
	if len(bytes.Trim(flags, "gi")) > 0 {
		return nil, badArgument("regexp_replace has the flags g and i, not %q", flags)
	}
	re, err := match.Compile(fixed[0].Bytes, match.Case(bytes.ContainsRune(flags, 'i')))
	if err != nil {
		return nil, err
	}
	count := 1 - 2*int(column.Bit(bytes.ContainsRune(flags, 'g')))
	template := []byte(replacementSyntax.ReplaceAllStringFunc(string(fixed[1].Bytes), func(s string) string {
		switch s {
		case `\\`:
			return `\`
		case "$":
			return "$$"
		}
		return "${" + strings.Replace(s[1:], "&", "0", 1) + "}"
	}))
	return eachRow(func(c Context, args []column.Value, out *column.Vector) error {
		b, copied := args[0].Bytes, 0
		for _, found := range re.FindAllSubmatchIndex(b, count) {
			out.Data, copied = re.Expand(append(out.Data, b[copied:found[0]]...), template, b, found), found[1]
			if err := c.Fits(len(out.Data)); err != nil {
				return err
			}
		}
		out.AppendBytes(b[copied:])
		return nil
	}), nil
}
