package match

import (
	"bytes"
	"slices"
	"unicode/utf8"

	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/simd"
	"github.com/varve-db/varve/internal/token"
)

// maxWords bounds the work of a search on each token.
const maxWords = 256

type word struct {
	folded []byte
	prefix bool
}

type phrase []word

// Search returns the pattern that finds the tokens of query, adjacent and in order, in
// any case. A token followed by * is a prefix. A blank query matches every text.
func Search(query []byte) (*Pattern, error) {
	p := new(Pattern)
	var words phrase
	for start, end := token.Next(query, 0); start < len(query); start, end = token.Next(query, end) {
		w := word{folded: token.AppendFolded(nil, query[start:end]), prefix: bytes.HasPrefix(query[end:], []byte("*"))}
		words = append(words, w)
		if key, ok := token.Key(w.folded); ok && !w.prefix {
			p.Keys = append(p.Keys, key)
		}
		for _, part := range caseless(w.folded) {
			p.require(part)
			if !w.prefix && !token.HasDigit(w.folded) {
				keepLonger(&p.inTemplate, part)
			}
		}
	}
	switch {
	case len(words) > maxWords:
		return nil, fault.Invalid.New("invalid_pattern", "a search may have at most %d words", maxWords)
	case len(words) > 0:
		p.test = words.finder()
		p.decider = func() func([]byte) Verdict { return words.decide }
	case len(bytes.Trim(query, " \t\r\n*")) == 0:
		p.test = func([]byte) bool { return true }
	default:
		return nil, fault.Invalid.New("invalid_pattern", "%s has no letters or digits to search for; use LIKE to find punctuation", fault.Quote(query))
	}
	return p, nil
}

// finder returns the test for the phrase, which jumps between the likely places of an ASCII first word.
func (p phrase) finder() func([]byte) bool {
	first := p[0].folded
	if slices.Max(first) >= utf8.RuneSelf {
		return func(text []byte) bool { return p.find(text, word.matches) == Yes }
	}
	first = needle(first)
	return func(text []byte) bool {
		for at := 0; ; at++ {
			found := simd.IndexFold(text[at:], first)
			if found < 0 {
				return false
			}
			if at += found; !token.Continues(text, at) && p.at(text, at, word.matches) == Yes {
				return true
			}
		}
	}
}

func (p phrase) decide(template []byte) Verdict { return p.find(template, word.mayMatch) }

func (p phrase) find(text []byte, judge func(word, []byte) Verdict) Verdict {
	best := No
	for start, end := token.Next(text, 0); start < len(text); start, end = token.Next(text, end) {
		switch p.at(text, start, judge) {
		case Yes:
			return Yes
		case Maybe:
			best = Maybe
		}
	}
	return best
}

// at judges the phrase against the tokens from one place on.
func (p phrase) at(text []byte, from int, judge func(word, []byte) Verdict) Verdict {
	all := Yes
	for _, w := range p {
		start, end := token.Next(text, from)
		verdict := judge(w, text[start:end])
		if verdict == No {
			return No
		}
		all, from = max(all, verdict), end
	}
	return all
}

func (w word) matches(text []byte) Verdict {
	if rest, ok := w.after(text); ok && rest == len(w.folded) {
		return Yes
	}
	return No
}

// after reports whether the word can begin with text, and how much of the word that covers.
func (w word) after(text []byte) (covered int, ok bool) {
	for len(text) > 0 {
		if covered == len(w.folded) {
			return covered, w.prefix
		}
		r, size := utf8.DecodeRune(text)
		want, wantSize := utf8.DecodeRune(w.folded[covered:])
		if r != want && token.Fold(r) != want {
			return 0, false
		}
		text, covered = text[size:], covered+wantSize
	}
	return covered, true
}

// mayMatch judges the word against a token of a template.
func (w word) mayMatch(text []byte) Verdict {
	slot := slices.IndexFunc(text, token.IsPlaceholder)
	if slot < 0 {
		return w.matches(text)
	}
	covered, ok := w.after(text[:slot])
	rest := w.folded[covered:]
	switch {
	case ok && len(rest) == 0 && w.prefix:
		return Yes
	case !ok || len(rest) == 0 || !w.prefix && !token.HasDigit(rest):
		return No
	case slot < len(text)-1: // how much of the rest the variable takes is open
		rest = rest[:1]
	}
	if slices.ContainsFunc(rest, func(c byte) bool { return !token.Allows(text[slot], c) }) {
		return No
	}
	return Maybe
}
