package fragment

import (
	"context"

	"github.com/zeebo/xxh3"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/sketch"
)

// A fragment's checksum is the sum over its rows of Mix(the sum of the hashes of the row's fields)
// times 2*version+1. It is taken from the events as they were parsed, and does not depend on order,
// layout or how rows are spread over fragments. So the outputs of a rewrite add up to its inputs.

// Committed returns the summary of a fresh fragment, given the version that adds it.
func (s Summary) Committed(version int64) Summary {
	s.Versions.Low, s.Versions.High = version, version
	s.Checksum *= uint64(2*version + 1)
	return s
}

// Checksum reads every value of a fragment, and returns its checksum.
func (s *Scanner) Checksum(ctx context.Context, r *Reader) (uint64, error) {
	return checksumOf(ctx, fragmentSource{r, s})
}

func checksumOf(ctx context.Context, src source) (uint64, error) {
	rows, err := hashRows(ctx, src)
	var sum uint64
	for _, hash := range rows {
		sum += hash
	}
	return sum, err
}

// A whole float has the hash of the integer, since a rewrite may turn the one into the other.

func fieldSeed(name []byte, t column.Type) uint64 {
	if t == column.Float {
		t = column.Int
	}
	return sketch.Mix(xxh3.Hash(name) + uint64(t))
}

func valueHash(value column.Value) uint64 {
	if value.Type.IsWord() {
		return uint64(value.Whole().Word)
	}
	return xxh3.Hash(value.Bytes)
}

// A columnHasher hashes the values of one column, and the entries of its dictionary only once.
type columnHasher struct {
	seed          uint64
	dictionary    *column.Vector
	entries, rows []uint64
}

func (h *columnHasher) hashes(v *column.Vector) []uint64 {
	if v.Dict == nil {
		h.rows = h.hashFlat(h.rows, v)
		return h.rows
	}
	if v.Dict != h.dictionary || !v.Dict.Lasting {
		h.dictionary, h.entries = v.Dict, h.hashFlat(h.entries, v.Dict)
	}
	if h.rows = column.Resize(h.rows, v.N); v.IsConstant() {
		column.Fill(h.rows, h.entries[0])
	}
	column.Gather(h.rows, h.entries, v.Codes)
	return h.rows
}

func (h *columnHasher) hashFlat(dst []uint64, v *column.Vector) []uint64 {
	dst = column.Resize(dst, v.N)
	for i, word := range v.Words {
		if v.Type == column.Float {
			word, _ = column.WholeFloat(word)
		}
		dst[i] = sketch.Mix(h.seed ^ uint64(word))
	}
	for i := 0; i+1 < len(v.Offsets); i++ {
		dst[i] = sketch.Mix(h.seed ^ xxh3.Hash(v.Data[v.Offsets[i]:v.Offsets[i+1]]))
	}
	return dst
}

// hashRows returns what each row adds to the checksum.
func hashRows(ctx context.Context, src source) ([]uint64, error) {
	rows := make([]uint64, src.rows())
	var hasher columnHasher
	versions := -1
	for index, h := range src.heads() {
		if h.name == column.VersionName {
			versions = index
			continue
		}
		hasher.seed, hasher.dictionary = fieldSeed([]byte(h.name), h.kind), nil
		err := src.scan(ctx, index, func(first int, places []uint32, v *column.Vector) {
			hashes, rows := hasher.hashes(v), rows[first:]
			for i, place := range places {
				rows[place] += hashes[i]
			}
			if places == nil {
				for i := range rows[:len(hashes)] {
					rows[i] += hashes[i]
				}
			}
		})
		if err != nil {
			return nil, err
		}
	}
	err := src.loose(ctx, func(row int, name []byte, value column.Value) {
		rows[row] += sketch.Mix(fieldSeed(name, value.Type) ^ valueHash(value))
	})
	for i := range rows {
		rows[i] = sketch.Mix(rows[i])
	}
	if err != nil || versions < 0 {
		return rows, err
	}
	rest := rows
	return rows, src.scan(ctx, versions, func(_ int, _ []uint32, v *column.Vector) {
		n := min(v.N, len(rest))
		for i := range n {
			rest[i] *= uint64(2*v.Word(i) + 1)
		}
		rest = rest[n:]
	})
}
