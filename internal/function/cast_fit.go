package function

import (
	"encoding/hex"
	"fmt"
	"math"
	"strings"

	"github.com/cockroachdb/apd/v3"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
)

// Fit returns the function that holds a value to a type with a size, such as numeric(10,2), varchar(20) or integer.
func Fit(t column.Type, size, scale int64) *Scalar {
	return define(fmt.Sprintf("fit_%d_%d", size, scale), t, eachValue(func(args []column.Value) (column.Value, error) {
		v := args[0]
		switch t {
		case text:
			v.Bytes = v.Bytes[:skipChars(v.Bytes, size)]
		case instant, local:
			unit := int64(math.Pow10(int(max(9-size, 0))))
			v.Word = column.FloorDiv(v.Word+unit/2, unit) * unit
		case bigint:
			if high := v.Word >> (size - 1); high != 0 && high != -1 {
				return v, fault.Invalid.New("out_of_range", "%d is out of range for an integer of %d bits", v.Word, size)
			}
		default:
			digits := appendRounded(nil, v, scale, apd.RoundHalfUp)
			if wholeDigits(digits) > size-scale {
				return v, fault.Invalid.New("out_of_range", "%s does not fit numeric(%d,%d)", v.Bytes, size, scale)
			}
			v.Bytes = digits
		}
		return v, nil
	}), t).from("fit", nil, whole(t), whole(size), whole(scale))
}

// UUID returns the cast to uuid, which is text in one spelling.
func UUID(onFailure OnFailure) *Scalar {
	return Define(map[OnFailure]string{Fail: "uuid", GiveNull: "try_uuid"}[onFailure], text, func(args []column.Value) (column.Value, error) {
		id, err := hex.DecodeString(strings.ReplaceAll(strings.Trim(string(args[0].Bytes), "{}"), "-", ""))
		if err == nil && len(id) == 16 {
			return uuidOf(id), nil
		} else if onFailure == GiveNull {
			return column.Value{}, nil
		}
		return column.Value{}, fault.Invalid.New("invalid_value", "%s is not a valid uuid", fault.Quote(args[0].Bytes))
	}, text).from("uuid", nil, column.BoolValue(bool(onFailure)))
}

func uuidOf(id []byte) column.Value {
	return textOf(fmt.Appendf(nil, "%x-%x-%x-%x-%x", id[:4], id[4:6], id[6:8], id[8:10], id[10:]))
}

// CIDR returns the check that an address is a network.
func CIDR() *Scalar {
	return Define("cidr", inet, func(args []column.Value) (column.Value, error) {
		if p := args[0].Prefix(); p != p.Masked() {
			return column.Value{}, fault.Invalid.New("invalid_value", "%v is not a valid cidr: it has bits set beyond its prefix", p)
		}
		return args[0], nil
	}, inet).from("cidr", nil)
}
