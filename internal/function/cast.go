package function

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/cockroachdb/apd/v3"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/moment"
)

// OnFailure says what a cast does with a value that it cannot convert.
type OnFailure bool

// A field's stray values become NULL; anything else that does not convert is an error.
const (
	Fail     OnFailure = false
	GiveNull OnFailure = true
)

// errNotConvertible is cheap to return for each stray value; Convert adds the detail.
var errNotConvertible = errors.New("not convertible")

// CanCast reports whether values of one type can be cast to another.
func CanCast(from, to column.Type) bool {
	isTime := func(t column.Type) bool { return t == instant || t == local || t == date }
	switch {
	case from == to || from == column.Unknown || from == text || from == column.Mixed || to == text || to == column.Mixed:
		return true
	case to.IsNumber() || to == Number:
		return from.IsNumber() || from == column.JSON || from == boolean && to == bigint
	case to == boolean:
		return from == bigint || from == column.JSON
	}
	return isTime(from) && isTime(to)
}

// Cast returns the conversion between two types for which CanCast holds.
func Cast(from, to column.Type, onFailure OnFailure) *Scalar {
	s := define(CastName, to, func(c Context, args []*column.Vector, out *column.Vector) error {
		scratch := make([]byte, 0, 64)
		for i := range args[0].N {
			value, err := convert(args[0].Value(i), to, scratch)
			if onFailure == GiveNull && isStray(args[0].Value(i), value) {
				value = column.Value{}
			}
			if err != nil && onFailure == Fail {
				return describe(err, args[0].Value(i), to)
			} else if err != nil {
				value = column.Value{}
			}
			out.Append(value)
		}
		return c.Fits(len(out.Data))
	}, from)
	switch {
	case to == Number:
		s.Name, s.Result = NumberName, column.Mixed
	case onFailure == GiveNull:
		s.Name = "try_cast"
	case from == bigint && to == double:
		s.Kernel = func(c Context, args []*column.Vector, out *column.Vector) error {
			results := column.Floats(out.SetWords(args[0].N))
			for i, n := range c.words(args[0]) {
				results[i] = float64(n)
			}
			return nil
		}
	}
	return s
}

// isStray reports whether a field's value means nothing in the type that it was converted to. The word
// NaN would spoil every sum, and a number other than 0 or 1 was not sent as a boolean.
func isStray(sent, converted column.Value) bool {
	return converted.Type == double && isNotFinite(converted.Float()) || converted.Type == boolean && sent.Type == bigint && sent.Word>>1 != 0
}

// Convert casts one value that is not NULL.
func Convert(v column.Value, to column.Type) (column.Value, error) {
	result, err := convert(v, to, nil)
	return result, describe(err, v, to)
}

func describe(err error, v column.Value, to column.Type) error {
	if !errors.Is(err, errNotConvertible) {
		return err
	}
	if to == Number {
		to = numeric
	}
	return fault.Invalid.New("invalid_value", "%s is not a valid %v", fault.Quote(v.Text(nil)), to)
}

func convert(v column.Value, to column.Type, scratch []byte) (column.Value, error) {
	switch {
	case v.Type == to:
		return v, nil
	case to == column.Mixed && v.Type <= column.JSON:
		return v, nil
	case to == column.Mixed && v.Type == numeric:
		return parse(v.Bytes, Number)
	case to == text || to == column.Mixed:
		return textOf(v.Text(scratch)), nil
	case v.Type == column.JSON && to == bigint:
		if number, ok := parseDecimal(column.View(v.Bytes)); ok {
			return convertNumber(number, to, scratch)
		}
	case v.Type == text || v.Type == column.JSON:
		return parse(bytes.TrimSpace(v.Bytes), to)
	case to == column.JSON:
		return column.Value{Type: to, Bytes: v.AppendJSON(scratch)}, nil
	case v.Type.IsNumber():
		return convertNumber(v, to, scratch)
	case v.Type == boolean && to == bigint:
		return column.IntValue(v.Word), nil
	case v.Type == date && (to == instant || to == local):
		nanos, err := multiplyInts(v.Word, column.Day)
		return column.Value{Type: to, Word: nanos}, timeRange(err == nil)
	case v.Type != instant && v.Type != local:
	case to == date:
		return column.Value{Type: to, Word: column.FloorDiv(v.Word, column.Day)}, nil
	case to == instant || to == local:
		return column.Value{Type: to, Word: v.Word}, nil
	}
	return column.Value{}, errNotConvertible
}

