package match

import (
	"regexp"
	"regexp/syntax"
	"sort"
	"unicode"
	"unicode/utf8"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
)

// A Replacer replaces what a regular expression matches. It is safe for concurrent use.
//
// Package regexp is far too slow to see all text that is written. But a match is a run of the bytes that the
// expression can take, of some least length. Such runs can be found in strides, and only they are looked at.
type Replacer struct {
	pattern  *Pattern // matches at least what compiled does
	compiled *regexp.Regexp
	with     []piece
	groups   bool // whether a piece is one
	takes    [256]bool
	least    int
}

// A piece of a replacement is some text, and then what a group matched unless that is -1.
type piece struct {
	text  []byte
	group int
}

// NewReplacer takes a replacement in which \1 to \9 are what the groups matched, and \\ is a backslash.
func NewReplacer(pattern, replacement string) (*Replacer, error) {
	source, tree, err := parse([]byte(pattern), ExactCase)
	if err != nil {
		return nil, err
	}
	r := &Replacer{with: []piece{{group: -1}}}
	if r.least = r.survey(tree); r.least == 0 {
		return nil, fault.Invalid.New("invalid_pattern", "the regular expression must match at least one character")
	} else if r.pattern, err = Regexp([]byte(loosened(tree).String()), ExactCase); err != nil {
		return nil, err
	} else if r.compiled, err = regexp.Compile(source); err != nil {
		return nil, err
	}
	for i := 0; i < len(replacement); i++ {
		last, c := &r.with[len(r.with)-1], replacement[i]
		if escapes := c == '\\' && i+1 < len(replacement); escapes && '1' <= replacement[i+1] && replacement[i+1] <= '9' {
			if i, last.group = i+1, int(replacement[i+1]-'0'); last.group > r.compiled.NumSubexp() {
				return nil, fault.Invalid.New("invalid_pattern", `the regular expression has no group for \%d`, last.group)
			}
			r.with, r.groups = append(r.with, piece{group: -1}), true
			continue
		} else if escapes && replacement[i+1] == '\\' {
			i++
		}
		last.text = append(last.text, c)
	}
	return r, nil
}

// loosened takes the boundaries of words and lines out of an expression, since they keep it from being a dfa.
func loosened(tree *syntax.Regexp) *syntax.Regexp {
	switch tree.Op {
	case syntax.OpWordBoundary, syntax.OpNoWordBoundary, syntax.OpBeginLine, syntax.OpEndLine:
		tree.Op = syntax.OpEmptyMatch
	}
	for _, sub := range tree.Sub {
		loosened(sub)
	}
	return tree
}

// survey notes the bytes that an expression can take, and returns the fewest characters that it does.
func (r *Replacer) survey(tree *syntax.Regexp) (least int) {
	for i, sub := range tree.Sub {
		if n := r.survey(sub); tree.Op != syntax.OpAlternate {
			least += n
		} else if i == 0 || n < least {
			least = n
		}
	}
	switch tree.Op {
	case syntax.OpLiteral:
		for _, c := range tree.Rune {
			r.take(c, c)
			for other := unicode.SimpleFold(c); tree.Flags&syntax.FoldCase != 0 && other != c; other = unicode.SimpleFold(other) {
				r.take(other, other)
			}
		}
		return len(tree.Rune)
	case syntax.OpCharClass:
		for i := 0; i < len(tree.Rune); i += 2 {
			r.take(tree.Rune[i], tree.Rune[i+1])
		}
		return 1
	case syntax.OpAnyChar, syntax.OpAnyCharNotNL:
		r.take(0, unicode.MaxRune)
		return 1
	case syntax.OpStar, syntax.OpQuest:
		return 0
	case syntax.OpRepeat:
		return least * tree.Min
	}
	return least
}

func (r *Replacer) take(low, high rune) {
	for c := low; c <= min(high, utf8.RuneSelf-1); c++ {
		r.takes[c] = true
	}
	if high >= utf8.RuneSelf {
		column.Fill(r.takes[utf8.RuneSelf:], true)
	}
}

// start returns where the first run that is long enough for a match begins, from an offset on; or else the end of the text.
func (r *Replacer) start(text []byte, from int) int {
	takes, least := &r.takes, r.least
	for start, known := from, from; start+least <= len(text); { // the bytes from start to known are taken
		i := start + least
		for i > known && takes[text[i-1]] {
			i--
		}
		if i == known {
			return start
		}
		start, known = i, start+least
	}
	return len(text)
}

// run is start with the end of the run.
func (r *Replacer) run(text []byte, from int) (start, end int) {
	start = r.start(text, from)
	for end = min(start+r.least, len(text)); end < len(text) && r.takes[text[end]]; {
		end++
	}
	return start, end
}

// Suspects visits, in order, those texts of a flat vector that may have a match.
func (r *Replacer) Suspects(texts *column.Vector, visit func(i int)) {
	if len(r.pattern.inText) > 0 && (len(r.pattern.inText) > 2 || r.least < 8 || !isCommon(r.pattern.inText[0])) {
		eachHolding(texts, r.pattern.inText, visit)
		return
	}
	ends := texts.Offsets[1:]
	for i, at := 0, 0; i < texts.N; {
		// A run may reach over many short texts, so its end is not sought.
		start := r.start(texts.Data, at)
		if start == len(texts.Data) {
			return
		} else if ends[i] <= start {
			i += gallop(ends[i:], start)
		}
		if at = ends[i]; start+r.least <= at {
			visit(i)
		}
		i++
	}
}

// isCommon reports whether a byte is in so many texts that looking for it rules out few.
func isCommon(c byte) bool {
	return c == ' ' || c == '.' || c == '-' || c == ':' || c == '/' || '0' <= c && c <= '9' || 'a' <= c && c <= 'z'
}

// gallop returns the place of the first of some ascending numbers that is greater than n. It is most likely near.
func gallop(numbers []int, n int) int {
	step := 1
	for step < len(numbers) && numbers[step] <= n {
		step *= 2
	}
	return step/2 + sort.SearchInts(numbers[step/2:min(step, len(numbers))], n+1)
}

// Replace appends text with its matches replaced, and reports whether it has any; if not, it appends nothing.
// It stops early once dst is longer than limit.
func (r *Replacer) Replace(dst, text []byte, limit int) (_ []byte, found bool) {
	done := 0
	for start, end := r.run(text, 0); start < end; start, end = r.run(text, end) {
		// With a byte on either side, which no match can take, anchors and word boundaries are as in the whole text.
		first := max(start-1, 0)
		part := text[first:min(end+1, len(text))]
		if !r.pattern.Match(part) {
			continue
		}
		all := r.compiled.FindAllIndex
		if r.groups {
			all = r.compiled.FindAllSubmatchIndex
		}
		for _, at := range all(part, -1) {
			dst, done, found = append(dst, text[done:first+at[0]]...), first+at[1], true
			for _, p := range r.with {
				if dst = append(dst, p.text...); p.group >= 0 && at[2*p.group] >= 0 {
					dst = append(dst, part[at[2*p.group]:at[2*p.group+1]]...)
				}
				if len(dst) > limit {
					return dst, true
				}
			}
		}
	}
	if found {
		dst = append(dst, text[done:]...)
	}
	return dst, found
}
