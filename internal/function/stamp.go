package function

import (
	"encoding/binary"

	"github.com/varve-db/varve/internal/column"
)

// The last of some values is the greatest of them once each is stamped with its version and its order in that.

const stampSize = 16

// Stamp returns the function of a value, a version and an order that gives such text.
func Stamp(t column.Type) *Scalar {
	s := define("stamp", text, building(func(_ Context, dst []byte, args []column.Value) ([]byte, error) {
		return args[0].AppendTagged(binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(dst, uint64(args[1].Word)), uint64(args[2].Word))), nil
	}), t, bigint, bigint)
	s.TakesNulls = true
	return s.from("stamp", nil, whole(t))
}

// Unstamp returns the reverse of Stamp.
func Unstamp(t column.Type) *Scalar {
	return define("last", t, eachValue(func(args []column.Value) (column.Value, error) { return column.Untag(args[0].Bytes[stampSize:]), nil }), text).from("unstamp", nil, whole(t))
}

// TotalName is the name of Total.
const TotalName = "total"

// Total returns the sum of integers that is itself a bigint, or fails.
func Total() *Aggregate {
	return aggregate(TotalName, bigint, func(Call) Accumulator { return new(wholeSum) }, bigint)
}

type wholeSum struct{ intSum }

func (a *wholeSum) Merge(other Accumulator, groups []uint32) error {
	return a.intSum.Merge(&other.(*wholeSum).intSum, groups)
}

func (a *wholeSum) Result(Context) (*column.Vector, error) {
	for i := range a.of {
		if !a.of[i].fits() {
			return nil, outOfRange(bigint)
		}
	}
	return a.results(bigint, func(w *wide) column.Value {
		if w.count == 0 {
			return column.Value{}
		}
		return column.IntValue(int64(w.low))
	})
}
