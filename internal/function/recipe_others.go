package function

import (
	"fmt"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/encoding"
)

// Aggregates and sets go to other nodes as scalars do: by their names and signatures.

func (a *Aggregate) signature() string { return fmt.Sprintf("%d%d%v", a.Args, a.Result, a.Ordered) }

// Append appends a use of the function, for ReadAggregate.
func (a *Aggregate) Append(dst []byte, call Call) []byte {
	dst = encoding.AppendSized(encoding.AppendSized(dst, a.Name), a.signature())
	dst = AppendValues(append(dst, byte(call.Type), byte(column.Bit(call.Descending))), call.Params...)
	dst = encoding.AppendCount(dst, len(call.Order))
	for _, key := range call.Order {
		dst = append(encoding.AppendCount(dst, key.Place), byte(column.Bit(key.Descending)), byte(column.Bit(key.NullsFirst)))
	}
	return dst
}

// ReadAggregate returns nil if it fails. The call keeps the decoder's bytes.
func ReadAggregate(d *encoding.Decoder) (*Aggregate, Call) {
	name, signature := string(d.Sized()), string(d.Sized())
	call := Call{Type: column.Type(d.Byte()), Descending: d.Byte() == 1, Params: ReadValues(d)}
	for range d.Count(d.Left()) {
		call.Order = append(call.Order, SortOrder{int(d.Uvarint()), d.Byte() == 1, d.Byte() == 1})
	}
	forms := Aggregates(name)
	if name == TotalName {
		forms = []*Aggregate{Total()}
	}
	for _, a := range forms {
		if a.signature() == signature {
			return a, call
		}
	}
	d.Abort(unknownHere(name))
	return nil, call
}

func (s *Set) signature() string { return fmt.Sprintf("%d%v", s.Args, s.Columns) }

// Append appends the function, for ReadSet.
func (s *Set) Append(dst []byte) []byte {
	if s.listed {
		return AppendHeadings(encoding.AppendSized(append(dst, 1), s.Name), s.Columns)
	}
	zone := zoneValues(s.zone)
	if s.unbound != nil {
		s = s.unbound
	}
	return AppendValues(encoding.AppendSized(encoding.AppendSized(append(dst, 0), s.Name), s.signature()), zone...)
}

// ReadSet returns nil if it fails.
func ReadSet(d *encoding.Decoder) *Set {
	listed, name := d.Byte() == 1, string(d.Sized())
	if listed {
		return Listed(name, ReadHeadings(d)...)
	}
	signature := string(d.Sized())
	zone, err := zoneOfValues(ReadValues(d))
	d.Abort(err)
	for _, s := range Sets(name) {
		if s.signature() == signature {
			return s.In(zone)
		}
	}
	d.Abort(unknownHere(name))
	return nil
}

// AppendHeadings appends a list for ReadHeadings.
func AppendHeadings(dst []byte, headings []column.Heading) []byte {
	dst = encoding.AppendCount(dst, len(headings))
	for _, h := range headings {
		dst = append(encoding.AppendSized(dst, h.Name), byte(h.Type))
	}
	return dst
}

// ReadHeadings reads what AppendHeadings wrote.
func ReadHeadings(d *encoding.Decoder) (headings []column.Heading) {
	for range d.Count(d.Left()) {
		headings = append(headings, column.Heading{Name: string(d.Sized()), Type: column.Type(d.Byte())})
	}
	return headings
}
