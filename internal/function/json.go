package function

import (
	"bytes"
	"slices"
	"strconv"

	"github.com/varve-db/varve/internal/column"
)

var jsonManual = Topic{"Reading JSON", "These take `jsonb`, and mixed or text fields that hold JSON. Where PostgreSQL fails on a value of the wrong shape, they give " +
	"NULL or no rows. What `->` and `->>` take from a row is treated like a field: `body->>'ms' > 100` needs no cast. Each `jsonb_` function is also there as `json_`.", []Entry{
	{"j -> key, j -> n, j[key], j[n]", "A member, or an element counted from 0 or back from -1.", `'{"a":[5,"x"]}'::jsonb -> 'a' -> -1`, `"x"`},
	{"j ->> key, j ->> n", "The same, as text.", `'{"a":"x"}'::jsonb ->> 'a'`, "x"},
	{"j #> path, jsonb_extract_path(j, key, …)", "The value at a path.", `'{"a":[5,6]}'::jsonb #> '{a,1}'`, "6"},
	{"j #>> path, jsonb_extract_path_text(j, key, …)", "The same, as text.", `jsonb_extract_path_text('{"a":{"b":"x"}}', 'a', 'b')`, "x"},
	{"j @> k, k <@ j", "Whether j contains k.", `'[{"a":1,"b":2}]'::jsonb @> '[{"b":2}]'`, "true"},
	{"j ? key, j ?| keys, j ?& keys", "Whether j has a key or a string element: this one, any of these, or all.", `'["a","b"]'::jsonb ?| '{b,c}'`, "true"},
	{"jsonb_typeof(j)", "object, array, string, number, boolean or null.", "jsonb_typeof('1.5')", "number"},
	{"jsonb_array_length(j)", "The number of elements.", "jsonb_array_length('[1,[2,3]]')", "2"},
	{"jsonb_array_elements(j), jsonb_array_elements_text(j)", "A row for each element.", `jsonb_array_elements_text('[1,"x"]')`, "1; x"},
	{"jsonb_each(j), jsonb_each_text(j)", "A row of key and value for each member.", `* FROM jsonb_each('{"a":1,"b":"x"}')`, `a, 1; b, "x"`},
	{"jsonb_object_keys(j)", "A row for each key.", `jsonb_object_keys('{"a":1,"b":2}')`, "a; b"},
}}

var jsonPrefixes = []string{"jsonb_", "json_"}

func jsonReaders() (list []*Scalar) {
	for _, form := range []struct {
		arrow, suffix string
		result        column.Type
		value         func([]byte) column.Value
	}{{">", "", jsonb, jsonOrNull}, {">>", "_text", text, jsonText}} {
		byPath := func(args []column.Value) (column.Value, error) {
			return form.value(follow(args[0].Bytes, args[1:])), nil
		}
		list = append(list,
			Define("-"+form.arrow, form.result, func(args []column.Value) (column.Value, error) {
				return form.value(memberAt(args[0].Bytes, args[1].Bytes)), nil
			}, jsonb, text),
			Define("-"+form.arrow, form.result, func(args []column.Value) (column.Value, error) {
				return form.value(itemAt(args[0].Bytes, args[1].Word)), nil
			}, jsonb, bigint),
			Define("#"+form.arrow, form.result, func(args []column.Value) (column.Value, error) {
				return form.value(follow(args[0].Bytes, args[1].Elements(nil))), nil
			}, jsonb, text.Array()))
		for _, prefix := range jsonPrefixes {
			list = append(list, variadic(Define(prefix+"extract_path"+form.suffix, form.result, byPath, jsonb, text)))
		}
	}
	for _, prefix := range jsonPrefixes {
		list = append(list,
			define(prefix+"typeof", text, toText(func(args []column.Value) []byte { return []byte(shapeOf(args[0].Bytes)) }), jsonb),
			Define(prefix+"array_length", bigint, func(args []column.Value) (column.Value, error) {
				if args[0].Bytes[0] != '[' {
					return column.Value{}, nil
				}
				return column.IntValue(countItems(args[0].Bytes)), nil
			}, jsonb))
	}
	return append(list, takingApart(
		define("@>", boolean, containing(0), jsonb, jsonb),
		define("<@", boolean, containing(1), jsonb, jsonb),
		define("?", boolean, toBool(func(args []column.Value) bool { return find(keysOf(args[0].Bytes), args[1], 0) >= 0 }), jsonb, text),
		define("?|", boolean, toBool(func(args []column.Value) bool { return shared(keysOf(args[0].Bytes), args[1]) > 0 }), jsonb, text.Array()),
		define("?&", boolean, toBool(func(args []column.Value) bool {
			return shared(keysOf(args[0].Bytes), args[1]) == len(slices.DeleteFunc(args[1].Elements(nil), column.Value.IsNull))
		}), jsonb, text.Array()))...)
}

