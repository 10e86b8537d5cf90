// Package event gathers the values that a format's parser finds into columns, by the data model's rules.
package event

import (
	"fmt"
	"math"

	"github.com/varve-db/varve/internal/budget"
	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/moment"
)

const (
	// maxFields is how many names of one batch get columns. The values of later ones are loose.
	maxFields = 2048
	// maxWarnings is how many lines a reply names for one kind of trouble.
	maxWarnings = 5
	// A Builder that has grown past this is not kept for reuse as it is.
	maxKeptSize = 48 << 20
)

// Names of the fields that the writer adds.
const (
	MessageName = "message"
	ErrorName   = "_error"
	BadTimeName = "_timestamp"
	// IDName has the id that a protocol gives an event, until it is deduplicated. It is not UTF-8, so no sender can use it.
	IDName = "\xf9"
)

// A Field is where the values of one name go.
type Field struct {
	Name string // as it is stored
	// Hint is the parser's to use. It lasts as long as the Field, from one batch to the next.
	Hint any

	event   int         // the serial number of the last event that had it
	outer   int         // of the last event that had it before its line was read
	last    column.Type // the type that it had there
	loose   bool        // whether it has no columns, and lasts only until the next is looked up
	unusual bool        // whether its values need more than appending
	used    bool
	size    int // of its columns' memory, at the last Reset
	columns [column.Sketch + 1]*column.Sparse
}

// A Builder gathers the events of one batch. It belongs to one goroutine.
//
// A parser adds an event's values, and then calls End, or else Malformed or Discard.
type Builder struct {
	Limits budget.Limits
	// Strict makes an unreadable line an error.
	Strict bool
	// LineOf returns the line that an offset of the input is on.
	LineOf func(offset int) int
	// Rules are for a parser that reads part of a time itself.
	Rules TimeRules
	// Meter, if set, is told of the memory that the values take.
	Meter *Meter

	fields      map[string]*Field
	kept        int      // the sum of their sizes
	used        []*Field // in this batch, in order
	offsets     []uint32 // of each event in the input
	loose       column.Loose
	malformed   int
	warnings    []string
	badSketches int
	sheet       bool
	sheetOrder  moment.Order
	dropped     int
	times       []int64 // that SetTime gave, up to the last event that has one
	unmetered   int
	position    int // the offset after the last event

	extracting bool
	serial     int
	touched    []*Field // in this event
	looseStart int
	looseNames map[string]struct{} // of this event
	repeats    []repeat
	nameSize   int // of this event's loose and repeated names, each of which is held with its prefixes
	spare      Field
}

// Reset readies the Builder for another batch, keeping the memory of the fields that were in use.
func (b *Builder) Reset() {
	for _, f := range b.used {
		b.kept, f.used, f.size = b.kept-f.size, false, 0
		for _, c := range f.columns {
			if c != nil {
				f.size += c.Values.Size()
				c.Rows = c.Rows[:0]
				c.Values.Reset(c.Values.Type)
			}
		}
		b.kept += f.size
	}
	if b.fields == nil || b.kept > maxKeptSize || len(b.fields) > maxFields/2 {
		*b = Builder{fields: map[string]*Field{}, looseNames: map[string]struct{}{}}
	}
	b.used, b.offsets, b.loose, b.malformed, b.warnings = b.used[:0], b.offsets[:0], column.Loose{}, 0, nil
	b.badSketches, b.dropped, b.times, b.unmetered, b.position, b.extracting = 0, 0, b.times[:0], 0, 0, false
	b.sheet, b.sheetOrder = false, moment.UnknownOrder
	b.next()
}

// next forgets the current event.
func (b *Builder) next() {
	b.serial++
	b.touched, b.repeats, b.looseStart, b.nameSize = b.touched[:0], nil, len(b.loose.Rows), 0
	if len(b.looseNames) > 8 {
		b.looseNames = map[string]struct{}{}
	} else if len(b.looseNames) > 0 {
		clear(b.looseNames)
	}
}

