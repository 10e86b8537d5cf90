package encoding

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/varve-db/varve/internal/column"
)

func TestAnIDIsFoundAmongHexStrings(t *testing.T) {
	for _, format := range []string{"%016x", "%016X", "Id-%017x-z"} {
		ids := column.New(column.Text)
		spell := func(i int) string { return fmt.Sprintf(format, uint64(i%700)*0x9e3779b97f4a7c15) }
		for i := range 1000 {
			ids.AppendBytes([]byte(spell(i)))
		}
		run := new(Encoder).Strings(nil, ids)
		for id, want := range map[string][]int{spell(0): {0, 700}, spell(299): {299, 999}, spell(300): {300}, fmt.Sprintf(format, 0x15): nil} {
			var found []int
			d := Decoder{rest: run}
			searched := d.Holding(ids.N, []byte(strings.ToLower(id)), func(i int, text []byte) {
				if found = append(found, i); string(text) != id {
					t.Errorf("%s was found as %s", id, text)
				}
			})
			if !searched || d.Err() != nil || !slices.Equal(found, want) {
				t.Errorf("%s is at %v, want %v: %v, %v", id, found, want, searched, d.Err())
			}
		}
	}
}
