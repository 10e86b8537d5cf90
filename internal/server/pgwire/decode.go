package pgwire

import (
	"bytes"
	"fmt"
	"math"
	"net/netip"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/function"
	"github.com/varve-db/varve/internal/statement/pgtypes"
)

func decodeText(raw []byte) (column.Value, error) {
	if !utf8.Valid(raw) {
		return column.Value{}, fault.Invalid.New("invalid_encoding", "the text %s is not UTF-8", fault.Quote(raw))
	}
	return column.Value{Type: column.Text, Bytes: raw}, nil
}

// decodeBinary reads a value in the binary format, and may keep its bytes. A time that the engine cannot hold comes back as text.
func decodeBinary(oid uint32, raw []byte) (column.Value, error) {
	t, isArray, known := pgtypes.ByOID(oid)
	switch {
	case !known:
		return column.Value{}, fault.Invalid.New("unsupported", "the type with the OID %d is not supported", oid)
	case isArray:
		return decodeArray(t, raw)
	case t.Type == column.Sketch:
		if utf8.Valid(raw) {
			return function.Convert(column.Value{Type: column.Text, Bytes: raw}, t.Type)
		}
	case t.Type == column.Numeric:
		if text, ok := numericText(raw); ok {
			return function.Convert(column.Value{Type: column.Text, Bytes: text}, t.Type)
		}
	case t.Type == column.JSON:
		if text, versioned := bytes.CutPrefix(raw, []byte{1}); versioned == (oid == pgtypes.JSONB) && utf8.Valid(text) {
			return function.Convert(column.Value{Type: column.Text, Bytes: text}, t.Type)
		}
	case oid == pgtypes.UUID:
		if len(raw) == 16 {
			return column.TextValue(fmt.Sprintf("%x-%x-%x-%x-%x", raw[:4], raw[4:6], raw[6:8], raw[8:10], raw[10:])), nil
		}
	case t.Type == column.Text:
		return decodeText(raw)
	default:
		if value := decodeFixed(t, raw); !value.IsNull() {
			return value, nil
		}
	}
	return column.Value{}, errBinary(t.SQLName, raw)
}

func errBinary(name string, raw []byte) error {
	return fault.Invalid.New("invalid_binary", "these %d bytes are not the binary form of a value of the type %s", len(raw), name)
}

// decodeFixed returns NULL for bytes that are no value of the type. A number may have any of its sizes, since COPY does not say which.
func decodeFixed(t pgtypes.Type, raw []byte) column.Value {
	var word int64
	switch len(raw) {
	case 2:
		word = int64(int16(be.Uint16(raw)))
	case 4:
		if word = int64(int32(be.Uint32(raw))); t.OID == pgtypes.OID {
			word = int64(uint32(word))
		}
	case 8, 16:
		word = int64(be.Uint64(raw))
	}
	switch size := len(raw); {
	case t.Type == column.Bool && size == 1:
		return column.BoolValue(raw[0] != 0)
	case t.Type == column.Int && (size == 2 || size == 4 || size == 8), t.Type == column.Float && size == 8:
		return column.Value{Type: t.Type, Word: word}
	case t.Type == column.Float && size == 4: // by way of its digits, so that 0.1 stays 0.1, as it does in text
		f, _ := strconv.ParseFloat(strconv.FormatFloat(float64(math.Float32frombits(uint32(word))), 'g', -1, 32), 64)
		return column.FloatValue(f)
	case (t.Type == column.Time || t.Type == column.LocalTime) && size == 8:
		if word > math.MinInt64/1000-epochMicros && word < math.MaxInt64/1000-epochMicros {
			return column.Value{Type: t.Type, Word: (word + epochMicros) * 1000}
		}
		return distant(time.Unix(word/1e6+epochMicros/1e6, 0), time.DateTime)
	case t.Type == column.Date && size == 4:
		return distant(time.Unix((word+epochDays)*86400, 0), time.DateOnly)
	case t.Type == column.Interval && size == 16 && word > math.MinInt64/1000 && word < math.MaxInt64/1000:
		span := column.Span{Nanos: word * 1000, Days: int32(be.Uint32(raw[8:])), Months: int32(be.Uint32(raw[12:]))}
		return column.Value{Type: t.Type, Bytes: span.Append(nil)}
	case t.Type == column.Inet && size > 4:
		if address, ok := netip.AddrFromSlice(raw[4:]); ok && int(raw[1]) <= address.BitLen() {
			return column.InetValue(netip.PrefixFrom(address, int(raw[1])), nil)
		}
	}
	return column.Value{}
}

// distant spells a time that may be beyond the engine's range, so that the rules for literals decide.
func distant(t time.Time, layout string) column.Value {
	if year := t.UTC().Year(); year < 1 {
		return column.TextValue("-infinity")
	} else if year > 9999 {
		return column.TextValue("infinity")
	}
	return column.TextValue(t.UTC().Format(layout))
}

// decodeAs is decodeBinary for where only a value of the type will do.
func decodeAs(oid uint32, raw []byte) (column.Value, error) {
	value, err := decodeBinary(oid, raw)
	if t := pgtypes.Engine(oid); err == nil && value.Type != t {
		return function.Convert(value, t)
	}
	return value, err
}

func decodeArray(t pgtypes.Type, raw []byte) (column.Value, error) {
	const head, dimension = 12, 8
	unreadable := errBinary(t.SQLName+"[]", raw)
	switch {
	case len(raw) < head:
		return column.Value{}, unreadable
	case be.Uint32(raw) == 0:
		return column.ArrayOf(t.Type), nil
	case be.Uint32(raw) > 1:
		return column.Value{}, fault.Invalid.New("unsupported", "an array of several dimensions is not supported")
	case len(raw) < head+dimension || pgtypes.Engine(be.Uint32(raw[8:])) != t.Type:
		return column.Value{}, unreadable
	case be.Uint32(raw[head+4:]) != 1:
		return column.Value{}, fault.Invalid.New("unsupported", "an array whose first subscript is not 1 is not supported")
	}
	var elements []column.Value
	total := 0
	rest := raw[head+dimension:]
	for len(rest) >= 4 {
		var element column.Value
		size := int(int32(be.Uint32(rest)))
		if rest = rest[4:]; size < -1 || size > len(rest) {
			return element, unreadable
		} else if size >= 0 {
			var err error
			if element, err = decodeAs(be.Uint32(raw[8:]), rest[:size]); err != nil {
				return element, err
			}
			rest = rest[size:]
		}
		if elements, total = append(elements, element), total+len(element.Bytes); len(elements) > maxElements || total > max(maxGrowth*len(raw), 1<<20) {
			return element, fault.TooLarge.New("request_too_large", "an array can have %d elements, and take %d times its size once it is read", maxElements, maxGrowth)
		}
	}
	if len(rest) > 0 || len(elements) != int(be.Uint32(raw[head:])) {
		return column.Value{}, unreadable
	}
	return column.ArrayOf(t.Type, elements...), nil
}

// These bound an array that is being read, whose elements take far more memory than their bytes.
const maxElements, maxGrowth = 1_000_000, 8
