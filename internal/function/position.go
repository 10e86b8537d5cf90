package function

import (
	"bytes"
	"encoding/hex"
	"math"

	"github.com/varve-db/varve/internal/column"
)

// Position returns the function that spells some sort keys as one text, which is the same for values that sort alike. A cursor carries it.
func Position() *Scalar {
	s := define("position", text, building(func(c Context, dst []byte, args []column.Value) ([]byte, error) {
		var scratch [64]byte
		for _, v := range args {
			switch {
			case v.IsNull():
				dst = append(dst, ',')
				continue
			case v.Type == numeric:
				v.Bytes = column.TrimDecimal(v.Bytes)
			case v.Type == double && v.Float() == 0:
				v.Word = 0
			case v.Type == double && math.IsNaN(v.Float()):
				v = column.FloatValue(math.NaN())
			}
			dst = append(hex.AppendEncode(append(dst, 'x'), v.Text(scratch[:0])), ',')
			if err := c.Fits(len(dst)); err != nil {
				return nil, err
			}
		}
		return dst, nil
	}), Any)
	s.TakesNulls, s.Variadic = true, true
	return s.from("position", nil)
}

// ReadPosition is the reverse of Position, for values of some types. It reports whether the text has that form.
func ReadPosition(spelled []byte, types []column.Type) (values []column.Value, ok bool) {
	for _, t := range types {
		var part []byte
		if part, spelled, ok = bytes.Cut(spelled, []byte(",")); !ok {
			return nil, false
		}
		var value column.Value
		if len(part) > 0 {
			data, err := hex.AppendDecode(nil, part[1:])
			if err == nil {
				value, err = Convert(column.TextValue(string(data)), t)
			}
			if err != nil {
				return nil, false
			}
		}
		values = append(values, value)
	}
	return values, len(spelled) == 0
}
