package function

import (
	"bytes"
	"cmp"
	"regexp"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/match"
)

// A search is one row's call of a function of a regular expression.
type search struct {
	*expression
	text, replacement    []byte
	start, n, end, group int64 // start is an offset in bytes, beyond the text if nothing can match
}

type expression struct {
	*match.Program
	pattern, flags       string
	global, matchesEmpty bool
	// resumed passes over one character, which ^ and \b must see, and then has the expression as its first group.
	resumed func() (*match.Program, error)
}

// withFlags spells the flags, but for g, inside the pattern.
func withFlags(pattern, flags []byte) (_ []byte, c match.Case, _ error) {
	lines := ""
	for _, flag := range flags {
		switch flag {
		case 'i', 'c':
			c = flag == 'i'
		case 'n', 'm', 'p', 'w', 's':
			lines = map[byte]string{'n': "(?m-s)", 'm': "(?m-s)", 'p': "(?-s)", 'w': "(?m)"}[flag]
		case 'g', 't', 'q':
		default:
			return nil, c, badArgument("a regular expression has the flags g, i, c, n, m, p, w, s and q, not %s", fault.Quote(flags))
		}
	}
	if bytes.ContainsRune(flags, 'q') {
		pattern = []byte(regexp.QuoteMeta(string(pattern)))
	}
	return append([]byte(lines), pattern...), c, nil
}

func compile(name string, pattern, flags []byte) (*expression, error) {
	e := &expression{pattern: string(pattern), flags: string(flags), global: bytes.ContainsRune(flags, 'g')}
	if e.global && name != "regexp_replace" && name != "regexp_matches" {
		return nil, badArgument("%s does not take the flag g", name)
	}
	pattern, c, err := withFlags(pattern, flags)
	if err == nil {
		e.Program, err = match.Compile(pattern, c)
	}
	if err != nil {
		return nil, err
	}
	e.matchesEmpty = e.Match(nil)
	e.resumed = sync.OnceValues(func() (*match.Program, error) {
		compiled, err := regexp.Compile(`\A(?s:.+?)(` + e.String() + ")")
		return &match.Program{Regexp: compiled, Size: e.Size}, err
	})
	return e, nil
}

// searchOf reads the arguments after the text and the pattern. roles has a letter for
// each: r for the replacement, s for the start, n, e for the end, f for the flags and g for the group.
func searchOf(e *expression, roles string, args []column.Value) (search, error) {
	s := search{expression: e, text: args[0].Bytes, n: column.Bit(!e.global)}
	for i, arg := range args[2:] {
		switch role := roles[i]; {
		case role == 'r':
			s.replacement = arg.Bytes
		case role == 'f':
		case arg.Word < column.Bit(role == 's' || role == 'n' && roles[0] != 'r') || role == 'e' && arg.Word > 1:
			return s, badArgument("%d is out of range for argument %d of a regular expression's function", arg.Word, i+3)
		case role == 's':
			s.start = int64(skipChars(s.text, arg.Word-1)) + column.Bit(arg.Word-1 > int64(utf8.RuneCount(s.text)))
		case role == 'n':
			s.n = arg.Word
		case role == 'e':
			s.end = arg.Word
		default:
			s.group = arg.Word
		}
	}
	return s, nil
}

// matches returns the first n matches, or all for 0, each as the offsets in the text of its groups.
func (s *search) matches(c Context, n int64) ([][]int, error) {
	if s.start > int64(len(s.text)) {
		return nil, nil
	}
	size := 64 + 16*s.NumSubexp()
	if most := int64(max(c.MaxSize, 0)/size + 1); n == 0 || n > most {
		n = most
	}
	// Each match may read to the end of the text, as those of a*b|a do. That is rare, so more is risked than for one.
	steps := s.Size * len(s.text)
	if s.start == 0 && !s.matchesEmpty && steps <= maxUnpacedSteps && steps*min(int(n), len(s.text)) <= 16*maxUnpacedSteps {
		all := s.FindAllSubmatchIndex(s.text, int(n))
		return all, cmp.Or(c.pace(steps*max(len(all), 1)), c.Fits(size*len(all)))
	}
	// Go's own loop cannot be stopped, or start within a text, and unlike PostgreSQL's skips an empty match right after another.
	var all [][]int
	for from := int(s.start); from <= len(s.text) && int64(len(all)) < n; {
		found, err := s.matchFrom(c, from)
		if found == nil || err != nil {
			return all, err
		}
		if all, from = append(all, found), found[1]; found[0] == from {
			from += max(skipChars(s.text[from:], 1), 1)
		}
	}
	return all, c.Fits(size * len(all))
}

func (s *search) matchFrom(c Context, from int) ([]int, error) {
	if from == 0 {
		return c.firstMatch(s.Program, s.text)
	}
	resumed, err := s.resumed()
	if err != nil {
		return nil, badArgument("the regular expression is too large")
	}
	_, size := utf8.DecodeLastRune(s.text[:from])
	found, err := c.firstMatch(resumed, s.text[from-size:])
	for i := range found {
		found[i] += (from - size) * int(column.Bit(found[i] >= 0))
	}
	return found[min(2, len(found)):], err
}

// nth returns the offsets of the wanted group of the wanted match, or nil.
func (s *search) nth(c Context) ([]int, error) {
	all, err := s.matches(c, s.n)
	if s.group == 1 && s.NumSubexp() == 0 {
		s.group = 0
	}
	if int64(len(all)) < s.n || s.group > int64(s.NumSubexp()) || all[s.n-1][2*s.group] < 0 {
		return nil, err
	}
	return all[s.n-1][2*s.group:][:2], err
}

func (s *search) part(offsets []int) column.Value {
	if offsets == nil || offsets[0] < 0 {
		return column.Value{}
	}
	return textOf(s.text[offsets[0]:offsets[1]])
}

// groups returns the groups of a match, or the match itself if there are none.
func (s *search) groups(found []int) (elements []column.Value) {
	for i := 2 * min(s.NumSubexp(), 1); i < len(found); i += 2 {
		elements = append(elements, s.part(found[i:]))
	}
	return elements
}

func (s *search) pieces(c Context) (elements []column.Value, _ error) {
	all, err := s.matches(c, 0)
	from := 0
	for _, found := range all {
		if found[0] < len(s.text) && found[1] > from { // an empty match at either end cuts nothing off
			elements, from = append(elements, textOf(s.text[from:found[0]])), found[1]
		}
	}
	return append(elements, textOf(s.text[from:])), err
}

func (s *search) replace(c Context, out *column.Vector) error {
	all, err := s.matches(c, s.n)
	copied := 0
	for _, found := range all[min(max(s.n-1, 0), int64(len(all))):] {
		out.Data, copied = append(out.Data, s.text[copied:found[0]]...), found[1]
		if err == nil {
			err = c.pace(len(s.replacement))
		}
		for r := s.replacement; len(r) > 0 && err == nil; r = r[1:] {
			if r[0] != '\\' || len(r) == 1 || !strings.ContainsRune(`123456789&\`, rune(r[1])) {
				out.Data = append(out.Data, r[0])
			} else if r = r[1:]; r[0] == '\\' {
				out.Data = append(out.Data, r[0])
			} else if group := 2 * strings.IndexByte("&123456789", r[0]); group < len(found) {
				out.Data = append(out.Data, s.part(found[group:]).Bytes...)
			}
			err = c.Fits(len(out.Data))
		}
	}
	out.AppendBytes(s.text[copied:])
	return err
}
