package function

import (
	"bytes"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
)

var quoteManual = Topic{"Formatting and quoting", "", []Entry{
	{"format(template, x, …)", "Fills in `%s`, `%I` (a name) and `%L` (a literal), each with an optional place and width, as in `%2$-10s`.", "format('%s is %4L', 'x', 1)", "x is  '1'"},
	{"quote_ident(text)", "A name, in double quotes if SQL needs them.", "quote_ident('user'), quote_ident('users')", `"user", users`},
	{"quote_literal(x), quote_nullable(x)", "A quoted literal. The second gives the word NULL for NULL.", "quote_literal('it''s')", "'it''s'"},
	{"parse_ident(text [, strict])", "The parts of a dotted name.", `parse_ident('"My".Table')`, "{My,table}"},
}}

func quotes() []*Scalar {
	literal := building(func(_ Context, dst []byte, args []column.Value) ([]byte, error) {
		return appendLiteral(dst, args[0]), nil
	})
	return []*Scalar{
		takingNulls(define("format", text, eachRow(format), text)), zoned(variadic(takingNulls(define("format", text, eachRow(format), text, Any)))),
		define("quote_ident", text, building(func(_ Context, dst []byte, args []column.Value) ([]byte, error) {
			return appendName(dst, args[0].Bytes), nil
		}), text),
		define("quote_literal", text, literal, text), takingNulls(define("quote_nullable", text, literal, text)),
		define("parse_ident", text.Array(), toArray(parseName), text), define("parse_ident", text.Array(), toArray(parseName), text, boolean),
	}
}

// keywords are those that PostgreSQL 18 does not take as a name everywhere, in order.
var keywords = strings.Fields(`
	all analyse analyze and any array as asc asymmetric authorization between bigint binary bit boolean both case cast char character check
	coalesce collate collation column concurrently constraint create cross current_catalog current_date current_role current_schema current_time
	current_timestamp current_user dec decimal default deferrable desc distinct do else end except exists extract false fetch float for foreign
	freeze from full grant greatest group grouping having ilike in initially inner inout int integer intersect interval into is isnull join json
	json_array json_arrayagg json_exists json_object json_objectagg json_query json_scalar json_serialize json_table json_value lateral leading
	least left like limit localtime localtimestamp merge_action national natural nchar none normalize not notnull null nullif numeric offset on
	only or order out outer overlaps overlay placing position precision primary real references returning right row select session_user setof
	similar smallint some substring symmetric system_user table tablesample then time timestamp to trailing treat trim true union unique user
	using values varchar variadic verbose when where window with xmlattributes xmlconcat xmlelement xmlexists xmlforest xmlnamespaces xmlparse
	xmlpi xmlroot xmlserialize xmltable`)

func appendQuoted(dst, b []byte, quote string) []byte {
	return append(append(append(dst, quote...), bytes.ReplaceAll(b, []byte(quote), []byte(quote+quote))...), quote...)
}

func appendName(dst, name []byte) []byte {
	_, reserved := slices.BinarySearch(keywords, column.View(name))
	if reserved || len(name) == 0 || name[0]-'0' <= 9 || len(bytes.Trim(name, "abcdefghijklmnopqrstuvwxyz_0123456789")) > 0 {
		return appendQuoted(dst, name, `"`)
	}
	return append(dst, name...)
}

func appendLiteral(dst []byte, v column.Value) []byte {
	if v.IsNull() {
		return append(dst, "NULL"...)
	} else if bytes.IndexByte(v.Bytes, '\\') >= 0 {
		dst, v.Bytes = append(dst, 'E'), bytes.ReplaceAll(v.Bytes, []byte(`\`), []byte(`\\`))
	}
	return appendQuoted(dst, v.Bytes, "'")
}

var namePart = regexp.MustCompile(`^\s*(?:"((?:[^"]|"")+)"|([A-Za-z_[:^ascii:]][\w$[:^ascii:]]*))\s*(\.?)`)

func parseName(c Context, args, parts []column.Value) ([]column.Value, error) {
	for rest := args[0].Bytes; ; {
		part := namePart.FindSubmatch(rest)
		if part == nil || len(part[3]) == 0 && len(part[0]) < len(rest) && (len(args) == 1 || args[1].Word != 0) {
			return nil, badArgument("%s is not a valid name", fault.Quote(args[0].Bytes))
		}
		name := append(bytes.ReplaceAll(part[1], []byte(`""`), []byte(`"`)), bytes.ToLower(part[2])...)
		parts, rest = append(parts, textOf(name)), rest[len(part[0]):]
		if err := c.Fits(valueSize * len(parts)); err != nil || len(part[3]) == 0 {
			return parts, err
		}
	}
}

// specifier has groups for the place of the value, the flag, the width, a star with the place of the width, and the kind.
var specifier = regexp.MustCompile(`^%(?:(\d{1,9})\$)?(-*)(?:(\d{1,9})|(\*)(?:(\d{1,9})\$)?)?([sIL])`)

func format(c Context, args []column.Value, out *column.Vector) (err error) {
	next := 1
	take := func(place []byte) column.Value {
		if len(place) > 0 {
			next, _ = strconv.Atoi(string(place)) // nine digits at most
		}
		if next++; next < 2 || next > len(args) {
			err = badArgument("format has too few arguments")
			return column.Value{}
		}
		return args[next-1]
	}
	for rest := args[0].Bytes; err == nil && len(rest) > 0; {
		if rest[0] != '%' || bytes.HasPrefix(rest, []byte("%%")) {
			out.Data, rest = append(out.Data, rest[0]), rest[1+column.Bit(rest[0] == '%'):]
			continue
		}
		found := specifier.FindSubmatch(rest)
		if found == nil {
			return badArgument("format has %%s, %%I and %%L, and %%%% for a percent sign, but not %s", fault.Quote(rest))
		}
		width, _ := strconv.Atoi(string(found[3])) // 0 if there is none
		if len(found[4]) > 0 {
			width, _ = strconv.Atoi(string(take(found[5]).Text(nil)))
		}
		value := take(found[1])
		b := value.Output(nil, c.Zone)
		switch kind := found[6][0]; {
		case kind == 'I' && value.IsNull() && err == nil:
			return badArgument("format cannot make a name of NULL")
		case kind == 'I':
			b = appendName(nil, b)
		case kind == 'L':
			b = appendLiteral(nil, column.Value{Type: value.Type, Bytes: b})
		}
		gap := max(max(width, -width)-utf8.RuneCount(b), 0)
		if err := c.Fits(len(out.Data) + len(b) + gap); err != nil {
			return err
		}
		before, after := bytes.Repeat([]byte(" "), gap), b
		if width < 0 || len(found[2]) > 0 {
			before, after = after, before
		}
		out.Data, rest = append(append(out.Data, before...), after...), rest[len(found[0]):]
	}
	if out.EndBytes(); args[0].IsNull() {
		out.SetNull(out.N - 1)
	}
	return err
}
