package match

import (
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/token"
)

// plainTokens returns the folded tokens of a text, each with any * that follows it.
func plainTokens(text string) (tokens []string) {
	open, last := false, false // whether the last token goes on, and whether it has just ended
	for _, r := range text {
		letter := unicode.In(r, unicode.L, unicode.Nd, unicode.M)
		alone := r == 'ー' || unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Thai)
		if r == '*' && last || letter && open && !alone {
			tokens[len(tokens)-1] += string(token.Fold(r))
		} else if letter {
			tokens = append(tokens, string(token.Fold(r)))
		}
		open, last = letter && !alone, letter
	}
	return tokens
}

func plainSearch(query, text string) bool {
	words := plainTokens(query)
	for found := plainTokens(text); len(found) >= len(words); found = found[1:] {
		if slices.EqualFunc(found[:len(words)], words, func(token, word string) bool {
			prefix, isPrefix := strings.CutSuffix(word, "*")
			return strings.TrimSuffix(token, "*") == word || isPrefix && strings.HasPrefix(token, prefix)
		}) {
			return true
		}
	}
	return false
}

func plainLike(pattern, text string, c Case) bool {
	runes, escaped := []rune(text), false
	reached := append([]bool{true}, make([]bool, len(runes))...) // whether the pattern so far can end at each place
	for _, want := range pattern {
		if want == '\\' && !escaped {
			escaped = true
			continue
		}
		next := make([]bool, len(reached))
		next[0] = reached[0] && want == '%' && !escaped
		for i, r := range runes {
			alike := r == want || c == AnyCase && (r < utf8.RuneSelf) == (want < utf8.RuneSelf) && strings.EqualFold(string(r), string(want))
			if next[i+1] = reached[i] && (alike || want == '_' && !escaped); want == '%' && !escaped {
				next[i+1] = next[i] || reached[i+1]
			}
		}
		reached, escaped = next, false
	}
	return reached[len(runes)]
}

// FuzzPattern holds a pattern of each kind, with its index keys and its verdicts on templates, to a plain reading of it.
func FuzzPattern(f *testing.F) {
	for kind, pattern := range []string{"failed pass*", `%\_f_r 1%`, "%É ſ%", `from (\d+\.){3}\d+$`, `\bfail(ed)? [^ ]+`, "id 0xdeadbeef01"} {
		f.Add(uint8(kind), pattern, "Failed password_for 12 from 10.0.0.7|id 0xdeadbeef01|café ſ 数据|")
	}
	f.Fuzz(func(t *testing.T, kind uint8, pattern, texts string) {
		if len(pattern) > 100 || len(texts) > 300 || !utf8.ValidString(pattern) || !utf8.ValidString(texts) {
			return
		}
		p, err := Equal([]byte(pattern)), error(nil)
		reference := func(text string) bool { return text == pattern }
		switch c := Case(kind%2 == 0); kind % 6 {
		case 0:
			p, err = Search([]byte(pattern))
			reference = func(text string) bool { return plainSearch(pattern, text) }
		case 1, 2:
			p, err = Like([]byte(pattern), c)
			reference = func(text string) bool { return plainLike(pattern, text, c) }
		case 3, 4:
			if strings.ContainsAny(texts, asciiCases) { // to package regexp, and not here, these are cases of s and k
				return
			}
			p, err = Regexp([]byte(pattern), c)
			if compiled, refused := regexp.Compile(map[Case]string{ExactCase: "(?s)", AnyCase: "(?si)"}[c] + spelling.Replace(pattern)); refused == nil {
				reference = compiled.MatchString
			}
		}
		if err == nil && p.decider == nil && strings.ContainsAny(texts, asciiCases) { // likewise, where it may do the test
			return
		} else if err == nil {
			checkOn(t, strings.Split(texts, "|"), pattern, p, reference)
		} else if !fault.Is(err, fault.Invalid) {
			t.Fatalf("%q: %v", pattern, err)
		}
	})
}
