package function

import (
	"bytes"
	"encoding/json"
	"iter"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
)

// A jsonb value is valid JSON without white space, so it is taken apart where it lies, with no checks.

// maxJSONDepth bounds the nesting of JSON that is read from text, or that a function must descend into.
const maxJSONDepth = 256

func tooDeep() error {
	return fault.Invalid.New("too_deep", "JSON may be nested %d levels deep", maxJSONDepth)
}

func jsonOf(b []byte) column.Value { return column.Value{Type: jsonb, Bytes: b} }

// parseJSON checks a text, and drops its white space.
func parseJSON(b, scratch []byte) (column.Value, error) {
	// Most texts that are not JSON show it at once, and the library's error is costly.
	if b = bytes.TrimSpace(b); len(b) == 0 || bytes.IndexByte([]byte(`{["-0123456789tfn`), b[0]) < 0 {
		return column.Value{}, errNotConvertible
	}
	compact := bytes.NewBuffer(scratch)
	if json.Compact(compact, b) != nil {
		return column.Value{}, errNotConvertible
	}
	if _, depth := measure(compact.Bytes()); depth > maxJSONDepth {
		return column.Value{}, tooDeep()
	}
	return jsonOf(compact.Bytes()), nil
}

// measure returns the length and the depth of the value that b starts with.
func measure(b []byte) (length, deepest int) {
	for i, depth := 0, 0; i < len(b); i++ {
		switch b[i] {
		case '"':
			for i++; b[i] != '"'; i++ {
				if b[i] == '\\' {
					i++
				}
			}
			if depth == 0 {
				return i + 1, 0
			}
		case '[', '{':
			depth++
			deepest = max(deepest, depth)
		case ']', '}':
			if depth--; depth <= 0 {
				return i + 1 + depth, deepest
			}
		case ',':
			if depth == 0 {
				return i, 0
			}
		}
	}
	return len(b), 0
}

// items gives the elements of an array. Any other value has none.
func items(b []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for at := 1; b[0] == '[' && at < len(b)-1; {
			n, _ := measure(b[at:])
			if !yield(b[at : at+n]) {
				return
			}
			at += n + 1
		}
	}
}

// members gives the keys of an object, in their quotes, and their values. Any other value has none.
func members(b []byte) iter.Seq2[[]byte, []byte] {
	return func(yield func(key, value []byte) bool) {
		for at := 1; b[0] == '{' && at < len(b)-1; {
			k, _ := measure(b[at:])
			n, _ := measure(b[at+k+1:])
			if !yield(b[at:at+k], b[at+k+1:][:n]) {
				return
			}
			at += k + n + 2
		}
	}
}

func countItems(b []byte) (n int64) {
	for range items(b) {
		n++
	}
	return n
}

// unquote returns the text of a JSON string.
func unquote(quoted []byte) []byte {
	var s string
	if bytes.IndexByte(quoted, '\\') < 0 || json.Unmarshal(quoted, &s) != nil {
		return quoted[1 : len(quoted)-1]
	}
	return []byte(s)
}

// jsonText returns a value as ->> gives it: a string without its quotes, and NULL for null or nil.
func jsonText(b []byte) column.Value {
	switch {
	case b == nil || b[0] == 'n':
		return column.Value{}
	case b[0] == '"':
		return textOf(unquote(b))
	}
	return textOf(b)
}

// asSent returns a JSON value with the type that it would have as a field.
func asSent(b []byte) column.Value {
	switch b[0] {
	case 'n', '"':
		return jsonText(b)
	case 't', 'f':
		return column.BoolValue(b[0] == 't')
	case '[', '{':
		return jsonOf(b)
	}
	if number, err := parseNumber(column.View(b), Number); err == nil && (number.Type == bigint || bytes.ContainsAny(b, ".eE")) {
		return number.Whole()
	}
	return jsonOf(b)
}

// parts gives the members of an object, or the elements of an array with nil for their keys.
func parts(b []byte) iter.Seq2[[]byte, []byte] {
	if b[0] == '{' {
		return members(b)
	}
	return func(yield func(key, value []byte) bool) {
		items(b)(func(item []byte) bool { return yield(nil, item) })
	}
}
