package schema

import (
	"encoding/binary"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/encoding"
)

// MaxFields is how many fields a table lists. The rest are stored all the same.
const MaxFields = 10_000

// unlistedSlots is the size of the summary of the fields that are not listed.
const unlistedSlots = 4096

// A Field is one name that a table has held.
type Field struct {
	Name  string
	Kinds column.Kinds // what it has held while listed
	// Perhaps is what it may have held before it was listed. Types never narrow, so these count too.
	Perhaps column.Kinds
	// Weight is about the base-2 logarithm of the rows that have it. It rises
	// at random, so that counting seldom needs a write to the catalog.
	Weight uint8
}

// Type returns the type under which SQL sees the field.
func (f *Field) Type() column.Type { return (f.Kinds | f.Perhaps).Type() }

// Fields lists a table's fields. It is immutable.
type Fields struct {
	List     []Field // oldest first
	byName   map[string]int
	unlisted unlisted
}

// unlisted records, by a hash of the name, the kinds held by fields that are not listed.
// It is empty until there is one.
type unlisted []column.Kinds

func (u *unlisted) add(name string, kinds column.Kinds) {
	*u = column.Extend(*u, unlistedSlots)
	(*u)[xxh3.HashString(name)%unlistedSlots] |= kinds
}

func (u unlisted) kinds(name string) column.Kinds {
	if len(u) == 0 {
		return 0
	}
	return u[xxh3.HashString(name)%unlistedSlots]
}

func newFields(list []Field, rest unlisted) *Fields {
	f := &Fields{List: list, byName: make(map[string]int, len(list)), unlisted: rest}
	for i := range list {
		f.byName[list[i].Name] = i
	}
	return f
}

// FieldsOf returns a list of just these fields.
func FieldsOf(list []Field) *Fields { return newFields(list, nil) }

// Including returns the list with further fields first, and the kinds of both for those that it has.
func (f *Fields) Including(more []Field) *Fields {
	all := newFields(make([]Field, 0, len(more)+len(f.List)), f.unlisted)
	for _, field := range slices.Concat(more, f.List) {
		if known := all.Find(field.Name); known != nil {
			known.Kinds, known.Perhaps = known.Kinds|field.Kinds, known.Perhaps|field.Perhaps
			continue
		} else if f.Find(field.Name) == nil {
			field.Perhaps |= f.unlisted.kinds(field.Name)
		}
		all.byName[field.Name], all.List = len(all.List), append(all.List, field)
	}
	return all
}

// Find returns the listed field with exactly this name, or nil.
func (f *Fields) Find(name string) *Field {
	if i, ok := f.byName[name]; ok {
		return &f.List[i]
	}
	return nil
}

// Covers reports whether the list has each column of some events, with its type.
func (f *Fields) Covers(events *column.Events) bool {
	for _, c := range events.Columns {
		if listed := f.Find(c.Name); listed == nil || !listed.Kinds.Has(c.Values.Type) {
			return false
		}
	}
	return len(events.Loose.Rows) == 0
}

// Overflowed reports whether the table has fields that are not listed.
func (f *Fields) Overflowed() bool { return len(f.unlisted) > 0 }

const fieldsFormat = 1

// Encode returns the form in which the catalog keeps the list.
func (f *Fields) Encode() []byte {
	data := encoding.AppendCount([]byte{fieldsFormat}, len(f.List))
	for _, field := range f.List {
		data = encoding.AppendSized(data, field.Name)
		data = binary.AppendUvarint(binary.AppendUvarint(data, uint64(field.Kinds)), uint64(field.Perhaps))
		data = append(data, field.Weight)
	}
	data = encoding.AppendCount(data, len(f.unlisted))
	for _, kinds := range f.unlisted {
		data = binary.AppendUvarint(data, uint64(kinds))
	}
	return data
}

// DecodeFields reads what Encode wrote.
func DecodeFields(data []byte) (*Fields, error) {
	var d encoding.Decoder
	d.Reset(data)
	if format := d.Byte(); format != fieldsFormat {
		d.Fail("a list of fields has format %d, which needs a newer release", format)
	}
	list := make([]Field, d.Count(d.Left()))
	for i := range list {
		list[i] = Field{Name: string(d.Sized()), Kinds: column.Kinds(d.Uvarint()), Perhaps: column.Kinds(d.Uvarint()), Weight: d.Byte()}
	}
	rest := make(unlisted, d.Count(unlistedSlots))
	for i := range rest {
		rest[i] = column.Kinds(d.Uvarint())
	}
	if len(rest)%unlistedSlots != 0 {
		d.Fail("a list of fields is cut short")
	}
	return newFields(list, rest), d.Err()
}
