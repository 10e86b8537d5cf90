package function

import (
	"bytes"
	"cmp"

	"github.com/varve-db/varve/internal/column"
)

func splits() []*Scalar {
	return []*Scalar{
		takingNulls(define("string_to_array", text.Array(), gathered(splitText), text, text)),
		takingNulls(define("string_to_array", text.Array(), gathered(splitText), text, text, text)),
	}
}

func splitSets() []*Set {
	list := []*Set{setOf("string_to_table", text, splitText, text, text), setOf("string_to_table", text, splitText, text, text, text)}
	for _, s := range list {
		s.TakesNulls = true
	}
	return list
}

// gathered makes the kernel that gives a generator's values as an array, or NULL if the first argument is.
func gathered(each generator) Kernel {
	return toArray(func(c Context, args, elements []column.Value) (_ []column.Value, full error) {
		if args[0].IsNull() {
			return nil, nil
		}
		err := each(args, func(v column.Value) bool {
			elements, full = append(elements, v), c.Fits(valueSize*len(elements))
			return full == nil
		})
		return elements, cmp.Or(err, full)
	})
}

// splitText cuts between characters if the separator is NULL. A piece that equals the third argument is NULL.
func splitText(args []column.Value, yield func(column.Value) bool) error {
	piece := func(b []byte) bool {
		if len(args) > 2 && !args[2].IsNull() && bytes.Equal(b, args[2].Bytes) {
			return yield(column.Value{})
		}
		return yield(textOf(b))
	}
	switch b, separator := args[0].Bytes, args[1]; {
	case len(b) == 0:
	case !separator.IsNull() && len(separator.Bytes) == 0:
		piece(b)
	default:
		bytes.SplitSeq(b, separator.Bytes)(piece)
	}
	return nil
}
