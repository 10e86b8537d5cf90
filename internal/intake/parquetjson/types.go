package parquetjson

import (
	"encoding/binary"
	"math"
	"time"

	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/format"

	"github.com/varve-db/varve/internal/column"
)

// A speller appends a value as JSON.
type speller func(dst, value []byte) []byte

// maxDecimal bounds the scale of a decimal, and the bytes of a value. The widest that any writer has is 76 digits.
const maxDecimal = 1000

var widths = map[format.Type]int{format.Boolean: 1, format.Int32: 4, format.Int64: 8, format.Int96: 12, format.Float: 4, format.Double: 8, format.ByteArray: 0}

func newLeaf(r *Reader, n *node, e *format.SchemaElement) (*leaf, error) {
	c := &leaf{node: n, r: r, physical: e.Type.V}
	var known bool
	if c.width, known = widths[c.physical]; c.physical == format.FixedLenByteArray {
		c.width, known = int(e.TypeLength.V), e.TypeLength.V > 0
	}
	if !known || !e.Type.Valid {
		return c, damaged("column %s has no type", c.quoted())
	}
	if c.spell = c.logicalSpeller(logicalType(e)); c.spell != nil {
		return c, nil
	} else if _, isDecimal := logicalType(e).(*format.DecimalType); isDecimal {
		return c, damaged("column %s is a decimal that cannot be", c.quoted())
	}
	switch c.physical {
	case format.Boolean:
		c.spell = func(dst, v []byte) []byte { return column.BoolValue(v[0] != 0).AppendJSON(dst) }
	case format.Int32, format.Int64:
		c.spell = func(dst, v []byte) []byte { return column.IntValue(signed(v)).AppendJSON(dst) }
	case format.Int96:
		c.spell = appendInt96
	case format.Float:
		c.spell = func(dst, v []byte) []byte {
			return appendFloat(dst, float64(math.Float32frombits(binary.LittleEndian.Uint32(v))), 32)
		}
	case format.Double:
		c.spell = func(dst, v []byte) []byte { return appendFloat(dst, math.Float64frombits(unsigned(v)), 64) }
	default:
		if c.spell = appendBinary; e.ConvertedType.Valid && e.ConvertedType.V == deprecated.Interval && c.width == 12 {
			c.spell = appendInterval
		}
	}
	return c, nil
}

// logicalType returns what a column means, from its annotation or else from the older kind of one.
func logicalType(e *format.SchemaElement) format.LogicalTypeValue {
	if e.LogicalType.Value != nil || !e.ConvertedType.Valid {
		return e.LogicalType.Value
	}
	millis, micros := format.TimeUnit{Value: new(format.MilliSeconds)}, format.TimeUnit{Value: new(format.MicroSeconds)}
	switch e.ConvertedType.V {
	case deprecated.UTF8, deprecated.Enum:
		return new(format.StringType)
	case deprecated.Json:
		return new(format.JsonType)
	case deprecated.Decimal:
		return &format.DecimalType{Scale: e.Scale.V}
	case deprecated.Date:
		return new(format.DateType)
	case deprecated.TimeMillis:
		return &format.TimeType{Unit: millis}
	case deprecated.TimeMicros:
		return &format.TimeType{Unit: micros}
	case deprecated.TimestampMillis:
		return &format.TimestampType{Unit: millis, IsAdjustedToUTC: true}
	case deprecated.TimestampMicros:
		return &format.TimestampType{Unit: micros, IsAdjustedToUTC: true}
	case deprecated.Uint8, deprecated.Uint16, deprecated.Uint32, deprecated.Uint64:
		return &format.IntType{IsSigned: false}
	}
	return nil
}

// logicalSpeller returns nil if the type adds nothing to the physical one, or does not fit it.
func (c *leaf) logicalSpeller(logical format.LogicalTypeValue) speller {
	isInteger := c.physical == format.Int32 || c.physical == format.Int64
	isBytes := c.physical == format.ByteArray || c.physical == format.FixedLenByteArray
	when := func(fits bool, s speller) speller {
		if fits {
			return s
		}
		return nil
	}
	switch t := logical.(type) {
	case *format.StringType, *format.EnumType:
		return when(isBytes, column.AppendJSONString[[]byte])
	case *format.JsonType:
		return when(isBytes, c.r.appendJSON)
	case *format.UUIDType:
		return when(c.width == 16, appendUUID)
	case *format.Float16Type:
		return when(c.width == 2, appendFloat16)
	case *format.DateType:
		return when(c.physical == format.Int32, appendDate)
	case *format.IntType:
		return when(isInteger && !t.IsSigned, appendUnsigned)
	case *format.DecimalType:
		return when((isInteger || isBytes) && t.Scale >= 0 && t.Scale <= maxDecimal, func(dst, v []byte) []byte {
			if len(v) > maxDecimal {
				c.r.fail(damaged("column %s has a decimal of %d bytes", c.quoted(), len(v)))
				return dst
			}
			return appendDecimal(dst, v, isInteger, int(t.Scale))
		})
	case *format.TimeType:
		return when(isInteger && t.Unit.Value != nil, func(dst, v []byte) []byte {
			return appendClock(dst, time.Duration(signed(v))*t.Unit.Value.Duration())
		})
	case *format.TimestampType:
		return when(c.physical == format.Int64 && t.Unit.Value != nil, func(dst, v []byte) []byte {
			return appendTimestamp(dst, signed(v), t.Unit.Value.Duration(), t.IsAdjustedToUTC)
		})
	}
	return nil
}