func jsonOrNull(b []byte) column.Value {
	if b == nil {
		return column.Value{}
	}
	return jsonOf(b)
}

func shapeOf(b []byte) string {
	switch b[0] {
	case '{':
		return "object"
	case '[':
		return "array"
	case '"':
		return "string"
	case 't', 'f':
		return "boolean"
	case 'n':
		return "null"
	}
	return "number"
}

func isNested(b []byte) bool { return b[0] == '{' || b[0] == '[' }

// memberAt returns the last value under a key, or nil.
func memberAt(b, wanted []byte) (found []byte) {
	for key, value := range members(b) {
		if len(key) > len(wanted) && bytes.Equal(unquote(key), wanted) {
			found = value
		}
	}
	return found
}

func itemAt(b []byte, n int64) []byte {
	if n < 0 {
		n += countItems(b)
	}
	for item := range items(b) {
		if n--; n == -1 {
			return item
		}
	}
	return nil
}

func follow(b []byte, path []column.Value) []byte {
	for i, step := range path {
		if b == nil || step.IsNull() || i > maxJSONDepth {
			return nil
		} else if b[0] != '[' {
			b = memberAt(b, step.Bytes)
		} else if n, err := strconv.ParseInt(column.View(step.Bytes), 10, 64); err == nil {
			b = itemAt(b, n)
		} else {
			return nil
		}
	}
	return b
}

// keysOf returns the array of what the operator ? finds in a value.
func keysOf(b []byte) column.Value {
	keys := make([]column.Value, 0, 16)
	for key := range members(b) {
		keys = append(keys, jsonText(key))
	}
	for item := range items(b) {
		if item[0] == '"' {
			keys = append(keys, jsonText(item))
		}
	}
	if b[0] == '"' {
		keys = append(keys, jsonText(b))
	}
	return column.ArrayOf(text, keys...)
}

func jsonSets() (list []*Set) {
	for _, prefix := range jsonPrefixes {
		add := func(suffix string, t column.Type, value func([]byte) column.Value) {
			elements := setOf(prefix+"array_elements"+suffix, t, func(args []column.Value, yield func(column.Value) bool) error {
				items(args[0].Bytes)(func(item []byte) bool { return yield(value(item)) })
				return nil
			}, jsonb)
			elements.Columns[0].Name = "value"
			list = append(list, elements, &Set{Name: prefix + "each" + suffix, Args: elements.Args,
				Columns: []column.Heading{{Name: "key", Type: text}, {Name: "value", Type: t}},
				Each: func(_ Pacer, args []column.Value, yield func([]column.Value) bool) error {
					row := make([]column.Value, 0, 2)
					members(args[0].Bytes)(func(k, v []byte) bool { return yield(append(row, jsonText(k), value(v))) })
					return nil
				}})
		}
		add("", jsonb, jsonOf)
		add("_text", text, jsonText)
		list = append(list, setOf(prefix+"object_keys", text, func(args []column.Value, yield func(column.Value) bool) error {
			members(args[0].Bytes)(func(key, _ []byte) bool { return yield(jsonText(key)) })
			return nil
		}, jsonb))
	}
	return list
}