// Rows returns the number of events so far.
func (b *Builder) Rows() int { return len(b.offsets) }

// Offset returns where in the input an event began.
func (b *Builder) Offset(row int) int { return int(b.offsets[row]) }

// Field returns the field for a sender's name.
func (b *Builder) Field(name []byte) *Field {
	if f := b.fields[string(name)]; f != nil {
		return f
	}
	stored := string(name)
	if stored == column.EventName || stored == column.VersionName {
		return b.Field([]byte("_" + stored))
	}
	if len(b.fields) >= maxFields && !IsTimeName(stored) && stored != BadTimeName {
		b.spare = Field{Name: stored, loose: true, unusual: true}
		return &b.spare
	}
	return b.own(stored)
}

// own returns a field that has columns, however many there are.
func (b *Builder) own(name string) *Field {
	f := b.fields[name]
	if f == nil {
		f = &Field{Name: name, unusual: name == column.WeightName}
		b.fields[name] = f
	}
	return f
}

// Lasting reports whether the Field may be kept for further values.
func (f *Field) Lasting() bool { return !f.loose }

// Add gives the current event a value, which is copied.
func (b *Builder) Add(f *Field, value column.Value) {
	if value.Type.IsWord() {
		b.AddWord(f, value.Type, value.Word)
	} else {
		b.AddBytes(f, value.Type, value.Bytes)
	}
}

// AddWord is Add for a parser's inner loop, where copying a Value would cost as much as the rest.
func (b *Builder) AddWord(f *Field, t column.Type, word int64) {
	if f.event == b.serial || f.unusual {
		if f = b.addUnusual(f, column.Value{Type: t, Word: word}); f == nil {
			return
		}
	}
	b.place(f, t).AppendWord(word)
}

// AddBytes is AddWord for text and JSON.
func (b *Builder) AddBytes(f *Field, t column.Type, text []byte) {
	if f.event == b.serial || f.unusual {
		if f = b.addUnusual(f, column.Value{Type: t, Bytes: text}); f == nil {
			return
		}
	}
	v := b.place(f, t)
	b.unmetered += len(text)
	v.Data = column.AppendShort(v.Data, text)
	v.EndBytes()
}

// place notes that the current event has a value in a field, and returns the vector that it goes in.
func (b *Builder) place(f *Field, t column.Type) *column.Vector {
	c := f.columns[t]
	if c == nil || !f.used {
		c = b.column(f, t)
	}
	f.event, f.last = b.serial, t
	b.touched = append(b.touched, f)
	c.Rows = append(c.Rows, uint32(len(b.offsets)))
	return c.Values
}

func (b *Builder) column(f *Field, t column.Type) *column.Sparse {
	if !f.used {
		f.used, b.used = true, append(b.used, f)
	}
	if f.columns[t] == nil {
		f.columns[t] = &column.Sparse{Name: f.Name, Values: column.New(t)}
	}
	return f.columns[t]
}

func isWeight(value column.Value) bool {
	return value.Type.IsNumber() && value.Float() > 0 && !math.IsInf(value.Float(), 1)
}

// addUnusual deals with a value itself, or returns the field that is to take it as usual.
func (b *Builder) addUnusual(f *Field, value column.Value) *Field {
	if f.Name == column.WeightName && !isWeight(value) {
		f = b.Field([]byte("_" + f.Name))
	}
	_, isRepeat := b.looseNames[f.Name]
	switch {
	case b.namesOverflow(): // End refuses the event
	case b.extracting && f.outer == b.serial:
		b.addExtracted(f, value)
	case isRepeat || f.event == b.serial:
		b.nameSize += len(f.Name) + len(`"":,`)
		b.repeats = append(b.repeats, repeat{f.Name, value.AppendJSON(nil)})
	case f.loose:
		b.nameSize += len(f.Name)
		b.looseNames[f.Name], b.unmetered = struct{}{}, b.unmetered+2*valueSize+len(f.Name)+len(value.Bytes)
		b.loose.Add(uint32(len(b.offsets)), []byte(f.Name), value)
	default:
		return f
	}
	return nil
}

