package parquetfile

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"math/bits"

	"github.com/parquet-go/parquet-go"

	"github.com/varve-db/varve/internal/column"
)

// An encoder gives the values of one column their form in Parquet.
type encoder struct {
	node parquet.Node
	list bool
	// encode may add to scratch, and returns NULL for a value that does not fit.
	encode func(v column.Value, scratch *[]byte) parquet.Value
	// What to tell the user if one does not.
	name, advice string
}

// encoderFor chooses a column's type. The sample is its first values, or with whole all of them.
func encoderFor(t column.Type, sample *column.Vector, whole bool) encoder {
	word := func(v column.Value, _ *[]byte) parquet.Value { return parquet.Int64Value(v.Word) }
	e := encoder{node: parquet.Encoded(parquet.String(), &parquet.RLEDictionary), encode: asText}
	switch t.Element() {
	case column.Bool:
		e.node, e.encode = parquet.Leaf(parquet.BooleanType), func(v column.Value, _ *[]byte) parquet.Value { return parquet.BooleanValue(v.Word != 0) }
	case column.Int:
		e.node, e.encode = parquet.Int(64), word
	case column.Float:
		e.node, e.encode = parquet.Leaf(parquet.DoubleType), func(v column.Value, _ *[]byte) parquet.Value { return parquet.DoubleValue(v.Float()) }
	case column.Time, column.LocalTime:
		e.node, e.encode = parquet.TimestampAdjusted(parquet.Nanosecond, t.Element() == column.Time), word
	case column.Date:
		e.node, e.encode = parquet.Date(), func(v column.Value, _ *[]byte) parquet.Value { return parquet.Int32Value(int32(v.Word)) }
	case column.JSON, column.Sketch:
		e.node = parquet.Encoded(parquet.JSON(), &parquet.RLEDictionary)
	case column.Numeric:
		if scale, ok := scaleOf(sample, whole); ok {
			e.node = parquet.Decimal(scale, precision, parquet.FixedLenByteArrayType(16))
			e.encode = func(v column.Value, scratch *[]byte) parquet.Value { return asDecimal(v.Bytes, scale, scratch) }
			e.name, e.advice = fmt.Sprintf("DECIMAL(%d,%d)", precision, scale), "round the column, or cast it to text or double precision"
		}
	case column.Interval:
		var scratch []byte
		if each(sample, func(v column.Value) bool { scratch = scratch[:0]; return !asInterval(v, &scratch).IsNull() }) {
			e.node, e.encode, e.name, e.advice = parquet.IntervalNode(), asInterval, "INTERVAL of whole milliseconds from 0 up", "cast the column to text"
		}
	}
	if e.list = t.IsArray(); e.list {
		e.node = parquet.List(parquet.Optional(e.node))
	}
	e.node = parquet.Optional(e.node)
	return e
}

// each visits the values of a vector, or their elements, that are not NULL, while visit returns true.
func each(v *column.Vector, visit func(column.Value) bool) bool {
	var values []column.Value
	for i := range v.N {
		if values = append(values[:0], v.Value(i)); v.Type.IsArray() {
			values = values[0].Elements(values[:0])
		}
		for _, value := range values {
			if !value.IsNull() && !visit(value) {
				return false
			}
		}
	}
	return true
}

func asText(v column.Value, scratch *[]byte) parquet.Value {
	if v.Type == column.Text || v.Type == column.JSON {
		return parquet.ByteArrayValue(v.Bytes)
	}
	var short [64]byte
	start := len(*scratch)
	*scratch = append(*scratch, v.Text(short[:0])...)
	return parquet.ByteArrayValue((*scratch)[start:])
}

// precision is the most digits that readers commonly take.
const precision = 38

// scaleOf returns the decimals for a numeric, whose type does not give them, or false if its values need too many digits.
// Where those of the first rows vary and more rows follow, it leaves room for more on both sides of the point.
func scaleOf(sample *column.Vector, whole bool) (scale int, ok bool) {
	const roomyScale, spareDigits = 20, 4
	least, digits := math.MaxInt, 0
	each(sample, func(v column.Value) bool {
		before, after, _ := bytes.Cut(bytes.TrimLeft(v.Bytes, "-0"), []byte("."))
		digits, least, scale = max(digits, len(before)), min(least, len(after)), max(scale, len(after))
		return true
	})
	if !whole && least != scale {
		scale = max(scale, min(roomyScale, precision-digits-spareDigits))
	}
	return scale, digits+scale <= precision
}

func asDecimal(text []byte, scale int, scratch *[]byte) parquet.Value {
	text, negative := bytes.CutPrefix(text, []byte("-"))
	before, after, _ := bytes.Cut(bytes.TrimLeft(column.TrimDecimal(text), "0"), []byte("."))
	if len(after) > scale || len(before)+scale > precision {
		return parquet.NullValue()
	}
	var high, low uint64
	for i := range len(before) + scale {
		digit := byte('0')
		if i < len(before) {
			digit = before[i]
		} else if i-len(before) < len(after) {
			digit = after[i-len(before)]
		}
		over, product := bits.Mul64(low, 10)
		var carry uint64
		low, carry = bits.Add64(product, uint64(digit-'0'), 0)
		high = 10*high + over + carry
	}
	if negative {
		var borrow uint64
		low, borrow = bits.Sub64(0, low, 0)
		high = -high - borrow
	}
	*scratch = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(*scratch, high), low)
	return parquet.FixedLenByteArrayValue((*scratch)[len(*scratch)-16:])
}

func asInterval(v column.Value, scratch *[]byte) parquet.Value {
	span := column.SpanOf(v.Bytes)
	if span.Months < 0 || span.Days < 0 || span.Nanos < 0 || span.Nanos%1e6 != 0 || span.Nanos/1e6 > math.MaxUint32 {
		return parquet.NullValue()
	}
	for _, part := range []int64{int64(span.Months), int64(span.Days), span.Nanos / 1e6} {
		*scratch = binary.LittleEndian.AppendUint32(*scratch, uint32(part))
	}
	return parquet.FixedLenByteArrayValue((*scratch)[len(*scratch)-12:])
}
