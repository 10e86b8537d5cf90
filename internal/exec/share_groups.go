package exec

import (
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/encoding"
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
	groups []uint32 // the number here of each that was sent
}

func (m *importer) add(w *worker, kind byte, body *encoding.Decoder) error {
	w.Arena.Reset()
	if kind == keysItem {
		m.groups = append(m.groups, w.idsOf(m.into.groups.number(w, restAsBatch(body, new(column.Batch))))...)
		m.into.grow()
	} else if err := m.addState(w, kind, body); err != nil {
		return err
	}
	return w.settle(m.into, 4*cap(m.groups))
}

func (m *importer) addState(w *worker, kind byte, body *encoding.Decoder) error {
	i := body.Count(len(m.into.states) - 1)
	state, a := m.into.states[i], m.into.step.Aggregates[i]
	switch kind {
	case statesItem:
		groups := m.groups[body.Count(len(m.groups)):]
		groups = groups[:body.Count(len(groups))]
		return function.MergeStates(state.Accumulator, a.Func.New(a.Call), groups, body.Take(body.Left()))
	case valuesItem:
		batch := restAsBatch(body, new(column.Batch))
		groups := function.Groups{Rows: batch.N}
		if len(batch.Vectors) == 2 {
			groups.IDs = w.Arena.Rows(batch.N)
			for row, place := range batch.Vectors[0].Words {
				groups.IDs[row] = m.groups[place]
			}
		}
		return state.addDistinct(w, groups, batch.Vectors[len(batch.Vectors)-1])
	case smallItem:
		from := body.Count(maxSmall / 64)
		state.small.words = column.Extend(state.small.words, from+body.Left()/8)
		for at := from; body.Left() >= 8; at++ {
			state.small.words[at] |= binary.LittleEndian.Uint64(body.Take(8))
		}
	default:
		body.Fail("a reader sent an item of kind %d", kind)
	}
	return nil
}
