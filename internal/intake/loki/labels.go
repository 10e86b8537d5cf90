package loki

import (
	"bytes"
	"strconv"

	"github.com/varve-db/varve/internal/column"
)

// appendLabels reads labels as Prometheus prints them: {job="api", "a.b"="say \"hi\""}.
func appendLabels(labels []pair, text []byte) (_ []pair, ok bool) {
	rest, ok := cut(text, "{")
	for more := ok; more && !bytes.HasPrefix(rest, []byte("}")); rest, more = cut(rest, ",") {
		var name, value []byte
		if name, rest, ok = quoted(rest); !ok {
			end := bytes.IndexAny(rest, "= \t\r\n{},\"")
			if end <= 0 {
				return labels, false
			}
			name, rest = rest[:end], rest[end:]
		}
		if rest, ok = cut(rest, "="); ok {
			value, rest, ok = quoted(rest)
		}
		if !ok || len(labels) == maxPairs {
			return labels, false
		}
		labels = append(labels, textPair(name, value))
	}
	rest, closed := cut(rest, "}")
	return labels, ok && closed && len(rest) == 0
}

// cut removes a mark from the start of a text, with the white space around it.
func cut(text []byte, mark string) (rest []byte, found bool) {
	rest, found = bytes.CutPrefix(bytes.TrimSpace(text), []byte(mark))
	return bytes.TrimSpace(rest), found
}

// quoted reads the Go string that a text starts with.
func quoted(text []byte) (value, rest []byte, ok bool) {
	spelled, err := strconv.QuotedPrefix(column.View(text))
	if err != nil {
		return nil, text, false
	}
	if value = text[1 : len(spelled)-1]; bytes.IndexByte(value, '\\') >= 0 {
		unquoted, _ := strconv.Unquote(spelled) // QuotedPrefix has checked it
		value = []byte(unquoted)
	}
	return value, text[len(spelled):], true
}
