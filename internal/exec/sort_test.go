package exec

import (
	"slices"
	"strconv"
	"strings"
	"testing"
)

func TestTheFirstRowsByARandomKeyShowThatKey(t *testing.T) {
	w := newWire(t)
	plan := w.plan(`SELECT random() AS r FROM t ORDER BY r LIMIT 4`)
	for range 20 {
		var keys []float64
		for text := range strings.FieldsSeq(string(must(w.ask(t.Context(), plan, nil)))) {
			keys = append(keys, must(strconv.ParseFloat(text, 64)))
		}
		if len(keys) != 4 || !slices.IsSorted(keys) {
			t.Fatalf("got %v", keys)
		}
	}
}
