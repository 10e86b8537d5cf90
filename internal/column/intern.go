package column

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math/bits"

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

// Reset empties the Interner, for values of another kind. It keeps their memory, and starts with room for about n.
func (t *Interner) Reset(kind Type, n int) *Interner {
	t.Values, t.slots = cmp.Or(t.Values, new(Vector)).Reset(kind), Resize(t.slots, 16<<bits.Len(uint(n/8)))
	clear(t.slots)
	return t
}

// hashOf is not stored anywhere, so it may change. Most strings that are interned are short.
func hashOf(b []byte) uint64 {
	var x, y uint64
	switch n := len(b); {
	case n > 16:
		return xxh3.Hash(b)
	case n >= 8:
		x, y = binary.LittleEndian.Uint64(b), binary.LittleEndian.Uint64(b[n-8:])
	case n >= 4:
		x, y = uint64(binary.LittleEndian.Uint32(b)), uint64(binary.LittleEndian.Uint32(b[n-4:]))
	case n > 0:
		x = uint64(b[0])<<16 | uint64(b[n/2])<<8 | uint64(b[n-1])
	}
	high, low := bits.Mul64(x^0x9e3779b97f4a7c15, y^0xc2b2ae3d27d4eb4f+uint64(len(b)))
	return (high ^ low) * 0xd6e8feb86659fd93
}

// probe returns the slot that holds b, or the free one where it belongs, and the hash.
func (t *Interner) probe(b []byte) (*uint64, uint64) {
	hash := hashOf(b)
	for i := hash >> 32; ; i++ {
		slot := &t.slots[i&uint64(len(t.slots)-1)]
		id := uint32(*slot)
		if id == 0 || *slot>>32 == hash>>32 && bytes.Equal(t.Values.Data[t.Values.Offsets[id-1]:t.Values.Offsets[id]], b) {
			return slot, hash
		}
	}
}

// Find returns the number of b, if it has one.
func (t *Interner) Find(b []byte) (uint32, bool) {
	slot, _ := t.probe(b)
	return uint32(*slot) - 1, *slot != 0
}

// Intern returns the number of b, giving it the next one if it is new.
func (t *Interner) Intern(b []byte) uint32 {
	slot, hash := t.probe(b)
	if *slot != 0 {
		return uint32(*slot) - 1
	}
	t.Values.AppendBytes(b)
	*slot = hash>>32<<32 | uint64(t.Values.N)
	if n := t.Values.N; 2*n > len(t.slots) || n < 1024 && 8*n > len(t.slots) { // a small table is kept sparse, as collisions mispredict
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
