// Package plainlog reads the logs that programs write for people: a time and a level, in one of many layouts, and then text.
// A line that has neither, as those of a stack trace, belongs to the event before it.
package plainlog

import (
	"bytes"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/intake/event"
	"github.com/varve-db/varve/internal/intake/lines"
	"github.com/varve-db/varve/internal/intake/logtime"
	"github.com/varve-db/varve/internal/intake/shape"
	"github.com/varve-db/varve/internal/moment"
)

// Detect reports whether a text is such a log. Most of its lines may be those of stack traces.
func Detect(text []byte) bool {
	var h head
	count, opens, timed := 0, false, false
	fit, of := lines.Count(text, func(line []byte) bool {
		fits := h.read(line)
		timed = timed || h.timed()
		if count++; count == 1 {
			opens = fits && h.timed() && h.level != nil
		}
		return fits
	})
	// One level among lines of other text, and no time, is too little to join those lines to it.
	return opens || fit > 0 && 3*fit >= of && (timed || fit > 1 || fit == of)
}

// starts is the lines.Rule. After a line with a time, one with only a level is more likely some command's output than an event.
func starts(line []byte, h, current *head) bool {
	return h.read(line) && (h.timed() || !current.timed())
}

// Cut returns where the start of a long text can be cut between events, or 0.
func Cut(text []byte) int {
	var h head
	return lines.Cut(text, starts, func(line []byte) bool { return h.read(line) && h.timed() })
}

// Parse reads UTF-8 text.
func Parse(text []byte, b *event.Builder) error {
	r := NewReader(b)
	return lines.Groups(text, starts, func(g *lines.Group[head]) error {
		if !g.Head.timed() && g.Head.level == nil {
			return b.Malformed(g.Text, g.Start, "it starts with neither a time nor a level")
		}
		if err := r.add(&g.Head, uncoloured(g.Text), g.Start); err != nil {
			return err
		}
		return b.End(g.Start, g.End)
	})
}

// A Reader reads the lines of one batch.
type Reader struct {
	*shape.Log
	Time *logtime.Setter

	b            *event.Builder
	pid, context *event.Field
	other        head
	scratch      []byte
}

// NewReader returns a Reader for a builder.
func NewReader(b *event.Builder) *Reader {
	return &Reader{Log: shape.New(b), Time: logtime.NewSetter(b), b: b, pid: b.Named("pid"), context: b.Named("context")}
}

func text(bytes []byte) column.Value { return column.Value{Type: column.Text, Bytes: bytes} }

func (r *Reader) add(h *head, whole []byte, offset int) error {
	message := whole[h.message:]
	// Spark and Hadoop write yy/MM/dd, then the level and the logger.
	if logger, _, _ := bytes.Cut(message, []byte(" ")); h.level != nil && h.words == 0 && h.pid == nil && r.b.Rules.Order == moment.UnknownOrder &&
		bytes.HasSuffix(logger, []byte(":")) && whole[2] == '/' {
		h.stamp.YearComesFirst()
	}
	if err := r.Time.Set(&h.stamp, offset); err != nil {
		return err
	}
	r.b.Fill(r.Level, text(h.level))
	if h.level == nil && h.stamp.Meridiem { // java.util.logging puts the level on a second line
		if _, second, found := bytes.Cut(message, []byte("\n")); found && r.other.read(second) {
			r.b.Fill(r.Level, text(r.other.level))
		}
	}
	r.b.Fill(r.pid, event.Cell(h.pid))
	r.scratch = r.scratch[:0]
	for _, word := range h.context[:h.words] {
		r.scratch = append(append(r.scratch, word...), ' ')
	}
	r.b.Fill(r.context, text(bytes.TrimSpace(r.scratch)))
	if h.bracketed {
		message = r.apache(h, r.nginx(message))
	}
	r.Line(bytes.TrimPrefix(message, []byte("\n")))
	r.Finish()
	return nil
}

// FillLevel gives the current event the level that a line shows, if it has none.
func (r *Reader) FillLevel(line []byte) {
	if !r.b.Has(r.Level) && r.other.read(line) {
		r.b.Fill(r.Level, text(r.other.level))
	}
}

// Stray keeps a line, found at an offset of the input, that does not fit the format of its file. It gets a time and a level if it shows them.
func (r *Reader) Stray(line []byte, offset int, cause string) error {
	r.b.Discard()
	if r.other.read(line) {
		r.b.Fill(r.Level, text(r.other.level))
		if form := r.other.stamp.Form; form == logtime.YearFirst || form == logtime.Named || form == logtime.NoYear {
			_ = r.Time.Set(&r.other.stamp, offset) // with a zone that is unclear it gets no time, which is no reason to refuse the file
		}
	}
	r.b.AddBytes(r.Message, column.Text, line)
	return r.b.EndMalformed(offset, offset+len(line), cause)
}
