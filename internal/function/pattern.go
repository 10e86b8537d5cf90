package function

import (
	"bytes"
	"unicode/utf8"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/match"
	"github.com/varve-db/varve/internal/token"
)

var patternManual = Topic{"Search and patterns", "", []Entry{
	{"search(text, words), search(words)", "Whether a text, or any field, has these whole words next to each other, in any case. A `*` at the end matches a prefix.", "search(message, 'TIMED out') FROM logs", "true"},
	{"pattern(text)", "The text with `<*>` for each number, hex string, address, time or UUID. Group by it to see the kinds of message.", "pattern('user42 at 10.0.0.7:443 took 1.5ms')", "user<*> at <*> took <*>ms"},
	{"text LIKE pattern, text ILIKE pattern, text ~~ pattern, text ~~* pattern", "Whether the whole text matches, where `%` is any text and `_` one character; `ILIKE` in any case.", "'Error 5' ILIKE 'error _'", "true"},
	{"text SIMILAR TO pattern", "`LIKE` with the alternatives, repeats and classes of a regular expression.", "'abc' SIMILAR TO '(a|b)%'", "true"},
	{"… ESCAPE character, like_escape(pattern, character), similar_to_escape(pattern [, character])", "Gives a pattern another escape than the backslash.", "'5%' LIKE '5!%' ESCAPE '!'", "true"},
}}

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
		Define("similar_to_escape", text, similarEscape, text), Define("similar_to_escape", text, similarEscape, text, text),
		define("pattern", text, mask, text),
		ofRegexp(prepared("substring", text, []int{1}, extractMatch, text, text)),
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
	return eachRow(func(c Context, args []column.Value, out *column.Vector) error {
		found, err := c.firstMatch(re, args[0].Bytes)
		if found == nil || found[group] < 0 {
			out.AppendNull()
		} else {
			out.AppendBytes(args[0].Bytes[found[group]:found[group+1]])
		}
		return err
	}), nil
}

// similarEscape rewrites the pattern of SIMILAR TO as a regular expression.
func similarEscape(args []column.Value) (column.Value, error) {
	escape := []rune{'\\'}
	if len(args) > 1 {
		if escape = bytes.Runes(args[1].Bytes); len(escape) > 1 {
			return column.Value{}, badArgument("ESCAPE takes one character, or none")
		}
	}
	out := []byte("^(?:")
	escaped, brackets := false, 0
	for _, r := range string(args[0].Bytes) {
		switch {
		case escaped && r < utf8.RuneSelf:
			out, escaped = append(out, '\\', byte(r)), false
		case !escaped && len(escape) == 1 && r == escape[0]:
			escaped = true
		case r == '\\' || brackets == 0 && (r == '.' || r == '^' || r == '$'):
			out = append(out, '\\', byte(r))
		case brackets == 0 && r == '%':
			out = append(out, ".*"...)
		case brackets == 0 && r == '_':
			out = append(out, '.')
		default:
			brackets = max(brackets+int(column.Bit(r == '[')-column.Bit(r == ']')), 0)
			out, escaped = utf8.AppendRune(out, r), false
		}
	}
	return textOf(append(out, ")$"...)), nil
}

func mask(c Context, args []*column.Vector, out *column.Vector) error {
	var cutter token.Cutter
	return building(func(_ Context, dst []byte, args []column.Value) ([]byte, error) {
		cutter.Variables, cutter.Keys = cutter.Variables[:0], cutter.Keys[:0]
		cutter.Cut(args[0].Bytes)
		return token.AppendMasked(dst, cutter.Template), nil
	})(c, args, out)
}
