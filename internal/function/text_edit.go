package function

import (
	"bytes"
	"cmp"
	"math"
	"slices"
	"strconv"
	"unicode"
	"unicode/utf8"

	"github.com/varve-db/varve/internal/column"
)

// edits lists the functions that work on a text character by character.
func edits() []*Scalar {
	list := []*Scalar{
		define("initcap", text, building(capitalise), text),
		define("reverse", text, building(reverse), text),
		prepared("translate", text, []int{1, 2}, translation, text, text, text),
		define("overlay", text, building(overlay), text, text, bigint), define("overlay", text, building(overlay), text, text, bigint, bigint),
		define("ascii", bigint, toInt(func(args []column.Value) int {
			r, size := utf8.DecodeRune(args[0].Bytes)
			return int(r) * min(size, 1)
		}), text),
		Define("chr", text, func(args []column.Value) (column.Value, error) {
			if n := args[0].Word; n < 1 || n > unicode.MaxRune || !utf8.ValidRune(rune(n)) {
				return column.Value{}, badArgument("no character has the code %d", n)
			}
			return textOf(utf8.AppendRune(nil, rune(args[0].Word))), nil
		}, bigint),
	}
	for name, left := range map[string]bool{"lpad": true, "rpad": false} {
		list = append(list, define(name, text, padding(left), text, bigint), define(name, text, padding(left), text, bigint, text))
	}
	for name, base := range map[string]int{"to_hex": 16, "to_oct": 8, "to_bin": 2} {
		list = append(list, define(name, text, building(func(_ Context, dst []byte, args []column.Value) ([]byte, error) {
			return strconv.AppendUint(dst, uint64(args[0].Word), base), nil
		}), bigint))
	}
	return list
}

func padding(left bool) Kernel {
	return building(func(c Context, dst []byte, args []column.Value) ([]byte, error) {
		length, fill := min(max(args[1].Word, 0), math.MaxInt32), []byte(" ")
		if len(args) > 2 {
			fill = args[2].Bytes
		}
		b := args[0].Bytes[:skipChars(args[0].Bytes, length)]
		missing, each := int(length)-utf8.RuneCount(b), max(utf8.RuneCount(fill), 1)
		if err := c.Fits(len(dst) + len(b) + missing/each*len(fill)); err != nil {
			return nil, err
		}
		pad := append(bytes.Repeat(fill, missing/each), fill[:skipChars(fill, int64(missing%each))]...)
		if left {
			b, pad = pad, b
		}
		return append(append(dst, b...), pad...), nil
	})
}

func capitalise(_ Context, dst []byte, args []column.Value) ([]byte, error) {
	change := unicode.ToUpper
	for _, r := range column.View(args[0].Bytes) {
		if dst, change = utf8.AppendRune(dst, change(r)), unicode.ToUpper; unicode.IsLetter(r) || unicode.IsDigit(r) {
			change = unicode.ToLower
		}
	}
	return dst, nil
}

func reverse(_ Context, dst []byte, args []column.Value) ([]byte, error) {
	for b := args[0].Bytes; len(b) > 0; {
		_, size := utf8.DecodeLastRune(b)
		dst, b = append(dst, b[len(b)-size:]...), b[:len(b)-size]
	}
	return dst, nil
}

func translation(fixed []column.Value) (Kernel, error) {
	changes, to := map[rune]rune{}, bytes.Runes(fixed[1].Bytes)
	for i, r := range slices.Backward(bytes.Runes(fixed[0].Bytes)) {
		if changes[r] = -1; i < len(to) {
			changes[r] = to[i]
		}
	}
	return toText(func(args []column.Value) []byte {
		return bytes.Map(func(r rune) rune { return cmp.Or(changes[r], r) }, args[0].Bytes)
	}), nil
}

func overlay(_ Context, dst []byte, args []column.Value) ([]byte, error) {
	b, start, count := args[0].Bytes, min(args[2].Word, math.MaxInt32), int64(utf8.RuneCount(args[1].Bytes))
	if start < 1 {
		return nil, badArgument("overlay counts from 1")
	} else if len(args) > 3 {
		count = min(args[3].Word, math.MaxInt32)
	}
	dst = append(append(dst, b[:skipChars(b, start-1)]...), args[1].Bytes...)
	return append(dst, b[skipChars(b, max(start-1+count, 0)):]...), nil
}
