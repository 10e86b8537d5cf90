package containerlog

import (
	"bytes"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/intake/event"
	"github.com/varve-db/varve/internal/intake/lines"
	"github.com/varve-db/varve/internal/intake/plainlog"
)

// readCRI reads TIME STREAM TAGS TEXT. The first tag is P for a piece that is to be continued, and F for the last.
func readCRI(line []byte) piece {
	time, rest, _ := bytes.Cut(line, []byte(" "))
	stream, rest, _ := bytes.Cut(rest, []byte(" "))
	tags, rest, _ := bytes.Cut(rest, []byte(" "))
	tag, _, _ := bytes.Cut(tags, []byte(":"))
	if len(time) >= len("2006-01-02T15:04:05Z") && time[4] == '-' && time[10] == 'T' && (string(tag) == "F" || string(tag) == "P") {
		for i, name := range streams {
			if bytes.Equal(stream, name) {
				return piece{text: rest, stream: i, unfinished: tag[0] == 'P'}
			}
		}
	}
	return piece{stream: stray}
}

// DetectCRI reports whether a text is a log of containerd or CRI-O.
func DetectCRI(text []byte) bool {
	return lines.Most(text, func(line []byte) bool { return readCRI(line).stream != stray })
}

// CutCRI returns where the start of a long text can be cut between events, or 0.
func CutCRI(text []byte) int { return cut(text, readCRI) }

// ParseCRI reads UTF-8 text.
func ParseCRI(text []byte, b *event.Builder) error {
	r, stream := plainlog.NewReader(b), b.Named("stream")
	_, err := join(text, readCRI, func(j *joined) error {
		if j.stream == stray {
			return r.Stray(j.line, j.start, "it is not a line of a CRI log")
		}
		time, _, _ := bytes.Cut(j.line, []byte(" "))
		b.AddBytes(r.Time.Field, column.Text, time)
		b.AddBytes(stream, column.Text, streams[j.stream])
		return finish(r, b, j, j.text)
	})
	return err
}

func finish(r *plainlog.Reader, b *event.Builder, j *joined, text []byte) error {
	r.Line(text)
	r.Finish()
	r.FillLevel(text)
	return b.End(j.start, j.end)
}
