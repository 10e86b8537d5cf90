// Package match tests text against LIKE patterns, regular expressions and searches.
//
// Besides testing one text, a Pattern says what it can at less cost: which index keys a
// match must have, which texts of a vector are worth testing, and what a template decides.
package match

import (
	"bytes"
	"sort"
	"unicode/utf8"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/simd"
	"github.com/varve-db/varve/internal/token"
)

// A Verdict says whether the members of a set, such as the texts of one template, match.
type Verdict = int64

// No and Yes are also false and true.
const (
	No    Verdict = 0
	Yes   Verdict = 1
	Maybe Verdict = 2
)

// A Pattern is a test of text. It is safe for concurrent use.
type Pattern struct {
	// Keys are index keys that every matching text has.
	Keys []uint64
	// Program is set if the test is that, and not one whose work on a byte is the same for all patterns.
	Program *Program
	// Weight is about the bytes of memory that a regular expression holds.
	Weight int

	test  func(text []byte) bool
	exact []byte
	// decider returns a function, for one goroutine, that judges a template. It may be nil.
	decider func() func(template []byte) Verdict
	// Every matching text holds inText, and its template inTemplate, but for the case of ASCII letters.
	inText, inTemplate []byte
}

// Equal returns the pattern that matches just this text.
func Equal(text []byte) *Pattern {
	p := &Pattern{Keys: token.AppendKeys(nil, text), exact: text, test: func(other []byte) bool { return bytes.Equal(other, text) }}
	p.require(text)
	return p
}

// require records that every match holds literal, but for the case of ASCII letters.
func (p *Pattern) require(literal []byte) {
	literal = bytes.Map(func(r rune) rune {
		if r < utf8.RuneSelf {
			return token.Fold(r)
		}
		return r
	}, literal)
	keepLonger(&p.inText, literal)
	// A variable has a digit, so it can reach into a part without one only from that part's ends.
	inVariable := func(r rune) bool { return r < utf8.RuneSelf && token.Allows(token.Hex, byte(r)) }
	for _, part := range token.AppendLiterals(nil, literal) {
		keepLonger(&p.inTemplate, bytes.TrimFunc(part, inVariable))
	}
}

// needle returns the start of a literal, which serves as well to find where it may be. Looking
// for all of a long one could take the product of its length and the text's, with no way to cancel.
func needle(literal []byte) []byte {
	const most = 128
	end := min(len(literal), most)
	for end > 0 && end < len(literal) && !utf8.RuneStart(literal[end]) {
		end--
	}
	return literal[:end]
}

func keepLonger(kept *[]byte, other []byte) {
	if other = needle(other); len(other) > len(*kept) {
		*kept = other
	}
}

// Match tests one text.
func (p *Pattern) Match(text []byte) bool {
	return (len(p.inText) == 0 || simd.IndexFold(text, p.inText) >= 0) && p.test(text)
}

// MayBeSpelled reports whether a text made only of these characters could match.
func (p *Pattern) MayBeSpelled(alphabet string) bool { return len(bytes.Trim(p.inText, alphabet)) == 0 }

// MatchAll sets out[i] to whether text i of a flat vector matches.
func (p *Pattern) MatchAll(out []Verdict, texts *column.Vector) {
	clear(out)
	eachHolding(texts, p.inText, func(i int) { out[i] = column.Bit(p.test(texts.Bytes(i))) })
}

// Literal returns, in lower case, a text that every match holds but for the case of ASCII letters. It may be empty.
func (p *Pattern) Literal() []byte { return p.inText }

// Exact returns the only text that matches, or nil if there could be others.
func (p *Pattern) Exact() []byte { return p.exact }

// DecideAll sets out[i] to the verdict on template i of a flat vector.
func (p *Pattern) DecideAll(out []Verdict, templates *column.Vector) {
	clear(out)
	decide := func([]byte) Verdict { return Maybe }
	if p.decider != nil {
		decide = p.decider()
	}
	eachHolding(templates, p.inTemplate, func(i int) {
		if template := templates.Bytes(i); token.HasDigit(template) {
			out[i] = decide(template)
		} else {
			out[i] = column.Bit(p.Match(template))
		}
	})
}

// eachHolding visits the texts that hold literal. It searches them all as one string.
func eachHolding(texts *column.Vector, literal []byte, visit func(i int)) {
	ends := texts.Offsets[1:]
	for i := 0; i < texts.N; i++ {
		if len(literal) > 0 {
			start := texts.Offsets[i]
			found := simd.IndexFold(texts.Data[start:], literal)
			if found < 0 {
				return
			}
			found += start
			step := 1
			for i+step < texts.N && ends[i+step] <= found {
				step *= 2
			}
			i += sort.SearchInts(ends[i:min(i+step, texts.N)], found+1)
			if found+len(literal) > ends[i] {
				continue
			}
		}
		visit(i)
	}
}
