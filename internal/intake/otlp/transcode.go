package otlp

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
)

// A transcoder turns JSON into protobuf, so that one decoder gives both their meaning.
type transcoder struct {
	scanner
	out []byte
	// room is how many more objects and arrays may open. Running out of it is tooDeep.
	room    int
	tooDeep bool
}

// lengthSize is the room left for the length of a message that is yet to be read. A varint may be padded.
const lengthSize = 5

// object reads an object as the fields of a message.
func (t *transcoder) object(fields []field) {
	for more := t.open('{'); more; more = t.next('}') {
		f := find(fields, t.string())
		t.expect(':')
		if t.literal("null") {
			continue
		} else if f.form&many == 0 {
			t.value(f)
			continue
		}
		f.form &^= many
		t.array(f)
	}
	t.room++
}

func (t *transcoder) array(f field) {
	for more := t.open('['); more; more = t.next(']') {
		t.value(f)
	}
	t.room++
}

// open reads an opening bracket, and reports whether anything comes before the closing one.
func (t *transcoder) open(bracket byte) bool {
	if t.room--; t.room < 0 {
		t.tooDeep = true
		t.fail("less nesting")
	}
	return t.expect(bracket) && !t.take(bracket+2)
}

// find also knows a field by its name in the .proto file.
func find(fields []field, key []byte) field {
	for _, f := range fields {
		if f.name == string(key) {
			return f
		}
	}
	if bytes.IndexByte(key, '_') > 0 {
		joined := strings.ReplaceAll(column.View(key), "_", "")
		if i := slices.IndexFunc(fields, func(f field) bool { return strings.EqualFold(f.name, joined) }); i >= 0 {
			return fields[i]
		}
	}
	return field{}
}

func (t *transcoder) value(f field) {
	switch {
	case f.form >= request:
		t.out = append(protowire.AppendTag(t.out, f.number, protowire.BytesType), make([]byte, lengthSize)...)
		start := len(t.out)
		t.object(messages[f.form])
		n := len(t.out) - start
		*(*[lengthSize]byte)(t.out[start-lengthSize:]) = [...]byte{byte(n) | 0x80, byte(n>>7) | 0x80, byte(n>>14) | 0x80, byte(n>>21) | 0x80, byte(n >> 28)}
	case f.form == unknown:
		t.skip()
	case f.form <= hexBytes:
		t.out = protowire.AppendBytes(protowire.AppendTag(t.out, f.number, protowire.BytesType), t.bytes(f))
	case f.form <= zigzag:
		t.out = protowire.AppendVarint(protowire.AppendTag(t.out, f.number, protowire.VarintType), t.word(f))
	case f.form == fixed32:
		t.out = protowire.AppendFixed32(protowire.AppendTag(t.out, f.number, protowire.Fixed32Type), uint32(t.word(f)))
	default:
		t.out = protowire.AppendFixed64(protowire.AppendTag(t.out, f.number, protowire.Fixed64Type), t.word(f))
	}
}

// skip passes over the value of a key that is not known, as the specification asks.
func (t *transcoder) skip() {
	switch c := t.peek(); {
	case c == '{':
		t.object(nil)
	case c == '[':
		t.array(field{})
	case c == '"':
		t.string()
	case !t.literal("true") && !t.literal("false") && !t.literal("null"):
		t.number()
	}
}

func (t *transcoder) bytes(f field) []byte {
	spelled := t.string()
	var decoded []byte
	var err error
	switch f.form {
	case text:
		return spelled
	case hexBytes:
		if decoded, err = hex.AppendDecode(t.decoded[:0], spelled); err != nil {
			t.fail(fmt.Sprintf("hex digits for %s, not %s", f.name, fault.Quote(spelled)))
		}
	default:
		encoding := base64.RawStdEncoding
		if bytes.ContainsAny(spelled, "-_") {
			encoding = base64.RawURLEncoding
		}
		if decoded, err = encoding.AppendDecode(t.decoded[:0], bytes.TrimRight(spelled, "=")); err != nil {
			t.fail(fmt.Sprintf("base64 for %s, not %s", f.name, fault.Quote(spelled)))
		}
	}
	t.decoded = decoded
	return decoded
}

// word reads a boolean, or a number that may be in quotes.
func (t *transcoder) word(f field) uint64 {
	var spelled []byte
	switch {
	case f.form == boolean && t.literal("true"):
		return 1
	case f.form == boolean:
		if !t.literal("false") {
			t.fail("true or false for " + f.name)
		}
		return 0
	case t.peek() == '"':
		spelled = t.string()
	default:
		spelled = t.number()
	}
	word, ok := wordOf(f.form, column.View(spelled))
	if !ok {
		t.fail(fmt.Sprintf("a number that fits %s, not %s", f.name, fault.Quote(spelled)))
	}
	return word
}

func wordOf(f form, spelled string) (uint64, bool) {
	switch f {
	case double:
		number, err := strconv.ParseFloat(spelled, 64)
		return math.Float64bits(number), err == nil
	case unsigned, fixed32, fixed64:
		n, err := strconv.ParseUint(plainDigits(spelled), 10, 64)
		return n, err == nil && (f != fixed32 || n <= math.MaxUint32)
	case enum:
		if strings.Contains(spelled, "_") {
			return enumOf(spelled)
		}
	}
	n, err := strconv.ParseInt(plainDigits(spelled), 10, 64)
	if f == zigzag {
		return protowire.EncodeZigZag(n), err == nil && n == int64(int32(n))
	}
	return uint64(n), err == nil
}

func enumOf(spelled string) (uint64, bool) {
	cut := strings.LastIndexByte(spelled, '_') + 1
	n := slices.Index(enums[spelled[:cut]], spelled[cut:])
	return uint64(n), n >= 0
}

// plainDigits respells a whole number such as 1.7e18 or 5.0, exactly. It leaves any other text as it is.
func plainDigits(spelled string) string {
	const maxDigits = 20
	if !strings.ContainsAny(spelled, ".eE") {
		return spelled
	}
	mantissa, power, hasPower := strings.Cut(strings.ToLower(spelled), "e")
	whole, fraction, _ := strings.Cut(mantissa, ".")
	fraction = strings.TrimRight(fraction, "0")
	zeros, err := strconv.Atoi(power)
	if zeros -= len(fraction); whole == "" || hasPower && err != nil || zeros < 0 || zeros > maxDigits {
		return spelled
	}
	return whole + fraction + strings.Repeat("0", zeros)
}
