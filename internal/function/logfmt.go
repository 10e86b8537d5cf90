package function

import (
	"bytes"
	"encoding/json"

	"github.com/varve-db/varve/internal/column"
)

// parseLogfmt skips the words that have no value, since in a message they are prose.
func parseLogfmt(args []column.Value) (column.Value, error) {
	var o object
	for b := args[0].Bytes; len(b) > 0; {
		end := bytes.IndexAny(b, `="`+blanks)
		switch {
		case end < 0:
			b = nil
		case b[end] == '"':
			b = b[end+quotedLength(b[end:]):]
		case b[end] != '=' || end == 0:
			b = b[end+1:]
		default:
			value, n := logfmtValue(b[end+1:])
			o.set(b[:end], value)
			b = b[end+1+n:]
		}
	}
	if len(o.keys) == 0 {
		return column.Value{}, nil
	}
	return jsonOf(o.append(nil)), nil
}

// quotedLength returns the length of the quoted text that b starts with. One that is never closed runs to the end.
func quotedLength(b []byte) int {
	for i := 1; i < len(b); i++ {
		switch b[i] {
		case '"':
			return i + 1
		case '\\':
			i++
		}
	}
	return len(b)
}

// logfmtValue returns, as JSON, the value that b starts with, and its length there.
func logfmtValue(b []byte) (value []byte, n int) {
	if len(b) > 0 && b[0] == '"' {
		if n = quotedLength(b); json.Valid(b[:n]) {
			return b[:n], n
		}
		return column.AppendJSONString(nil, bytes.TrimSuffix(b[1:n], b[:1])), n
	}
	if n = bytes.IndexAny(b, blanks); n < 0 {
		n = len(b)
	}
	switch word := b[:n]; {
	case n == 0:
		return []byte("null"), 0
	case string(word) == "true" || string(word) == "false" || looksNumeric(column.View(word)) && json.Valid(word):
		return word, n
	default:
		return column.AppendJSONString(nil, word), n
	}
}
