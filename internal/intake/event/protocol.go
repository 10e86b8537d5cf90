package event

import (
	"bytes"
	"slices"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"

	"github.com/varve-db/varve/internal/column"
)

// A Decoder reads a request in a shipper's protocol. The data is as it was sent, so its text need not be valid: see Text.
type Decoder func(data []byte, tables Tables) error

// Tables are the builders of one request, which is one commit whatever tables it touches.
type Tables interface {
	// Table returns the builder for a table, or an error for a name that none can have. "" is the request's own.
	Table(name string) (*Builder, error)
}

// Text returns valid UTF-8: the text itself, or else a copy in which the other bytes are read as Windows-1252.
func Text(text []byte) []byte {
	if utf8.Valid(text) {
		return text
	}
	valid := make([]byte, 0, len(text)+len(text)/8)
	for len(text) > 0 {
		r, size := utf8.DecodeRune(text)
		if r == utf8.RuneError && size == 1 {
			if r = charmap.Windows1252.DecodeByte(text[0]); r == utf8.RuneError {
				r = rune(text[0]) // one of the five bytes that it leaves unassigned
			}
		}
		valid, text = utf8.AppendRune(valid, r), text[size:]
	}
	return valid
}

// Named returns the field for one of a protocol's fixed names. It lasts for the batch, however many names come.
func (b *Builder) Named(name string) *Field { return b.own(name) }

// Position returns an offset of the input that is in the current event, or just before it.
func (b *Builder) Position() int { return b.position + 1 }

// Seek says where in the input the current event starts.
func (b *Builder) Seek(offset int) { b.position = offset - 1 }

// HasTime reports whether SetTime has given the current event its time.
func (b *Builder) HasTime() bool { return len(b.times) > b.Rows() }

// Has reports whether the current event has a value in a lasting field.
func (b *Builder) Has(f *Field) bool { return f.event == b.serial }

// Get returns the first value that the current event has in a lasting field, or NULL.
func (b *Builder) Get(f *Field) column.Value {
	if !b.Has(f) {
		return column.Value{}
	}
	values := f.columns[f.last].Values
	return values.Value(values.N - 1)
}

// Fill is Add, unless the event has the field already, or the value is NULL or empty.
func (b *Builder) Fill(f *Field, value column.Value) {
	if !b.Has(f) && (value.Type.IsWord() || len(value.Bytes) > 0) {
		b.Add(f, value)
	}
}

// Remove takes back the current event's value in a lasting field. It reports whether there was exactly one.
func (b *Builder) Remove(f *Field) bool {
	if !b.Has(f) || slices.ContainsFunc(b.repeats, func(r repeat) bool { return r.name == f.Name }) {
		return false
	}
	f.pop()
	i := slices.Index(b.touched, f)
	b.touched = slices.Delete(b.touched, i, i+1)
	return true
}

// Drop counts events that are not stored.
func (b *Builder) Drop(n int, why string) {
	if b.dropped += n; len(b.warnings) < 4*maxWarnings && !slices.Contains(b.warnings, why) {
		b.warnings = append(b.warnings, why)
	}
}

// A Mark is a point in the making of an event.
type Mark struct{ touched, loose, repeats, nameSize int }

// Mark returns the point that the current event has reached.
func (b *Builder) Mark() Mark {
	return Mark{len(b.touched), len(b.loose.Rows), len(b.repeats), b.nameSize}
}

// Rewind takes back the values that were added after a mark.
func (b *Builder) Rewind(m Mark) {
	for _, f := range b.touched[m.touched:] {
		f.pop()
	}
	for i := m.loose; i < len(b.loose.Rows); i++ {
		delete(b.looseNames, string(b.loose.Name(i)))
	}
	b.touched, b.repeats, b.nameSize = b.touched[:m.touched], b.repeats[:m.repeats], m.nameSize
	b.loose.Truncate(m.loose)
}

// ExtractedSuffix marks a field of an event's line whose name the event had already, with another value.
const ExtractedSuffix = "_extracted"

// BeginExtracting says that values now come from inside the current event's line, until EndExtracting.
func (b *Builder) BeginExtracting() {
	for _, f := range b.touched {
		f.outer = b.serial
	}
	b.extracting = true
}

// EndExtracting ends what BeginExtracting began.
func (b *Builder) EndExtracting() { b.extracting = false }

func (b *Builder) addExtracted(f *Field, value column.Value) {
	var one, other [32]byte
	if had := b.Get(f); !bytes.Equal(had.Text(one[:0]), value.Text(other[:0])) { // a label is text, even if the line has it as a number
		name := f.Name + ExtractedSuffix
		if f.Name == column.TimeName { // where it would go had the protocol given the time by SetTime
			name = BadTimeName
		}
		b.Add(b.Field([]byte(name)), value)
	}
}
