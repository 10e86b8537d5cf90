package intake

import (
	"bytes"
	"slices"

	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/intake/jsonevents"
)

// A Feed cuts a text that is still being written into parts that each parse alone.
type Feed struct {
	Format string // "" to find it
	CSV    CSVOptions

	format  *format
	cut     cut
	handOn  func(*Part)
	opening []byte // that each further part must begin with
	lines   int    // that have been used
	used    int
}

// Take returns the whole events that some lines start with, and how many of the bytes they are; the rest must be given again.
// An event that further lines could continue is whole only if the writer has paused.
func (f *Feed) Take(lines []byte, paused bool) (part Part, used int, err error) {
	if part, err = f.part(lines); err != nil || len(bytes.TrimSpace(lines)) == 0 {
		return Part{}, 0, err
	}
	text := part.Data
	if isCSV := f.format.name == "csv"; isCSV || !paused || f.format.name == "json" && !jsonevents.EndsEvent(text) {
		probe := text
		if isCSV { // a cut waits for the start of the next row
			probe = append(text, 'x')
		}
		whole, carried := f.cut(probe)
		if whole == nil && len(text) > maxPartSize {
			return Part{}, 0, fault.TooLarge.New("event_too_large", "line %d: an event does not end within %d MiB", f.lines+1, maxPartSize>>20)
		} else if len(whole) <= len(f.opening) {
			return Part{}, 0, nil
		}
		part.Data, f.opening = whole, slices.Clone(carried[:len(carried)-(len(probe)-len(whole))])
	}
	used = len(lines) - (len(text) - len(part.Data))
	f.Skip(lines[:used])
	f.handOn(&part)
	return part, used, nil
}

// Rest returns the last of the text as a part, whatever it ends in.
func (f *Feed) Rest(text []byte) (Part, error) {
	part, err := f.part(text)
	if err == nil {
		f.handOn(&part)
	}
	return part, err
}

func (f *Feed) part(text []byte) (Part, error) {
	if text = slices.Concat(f.opening, text); f.used == 0 {
		text = bytes.TrimPrefix(text, utf8Mark)
	}
	if err := f.detect(text[:min(len(text), headSize)]); err != nil {
		return Part{}, err
	}
	return Part{Data: text, Format: f.format.name, FirstLine: f.lines + 1 - bytes.Count(f.opening, []byte("\n"))}, nil
}

// Skip passes over text that follows what Take has used.
func (f *Feed) Skip(text []byte) {
	f.lines, f.used = f.lines+bytes.Count(text, []byte("\n")), f.used+len(text)
}

// detect settles the format. The first few lines of a log may not show it, so plain text is looked at again.
func (f *Feed) detect(head []byte) (err error) {
	if f.format != nil && f.used > 0 && (f.format.name != "text" || f.used > headSize) {
		return nil
	} else if f.used == 0 && (refuseBinary(head) != nil || utf16Of(head) != nil || isCompressed(head)) {
		return fault.Invalid.New("unsupported_format", "only text that is neither compressed nor in UTF-16 can be followed")
	}
	found, err := formatOf(Options{Format: f.Format, CSV: f.CSV}.FormatName(), head)
	if err == nil && (f.format == nil || f.used == 0 || found.name != "csv") { // a header can only come first
		f.format = found
		f.cut, f.handOn = cutterFor(found, head, f.CSV)
	}
	return err
}
