package rules

import (
	"bytes"
	"encoding/json"

	"github.com/varve-db/varve/internal/column"
)

// A jsonWalk copies a stored JSON value, which is valid and has no white space, and redacts it on the way.
// The members of an array's objects go by the array's name, as in items.card.
type jsonWalk struct {
	*pass
	rest, out []byte
	changed   bool
}

func (w *jsonWalk) take(n int) []byte {
	taken := w.rest[:n]
	w.rest = w.rest[n:]
	return taken
}

func (w *jsonWalk) value(name string, covered bool) {
	switch first := w.rest[0]; {
	case w.room < 0 || !covered && !w.enters(name):
		w.out = append(w.out, w.take(valueSize(w.rest, ",]}"))...)
	case covered && w.replacer == nil:
		before := len(w.out) + len(w.take(valueSize(w.rest, ",]}")))
		if w.changed = true; w.removes {
			w.out = append(w.out, "null"...)
		} else {
			w.out = column.AppendJSONString(w.out, w.with)
		}
		w.room -= max(len(w.out)-before, 0)
	case first == '[' || first == '{':
		w.members(name, covered)
	default:
		w.scalar(w.take(valueSize(w.rest, ",]}")), covered)
	}
}

func (w *jsonWalk) members(name string, covered bool) {
	isObject := w.rest[0] == '{'
	for w.out = append(w.out, w.take(1)...); w.rest[0] != ']' && w.rest[0] != '}'; {
		if w.rest[0] == ',' {
			w.out = append(w.out, w.take(1)...)
		}
		inner := name
		if isObject {
			key := w.take(valueSize(w.rest, ""))
			if w.out = append(append(w.out, key...), w.take(1)...); !covered {
				inner += "." + string(unquote(key))
			}
		}
		w.value(inner, covered || w.covers(inner))
	}
	w.out = append(w.out, w.take(1)...)
}

func (w *jsonWalk) scalar(spelled []byte, covered bool) {
	text, isNumber := spelled, spelled[0] == '-' || '0' <= spelled[0] && spelled[0] <= '9'
	if spelled[0] == '"' {
		text = unquote(spelled)
	}
	if covered && (spelled[0] == '"' || isNumber && w.fields != nil) {
		if after, found := w.replacer.Replace(nil, text, len(text)+w.room); found {
			w.out, w.changed, w.room = column.AppendJSONString(w.out, after), true, w.room-max(len(after)-len(text), 0)
			return
		}
	}
	w.out = append(w.out, spelled...)
}

func unquote(quoted []byte) []byte {
	var text string
	if bytes.IndexByte(quoted, '\\') < 0 || json.Unmarshal(quoted, &text) != nil {
		return quoted[1 : len(quoted)-1]
	}
	return []byte(text)
}

// closingQuote returns the offset of the quote that closes the string in which an offset lies, or the text's length.
func closingQuote(text []byte, at int, quote byte) int {
	for ; at < len(text) && text[at] != quote; at++ {
		if text[at] == '\\' {
			at++
		}
	}
	return min(at, len(text))
}

// valueSize measures the value that a text starts with: one in quotes, one in brackets, or a bare one that ends
// before any of some bytes. One that is cut off takes all the text.
func valueSize(text []byte, ends string) int {
	switch text[0] {
	case '"', '\'':
		return min(closingQuote(text, 1, text[0])+1, len(text))
	case '[', '{':
		for i, depth := 0, 0; i < len(text); i++ {
			switch text[i] {
			case '\\':
				i++
			case '"':
				i += valueSize(text[i:], "") - 1
			case '[', '{':
				depth++
			case ']', '}':
				if depth--; depth == 0 {
					return i + 1
				}
			}
		}
	default:
		if end := bytes.IndexAny(text, ends); end >= 0 {
			return end
		}
	}
	return len(text)
}