// End completes the event that lies between two offsets of the input.
func (b *Builder) End(from, to int) error {
	switch {
	case to-from > int(b.Limits.MaxEventSize):
		return fault.TooLarge.New("event_too_large", "line %d: an event is larger than %v (--max-event-size)", b.LineOf(from), b.Limits.MaxEventSize)
	case b.namesOverflow():
		return b.errNames(from)
	case len(b.offsets) >= b.Limits.MaxRequestEvents:
		return fault.TooLarge.New("request_too_large", "line %d: a request may have %d events (--max-request-events)", b.LineOf(from), b.Limits.MaxRequestEvents)
	case len(b.repeats) > 0:
		b.joinRepeats()
	}
	b.offsets, b.position, b.unmetered = append(b.offsets, uint32(from)), to, b.unmetered+valueSize*(len(b.touched)+1)
	if b.next(); b.unmetered >= meterStep {
		return b.meter()
	}
	return nil
}

// namesOverflow reports whether the current event has grown too large. A long prefix over many short keys makes one hundreds of times the size of its text.
func (b *Builder) namesOverflow() bool { return b.nameSize > int(b.Limits.MaxEventSize) }

func (b *Builder) errNames(offset int) error {
	return fault.TooLarge.New("event_too_large", "line %d: with its nested names written out, an event is larger than %v (--max-event-size)", b.LineOf(offset), b.Limits.MaxEventSize)
}

// CheckName refuses a name, found at an offset of the input, that is too long or that the current event has no room for.
func (b *Builder) CheckName(name []byte, offset int) error {
	if b.namesOverflow() {
		return b.errNames(offset)
	} else if len(name) > int(b.Limits.MaxNameSize) {
		return fault.TooLarge.New("name_too_long", "line %d: the field name %s is longer than %v (--max-name-size)",
			b.LineOf(offset), fault.Quote(name), b.Limits.MaxNameSize)
	}
	return nil
}

// Discard takes back the values and the time of the current event.
func (b *Builder) Discard() {
	b.takeBack()
	b.times = b.times[:min(len(b.times), b.Rows())]
}

func (b *Builder) takeBack() {
	for _, f := range b.touched {
		f.pop()
	}
	b.loose.Truncate(b.looseStart)
	b.next()
}

// pop takes back the value that the current event has in a field.
func (f *Field) pop() {
	c := f.columns[f.last]
	c.Rows, f.event, f.outer = c.Rows[:len(c.Rows)-1], 0, 0
	c.Values.Truncate(len(c.Rows))
}

// Malformed replaces the current event's values with its unreadable text, found at an offset of the input.
func (b *Builder) Malformed(text []byte, offset int, cause string) error {
	b.takeBack()
	b.Add(b.Field([]byte(MessageName)), column.Value{Type: column.Text, Bytes: text})
	return b.EndMalformed(offset, offset+len(text), cause)
}

// EndMalformed is End for an event of which only a part could be read. Its text must be among its values.
func (b *Builder) EndMalformed(from, to int, cause string) error {
	if b.Strict {
		return fault.Invalid.New("malformed", "line %d: %s", b.LineOf(from), cause)
	}
	if b.malformed++; b.malformed <= maxWarnings {
		b.Warn("line %d was kept as text: %s", b.LineOf(from), cause)
	}
	b.Add(b.Field([]byte(ErrorName)), column.TextValue(cause))
	return b.End(from, to)
}

// Warn adds a warning to the reply.
func (b *Builder) Warn(format string, args ...any) {
	b.warnings = append(b.warnings, fmt.Sprintf(format, args...))
}

// Warnings returns those that were given so far.
func (b *Builder) Warnings() []string { return b.warnings }
