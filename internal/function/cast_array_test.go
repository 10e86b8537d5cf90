package function

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"github.com/varve-db/varve/internal/column"
)

func TestArraysSurviveTextAndJSON(t *testing.T) {
	r, pieces := rand.New(rand.NewPCG(3, 4)), []string{"a", "é", " ", ",", "{", "}", `"`, `\`, "null", "\n", "["}
	for range 2000 {
		elements := make([]column.Value, r.IntN(4))
		for i := range elements {
			for n := r.IntN(5); n > 0; n-- {
				elements[i] = textOf(append(elements[i].Bytes, pieces[r.IntN(len(pieces))]...))
				elements[i].Bytes = elements[i].Bytes[:len(elements[i].Bytes)*min(r.IntN(8), 1)]
			}
		}
		array := column.ArrayOf(text, elements...)
		for _, spelled := range []column.Value{textOf(array.Text(nil)), jsonOf(array.AppendJSON(nil))} {
			if back, err := Convert(spelled, array.Type); err != nil || !bytes.Equal(back.Bytes, array.Bytes) {
				t.Fatalf("%s reads back as %s, %v", spelled.Bytes, back.Text(nil), err)
			}
		}
	}
}
