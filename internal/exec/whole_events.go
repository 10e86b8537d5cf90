package exec

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/varve-db/varve/internal/column"
)

// A member is one field of one row. Its name, for sorting, is a text, and its JSON is the next.
type member struct{ place, name uint32 }

// wholeEvents returns each row as flat JSON: its time, and then its fields by name.
// A block of them can take many times its stored size, so the memory is accounted for as it grows.
func (w *worker) wholeEvents(each func(visit func(place int, name []byte, value column.Value)) error) (*column.Vector, error) {
	const syntax = 48 // room for a number or a time, and for quotes
	var members []member
	var refused error
	out, mark := w.Arena.New(column.JSON), w.Arena.Mark()
	defer w.Arena.Rewind(mark)
	texts, holding := w.Arena.New(column.Text), w.holding
	err := each(func(place int, name []byte, value column.Value) {
		if refused != nil || string(name) == column.VersionName || string(name) == column.RestoredName {
			return
		}
		if room := 2*len(name) + len(value.Bytes) + syntax; room > cap(texts.Data)-len(texts.Data) {
			texts.Data = column.Reserve(texts.Data, room)
			refused = w.account(holding + 8*cap(members))
		}
		members = append(column.Reserve(members, 1), member{uint32(place), uint32(texts.N)})
		if string(name) != column.TimeName {
			texts.Data = append(append(texts.Data, name...), 0) // so that even the empty name follows the time
		}
		texts.EndBytes()
		texts.Data = value.AppendJSON(append(column.AppendJSONString(texts.Data, name), ':'))
		texts.EndBytes()
	})
	if err = cmp.Or(err, refused); err == nil {
		err = w.account(holding + 8*cap(members) + max(len(texts.Data)-cap(out.Data), 0))
	}
	if w.holding = holding; err != nil {
		return nil, err
	}
	slices.SortFunc(members, func(a, b member) int {
		if a.place != b.place {
			return int(a.place) - int(b.place)
		}
		return bytes.Compare(texts.Bytes(int(a.name)), texts.Bytes(int(b.name)))
	})
	out.Data = column.Reserve(out.Data, len(texts.Data))
	separator := byte('{')
	for i, m := range members {
		out.Data, separator = append(append(out.Data, separator), texts.Bytes(int(m.name)+1)...), ','
		if i+1 == len(members) || members[i+1].place != m.place {
			out.Data, separator = append(out.Data, '}'), '{'
			out.EndBytes()
		}
	}
	return out, nil
}
