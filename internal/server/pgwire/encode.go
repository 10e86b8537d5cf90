package pgwire

import (
	"bytes"
	"math"
	"time"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/statement/pgtypes"
)

const (
	// replacement stands for NUL, which PostgreSQL's text cannot hold and its clients would cut a value at.
	replacement = "\ufffd"

	// Binary times count from the year 2000.
	epochDays   = 10_957
	epochMicros = epochDays * 86_400 * 1_000_000

	inet4, inet6 = 2, 3 // PostgreSQL's numbers for the families of addresses
)

func isText(t column.Type) bool { return t == column.Text || t == column.Mixed || t == column.Unknown }

// canSend reports whether a value of one type can be sent in a column of another.
func canSend(value, as column.Type) bool {
	return value == as || isText(as) || value.IsArray() && as.IsArray() && isText(as.Element())
}

// inMicros drops what is finer than the microseconds that clients can read. A time goes down, so that it stays in its day.
func inMicros(v column.Value) column.Value {
	switch t := v.Type.Element(); {
	case t != column.Time && t != column.LocalTime && t != column.Interval:
	case v.Type.IsArray():
		elements := v.Elements(nil)
		for i := range elements {
			elements[i] = inMicros(elements[i])
		}
		return column.ArrayOf(t, elements...)
	case t == column.Interval:
		span := column.SpanOf(v.Bytes)
		span.Nanos -= span.Nanos % 1000
		v.Bytes = span.Append(nil)
	default:
		v.Word = max(column.FloorDiv(v.Word, 1000), math.MinInt64/1000) * 1000
	}
	return v
}

// appendText appends a value that is not NULL, for a column of the type t.
func appendText(dst []byte, v column.Value, t column.Type, zone *time.Location) []byte {
	if zone == time.UTC {
		zone = nil
	}
	var scratch [64]byte
	var text []byte
	switch {
	case v.Type == column.Text:
		text = v.Bytes
	case v.Type == column.Int || v.Type == column.Float:
		return v.Text(dst)
	case t == column.Bool:
		return append(dst, "ft"[v.Word])
	default:
		text = inMicros(v).TextIn(scratch[:0], zone)
	}
	if bytes.IndexByte(text, 0) >= 0 {
		text = bytes.ReplaceAll(text, []byte{0}, []byte(replacement))
	}
	return append(dst, text...)
}

// appendBinary is appendText for the binary format.
func appendBinary(dst []byte, v column.Value, t column.Type, zone *time.Location) []byte {
	switch t {
	case column.Bool:
		return append(dst, byte(v.Word))
	case column.Int, column.Float:
		return be.AppendUint64(dst, uint64(v.Word))
	case column.Numeric:
		return appendNumeric(dst, v.Bytes)
	case column.JSON:
		const version = 1
		return append(append(dst, version), v.Bytes...)
	case column.Time, column.LocalTime:
		return be.AppendUint64(dst, uint64(column.FloorDiv(v.Word, 1000)-epochMicros))
	case column.Date:
		return be.AppendUint32(dst, uint32(v.Word-epochDays))
	case column.Interval:
		span := column.SpanOf(v.Bytes)
		return be.AppendUint32(be.AppendUint32(be.AppendUint64(dst, uint64(span.Nanos/1000)), uint32(span.Days)), uint32(span.Months))
	case column.Inet:
		prefix, family := v.Prefix(), byte(inet6)
		if prefix.Addr().Is4() {
			family = inet4
		}
		return append(append(dst, family, byte(prefix.Bits()), 0, byte(prefix.Addr().BitLen()/8)), prefix.Addr().AsSlice()...)
	}
	if t.IsArray() {
		return appendArray(dst, v, t.Element(), zone)
	}
	return appendText(dst, v, t, zone)
}

func appendArray(dst []byte, v column.Value, element column.Type, zone *time.Location) []byte {
	dst = be.AppendUint32(dst, uint32(min(v.Len(), 1))) // dimensions
	hasNulls := len(dst) + 3
	if dst = be.AppendUint32(be.AppendUint32(dst, 0), pgtypes.Of(element).OID); v.Len() > 0 {
		dst = be.AppendUint32(be.AppendUint32(dst, uint32(v.Len())), 1)
	}
	for i := range v.Len() {
		if dst = be.AppendUint32(dst, math.MaxUint32); v.At(i).IsNull() {
			dst[hasNulls] = 1
			continue
		}
		at := len(dst)
		dst = appendBinary(dst, v.At(i), element, zone)
		be.PutUint32(dst[at-4:], uint32(len(dst)-at))
	}
	return dst
}
