package function

import (
	"bytes"
	"slices"
	"time"

	"github.com/varve-db/varve/internal/column"
)

var jsonBuildManual = Topic{"Making JSON", "", []Entry{
	{"to_jsonb(x), to_json(x), array_to_json(a), row_to_json(row)", "Any value as JSON. A table's alias stands for its row.", "row_to_json(r) FROM (SELECT 1 AS n, ARRAY['x'] AS a) r", `{"n":1,"a":["x"]}`},
	{"jsonb_build_object(key, x, …)", "An object.", "jsonb_build_object('a', 1, 'b', NULL)", `{"a":1,"b":null}`},
	{"jsonb_build_array(x, …)", "An array.", "jsonb_build_array(1, 'x', true)", `[1,"x",true]`},
	{"j || k", "Merges two objects, or else joins the values as arrays.", `'{"a":1,"b":2}'::jsonb || '{"b":3}'`, `{"a":1,"b":3}`},
	{"j - key, j - keys, j - n", "Removes members or string elements, or an element by its place. From a number, n is subtracted.", `'{"a":1,"b":2}'::jsonb - 'a'`, `{"b":2}`},
	{"j #- path", "Removes the value at a path.", `'{"a":[5,6]}'::jsonb #- '{a,0}'`, `{"a":[6]}`},
	{"jsonb_set(j, path, value [, create])", "Replaces the value at a path, or adds it unless create is false.", `jsonb_set('{"a":{}}', '{a,b}', '1')`, `{"a":{"b":1}}`},
	{"jsonb_strip_nulls(j)", "Removes the members that are null, at every depth.", `jsonb_strip_nulls('{"a":null,"b":[null]}')`, `{"b":[null]}`},
	{"jsonb_pretty(j)", "Indented text.", `replace(jsonb_pretty('[1]'), chr(10), '¶')`, "[¶    1¶]"},
	{"parse_json(text)", "The JSON that a text holds, or NULL if it is not JSON.", `parse_json('{"a": 1}'), parse_json('oops')`, `{"a":1}, NULL`},
	{"parse_logfmt(text)", "An object of the key=value pairs in a text, or NULL if it has none. Unquoted numbers and booleans are such; other words are skipped.",
		`parse_logfmt('done ms=12 path="/a b" id=007')`, `{"ms":12,"path":"/a b","id":"007"}`},
}}

// ToJSONName is the name of the function that makes JSON of any value.
const ToJSONName = "to_jsonb"

func jsonBuilders() (list []*Scalar) {
	for _, name := range []string{ToJSONName, "to_json", "array_to_json", "row_to_json"} {
		list = append(list, zoned(define(name, jsonb, building(func(c Context, dst []byte, args []column.Value) ([]byte, error) {
			return appendJSON(dst, args[0], c.Zone), nil
		}), Any)))
	}
	for _, prefix := range jsonPrefixes {
		list = append(list,
			Define(prefix+"build_object", jsonb, func([]column.Value) (column.Value, error) { return jsonOf([]byte("{}")), nil }),
			Define(prefix+"build_array", jsonb, func([]column.Value) (column.Value, error) { return jsonOf([]byte("[]")), nil }),
			zoned(variadic(takingNulls(define(prefix+"build_object", jsonb, building(buildObject), Any)))),
			zoned(variadic(takingNulls(define(prefix+"build_array", jsonb, building(buildArray), Any)))),
			define(prefix+"set", jsonb, building(setPath), jsonb, text.Array(), jsonb), define(prefix+"set", jsonb, building(setPath), jsonb, text.Array(), jsonb, boolean),
			define(prefix+"strip_nulls", jsonb, building(func(_ Context, dst []byte, args []column.Value) ([]byte, error) {
				return stripNulls(dst, args[0].Bytes, 0)
			}), jsonb),
			define(prefix+"pretty", text, building(func(c Context, dst []byte, args []column.Value) ([]byte, error) {
				return indent(c, dst, args[0].Bytes, 0)
			}), jsonb))
	}
	return takingApart(append(list,
		Define("-", jsonb, removeItem, jsonb, bigint),
		define("||", jsonb, building(mergeJSON), jsonb, jsonb),
		define("-", jsonb, building(removeKeys), jsonb, text), define("-", jsonb, building(removeKeys), jsonb, text.Array()),
		define("#-", jsonb, building(setPath), jsonb, text.Array()),
		Define("parse_json", jsonb, func(args []column.Value) (column.Value, error) {
			parsed, _ := parseJSON(args[0].Bytes, nil) // which is NULL if it fails
			return parsed, nil
		}, text),
		Define("parse_logfmt", jsonb, parseLogfmt, text))...)
}

