package exec

import (
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/encoding"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/function"
)

// export sends the grouping as a partial, which an importer merges into another.
func (g *grouping) export(w *worker, out *parcel) error {
	g.shed()
	var places []uint32 // of each group among those sent
	if _, limit := g.groups.bounds(); slices.ContainsFunc(g.step.Aggregates, isDistinct) {
		places = make([]uint32, limit)
	}
	sent := 0
	err := g.groups.each(w, func(groups []uint32, keys *column.Batch) error {
		err := cmp.Or(w.account(g.size()+4*len(places)+out.size()), out.putRows(keysItem, keys))
		for i := 0; i < len(g.states) && err == nil; i++ {
			if g.states[i].distinct == nil {
				err = function.SendStates(g.states[i].Accumulator, groups, out.most, func(piece []byte) error {
					return out.put(statesItem, append(out.start(i, sent, len(groups)), piece...))
				})
			}
		}
		for i := 0; places != nil && i < len(groups); i++ {
			places[groups[i]] = uint32(sent + i)
		}
		sent += len(groups)
		return err
	})
	for i := 0; i < len(g.states) && err == nil; i++ {
		err = g.states[i].exportValues(w, out, i, places)
	}
	return err
}

// exportValues sends the values that the Accumulator has yet to get.
func (s aggregateState) exportValues(w *worker, out *parcel, aggregate int, places []uint32) error {
	for from, most := 0, out.most/8; s.small != nil && from < len(s.small.words); from += most {
		words := s.small.words[from:min(from+most, len(s.small.words))]
		if slices.Max(words) == 0 {
			continue
		}
		body := out.start(aggregate, from)
		for _, word := range words {
			body = binary.LittleEndian.AppendUint64(body, word)
		}
		if err := out.put(smallItem, body); err != nil {
			return err
		}
	}
	if s.distinct == nil {
		return nil
	}
	return s.eachDistinct(w, places, func(groups function.Groups, values *column.Vector) error {
		batch := &column.Batch{N: values.N, Vectors: []*column.Vector{values}}
		if groups.IDs != nil {
			numbers := w.Arena.New(column.Int)
			for i := range numbers.SetWords(values.N) {
				numbers.Words[i] = int64(groups.IDs[i])
			}
			batch.Vectors = []*column.Vector{numbers, values}
		}
		return out.putRows(valuesItem, batch, aggregate)
	})
}

// An importer merges the items of one reader's partial, in their order.
type importer struct {
	into   *grouping
	keys   []column.Type
	groups []uint32 // the number here of each that was sent
}

func (m *importer) add(w *worker, kind byte, body *encoding.Decoder) (err error) {
	if w.Arena.Reset(); kind == keysItem {
		err = m.addKeys(w, body)
	} else {
		err = m.addState(w, kind, body)
	}
	if err = cmp.Or(body.Err(), err); err != nil {
		return err
	}
	return w.settle(m.into, 4*cap(m.groups))
}

func (m *importer) addKeys(w *worker, body *encoding.Decoder) error {
	keys := new(column.Batch)
	if err := restAsBatch(body, keys, m.keys); err != nil {
		return err
	}
	m.groups = append(m.groups, w.idsOf(m.into.groups.number(w, keys))...)
	m.into.grow()
	return nil
}

func (m *importer) addState(w *worker, kind byte, body *encoding.Decoder) error {
	i := body.Uvarint()
	if i >= uint64(len(m.into.states)) {
		return fault.Corruption("a reader sent the state of an aggregate that the step lacks")
	}
	switch state, a := m.into.states[i], m.into.step.Aggregates[i]; {
	case kind == statesItem && state.distinct == nil:
		groups := m.groups[body.Count(len(m.groups)):]
		groups = groups[:body.Count(len(groups))]
		return function.MergeStates(state.Accumulator, a.Func.New(a.Call), groups, body.Take(body.Left()))
	case kind == valuesItem && state.distinct != nil:
		return m.addValues(w, state, body)
	case kind == smallItem && state.small != nil:
		from := body.Count(maxSmall/64 - body.Left()/8)
		state.small.words = column.Extend(state.small.words, from+body.Left()/8)
		for at := from; body.Left() >= 8; at++ {
			state.small.words[at] |= binary.LittleEndian.Uint64(body.Take(8))
		}
		return nil
	}
	return fault.Corruption("a reader sent an item of kind %d", kind)
}

func (m *importer) addValues(w *worker, state aggregateState, body *encoding.Decoder) error {
	var types []column.Type
	for _, key := range state.distinct.keys {
		types = append(types, key.t)
	}
	batch := new(column.Batch)
	if err := restAsBatch(body, batch, types); err != nil {
		return err
	}
	groups, values := function.Groups{Rows: batch.N}, batch.Vectors[len(types)-1]
	if slices.Contains(values.Nulls, true) {
		return fault.Corruption("a reader sent NULL as a value of an aggregate")
	}
	if len(types) == 2 {
		groups.IDs = w.Arena.Rows(batch.N)
		for row, place := range batch.Vectors[0].Words {
			if uint64(place) >= uint64(len(m.groups)) {
				return fault.Corruption("a reader sent the values of a group before its keys")
			}
			groups.IDs[row] = m.groups[place]
		}
	}
	return state.addDistinct(w, groups, values)
}
