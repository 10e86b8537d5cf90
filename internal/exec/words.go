package exec

import (
	"math"
	"math/bits"
	"slices"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/simd"
)

// A wordTable numbers distinct words from 0, in the order in which it first sees them. While they
// lie close together it is an array indexed by the word, and otherwise a hash table.
type wordTable struct {
	words    []int64 // by number
	reserved int     // how many of the first numbers stand for no word
	// Either of these holds a word's number plus one, or 0.
	direct []uint32 // at word - base
	slots  []slot
	base   int64
	shift  uint
	seen   int // words, with repeats
}

type slot struct {
	word int64
	id   uint32
}

// number sets ids to the number of each word.
func (t *wordTable) number(w *worker, words []int64, ids []uint32) {
	t.seen += len(words)
	for len(words) > 0 {
		done := 0
		if t.slots != nil {
			done = t.numberHashed(words, ids)
		} else if t.direct != nil {
			done = t.numberDirect(w, words, ids[:len(words)])
		}
		if words, ids = words[done:], ids[done:]; len(words) > 0 {
			t.rebuild(words)
		}
	}
}

// numberDirect stops at a word that is outside the array. It looks all words
// up at once, which overlaps their cache misses, and then sees to the new ones.
func (t *wordTable) numberDirect(w *worker, words []int64, ids []uint32) int {
	const unknown = math.MaxUint32 // 0 less one, which the last entry of the array always gives
	simd.Offsets(ids, words, t.base)
	if simd.Lookup(ids, t.direct, ids, unknown); simd.Max(ids) != unknown {
		return len(words)
	}
	missing := simd.SelectCodes(w.Arena.Rows(len(ids)), ids, unknown, unknown)
	t.words = column.Reserve(t.words, min(len(missing), len(t.direct)))
	for _, i := range missing {
		at := uint64(words[i] - t.base)
		if at >= uint64(len(t.direct)-1) {
			return int(i)
		}
		if t.direct[at] == 0 {
			t.words = append(t.words, words[i])
			t.direct[at] = uint32(len(t.words))
		}
		ids[i] = t.direct[at] - 1
	}
	return len(words)
}

// numberHashed stops when the table is half full.
func (t *wordTable) numberHashed(words []int64, ids []uint32) int {
	for i, word := range words {
		if i > 0 && word == words[i-1] {
			ids[i] = ids[i-1]
			continue
		}
		s := t.find(word)
		if s.id == 0 {
			if 2*len(t.words) >= len(t.slots) {
				return i
			}
			t.words = append(column.Reserve(t.words, 1), word)
			*s = slot{word, uint32(len(t.words))}
		}
		ids[i] = s.id - 1
	}
	return len(words)
}

func (t *wordTable) find(word int64) *slot {
	hash := uint64(word) * 0x9e3779b97f4a7c15
	for at := (hash ^ hash>>32) * 0xd6e8feb86659fd93 >> (t.shift & 63); ; at++ {
		if s := &t.slots[at&uint64(len(t.slots)-1)]; s.id == 0 || s.word == word {
			return s
		}
	}
}

// rebuild makes room for the words that are known and some that are coming.
func (t *wordTable) rebuild(coming []int64) {
	const maxDirect, perSeen = 1 << 22, 256 // so that clearing the array never costs more than the rows do
	low, high := slices.Min(coming), slices.Max(coming)
	for _, word := range t.words[t.reserved:] {
		low, high = min(low, word), max(high, word)
	}
	span := uint64(high - low)
	if span < uint64(min(perSeen*t.seen, max(maxDirect, 4*len(t.words)))) {
		slack := max(span/16, uint64(len(t.direct)/2)) + 1
		t.direct, t.slots, t.base = make([]uint32, span+1+2*slack), nil, low-int64(slack)
		for id, word := range t.words[t.reserved:] {
			t.direct[word-t.base] = uint32(t.reserved + id + 1)
		}
		return
	}
	size := bits.Len(uint(len(t.words))) + 1 + int(column.Bit(len(t.words) < 1<<16))
	t.direct, t.slots, t.shift = nil, make([]slot, 1<<size), uint(64-size)
	for id, word := range t.words[t.reserved:] {
		*t.find(word) = slot{word, uint32(t.reserved + id + 1)}
	}
}

// forget drops the look-up table. It is built again if it is needed.
func (t *wordTable) forget() { t.direct, t.slots = nil, nil }

func (t *wordTable) size() int { return 8*cap(t.words) + 4*len(t.direct) + 16*len(t.slots) }

// A pairTable numbers distinct pairs of numbers.
type pairTable struct {
	wordTable
	width uint // of the second number, in a word
}

// number replaces each of firsts with the number of its pair. All of seconds are below limit.
func (t *pairTable) number(w *worker, firsts, seconds []uint32, limit int) {
	if width := uint(bits.Len(uint(limit - 1))); width > t.width {
		for i := range t.words {
			first, second := t.pair(uint32(i))
			t.words[i] = int64(first)<<width | int64(second)
		}
		t.width = width
		t.forget()
	}
	words := w.Arena.New(column.Int).SetWords(len(firsts))
	simd.Pair(words, firsts, seconds, t.width)
	t.wordTable.number(w, words, firsts)
}

func (t *pairTable) pair(id uint32) (first, second uint32) {
	return uint32(t.words[id] >> t.width), uint32(t.words[id] & (1<<t.width - 1))
}
