package function

import (
	"bytes"
	"math"
	"unicode"
	"unicode/utf8"

	"github.com/varve-db/varve/internal/column"
)

var textManual = Topic{"Text", "Places and lengths count characters, from 1. Any value serves as its text.", []Entry{
	{"s || t", "Joins two texts; NULL if either is.", "'n=' || 1", "n=1"},
	{"concat(x, …), concat_ws(separator, x, …)", "Joins texts, leaving out NULLs.", "concat_ws('-', 'a', NULL, 2)", "a-2"},
	{"length(s), char_length(s), character_length(s), octet_length(s), bit_length(s)", "The number of characters, bytes or bits.", "length('café'), octet_length('café')", "4, 5"},
	{"lower(s), upper(s), initcap(s)", "Changes the case. `initcap` gives each word a capital.", "initcap('out of MEMORY')", "Out Of Memory"},
	{"left(s, n), right(s, n)", "The first or last n characters; with a negative n, all but that many at the other end.", "left('abcde', 2), right('abcde', -2)", "ab, cde"},
	{"substr(s, start [, count]), substring(s FROM start FOR count)", "A part of a text.", "substr('abcde', 2, 3)", "bcd"},
	{"strpos(s, part), position(part IN s)", "Where a part first occurs, or 0.", "strpos('abcde', 'cd')", "3"},
	{"starts_with(s, prefix)", "Whether a text starts with another.", "starts_with('/api/v1', '/api')", "true"},
	{"trim([BOTH] [characters] FROM s), btrim(s [, characters]), ltrim(…), rtrim(…)", "Removes spaces, or these characters, from the ends.", "btrim('--a-b-', '-')", "a-b"},
	{"lpad(s, length [, fill]), rpad(s, length [, fill])", "Fills up, or cuts, to a length.", "lpad('7', 3, '0')", "007"},
	{"replace(s, from, to)", "Replaces each occurrence.", "replace('a.b.c', '.', '/')", "a/b/c"},
	{"translate(s, from, to)", "Replaces characters by those in the same place, or drops them.", "translate('a-b_c', '-_', '+')", "a+bc"},
	{"overlay(s PLACING t FROM start [FOR count])", "Writes over a part.", "overlay('secret' PLACING '***' FROM 2)", "s***et"},
	{"repeat(s, n), reverse(s)", "Repeats, or reverses.", "repeat('ab', 2), reverse('abc')", "abab, cba"},
	{"split_part(s, separator, n)", "The nth piece, counted back from the end if n is negative.", "split_part('a/b/c', '/', -1)", "c"},
	{"string_to_array(s, separator [, null]), string_to_table(…)", "The pieces, as an array or as rows. A NULL separator cuts between characters.", "string_to_array('a,,b', ',', '')", "{a,NULL,b}"},
	{"ascii(s), chr(code)", "The code point of the first character, and the reverse.", "ascii('A'), chr(233)", "65, é"},
	{"to_hex(n), to_oct(n), to_bin(n)", "The 64 bits of an integer in base 16, 8 or 2.", "to_hex(255)", "ff"},
}}

func texts() []*Scalar {
	concat := takingNulls(define("concat", text, eachRow(join), text))
	concatWith := takingNulls(define("concat_ws", text, eachRow(joinWith), text, text))
	concat.Variadic, concatWith.Variadic = true, true
	list := []*Scalar{
		concat, concatWith,
		define("||", text, eachRow(join), text, text),
		define("lower", text, eachChar(unicode.ToLower), text),
		define("upper", text, eachChar(unicode.ToUpper), text),
		define("octet_length", bigint, toInt(func(args []column.Value) int { return len(args[0].Bytes) }), text),
		define("starts_with", boolean, toInt(func(args []column.Value) int { return int(column.Bit(bytes.HasPrefix(args[0].Bytes, args[1].Bytes))) }), text, text),
		define("left", text, toText(func(args []column.Value) []byte { return args[0].Bytes[:splitChars(args[0].Bytes, args[1].Word)] }), text, bigint),
		define("right", text, toText(right), text, bigint),
		define("split_part", text, eachValue(splitPart), text, text, bigint),
		define("replace", text, eachRow(replace), text, text, text),
		define("repeat", text, eachRow(repeat), text, bigint),
		define("bit_length", bigint, toInt(func(args []column.Value) int { return 8 * len(args[0].Bytes) }), text),
	}
	for _, name := range []string{"length", "char_length", "character_length"} {
		list = append(list, define(name, bigint, toInt(func(args []column.Value) int { return utf8.RuneCount(args[0].Bytes) }), text))
	}
	for _, name := range []string{"strpos", "position"} {
		list = append(list, define(name, bigint, toInt(position), text, text))
	}
	for _, name := range []string{"substr", "substring"} {
		list = append(list, define(name, text, eachValue(substring), text, bigint), define(name, text, eachValue(substring), text, bigint, bigint))
	}
	for name, trim := range map[string]func([]byte, string) []byte{
		"btrim": trimming(bytes.Trim, bytes.TrimFunc), "ltrim": trimming(bytes.TrimLeft, bytes.TrimLeftFunc), "rtrim": trimming(bytes.TrimRight, bytes.TrimRightFunc),
	} {
		list = append(list,
			define(name, text, toText(func(args []column.Value) []byte { return trim(args[0].Bytes, " ") }), text),
			define(name, text, toText(func(args []column.Value) []byte { return trim(args[0].Bytes, column.View(args[1].Bytes)) }), text, text))
	}
	return list
}

