package event

import (
	"bytes"
	"math"
	"strconv"

	"github.com/varve-db/varve/internal/column"
)

// Number reads the JSON number that text starts with, and returns its length, which is 0 if there is
// none. The type is Int or Float if one holds the number, and otherwise JSON, which is to keep the digits as sent.
func Number(text []byte) (t column.Type, word int64, size int) {
	start := 0
	if len(text) > 0 && text[0] == '-' {
		start = 1
	}
	mantissa, at := digits(text, start, 0)
	count := at - start
	if count == 0 || count > 1 && text[start] == '0' {
		return 0, 0, 0
	}
	decimals, whole := 0, at
	if at < len(text) && text[at] == '.' {
		if mantissa, at = digits(text, at+1, mantissa); at == whole+1 {
			return 0, 0, 0
		}
		decimals = at - whole - 1
	}
	end := at
	if at < len(text) && text[at]|0x20 == 'e' {
		if at++; at < len(text) && (text[at] == '-' || text[at] == '+') {
			at++
		}
		if _, end = digits(text, at, 0); end == at {
			return 0, 0, 0
		}
		return float(text[:end])
	}
	switch {
	case decimals == 0 && count <= 19 && mantissa <= math.MaxInt64+uint64(start):
		return column.Int, int64(mantissa) * int64(1-2*start), end
	case decimals == 0:
		return column.JSON, 0, end
	case count+decimals <= 15: // both operands are exact, so the quotient is rounded correctly
		return column.Float, int64(math.Float64bits(float64(mantissa) / math.Pow10(decimals) * float64(1-2*start))), end
	}
	return float(text[:end])
}

func digits(text []byte, at int, value uint64) (uint64, int) {
	for ; at < len(text) && text[at]-'0' <= 9; at++ {
		value = value*10 + uint64(text[at]-'0')
	}
	return value, at
}

// float reads a number as a float, unless it is out of range or has digits that no float would print.
func float(text []byte) (t column.Type, word int64, size int) {
	const floatDigits = 17
	f, err := strconv.ParseFloat(column.View(text), 64)
	var buffer [64]byte
	sent := significant(buffer[:0], text)
	fits := err == nil && (f != 0 || len(sent) == 0)
	if fits && len(sent) > floatDigits {
		fits = len(sent) < len(buffer) && bytes.Equal(sent, significant(nil, strconv.AppendFloat(nil, f, 'e', len(sent)-1, 64)))
	}
	if !fits {
		return column.JSON, 0, len(text)
	}
	return column.Float, int64(math.Float64bits(f)), len(text)
}

// significant returns a number's digits from its first to its last that is not 0.
func significant(dst, number []byte) []byte {
	for _, c := range number {
		if c|0x20 == 'e' {
			break
		} else if c-'0' <= 9 {
			dst = append(dst, c)
		}
	}
	return bytes.Trim(dst, "0")
}

// Cell reads a cell of text: a plain number or boolean is one, and an empty cell is NULL.
func Cell(text []byte) column.Value {
	if len(text) == 0 {
		return column.Value{}
	}
	if t, word, size := Number(text); size == len(text) && (t == column.Int || t == column.Float && plain(text)) {
		return column.Value{Type: t, Word: word}
	}
	switch string(text) {
	case "true", "TRUE", "True":
		return column.BoolValue(true)
	case "false", "FALSE", "False":
		return column.BoolValue(false)
	}
	return column.Value{Type: column.Text, Bytes: text}
}

// plain tells 1.5e3 and 1E+06 from 12e345, which is more likely a hex id.
func plain(number []byte) bool { return bytes.ContainsAny(number[1:], ".+-") }
