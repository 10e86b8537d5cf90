package match_test

import (
	"math/rand/v2"
	"testing"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/match"
)

func TestReplacerAgreesWithRegexp(t *testing.T) {
	r, pieces := rand.New(rand.NewPCG(1, 2)), []string{"1", "23", "a", "K", "k", " ", "-", "@", ".", "é", "\n", "ab"}
	for _, pattern := range []string{
		`(\d{3})`, `\y(\d)\d\y`, `^(a)+`, `(a|\d{4})$`, `(\w+)@\w+\.`, `(?i)(k)a?`, `(é).`, `(?m)^(\d+)$`, `([^a ]{3})`, `(\d[ -]?){4,}`, `\Y(b)`, `(a)b [\d ]{6}`,
	} {
		replacer, err := match.NewReplacer(pattern, `<\1\\>`)
		if err != nil {
			t.Fatal(err)
		}
		compiled, _ := match.Compile([]byte(pattern), match.ExactCase)
		texts := column.New(column.Text)
		for range 1000 {
			for range r.IntN(12) {
				texts.Data = append(texts.Data, pieces[r.IntN(len(pieces))]...)
			}
			texts.EndBytes()
		}
		suspected := make([]bool, texts.N)
		replacer.Suspects(texts, func(i int) { suspected[i] = true })
		for i := range texts.N {
			text := texts.Bytes(i)
			got, found := replacer.Replace(nil, text, 1000)
			if want := compiled.ReplaceAll(text, []byte(`<${1}\>`)); found != compiled.Match(text) || found && (string(got) != string(want) || !suspected[i]) {
				t.Fatalf("%s in %q: got %q, want %q; suspected: %t", pattern, text, got, want, suspected[i])
			}
		}
	}
}