func convertNumber(v column.Value, to column.Type, scratch []byte) (column.Value, error) {
	switch {
	case v.Type == numeric && to == bigint:
		return parse(decimalValue(rounded(decimalOf(v), 0, apd.RoundHalfUp)).Bytes, to)
	case v.Type == numeric && to != boolean:
		return parse(v.Bytes, to)
	case to == Number:
		return v, nil
	case to == double:
		return column.FloatValue(v.Float()), nil
	case to == boolean && v.Type == bigint:
		return column.BoolValue(v.Word != 0), nil
	case to == numeric && v.Type == bigint:
		return column.Value{Type: to, Bytes: v.Text(scratch)}, nil
	case to == numeric:
		return parse(strconv.AppendFloat(scratch, v.Float(), 'g', 15, 64), to) // the digits that PostgreSQL keeps
	case to == bigint:
		if f := math.RoundToEven(v.Float()); f >= -(1<<63) && f < 1<<63 {
			return column.IntValue(int64(f)), nil
		}
		return column.Value{}, outOfRange(to)
	}
	return column.Value{}, errNotConvertible
}

// looksNumeric is a quick test that keeps out what strconv would take and SQL does not, such as 0x1p4.
func looksNumeric(s string) bool { return s != "" && strings.Trim(s, "0123456789+-.eE") == "" }

func namesNonFinite(s string) bool {
	word := strings.TrimLeft(s, "+-")
	return strings.EqualFold(word, "nan") || strings.EqualFold(word, "inf") || strings.EqualFold(word, "infinity")
}

func parse(b []byte, to column.Type) (column.Value, error) {
	s := column.View(b)
	switch to {
	case bigint, double, Number:
		return parseNumber(s, to)
	case numeric:
		if v, ok := parseDecimal(s); ok {
			return v, nil
		}
	case boolean:
		switch strings.ToLower(s) {
		case "t", "true", "y", "yes", "on", "1":
			return column.BoolValue(true), nil
		case "f", "false", "n", "no", "off", "0":
			return column.BoolValue(false), nil
		}
	case column.JSON:
		var compact bytes.Buffer
		if json.Compact(&compact, b) == nil {
			return column.Value{Type: to, Bytes: compact.Bytes()}, nil
		}
	case interval:
		if span, ok := parseInterval(s); ok {
			return spanValue(span), nil
		}
	case instant, local, date:
		return parseTime(b, to)
	}
	return column.Value{}, errNotConvertible
}

func parseNumber(s string, to column.Type) (column.Value, error) {
	if looksNumeric(s) && to != double && !strings.ContainsAny(s, ".eE") {
		n, err := strconv.ParseInt(s, 10, 64)
		if err == nil {
			return column.IntValue(n), nil
		} else if to == bigint && errors.Is(err, strconv.ErrRange) {
			return column.Value{}, outOfRange(to)
		}
	}
	if to != bigint && looksNumeric(s) || to == double && namesNonFinite(s) {
		if f, err := strconv.ParseFloat(s, 64); err == nil {
			return column.FloatValue(f), nil
		}
	}
	return column.Value{}, errNotConvertible
}

func parseTime(b []byte, to column.Type) (column.Value, error) {
	var parser moment.Parser
	c, ok := parser.Civil(b)
	switch {
	case string(b) == "epoch":
		return column.Value{Type: to}, nil
	case !ok:
		return column.Value{}, errNotConvertible
	case to == date:
		return column.Value{Type: to, Word: column.FloorDiv(c.Seconds, 86400)}, nil
	case to == instant:
		c.Seconds -= c.Offset
	}
	nanos, ok := moment.Nanos(time.Unix(c.Seconds, c.Nanos))
	return column.Value{Type: to, Word: nanos}, timeRange(ok)
}

// Bound reads a time to compare with. One beyond the range of times gives the end of that range.
func Bound(literal []byte) (column.Value, error) {
	v, err := Convert(textOf(literal), instant)
	c, readable := new(moment.Parser).Civil(literal)
	switch {
	case err == nil:
		return v, nil
	case string(literal) == "infinity" || readable && c.Seconds > 0:
		return column.Value{Type: instant, Word: math.MaxInt64}, nil
	case string(literal) == "-infinity" || readable:
		return column.Value{Type: instant, Word: math.MinInt64}, nil
	}
	return v, err
}

func timeRange(ok bool) error {
	if ok {
		return nil
	}
	return fault.Invalid.New("out_of_range", "timestamp out of range: times lie between the years 1678 and 2262")
}

// Fit returns the function that holds a value to a type with a size, such as numeric(10,2), varchar(20) or integer.
func Fit(t column.Type, size, scale int64) *Scalar {
	return define(fmt.Sprintf("fit_%d_%d", size, scale), t, eachValue(func(args []column.Value) (column.Value, error) {
		v := args[0]
		switch t {
		case text:
			v.Bytes = v.Bytes[:skipChars(v.Bytes, size)]
		case bigint:
			if high := v.Word >> (size - 1); high != 0 && high != -1 {
				return v, fault.Invalid.New("out_of_range", "%d is out of range for an integer of %d bits", v.Word, size)
			}
		default:
			d := rounded(decimalOf(v), scale, apd.RoundHalfUp)
			if d.NumDigits() > size {
				return v, fault.Invalid.New("out_of_range", "%s does not fit numeric(%d,%d)", v.Bytes, size, scale)
			}
			v = decimalValue(d)
		}
		return v, nil
	}), t)
}
