package function

import (
	"crypto/rand"
	pseudo "math/rand/v2"

	"github.com/varve-db/varve/internal/column"
)

var randomManual = Topic{"Random values", "Each call gives a new value for each row, and a query that has one is never answered from the result cache.", []Entry{
	{"random()", "A number from 0 up to, but without, 1.", "random() < 1", "true"},
	{"random(low, high)", "An integer from low to high.", "random(1, 6) BETWEEN 1 AND 6", "true"},
	{"gen_random_uuid()", "A UUID of version 4, as text.", "length(gen_random_uuid())", "36"},
}}

func randoms() []*Scalar {
	list := []*Scalar{
		Define("random", double, func([]column.Value) (column.Value, error) { return column.FloatValue(pseudo.Float64()), nil }),
		define("random", bigint, eachPair(func(low, high int64) (int64, error) {
			if low > high {
				return 0, badArgument("the lower bound of random must not be above the upper")
			} else if count := uint64(high-low) + 1; count != 0 {
				return low + int64(pseudo.Uint64N(count)), nil
			}
			return int64(pseudo.Uint64()), nil
		}), bigint, bigint),
		Define("gen_random_uuid", text, func([]column.Value) (column.Value, error) {
			id := make([]byte, 16)
			_, err := rand.Read(id)
			id[6], id[8] = id[6]&0x0f|0x40, id[8]&0x3f|0x80
			return uuidOf(id), err
		}),
	}
	for _, s := range list {
		s.Volatile = true
	}
	return list
}
