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
	rows, err := hashRows(ctx, fragmentSource{r, s})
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

// hashRows returns what each row adds to the checksum.
func hashRows(ctx context.Context, src source) ([]uint64, error) {
	rows := make([]uint64, src.rows())
	var weights, entries []uint64
	var dictionary *column.Vector
	for index, h := range src.heads() {
		seed := fieldSeed([]byte(h.name), h.kind)
		err := src.scan(ctx, index, func(first int, places []uint32, v *column.Vector) {
			switch {
			case h.name == column.VersionName:
				for i := range v.N {
					weights = append(weights, uint64(2*v.Word(i)+1))
				}
			case len(v.Codes) > 0:
				if v.Dict != dictionary {
					dictionary, entries = v.Dict, entries[:0]
					for i := range v.Dict.N {
						entries = append(entries, sketch.Mix(seed^xxh3.Hash(v.Dict.Bytes(i))))
					}
				}
				for i, code := range v.Codes {
					rows[rowOf(first, places, i)] += entries[code]
				}
			case v.Dict == nil && v.Type.IsWord():
				for i, word := range v.Words {
					rows[rowOf(first, places, i)] += sketch.Mix(seed ^ valueHash(column.Value{Type: h.kind, Word: word}))
				}
			default:
				for i := range v.N {
					rows[rowOf(first, places, i)] += sketch.Mix(seed ^ valueHash(v.Value(i)))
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
		if rows[i] = sketch.Mix(rows[i]); i < len(weights) {
			rows[i] *= weights[i]
		}
	}
	return rows, err
}
