package dedupe

import (
	"math/bits"
	"math/rand/v2"
)

// An idTable gives ids numbers above 0, of tickBits at most. Ids are hashes already, so it is one flat array with linear probing:
// a look-up is one miss of the cache, where a map's is several. The zero value is empty.
type idTable struct {
	slots []entry // a power of two of them; a free one is zero
	count int
	shift int
	// factor is odd and random, so that no sender can choose ids that crowd one place.
	factor uint64
}

func (t *idTable) home(high uint64) int { return int(high * t.factor >> (t.shift & 63)) }

// place returns the slot that has an id, or the free one that would.
func (t *idTable) place(id ID) int {
	at := t.home(id.High)
	for t.slots[at].rest != 0 && t.slots[at].id() != id {
		at = (at + 1) & (len(t.slots) - 1)
	}
	return at
}

// get returns 0 for an id that it lacks.
func (t *idTable) get(id ID) tick {
	if t.count == 0 {
		return 0
	}
	return t.slots[t.place(id)].came()
}

// raise gives an id a number, unless it has a greater one.
func (t *idTable) raise(id ID, number tick) {
	if 4*t.count >= 3*len(t.slots) {
		t.reserve(1)
	}
	if slot := &t.slots[t.place(id)]; number > slot.came() {
		if slot.rest == 0 {
			t.count++
		}
		*slot = entryOf(id, number)
	}
}

// reserve makes room for more ids. A quarter of the slots stay free.
func (t *idTable) reserve(more int) {
	if 4*(t.count+more) <= 3*len(t.slots) {
		return
	} else if t.factor == 0 {
		t.factor = rand.Uint64() | 1
	}
	before, size := t.slots, max(bits.Len(uint(4*(t.count+more)/3)), 4)
	t.slots, t.shift = make([]entry, 1<<size), 64-size
	for _, e := range before {
		if e.rest != 0 {
			t.slots[t.place(e.id())] = e
		}
	}
}

// remove takes out an id that it has, and moves back those that had passed over it.
func (t *idTable) remove(id ID) {
	free, mask := t.place(id), len(t.slots)-1
	for at := (free + 1) & mask; t.slots[at].rest != 0; at = (at + 1) & mask {
		if (at-t.home(t.slots[at].high))&mask >= (at-free)&mask {
			t.slots[free], free = t.slots[at], at
		}
	}
	t.slots[free] = entry{}
	t.count--
}

// clear empties it, and keeps its memory.
func (t *idTable) clear() {
	clear(t.slots)
	t.count = 0
}