// appendJSON is Value.AppendJSON with times as PostgreSQL writes them in JSON.
func appendJSON(dst []byte, v column.Value, zone *time.Location) []byte {
	switch v.Type {
	case instant:
		return time.Unix(0, v.Word).In(orUTC(zone)).AppendFormat(dst, `"2006-01-02T15:04:05.999999999-07:00"`)
	case instant.Array():
		dst = append(dst, '[')
		for i := range v.Len() {
			dst = append(appendJSON(dst, v.At(i), zone), ',')
		}
		return closeJSON(dst, ']')
	}
	return v.AppendJSON(dst)
}

// closeJSON ends an array or an object, each of whose parts has a comma after it.
func closeJSON(dst []byte, bracket byte) []byte {
	return append(bytes.TrimSuffix(dst, []byte(",")), bracket)
}

// An object is being put together. A key keeps its first place and its last value.
type object struct {
	keys, values [][]byte
	places       map[string]int // once there are many keys
}

func objectOf(b []byte) *object {
	o := new(object)
	o.setAll(b)
	return o
}

func (o *object) setAll(b []byte) {
	for key, value := range members(b) {
		o.set(unquote(key), value)
	}
}

func (o *object) place(key []byte) int {
	if o.places != nil {
		return o.places[string(key)] - 1
	}
	return slices.IndexFunc(o.keys, func(other []byte) bool { return bytes.Equal(key, other) })
}

func (o *object) get(key []byte) []byte {
	if i := o.place(key); i >= 0 {
		return o.values[i]
	}
	return nil
}

// set removes a key if the value is nil.
func (o *object) set(key, value []byte) {
	const many = 16
	if i := o.place(key); i >= 0 {
		o.values[i] = value
		return
	}
	if o.keys, o.values = append(o.keys, key), append(o.values, value); len(o.keys) == many {
		o.places = map[string]int{}
	}
	for i := len(o.places); o.places != nil && i < len(o.keys); i++ {
		o.places[string(o.keys[i])] = i + 1
	}
}

func (o *object) append(dst []byte) []byte {
	dst = append(dst, '{')
	for i, value := range o.values {
		if value != nil {
			dst = append(append(append(column.AppendJSONString(dst, o.keys[i]), ':'), value...), ',')
		}
	}
	return closeJSON(dst, '}')
}

func nullKey() error { return badArgument("the key of a JSON object must not be NULL") }

func buildObject(c Context, dst []byte, args []column.Value) ([]byte, error) {
	if len(args)%2 != 0 {
		return nil, badArgument("an object is built of keys and values in turn, so the arguments must be even in number")
	}
	var o object
	size := len(dst)
	for pair := range slices.Chunk(args, 2) {
		if pair[0].IsNull() {
			return nil, nullKey()
		}
		value := appendJSON(nil, pair[1], c.Zone)
		size += len(pair[0].Bytes) + len(value)
		if err := c.Fits(size); err != nil {
			return nil, err
		}
		o.set(pair[0].TextIn(nil, c.Zone), value)
	}
	return o.append(dst), nil
}

func buildArray(c Context, dst []byte, args []column.Value) (_ []byte, err error) {
	dst = append(dst, '[')
	for i := 0; i < len(args) && err == nil; i++ {
		dst = append(appendJSON(dst, args[i], c.Zone), ',')
		err = c.Fits(len(dst))
	}
	return closeJSON(dst, ']'), err
}
