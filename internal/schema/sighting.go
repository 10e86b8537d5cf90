package schema

import (
	"math/bits"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/varve-db/varve/internal/column"
)

// A Sighting is what one commit shows of a table's fields.
type Sighting struct {
	names *column.Interner
	kinds []column.Kinds
	rows  []uint32
}

// Observe returns the fields of some events.
func Observe(batches ...*column.Events) *Sighting {
	s := &Sighting{names: column.NewInterner(column.Text)}
	s.Add(batches...)
	return s
}

// Add adds the fields of further events.
func (s *Sighting) Add(batches ...*column.Events) {
	for _, events := range batches {
		for _, c := range events.Columns {
			s.count([]byte(c.Name), c.Values.Type.Kind(), uint32(len(c.Rows)))
		}
		for i := range events.Loose.Rows {
			s.count(events.Loose.Name(i), events.Loose.Value(i).Type.Kind(), 1)
		}
	}
}

// Note adds a name that no event has.
func (s *Sighting) Note(name string, kinds column.Kinds) { s.count([]byte(name), kinds, 1) }

// Merge adds what another sighting shows, if there is one.
func (s *Sighting) Merge(other *Sighting) {
	for id := 0; other != nil && id < len(other.kinds); id++ {
		s.count(other.names.Values.Bytes(id), other.kinds[id], other.rows[id])
	}
}

func (s *Sighting) count(name []byte, kinds column.Kinds, rows uint32) {
	if string(name) == column.RestoredName {
		return
	}
	id := int(s.names.Intern(name))
	s.kinds, s.rows = column.Extend(s.kinds, id+1), column.Extend(s.rows, id+1)
	s.kinds[id] |= kinds
	s.rows[id] += rows
}

// name returns a name that shares the sighting's memory.
func (s *Sighting) name(id int) string { return column.View(s.names.Values.Bytes(id)) }

// weigh returns the weight of a field that had the given one, and is now seen in more rows.
func (s *Sighting) weigh(id int, weight uint8, seed uint64) uint8 {
	if luck := xxh3.HashStringSeed(s.name(id), seed); weight < 63 && luck&(1<<weight-1) < uint64(s.rows[id]) {
		weight++
	}
	return max(weight, uint8(bits.Len32(s.rows[id])))
}

// With returns the fields after a commit, or f itself if they are the same.
// The seed must differ from one commit to the next.
func (f *Fields) With(s *Sighting, seed uint64) *Fields {
	list, copied := f.List, false
	var newcomers []int
	for id, kinds := range s.kinds {
		i, listed := f.byName[s.name(id)]
		if !listed {
			newcomers = append(newcomers, id)
			continue
		}
		field := list[i]
		field.Kinds, field.Weight = field.Kinds|kinds, s.weigh(id, field.Weight, seed)
		if field != list[i] {
			if !copied {
				list, copied = slices.Clone(list), true
			}
			list[i] = field
		}
	}
	switch {
	case len(newcomers) > 0:
		return f.admit(list, s, newcomers, seed)
	case copied:
		return &Fields{List: list, byName: f.byName, unlisted: f.unlisted}
	}
	return f
}

// admit adds newcomers to a list. If there is no room for all, the lightest fields go, oldest first.
func (f *Fields) admit(list []Field, s *Sighting, newcomers []int, seed uint64) *Fields {
	var byWeight [65]int
	lightest := uint8(64)
	for _, field := range list {
		byWeight[min(field.Weight, 64)]++
		lightest = min(lightest, field.Weight)
	}
	weights := make([]uint8, len(newcomers))
	for i, id := range newcomers {
		weights[i] = s.weigh(id, 0, seed)
		// A field that comes a few rows at a time gets into a full list by chance, as if it had been counted all along.
		if len(list) == MaxFields && s.weigh(id, lightest, seed) > lightest {
			weights[i] = max(weights[i], lightest)
		}
		byWeight[weights[i]]++
	}
	var leaving [65]int
	for weight, excess := 0, len(list)+len(newcomers)-MaxFields; excess > 0; weight++ {
		leaving[weight] = min(excess, byWeight[weight])
		excess -= leaving[weight]
	}

	kept, rest := make([]Field, 0, min(len(list)+len(newcomers), MaxFields)), slices.Clone(f.unlisted)
	place := func(field Field) {
		if left := &leaving[min(field.Weight, 64)]; *left > 0 {
			*left--
			rest.add(field.Name, field.Kinds|field.Perhaps)
		} else {
			field.Name = strings.Clone(field.Name) // let go of the sighting
			kept = append(kept, field)
		}
	}
	for _, field := range list {
		place(field)
	}
	for i, id := range newcomers {
		place(Field{Name: s.name(id), Kinds: s.kinds[id], Perhaps: f.unlisted.kinds(s.name(id)), Weight: weights[i]})
	}
	return newFields(kept, rest)
}
