package intake

import (
	"bytes"
	"slices"

	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/intake/csvevents"
	"github.com/varve-db/varve/internal/intake/jsonevents"
	"github.com/varve-db/varve/internal/intake/lines"
)

// A Feed cuts a text that is still being written into parts that each parse alone.
type Feed struct {
	Format string // "" to find it
	CSV    CSVOptions

	format  *format
	cut     cut
	handOn  func(*Part)
	opening []byte // that each further part must begin with
	head    []byte // the text that has been used, until it is enough to settle the format
	settled bool
	lines   int // that have been used
	used    int
}

// Activity is what the writer of a text has been doing.
type Activity int

// The activities.
const (
	Writing Activity = iota
	Paused           // for a moment, which ends an event that shows no sign of going on
	Stopped          // for so long that a line which was begun is not waited for
)

// Take returns the whole events that some text starts with, and how many of the bytes they are; the rest must be given again.
func (f *Feed) Take(pending []byte, writer Activity) (part Part, used int, err error) {
	whole := lines.Whole(pending)
	if part, err = f.part(whole); err != nil || len(bytes.TrimSpace(whole)) == 0 || f.onlyOpens(part.Data) {
		return Part{}, 0, err
	}
	text := part.Data
	if f.mayGoOn(text, len(whole) < len(pending), writer) {
		probe := text
		if f.format.name == "csv" { // a cut waits for the start of the next row
			probe = append(text, 'x')
		}
		events, carried := f.cut(probe)
		if events == nil && len(text) > maxPartSize {
			return Part{}, 0, fault.TooLarge.New("event_too_large", "line %d: an event does not end within %d MiB", f.lines+1, maxPartSize>>20)
		} else if len(events) <= len(f.opening) {
			return Part{}, 0, nil
		}
		part.Data, f.opening = events, slices.Clone(carried[:len(carried)-(len(probe)-len(events))])
	} else {
		f.opening = nil
	}
	used = len(whole) - (len(text) - len(part.Data))
	f.Skip(whole[:used])
	f.handOn(&part)
	return part, used, nil
}

// onlyOpens reports whether all there is yet is what the next lines may show to be the start of an array, or a table's header and part of a row.
func (f *Feed) onlyOpens(text []byte) bool {
	if f.used > 0 || f.Format != "" || f.format.name != "text" || len(text) > headSize {
		return false
	}
	first, rest, _ := bytes.Cut(bytes.TrimSpace(text), []byte("\n"))
	if len(rest) == 0 && string(first) == "[" {
		return true
	}
	return (len(rest) == 0 || bytes.Count(rest, []byte(`"`))%2 == 1) && csvevents.MayBeHeader(bytes.TrimSpace(first))
}

// mayGoOn reports whether more of the last event of some lines is to be expected. A writer's buffer may end anywhere in one.
func (f *Feed) mayGoOn(text []byte, lineBegun bool, writer Activity) bool {
	switch f.format.name {
	case "csv", "bulk":
		return true
	case "json", "otlp", "journald":
		return writer == Writing || !jsonevents.EndsEvent(text)
	case "cri", "docker":
		return writer != Stopped
	}
	return writer == Writing || writer == Paused && lineBegun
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
	const enoughLines, enoughSize = 128, 64 << 10
	if f.settled = f.settled || f.lines >= enoughLines || f.used >= enoughSize || len(f.opening) > 0; f.settled {
		f.head = nil
	} else {
		f.head = append(f.head, text[:min(len(text), enoughSize)]...)
	}
	f.lines, f.used = f.lines+bytes.Count(text, []byte("\n")), f.used+len(text)
}

// detect settles the format. The first few lines may not show it, or show another, so it is looked for again as more come.
func (f *Feed) detect(next []byte) error {
	name := Options{Format: f.Format, CSV: f.CSV}.FormatName()
	if f.used == 0 {
		if refuseBinary(next) != nil || utf16Of(next) != nil || isCompressed(next) {
			return fault.Invalid.New("unsupported_format", "only text that is neither compressed nor in UTF-16 can be followed")
		}
		return f.adopt(name, next)
	} else if name != "" || f.format.name == "csv" {
		return nil
	}
	if !f.settled {
		if err := f.adopt("", slices.Concat(bytes.TrimPrefix(f.head, utf8Mark), next)); err != nil {
			return err
		}
	}
	if f.format.name == "text" && f.used <= headSize { // a banner may be longer than a sample
		return f.adopt("", next)
	}
	return nil
}

func (f *Feed) adopt(name string, head []byte) error {
	found, err := formatOf(name, head)
	if err == nil && (f.used == 0 || found.name != "csv" && found.name != "text") { // a header can only come first
		f.format = found
		f.cut, f.handOn = cutterFor(found, head, f.CSV)
	}
	return err
}
