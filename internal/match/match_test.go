package match

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/token"
)

var pieces = []string{"0", "5", "12345678", "a", "B", "x", "dead", "fail", "FAIL", "ed", " ", " ", ".", "_", "\n", "é", "É", "数"}

func some(r *rand.Rand, from []string, most int) string {
	var text strings.Builder
	for range r.IntN(most + 1) {
		text.WriteString(from[r.IntN(len(from))])
	}
	return text.String()
}

// check holds every way in which a pattern judges texts to the reference.
func check(t *testing.T, r *rand.Rand, what string, p *Pattern, reference func(string) bool) (matched int) {
	t.Helper()
	texts := make([]string, 60)
	for i := range texts {
		texts[i] = some(r, pieces, 7)
	}
	return checkOn(t, texts, what, p, reference)
}

func checkOn(t *testing.T, given []string, what string, p *Pattern, reference func(string) bool) (matched int) {
	t.Helper()
	texts, templates := column.New(column.Text), column.New(column.Text)
	for _, one := range given {
		text := []byte(one)
		var c token.Cutter
		c.Cut(text)
		for _, slot := range c.HexSlots {
			c.Template[slot] = token.Hex
		}
		texts.AppendBytes(text)
		templates.AppendBytes(c.Template)
	}
	matches, verdicts := make([]Verdict, texts.N), make([]Verdict, texts.N)
	p.MatchAll(matches, texts)
	p.DecideAll(verdicts, templates)
	for i := range texts.N {
		text := texts.Bytes(i)
		want := reference(string(text))
		keys := token.AppendKeys(nil, text)
		switch {
		case p.Match(text) != want || matches[i] != column.Bit(want):
			t.Fatalf("%s on %q: got %v and %d, want %v", what, text, p.Match(text), matches[i], want)
		case verdicts[i] != Maybe && verdicts[i] != column.Bit(want):
			t.Fatalf("%s on %q: the template %q decides %d, want %v", what, text, templates.Bytes(i), verdicts[i], want)
		case want && slices.ContainsFunc(p.Keys, func(key uint64) bool { return !slices.Contains(keys, key) }):
			t.Fatalf("%s on %q: the index would hide the match", what, text)
		case want && !p.MayBeSpelled(string(token.AppendFolded(nil, text))+string(text)):
			t.Fatalf("%s on %q: its alphabet would hide the match", what, text)
		}
		matched += int(column.Bit(want))
	}
	return matched
}

func property(t *testing.T, one func(r *rand.Rand) int) {
	r, matched := rand.New(rand.NewPCG(1, 1)), 0
	for range 1500 {
		matched += one(r)
	}
	if matched < 100 {
		t.Errorf("only %d texts matched, which shows too little", matched)
	}
}

func TestRegexp(t *testing.T) {
	parts := []string{"fail", "ed", "a", "b", "é", "5", " ", " dead ", `\.`, ".", `\d`, `\d+`, `\w*`, "[a-f]", "[^ ]", "(a|5)", "(ed)?", "x{2}", "^", "$", "|", `\b`, ".*"}
	property(t, func(r *rand.Rand) int {
		source, c := some(r, parts, 5), Case(r.IntN(2) == 0)
		p, err := Regexp([]byte(source), c)
		if err != nil {
			t.Fatal(err)
		}
		return check(t, r, fmt.Sprint(source, " ", c), p, regexp.MustCompile(map[Case]string{ExactCase: "(?s)", AnyCase: "(?si)"}[c]+source).MatchString)
	})
}

func TestLike(t *testing.T) {
	property(t, func(r *rand.Rand) int {
		source, c := some(r, append([]string{"%", "%", "%", "%", "%", "%", `\_`}, pieces...), 5), Case(r.IntN(2) == 0)
		p, err := Like([]byte(source), c)
		if err != nil {
			t.Fatal(err)
		}
		return check(t, r, fmt.Sprint(source, " ", c), p, func(text string) bool { return plainLike(source, text, c) })
	})
}

func TestSearch(t *testing.T) {
	tokens := regexp.MustCompile(`(数|[a-z0-9é]+)\*?`)
	property(t, func(r *rand.Rand) int {
		query := some(r, append([]string{"* ", "* "}, pieces...), 3)
		words := tokens.FindAllString(strings.ToLower(query), -1)
		p, err := Search([]byte(query))
		if err != nil && len(words) == 0 {
			return 0
		} else if err != nil {
			t.Fatal(err)
		}
		return check(t, r, query, p, func(text string) bool {
			found := tokens.FindAllString(strings.ToLower(text), -1)
			for ; len(found) >= len(words); found = found[1:] {
				if slices.EqualFunc(found[:len(words)], words, func(token, word string) bool {
					prefix, isPrefix := strings.CutSuffix(word, "*")
					return token == word || isPrefix && strings.HasPrefix(token, prefix)
				}) {
					return true
				}
			}
			return false
		})
	})
}

func TestEqual(t *testing.T) {
	property(t, func(r *rand.Rand) int {
		known := some(r, pieces, 2)
		return check(t, r, known, Equal([]byte(known)), func(text string) bool { return text == known })
	})
}

// The point of templates is that most verdicts are not Maybe.
func TestTemplatesDecide(t *testing.T) {
	templates := column.Of(column.Text, column.TextValue("Failed password for root from 0.0.0.0 port 0"), column.TextValue("IOException at 1"))
	search, _ := Search([]byte("failed password"))
	number, _ := Search([]byte("port 22"))
	substring, _ := Like([]byte("%exception%"), AnyCase)
	address, _ := Regexp([]byte(`from (\d+\.){3}\d+`), ExactCase)
	for i, c := range []struct {
		*Pattern
		want []Verdict
	}{{search, []Verdict{Yes, No}}, {number, []Verdict{Maybe, No}}, {substring, []Verdict{No, Yes}}, {address, []Verdict{Yes, No}}} {
		got := make([]Verdict, 2)
		if c.DecideAll(got, templates); !slices.Equal(got, c.want) {
			t.Errorf("pattern %d: got %v, want %v", i, got, c.want)
		}
	}
}

// Comparing all of this word at each place of the text would take minutes.
func TestALongLiteralIsFoundByItsStart(t *testing.T) {
	word := strings.Repeat("a", 1<<18) + "ba"
	search, err := Search([]byte(word))
	if err != nil {
		t.Fatal(err)
	}
	for _, p := range []*Pattern{search, Equal([]byte(word))} {
		checkOn(t, []string{word, word[:len(word)-2], strings.Repeat("a", 1<<19)}, "a long word", p, func(text string) bool { return text == word })
	}
}

func TestLargeAutomatonFallsBack(t *testing.T) {
	p, err := Regexp([]byte(`a.{20}b`), ExactCase)
	if err != nil || p.decider != nil || !p.Match([]byte("aa"+strings.Repeat("é", 20)+"b")) || p.Match([]byte("ab")) {
		t.Errorf("got %+v, %v", p, err)
	}
}