// trimming is one of two ways to trim. The first may search the characters for each one that it removes, so it is for few.
func trimming(few func([]byte, string) []byte, many func([]byte, func(rune) bool) []byte) func([]byte, string) []byte {
	return func(b []byte, characters string) []byte {
		if len(characters) <= 64 {
			return few(b, characters)
		}
		set := map[rune]bool{}
		for _, r := range characters {
			set[r] = true
		}
		return many(b, func(r rune) bool { return set[r] })
	}
}

func eachChar(f func(rune) rune) Kernel {
	return eachRow(func(_ Context, args []column.Value, out *column.Vector) error {
		for _, r := range column.View(args[0].Bytes) {
			out.Data = utf8.AppendRune(out.Data, f(r))
		}
		out.EndBytes()
		return nil
	})
}

func join(c Context, args []column.Value, out *column.Vector) error {
	for _, arg := range args {
		if err := c.Fits(len(out.Data) + len(arg.Bytes)); err != nil {
			return err
		}
		out.Data = append(out.Data, arg.Bytes...)
	}
	out.EndBytes()
	return nil
}

func joinWith(c Context, args []column.Value, out *column.Vector) error {
	if args[0].IsNull() {
		out.AppendNull()
		return nil
	}
	var separator []byte
	for _, arg := range args[1:] {
		if err := c.Fits(len(out.Data) + len(arg.Bytes)); err != nil {
			return err
		}
		if !arg.IsNull() {
			out.Data, separator = append(append(out.Data, separator...), arg.Bytes...), args[0].Bytes
		}
	}
	out.EndBytes()
	return nil
}

// skipChars returns the offset after n characters, or the end.
func skipChars(b []byte, n int64) int {
	for at := range column.View(b) {
		if n--; n < 0 {
			return at
		}
	}
	return len(b)
}

// splitChars is skipChars, counting a negative n back from the end.
func splitChars(b []byte, n int64) int {
	if n < 0 {
		n += int64(utf8.RuneCount(b))
	}
	return skipChars(b, n)
}

func right(args []column.Value) []byte {
	b, n := args[0].Bytes, max(args[1].Word, -math.MaxInt64)
	if n == 0 {
		return nil
	}
	return b[splitChars(b, -n):]
}

func position(args []column.Value) int {
	if at := bytes.Index(args[0].Bytes, args[1].Bytes); at >= 0 {
		return utf8.RuneCount(args[0].Bytes[:at]) + 1
	}
	return 0
}

func substring(args []column.Value) (column.Value, error) {
	b, start := args[0].Bytes, max(args[1].Word, math.MinInt32)
	if len(args) == 3 {
		if args[2].Word < 0 {
			return column.Value{}, badArgument("a substring's length must not be negative")
		}
		b = b[:skipChars(b, min(start, math.MaxInt32)+min(args[2].Word, math.MaxInt32)-1)]
	}
	return textOf(b[skipChars(b, start-1):]), nil
}

func splitPart(args []column.Value) (column.Value, error) {
	b, separator, n := args[0].Bytes, args[1].Bytes, args[2].Word
	switch {
	case n == 0:
		return column.Value{}, badArgument("split_part counts from 1, or back from -1")
	case len(separator) == 0 && (n == 1 || n == -1):
		return textOf(b), nil
	case len(separator) == 0:
		return textOf(nil), nil
	case n < 0:
		n += int64(bytes.Count(b, separator)) + 2
	}
	for part := range bytes.SplitSeq(b, separator) {
		if n--; n == 0 {
			return textOf(part), nil
		}
	}
	return textOf(nil), nil
}

func replace(c Context, args []column.Value, out *column.Vector) error {
	b, from, to := args[0].Bytes, args[1].Bytes, args[2].Bytes
	for len(from) > 0 {
		before, after, found := bytes.Cut(b, from)
		if !found {
			break
		}
		out.Data, b = append(append(out.Data, before...), to...), after
		if err := c.Fits(len(out.Data)); err != nil {
			return err
		}
	}
	out.AppendBytes(b)
	return nil
}

func repeat(c Context, args []column.Value, out *column.Vector) error {
	b, n := args[0].Bytes, int(min(max(args[1].Word, 0), math.MaxInt32))
	if err := c.Fits(len(out.Data) + n*len(b)); err != nil {
		return err
	}
	out.AppendBytes(bytes.Repeat(b, n))
	return nil
}
