package column

import (
	"bytes"

	"github.com/zeebo/xxh3"
)

// An Interner numbers distinct byte strings from 0, in the order in which it first sees them.
type Interner struct {
	// Values holds each string once. The owner may also append to it a value that is never looked up.
	Values *Vector
	slots  []uint64 // the hash's high half, then the number plus one; 0 is free
}

// NewInterner returns an empty Interner for values of type t.
func NewInterner(t Type) *Interner { return &Interner{Values: New(t), slots: make([]uint64, 16)} }

// probe returns the slot that holds b, or the free one where it belongs.
func (t *Interner) probe(b []byte, hash uint64) *uint64 {
	offsets, data := t.Values.Offsets, t.Values.Data
	for i := hash >> 32; ; i++ {
		slot := &t.slots[i&uint64(len(t.slots)-1)]
		if id := uint32(*slot); id == 0 || *slot>>32 == hash>>32 && bytes.Equal(data[offsets[id-1]:offsets[id]], b) {
			return slot
		}
	}
}

// Find returns the number of b, if it has one.
func (t *Interner) Find(b []byte) (uint32, bool) {
	id := uint32(*t.probe(b, xxh3.Hash(b)))
	return id - 1, id != 0
}

// Intern returns the number of b, giving it the next one if it is new.
func (t *Interner) Intern(b []byte) uint32 {
	hash := xxh3.Hash(b)
	slot := t.probe(b, hash)
	if *slot != 0 {
		return uint32(*slot) - 1
	}
	t.Values.AppendBytes(b)
	*slot = hash>>32<<32 | uint64(t.Values.N)
	if 2*t.Values.N > len(t.slots) {
		t.grow()
	}
	return uint32(t.Values.N - 1)
}

func (t *Interner) grow() {
	old := t.slots
	t.slots = make([]uint64, 2*len(old))
	mask := uint64(len(t.slots) - 1)
	for _, slot := range old {
		if slot != 0 {
			i := slot >> 32
			for t.slots[i&mask] != 0 {
				i++
			}
			t.slots[i&mask] = slot
		}
	}
}

// Size returns the bytes of memory that the Interner holds.
func (t *Interner) Size() int { return t.Values.Size() + 8*len(t.slots) }
