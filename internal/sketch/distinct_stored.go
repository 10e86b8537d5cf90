package sketch

import (
	"encoding/binary"
	"errors"
	"slices"
)

// The stored form of a Distinct is one of these bytes, and then its hashes in order or its registers.
const (
	listedForm   = 'h'
	registerForm = 'r'
)

// Append appends the stored form.
func (d *Distinct) Append(dst []byte) []byte {
	if d.settle(); d.ranks != nil {
		return append(append(dst, registerForm), d.ranks[:]...)
	}
	dst = append(dst, listedForm)
	for _, hash := range d.hashes {
		dst = binary.LittleEndian.AppendUint64(dst, hash)
	}
	return dst
}

// MergeStored is Merge for the stored form.
func (d *Distinct) MergeStored(stored []byte) error {
	switch {
	case len(stored)%8 == 1 && stored[0] == listedForm:
		for at := 1; at < len(stored); at += 8 {
			d.Add(binary.LittleEndian.Uint64(stored[at:]))
		}
	case len(stored) == 1+registers && stored[0] == registerForm && slices.Max(stored[1:]) <= 65-precision:
		d.Merge(&Distinct{ranks: (*[registers]uint8)(stored[1:])})
	default:
		return errors.New("it is not a HyperLogLog that this release reads")
	}
	return nil
}
