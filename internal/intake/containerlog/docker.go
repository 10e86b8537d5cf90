package containerlog

import (
	"bytes"
	"encoding/json"
	"strings"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/intake/event"
	"github.com/varve-db/varve/internal/intake/jsonevents"
	"github.com/varve-db/varve/internal/intake/lines"
	"github.com/varve-db/varve/internal/intake/plainlog"
)

// member finds the text of a string by its key. No string can hold that spelling of a key, since its quotes would be escaped.
func member(line []byte, key string) (text, rest []byte, ok bool) {
	_, rest, _ = bytes.Cut(line, []byte(key))
	if rest = bytes.TrimLeft(rest, " "); len(rest) == 0 || rest[0] != '"' {
		return nil, nil, false
	}
	return lines.Quoted(rest)
}

func cutEscape(text []byte, letter byte) (before []byte, found bool) {
	if last := len(text) - 1; last > 0 && text[last] == letter && lines.Escaped(text, last) {
		return text[:last-1], true
	}
	return text, false
}

// readDocker finds the piece in {"log":"TEXT\n","stream":"stdout","time":"..."}. One that is to be continued has no line feed.
func readDocker(line []byte) piece {
	text, rest, ok := member(line, `"log":`)
	if !ok || line[0] != '{' || !bytes.HasSuffix(bytes.TrimSpace(rest), []byte("}")) {
		return piece{stream: stray}
	}
	stream, _, ok := member(rest, `"stream":`)
	if !ok {
		stream, _, _ = member(line, `"stream":`)
	}
	p := piece{stream: int(column.Bit(bytes.Equal(stream, streams[1])))}
	if p.text, ok = cutEscape(text, 'n'); ok {
		p.text, _ = cutEscape(p.text, 'r') // from a terminal
	}
	p.unfinished = !ok && isDockers(line)
	return p
}

// isDockers reports whether a line has only what Docker writes. One with more is a shipper's, and joining it to another would lose that one's fields.
func isDockers(line []byte) bool {
	c := jsonevents.Cursor{Text: line}
	for more := c.Enter('{'); more; more = c.More('}') {
		switch name, value := c.Name(), c.Value(); string(name) {
		case "log", "time", "attrs":
		case "stream":
			if string(value) != `"stdout"` && string(value) != `"stderr"` {
				return false
			}
		default:
			return false
		}
	}
	return true
}

// DetectDocker reports whether a text is a log of Docker's json-file driver. Shippers write the same keys
// with the line feeds taken off, and that is plain JSON: its lines must not be joined.
func DetectDocker(text []byte) bool {
	if fit, _ := lines.Count(lines.Head(text), func(line []byte) bool { return readDocker(line).stream != stray }); fit == 0 {
		return false
	}
	const pieceSize = 16 << 10
	ends := false
	return lines.Most(text, func(line []byte) bool {
		var members struct{ Log, Stream, Time *string }
		if readDocker(line).stream == stray || json.Unmarshal(line, &members) != nil || members.Log == nil || members.Stream == nil || members.Time == nil {
			return false
		}
		ends = ends || strings.HasSuffix(*members.Log, "\n") || len(*members.Log) == pieceSize
		return true
	}) && ends
}

// CutDocker returns where the start of a long text can be cut between events, or 0.
func CutDocker(text []byte) int { return cut(text, readDocker) }

// ParseDocker reads UTF-8 text.
func ParseDocker(text []byte, b *event.Builder) error {
	r, objects, log, time := plainlog.NewReader(b), jsonevents.NewReader(b), b.Named("log"), b.Named("time")
	var object, message []byte
	_, err := join(text, readDocker, func(j *joined) error {
		const cause = "it is not a line of a Docker log"
		if j.stream == stray {
			return r.Stray(j.line, j.start, cause)
		}
		// The first piece's object is read with the whole text in place of its own.
		first, rest, _ := member(j.line, `"log":`)
		closing := len(j.line) - len(rest) - 1
		object = append(append(append(object[:0], j.line[:closing-len(first)]...), j.text...), j.line[closing:]...)
		ok, err := objects.Object(object)
		if err != nil {
			return err
		}
		if message = append(message[:0], b.Get(log).Bytes...); !ok || !b.Remove(log) {
			return r.Stray(object, j.start, cause)
		}
		if b.Has(time) && !b.Has(r.Time.Field) {
			b.Add(r.Time.Field, b.Get(time))
			b.Remove(time)
		}
		return finish(r, b, j, message)
	})
	return err
}
