package exec

import (
	"math"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/function"
	"github.com/varve-db/varve/internal/simd"
)

// A keyTable numbers the distinct values of one column. NULL is always number 0.
type keyTable struct {
	t     column.Type
	words wordTable
	texts *column.Interner
	// spelled holds the first spelling of each value, for the types in which equal values can differ.
	spelled *column.Vector

	// translations turn the codes of lasting dictionaries into numbers, entry by entry as they are met.
	translations map[*column.Vector][]uint32
}

const untranslated = math.MaxUint32

func newKeyTable(t column.Type) *keyTable {
	k := &keyTable{t: t, words: wordTable{words: []int64{0}, reserved: 1}}
	if !t.IsWord() {
		k.texts = column.NewInterner(t)
		k.texts.Values.AppendNull()
	}
	if t.HasSpellings() {
		k.spelled = column.Of(t, column.Value{})
	}
	return k
}

// limit returns a number above all that it has given.
func (k *keyTable) limit() int {
	if k.texts != nil {
		return k.texts.Values.N
	}
	return len(k.words.words)
}

// number returns the number of each value.
func (k *keyTable) number(w *worker, v *column.Vector) function.Groups {
	if v.IsConstant() {
		return function.Groups{Rows: v.N, One: k.number(w, w.Arena.Take(v.Dict, []uint32{0})).IDs[0]}
	}
	ids := w.Arena.Rows(v.N)
	switch {
	case len(v.Ends) > 0:
		simd.FillRuns(ids, v.Ends, k.number(w, v.Dict).IDs)
		return function.Groups{Rows: v.N, IDs: ids, Ends: v.Ends}
	case v.Dict != nil && v.Dict.N <= 256+32*v.N && (v.Dict.Lasting || v.Dict.N <= v.N/2):
		k.translate(w, v, ids)
	case v.MayHaveNulls():
		clear(ids)
		present := w.Arena.Present(v.N, v)
		some := w.Arena.Rows(len(present))
		k.numberPresent(w, w.Arena.Take(v, present), some)
		for i, row := range present {
			ids[row] = some[i]
		}
	default:
		k.numberPresent(w, v, ids)
	}
	return function.Groups{Rows: v.N, IDs: ids}
}

func (k *keyTable) translate(w *worker, v *column.Vector, ids []uint32) {
	known := k.translations[v.Dict]
	if known == nil {
		if known = w.Arena.Rows(v.Dict.N); v.Dict.Lasting {
			if known = make([]uint32, v.Dict.N); len(k.translations) == 0 || len(k.translations) > 2 {
				k.translations = map[*column.Vector][]uint32{}
			}
			k.translations[v.Dict] = known
		}
		column.Fill(known, untranslated)
	}
	if v.Dict.Lasting {
		if simd.Lookup(ids, known, v.Codes, 0); simd.Max(ids) != untranslated {
			return
		}
	}
	missing := w.Arena.Rows(v.N)[:0]
	for _, code := range v.Codes {
		if known[code] == untranslated {
			if known[code], missing = 0, append(missing, code); len(missing) == len(known) {
				break
			}
		}
	}
	for i, id := range k.number(w, w.Arena.Take(v.Dict, missing)).IDs {
		known[missing[i]] = id
	}
	simd.Lookup(ids, known, v.Codes, 0)
}

func (k *keyTable) numberPresent(w *worker, v *column.Vector, ids []uint32) {
	switch {
	case len(ids) == 0:
	case k.spelled != nil:
		for i := range ids {
			if ids[i] = k.texts.Intern(function.KeyBytes(v.Value(i), nil)); int(ids[i]) == k.spelled.N {
				k.spelled.AppendBytes(v.Bytes(i))
			}
		}
	case k.texts != nil:
		for i := range ids {
			ids[i] = k.texts.Intern(v.Bytes(i))
		}
	default:
		words := w.Arena.Flat(v).Words
		if k.t == column.Float { // the two zeros are one value, and so are all NaNs
			floats := words
			words = w.Arena.New(column.Int).SetWords(len(floats))
			for i, word := range floats {
				words[i] = column.FloatFromKey(column.FloatKey(word))
			}
		}
		k.words.number(w, words, ids)
	}
}

// values returns the values that have the given numbers. It does not change the table.
func (k *keyTable) values(w *worker, ids []uint32) *column.Vector {
	switch {
	case k.spelled != nil:
		return w.Arena.Coded(k.spelled, ids)
	case k.texts != nil:
		return w.Arena.Coded(k.texts.Values, ids)
	}
	out := w.Arena.New(k.t)
	words := out.SetWords(len(ids))
	for i, id := range ids {
		if words[i] = k.words.words[id]; id == 0 {
			out.SetNull(i)
		}
	}
	return out
}

func (k *keyTable) size() int {
	size := k.words.size()
	if k.texts != nil {
		size += k.texts.Size()
	}
	if k.spelled != nil {
		size += k.spelled.Size()
	}
	return size
}
