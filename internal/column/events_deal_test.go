package column

import (
	"math/rand/v2"
	"strings"
	"testing"
)

func TestReplaceInPlace(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	text := func() Value { return TextValue(strings.Repeat(string(rune('a'+r.IntN(26))), r.IntN(6))) }
	for range 500 {
		c, others, want := Sparse{Name: "a", Values: New(Text)}, New(Text), []Value(nil)
		var places []uint32
		for row := range uint32(r.IntN(12)) {
			c.Rows, want = append(c.Rows, row), append(want, text())
			if c.Values.Append(want[row]); r.IntN(3) == 0 {
				places, want[row] = append(places, row), text()
				others.Append(want[row])
			}
		}
		e := &Events{Times: make([]int64, len(want)), Columns: []Sparse{c}}
		e.Replace(0, places, others)
		for row, got := range e.Values("a") {
			if string(got.Bytes) != string(want[row].Bytes) {
				t.Fatalf("row %d is %q, want %q", row, got.Bytes, want[row].Bytes)
			}
		}
	}
}
