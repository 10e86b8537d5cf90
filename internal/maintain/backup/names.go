package backup

import (
	"bytes"
	"context"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/catalog/checkpoint"
)

// A nameSet holds each name as a 16-byte hash, since there may be millions. It must be sorted before it is searched.
type nameSet [][16]byte

func hashOf(name string) [16]byte { return xxh3.HashString128(name).Bytes() }

func compareHashes(a, b [16]byte) int { return bytes.Compare(a[:], b[:]) }

func (s *nameSet) add(name string) { *s = append(*s, hashOf(name)) }

func (s *nameSet) sort() {
	slices.SortFunc(*s, compareHashes)
	*s = slices.Compact(*s)
}

func (s nameSet) has(name string) bool {
	_, found := slices.BinarySearchFunc(s, hashOf(name), compareHashes)
	return found
}

// needed returns the objects that some checkpoints name.
func needed(ctx context.Context, checkpoints ...*checkpoint.Stored) (names nameSet, err error) {
	for _, c := range checkpoints {
		known := names
		err := c.Fragments(ctx, func(f *catalog.FragmentRecord) error {
			if f.Data == nil && !known.has(f.Name) {
				names.add(f.Name)
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
		names.sort()
	}
	return names, nil
}
