package function

import (
	"bytes"
	"errors"
	"math"
	"strconv"
	"time"

	"github.com/cockroachdb/apd/v3"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/moment"
)

var castManual = Topic{"Types and fields", "", []Entry{
	{"x::type, CAST(x AS type)", "Converts to `boolean`, `bigint`, `integer`, `smallint`, `double precision`, `real`, `numeric(p,s)`, `text`, `varchar(n)`, `char(n)`, `name`, `uuid`, " +
		"`jsonb`, `json`, `timestamptz(p)`, `timestamp(p)`, `date`, `interval`, `inet`, `cidr` or `oid`, or to an array of one of these.", "'1.005'::numeric(5,2)", "1.01"},
	{"pg_typeof(x)", "The name of the type, as text.", "pg_typeof(1.5)", "numeric"},
	{"field(name)", "The field with exactly this name; NULL where it is absent.", "field('no such') FROM logs", "NULL"},
}}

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
	case to == column.HLL:
		return true
	case to.IsArray():
		return from == jsonb || from.IsArray() && CanCast(from.Element(), to.Element())
	case to.IsNumber() || to == Number:
		return from.IsNumber() || from == column.JSON || from == boolean && to == bigint
	case to == column.Sketch || from == column.Sketch:
		return from == jsonb || to == jsonb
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
			var value column.Value
			var err error
			if to.IsArray() {
				value, err = convertArray(args[0].Value(i), to, onFailure, c)
			} else {
				value, err = convert(args[0].Value(i), to, scratch, c.Zone)
			}
			if onFailure == GiveNull && isStray(args[0].Value(i), value) {
				value = column.Value{}
			}
			if err != nil && (onFailure == Fail || to.IsArray() && fault.Is(err, fault.Exhausted)) {
				return describe(err, args[0].Value(i), to)
			} else if err != nil {
				value = column.Value{}
			}
			if out.Append(value); len(out.Data) > c.MaxSize {
				break
			}
		}
		return c.Fits(len(out.Data))
	}, from)
	if s.Zoned = true; to.IsArray() {
		takingApart(s)
	}
	switch {
	case to == Number:
		s.Name, s.Result = NumberName, column.Mixed
	case onFailure == GiveNull:
		s.Name = TryCastName
	case from == bigint && to == double:
		s.Kernel = func(c Context, args []*column.Vector, out *column.Vector) error {
			results := column.Floats(out.SetWords(args[0].N))
			for i, n := range c.words(args[0]) {
				results[i] = float64(n)
			}
			return nil
		}
	}
	return s.from("cast", nil, whole(from), whole(to), column.BoolValue(bool(onFailure)))
}

// isStray reports whether a field's value means nothing in the type that it was converted to. The word
// NaN would spoil every sum, and a number other than 0 or 1 was not sent as a boolean.
func isStray(sent, converted column.Value) bool {
	return converted.Type == double && isNotFinite(converted.Float()) || converted.Type == boolean && sent.Type == bigint && sent.Word>>1 != 0
}

// Convert casts one value that is not NULL.
func Convert(v column.Value, to column.Type) (column.Value, error) { return ConvertIn(v, to, nil) }

// ConvertIn is Convert in a time zone, where nil is UTC.
func ConvertIn(v column.Value, to column.Type, zone *time.Location) (column.Value, error) {
	result, err := convert(v, to, nil, zone)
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

func convert(v column.Value, to column.Type, scratch []byte, zone *time.Location) (column.Value, error) {
	switch {
	case v.Type == to:
		return v, nil
	case to == column.HLL:
		return toHLL(v, scratch)
	case to == column.Mixed && (v.Type <= column.JSON || v.Type == column.Sketch):
		return v, nil
	case to == column.Mixed && v.Type == numeric:
		return parse(v.Bytes, Number)
	case to == column.Mixed && v.Type.IsArray():
		return jsonOf(v.AppendJSON(scratch)), nil
	case to == text && v.Type == inet:
		return textOf(v.Prefix().AppendTo(scratch)), nil
	case to == text || to == column.Mixed:
		return textOf(v.TextIn(scratch, zone)), nil
	case to.IsArray():
		return convertArray(v, to, Fail, Context{MaxSize: maxConvertedArray, Zone: zone})
	case v.Type == text && (to == instant || to == local || to == date):
		return parseTime(bytes.TrimSpace(v.Bytes), to, zone)
	case v.Type == text && to == jsonb:
		return parseJSON(v.Bytes, scratch)
	case v.Type == text && to == inet:
		return parseInet(column.View(bytes.TrimSpace(v.Bytes)), scratch)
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
		if err != nil {
			return v, timeRange(false)
		}
		return convert(column.Value{Type: local, Word: nanos}, to, nil, zone)
	case v.Type != instant && v.Type != local:
	case zone != nil && (v.Type == instant || to == instant):
		t, move := local, moment.Wall
		if to == instant {
			t, move = instant, moment.InZone
		}
		nanos, ok := moment.Nanos(move(time.Unix(0, v.Word), zone))
		if !ok {
			return v, timeRange(false)
		}
		return convert(column.Value{Type: t, Word: nanos}, to, nil, nil)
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
		return parse(appendRounded(scratch, v, 0, apd.RoundHalfUp), to)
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
