package column

import (
	"bytes"
	"encoding/hex"
	"math"
	"strconv"
	"time"

	"github.com/varve-db/varve/internal/sketch"
)

// Text returns the value as a cast to text gives it: its own bytes, or an append to scratch.
func (v Value) Text(scratch []byte) []byte {
	switch v.Type {
	case Bool:
		return strconv.AppendBool(scratch, v.Word != 0)
	case Int:
		return strconv.AppendInt(scratch, v.Word, 10)
	case Float:
		return appendFloat(scratch, v.Float(), 1e-4, 1e15)
	case Time:
		return time.Unix(0, v.Word).UTC().AppendFormat(scratch, "2006-01-02 15:04:05.999999999+00")
	case LocalTime:
		return time.Unix(0, v.Word).UTC().AppendFormat(scratch, "2006-01-02 15:04:05.999999999")
	case Date:
		return time.Unix(v.Word*86400, 0).UTC().AppendFormat(scratch, time.DateOnly)
	case Interval:
		return SpanOf(v.Bytes).appendText(scratch)
	case HLL:
		return hex.AppendEncode(append(scratch, `\x`...), v.Bytes)
	case Inet:
		return appendInet(scratch, v.Prefix())
	case Sketch:
		return sketch.AppendJSON(scratch, v.Bytes)
	}
	if v.Type > arrays {
		return v.appendArrayText(scratch, nil)
	}
	return v.Bytes
}

// TextIn is Text with times shown in a zone, where nil is UTC.
func (v Value) TextIn(scratch []byte, zone *time.Location) []byte {
	switch {
	case zone == nil || v.Type.Element() != Time:
		return v.Text(scratch)
	case v.Type != Time:
		return v.appendArrayText(scratch, zone)
	}
	text := time.Unix(0, v.Word).In(zone).AppendFormat(scratch, "2006-01-02 15:04:05.999999999-07:00:00")
	return bytes.TrimSuffix(bytes.TrimSuffix(text, []byte(":00")), []byte(":00"))
}

// appendFloat writes the shortest digits that read back as f, with an exponent outside [low, high).
func appendFloat(dst []byte, f, low, high float64) []byte {
	switch size := math.Abs(f); {
	case math.IsInf(f, 1):
		return append(dst, "Infinity"...)
	case math.IsInf(f, -1):
		return append(dst, "-Infinity"...)
	case size != 0 && (size < low || size >= high):
		return strconv.AppendFloat(dst, f, 'e', -1, 64)
	}
	return strconv.AppendFloat(dst, f, 'f', -1, 64)
}

// AppendJSON appends the value as JSON. Times are RFC 3339; NaN and the infinities are strings.
func (v Value) AppendJSON(dst []byte) []byte {
	switch v.Type {
	case Unknown:
		return append(dst, "null"...)
	case Text:
		return AppendJSONString(dst, v.Bytes)
	case HLL:
		return AppendJSONString(dst, v.Text(nil))
	case JSON, Numeric:
		return append(dst, v.Bytes...)
	case Bool, Int:
		return v.Text(dst)
	case Time:
		return append(time.Unix(0, v.Word).UTC().AppendFormat(append(dst, '"'), time.RFC3339Nano), '"')
	case LocalTime:
		return append(time.Unix(0, v.Word).UTC().AppendFormat(append(dst, '"'), "2006-01-02T15:04:05.999999999"), '"')
	case Sketch:
		return sketch.AppendJSON(dst, v.Bytes)
	case Float:
		if f := v.Float(); f-f == 0 {
			return appendFloat(dst, f, 1e-6, 1e21)
		}
	}
	if v.Type > arrays {
		return v.appendArrayJSON(dst)
	}
	return append(v.Text(append(dst, '"')), '"')
}

// AppendJSONString appends UTF-8 text as a JSON string.
func AppendJSONString[T string | []byte](dst []byte, text T) []byte {
	const hex = "0123456789abcdef"
	dst = append(dst, '"')
	start := 0
	for i := range len(text) {
		c := text[i]
		if c >= ' ' && c != '"' && c != '\\' {
			continue
		}
		dst = append(dst, text[start:i]...)
		start = i + 1
		switch c {
		case '"', '\\':
			dst = append(dst, '\\', c)
		case '\n':
			dst = append(dst, `\n`...)
		case '\r':
			dst = append(dst, `\r`...)
		case '\t':
			dst = append(dst, `\t`...)
		default:
			dst = append(dst, '\\', 'u', '0', '0', hex[c>>4], hex[c&15])
		}
	}
	return append(append(dst, text[start:]...), '"')
}
