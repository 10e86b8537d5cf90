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
	case t.Peek() == '"':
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

// digits reads a whole number that has nothing else, and fits an int64.
func digits(spelled string) (n uint64, ok bool) {
	for i := range len(spelled) {
		digit := spelled[i] - '0'
		if digit > 9 {
			return 0, false
		}
		n = 10*n + uint64(digit)
	}
	return n, len(spelled) > 0 && len(spelled) <= len("9223372036854775807") && n <= math.MaxInt64
}

func wordOf(f form, spelled string) (uint64, bool) {
	if f != double && f != zigzag && f != fixed32 {
		if n, ok := digits(spelled); ok {
			return n, true
		}
	}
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
