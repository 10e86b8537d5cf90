package function

import (
	"bytes"
	"math"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/cockroachdb/apd/v3"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/moment"
	"github.com/varve-db/varve/internal/schema"
)

// CanAssign reports whether a column takes values of a type without a cast. These are PostgreSQL's assignment casts.
func CanAssign(from, to column.Type) bool {
	isTime := func(t column.Type) bool { return t == instant || t == local || t == date }
	return from == to || from == column.Unknown || from == column.Mixed || to == text || to == column.HLL ||
		from.IsNumber() && to.IsNumber() || isTime(from) && isTime(to) || from == column.JSON && to == column.Sketch
}

// An Assigner holds values to the types of declared columns. It belongs to one goroutine.
type Assigner struct {
	Zone    *time.Location
	scratch [128]byte
}

// Assign converts a value that is not NULL, and refuses one that does not fit. The result lasts until the next call.
func (a *Assigner) Assign(given column.Value, to *schema.SQLType) (column.Value, error) {
	if to.Type == numeric && (given.Type == text || given.Type == numeric) {
		if digits := fitPlainly(a.scratch[:0], given.Bytes, to.Modifiers); digits != nil {
			return column.Value{Type: numeric, Bytes: digits}, nil
		}
	}
	v, err := convert(given, to.Type, a.scratch[:0], a.Zone)
	if err != nil {
		return v, describe(err, given, to.Type)
	}
	fits := true
	switch {
	case to.TypeName == "int2":
		fits = v.Word == int64(int16(v.Word))
	case to.TypeName == "int4":
		fits = v.Word == int64(int32(v.Word))
	case to.TypeName == "float4": // kept as the double with a real's shortest digits, so that 0.1 is shown as 0.1
		f := v.Float()
		short, _ := strconv.ParseFloat(column.View(strconv.AppendFloat(a.scratch[:0], f, 'e', -1, 32)), 64)
		v, fits = column.FloatValue(short), (short == 0) == (f == 0) && math.IsInf(short, 0) == math.IsInf(f, 0)
	case len(to.Modifiers) == 0:
	case to.Type == text:
		if n := to.Modifiers[0]; len(v.Bytes) > n {
			end := skipChars(v.Bytes, int64(n))
			if len(bytes.TrimLeft(v.Bytes[end:], " ")) > 0 {
				return v, fault.Invalid.New("value_too_long", "%s has %d characters, too many for %s", fault.Quote(v.Bytes), utf8.RuneCount(v.Bytes), to.Declaration())
			}
			v.Bytes = v.Bytes[:end]
		}
	case to.Type == numeric:
		d := rounded(decimalOf(v), int64(to.Modifiers[1]), apd.RoundHalfUp)
		fits = d.NumDigits() <= int64(to.Modifiers[0])
		v = decimalValue(d)
	default:
		unit := int64(math.Pow10(9 - to.Modifiers[0]))
		v.Word = column.FloorDiv(v.Word+unit/2, unit) * unit
	}
	if !fits {
		return v, fault.Invalid.New("out_of_range", "%.80s is out of range for %s", given.Text(nil), to.Declaration())
	}
	return v, nil
}

// fitPlainly is the quick way for the usual numeric: one in its own spelling that needs no rounding. For others it returns nil.
func fitPlainly(dst, digits []byte, modifiers []int) []byte {
	unsigned, negative := bytes.CutPrefix(digits, []byte("-"))
	point, isZero := len(unsigned), true
	for i, c := range unsigned {
		if c == '.' && point == len(unsigned) {
			point = i
		} else if isZero = isZero && c == '0'; c-'0' > 9 {
			return nil
		}
	}
	if point == 0 || point == len(unsigned)-1 || point > 1 && unsigned[0] == '0' || negative && isZero || len(unsigned) > maxDigits {
		return nil
	} else if len(modifiers) == 0 {
		return digits
	}
	decimals, scale := max(len(unsigned)-point-1, 0), modifiers[1]
	if decimals > scale || point-int(column.Bit(unsigned[0] == '0')) > modifiers[0]-scale {
		return nil
	}
	if dst = append(dst, digits...); decimals == 0 && scale > 0 {
		dst = append(dst, '.')
	}
	for range scale - decimals {
		dst = append(dst, '0')
	}
	return dst
}

// DefaultOf returns the value that a column has in a row that leaves it out.
func DefaultOf(c *schema.Column, now time.Time, zone *time.Location) (column.Value, error) {
	switch {
	case c.Default == nil:
		return column.Value{}, nil
	case c.Default.Now:
		return ConvertIn(column.Value{Type: instant, Word: now.UnixNano()}, c.Type, zone)
	}
	return column.Untag(c.Default.Value), nil
}

// AppendSent appends a value as the JSON that a sender would give for it. A whole float keeps its point, and so its type.
func AppendSent(dst []byte, v column.Value) []byte {
	start := len(dst)
	if dst = v.AppendJSON(dst); v.Type == double && !bytes.ContainsAny(dst[start:], `.e"`) {
		dst = append(dst, ".0"...)
	}
	return dst
}

// Sent returns the function that is AppendSent.
func Sent(from column.Type) *Scalar {
	return define("sent", column.JSON, eachRow(func(_ Context, args []column.Value, out *column.Vector) error {
		out.Data = AppendSent(out.Data, args[0])
		out.EndBytes()
		return nil
	}), from).from("sent", nil, whole(from))
}

// Pinned returns the conversion of a field's values to the type that it is pinned to. Those that do not convert are NULL.
func Pinned(from, to column.Type) *Scalar {
	switch {
	case to == text:
		return Cast(from, to, Fail)
	case to == column.JSON:
		return Sent(from)
	case to != instant && to != date:
		return Cast(from, to, GiveNull)
	}
	// Times are read as an event's are, and alike in every session.
	return define("event_time", to, eachValue(func(args []column.Value) (column.Value, error) {
		var parser moment.Parser
		if civil, ok := parser.Civil(args[0].Bytes); ok && to == date {
			return column.Value{Type: to, Word: column.FloorDiv(civil.Seconds, 86400)}, nil
		}
		nanos, ok := parser.Value(args[0])
		if !ok {
			return column.Value{}, nil
		}
		return Convert(column.Value{Type: instant, Word: nanos}, to)
	}), from).from("pinned", nil, whole(from), whole(to))
}
