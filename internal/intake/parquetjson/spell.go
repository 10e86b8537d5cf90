package parquetjson

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/varve-db/varve/internal/column"
)

func unsigned(v []byte) uint64 {
	if len(v) == 4 {
		return uint64(binary.LittleEndian.Uint32(v))
	}
	return binary.LittleEndian.Uint64(v)
}

func signed(v []byte) int64 {
	if len(v) == 4 {
		return int64(int32(unsigned(v)))
	}
	return int64(unsigned(v))
}

func appendUnsigned(dst, v []byte) []byte { return strconv.AppendUint(dst, unsigned(v), 10) }

// appendFloat gives a whole number a point, so that it stays a float.
func appendFloat(dst []byte, f float64, bits int) []byte {
	if math.IsNaN(f) || math.IsInf(f, 0) {
		return column.FloatValue(f).AppendJSON(dst)
	} else if size := math.Abs(f); size >= 1e15 || size < 1e-6 && size > 0 {
		return strconv.AppendFloat(dst, f, 'e', -1, bits)
	}
	if dst = strconv.AppendFloat(dst, f, 'f', -1, bits); f == math.Trunc(f) {
		dst = append(dst, ".0"...)
	}
	return dst
}

func appendFloat16(dst, v []byte) []byte {
	bits := binary.LittleEndian.Uint16(v)
	exponent, fraction, sign := int(bits>>10&31), float64(bits&1023), 1-2*float64(bits>>15)
	switch {
	case exponent == 0:
		return appendFloat(dst, sign*math.Ldexp(fraction, -24), 64)
	case exponent < 31:
		return appendFloat(dst, sign*math.Ldexp(1024+fraction, exponent-25), 64)
	case fraction == 0:
		return appendFloat(dst, math.Inf(int(sign)), 64)
	}
	return appendFloat(dst, math.NaN(), 64)
}

func appendDecimal(dst, v []byte, isInteger bool, scale int) []byte {
	var scratch [48]byte
	var digits []byte
	if isInteger {
		digits = strconv.AppendInt(scratch[:0], signed(v), 10)
	} else if n := new(big.Int).SetBytes(v); len(v) > 0 && v[0] >= 0x80 {
		digits = n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(v)))).Append(scratch[:0], 10)
	} else {
		digits = n.Append(scratch[:0], 10)
	}
	start := len(dst)
	if digits[0] == '-' {
		dst, digits = append(dst, '-'), digits[1:]
	}
	whole := max(len(digits)-scale, 0)
	if dst = append(dst, digits[:whole]...); whole == 0 {
		dst = append(dst, '0')
	}
	if scale == 0 {
		return dst
	}
	dst = append(dst, '.')
	for range scale - len(digits) {
		dst = append(dst, '0')
	}
	dst = append(dst, digits[whole:]...)
	// An event keeps a JSON number of up to 17 digits as a float, but a float does not keep every one of 16 or 17.
	if n := len(bytes.TrimRight(digits, "0")); n == 16 || n == 17 {
		f, _ := strconv.ParseFloat(string(dst[start:]), 64)
		if !bytes.Equal(strconv.AppendFloat(scratch[:0], f, 'f', -1, 64), column.TrimDecimal(dst[start:])) {
			return column.AppendJSONString(dst[:start], string(dst[start:]))
		}
	}
	return dst
}

// appendInfinity spells the ends of a type's range, which stand for PostgreSQL's and DuckDB's infinite times.
func appendInfinity(dst []byte, n int64) []byte {
	if n < 0 {
		return append(dst, `"-infinity"`...)
	}
	return append(dst, `"infinity"`...)
}

func appendDate(dst, v []byte) []byte {
	if days := signed(v); max(days, -days) >= math.MaxInt32 {
		return appendInfinity(dst, days)
	}
	return column.Value{Type: column.Date, Word: signed(v)}.AppendJSON(dst)
}

func appendClock(dst []byte, sinceMidnight time.Duration) []byte {
	if sinceMidnight == 24*time.Hour {
		return append(dst, `"24:00:00"`...)
	}
	return time.Time{}.Add(sinceMidnight).AppendFormat(dst, `"15:04:05.999999999"`)
}

// appendTimestamp leaves a local time without a zone, so that the sender's applies.
func appendTimestamp(dst []byte, n int64, unit time.Duration, inUTC bool) []byte {
	if n == math.MaxInt64 || n <= -math.MaxInt64 {
		return appendInfinity(dst, n)
	}
	perSecond := int64(time.Second / unit)
	dst = time.Unix(n/perSecond, n%perSecond*int64(unit)).UTC().AppendFormat(append(dst, '"'), time.RFC3339Nano)
	if !inUTC {
		dst = dst[:len(dst)-len("Z")]
	}
	return append(dst, '"')
}

// appendInt96 spells the timestamp of Hive and Spark: nanoseconds, and a Julian day.
func appendInt96(dst, v []byte) []byte {
	const julian1970 = 2440588
	t := time.Unix((signed(v[8:])-julian1970)*86400, signed(v[:8]))
	return append(t.UTC().AppendFormat(append(dst, '"'), time.RFC3339Nano), '"')
}

func appendInterval(dst, v []byte) []byte {
	span := column.Span{Months: int32(signed(v[:4])), Days: int32(signed(v[4:8])), Nanos: int64(unsigned(v[8:])) * 1e6}
	return column.Value{Type: column.Interval, Bytes: span.Append(nil)}.AppendJSON(dst)
}

func appendUUID(dst, v []byte) []byte {
	return fmt.Appendf(dst, `"%x-%x-%x-%x-%x"`, v[:4], v[4:6], v[6:8], v[8:10], v[10:])
}

// appendBinary takes bytes for text if they can be, as older writers do not mark it. Others are spelled as PostgreSQL does.
func appendBinary(dst, v []byte) []byte {
	if utf8.Valid(v) && bytes.IndexByte(v, 0) < 0 {
		return column.AppendJSONString(dst, v)
	}
	return append(hex.AppendEncode(append(dst, `"\\x`...), v), '"')
}

// appendJSON keeps as text what is not JSON after all.
func (r *Reader) appendJSON(dst, v []byte) []byte {
	if r.scratch.Reset(); json.Compact(&r.scratch, v) != nil {
		return column.AppendJSONString(dst, v)
	}
	return append(dst, r.scratch.Bytes()...)
}
