package function

import (
	"bytes"
	"encoding/binary"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/match"
)

var compareManual = Topic{"Comparison and choice", "", []Entry{
	{"x = y, x <> y, x < y, x <= y, x > y, x >= y", "Compares values, arrays, or rows of values.", "(1, 'b') < (1, 'c')", "true"},
	{"x BETWEEN [SYMMETRIC] low AND high", "Whether x lies in a range, with its ends.", "5 BETWEEN 1 AND 5", "true"},
	{"x IN (y, …)", "Whether x, or a row, equals one of these.", "(1, 2) IN ((1, 1), (1, 2))", "true"},
	{"x IS NULL, x IS DISTINCT FROM y, b IS TRUE, b IS FALSE, b IS UNKNOWN", "Tests that are never NULL. Each takes `NOT`.", "NULL IS DISTINCT FROM 1", "true"},
	{"CASE [x] WHEN … THEN … ELSE … END", "The first branch that applies.", "CASE 2 WHEN 1 THEN 'one' ELSE 'more' END", "more"},
	{"coalesce(x, …), nullif(x, y)", "The first value that is not NULL; and NULL if x equals y.", "coalesce(nullif('', ''), 'none')", "none"},
	{"greatest(x, …), least(x, …)", "The largest or smallest value that is not NULL.", "greatest(1, NULL, 3)", "3"},
}}

// Names of the functions that planning recognises, besides the comparison operators.
const (
	IsNullName  = "IS NULL"
	NotName     = "NOT"
	InName      = "IN"
	CastName    = "cast"
	TryCastName = "try_cast"
	NumberName  = "number" // the cast to Number
)

// outcomes gives, for each comparison operator, its result for less, equal and greater.
var outcomes = map[string][3]int64{
	"<": {1, 0, 0}, "<=": {1, 1, 0}, "=": {0, 1, 0}, "<>": {1, 0, 1}, ">=": {0, 1, 1}, ">": {0, 0, 1},
}

// IsComparison reports whether an operator is one of < <= = <> >= >.
func IsComparison(operator string) bool {
	_, ok := outcomes[operator]
	return ok
}

// Comparison returns a comparison operator for two values of one type.
func Comparison(operator string) *Scalar {
	outcome := outcomes[operator]
	return define(operator, boolean, func(c Context, args []*column.Vector, out *column.Vector) error {
		a, b, results := args[0], args[1], out.SetWords(args[0].N)
		switch {
		case a.Type == double:
			left, right := c.words(a), c.words(b)
			for i := range results {
				x, y := column.FloatKey(left[i]), column.FloatKey(right[i])
				results[i] = outcome[column.Bit(x >= y)+column.Bit(x > y)]
			}
		case a.Type.IsWord():
			left, right := c.words(a), c.words(b)
			for i := range results {
				results[i] = outcome[column.Bit(left[i] >= right[i])+column.Bit(left[i] > right[i])]
			}
		default:
			for i := range results {
				results[i] = outcome[column.Compare(a.Value(i), b.Value(i))+1]
			}
		}
		return nil
	}, Any, Any).from("comparison", nil, column.TextValue(operator))
}

// EqualText returns the operator = for a text and a known one, in a form that indexes can serve.
func EqualText(known []byte) *Scalar {
	s := define("=", boolean, func(_ Context, args []*column.Vector, out *column.Vector) error {
		results := out.SetWords(args[0].N)
		for i := range results {
			results[i] = column.Bit(bytes.Equal(args[0].Bytes(i), known))
		}
		return nil
	}, text, text)
	s.Pattern = match.Equal(known)
	return s.from("equal", nil, textOf(known))
}

// KeyBytes returns bytes that are equal for equal values of one type. They may be appended to scratch.
func KeyBytes(v column.Value, scratch []byte) []byte {
	switch v.Type {
	case numeric:
		return column.TrimDecimal(v.Bytes)
	case text:
		return v.Bytes
	case double:
		v.Word = column.FloatKey(v.Word)
	case interval:
		days, nanos := column.SpanOf(v.Bytes).Length()
		return column.IntValue(nanos).AppendTagged(column.IntValue(days).AppendTagged(scratch))
	}
	if v.Type.IsArray() {
		scratch = append(scratch, byte(v.Type))
		for i := range v.Len() {
			key := KeyBytes(v.At(i), nil)
			scratch = append(binary.AppendUvarint(append(scratch, byte(v.At(i).Type)), uint64(len(key))), key...)
		}
		return scratch
	}
	return v.AppendTagged(scratch)
}

// In returns the test of a value against known ones of its type.
func In(list []column.Value) *Scalar {
	set, miss := column.NewInterner(text), column.BoolValue(false)
	for _, value := range list {
		if value.IsNull() {
			miss = value
		} else {
			set.Intern(KeyBytes(value, nil))
		}
	}
	return define(InName, boolean, func(_ Context, args []*column.Vector, out *column.Vector) error {
		scratch := make([]byte, 0, 32)
		for i := range args[0].N {
			if _, found := set.Find(KeyBytes(args[0].Value(i), scratch)); found {
				out.AppendWord(1)
			} else {
				out.Append(miss)
			}
		}
		return nil
	}, Any).from("in", nil, list...)
}

func takingNulls(s *Scalar) *Scalar {
	s.TakesNulls = true
	return s
}

// Not returns the operator NOT.
func Not() *Scalar {
	return define(NotName, boolean, eachWord(func(b int64) (int64, error) { return b ^ 1, nil }), boolean).from("not", nil)
}

// IsNull returns the operator IS NULL.
func IsNull() *Scalar {
	return takingNulls(define(IsNullName, boolean, func(_ Context, args []*column.Vector, out *column.Vector) error {
		results := out.SetWords(args[0].N)
		for i := range results {
			results[i] = column.Bit(args[0].IsNull(i))
		}
		return nil
	}, Any)).from("null", nil)
}

// IsDistinct returns the operator IS DISTINCT FROM, for two values of one type.
func IsDistinct() *Scalar {
	return takingNulls(define("IS DISTINCT FROM", boolean, eachValue(func(args []column.Value) (column.Value, error) {
		a, b := args[0], args[1]
		return column.BoolValue(a.IsNull() != b.IsNull() || !a.IsNull() && column.Compare(a, b) != 0), nil
	}), Any, Any)).from("distinct", nil)
}

// Extreme returns the function greatest or least, for values of type t.
func Extreme(name string, t column.Type) *Scalar {
	sign := int(2*column.Bit(name == "greatest") - 1)
	return takingNulls(define(name, t, eachValue(func(args []column.Value) (best column.Value, _ error) {
		for _, value := range args {
			if !value.IsNull() && (best.IsNull() || column.Compare(value, best) == sign) {
				best = value
			}
		}
		return best, nil
	}))).from("extreme", nil, column.TextValue(name), whole(t))
}
