package archive

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/schema"
)

const (
	// A slice is cut to the weight 1 only if it would pass maxWeight, so that no file is a crumb.
	maxWeight = 1.5
	// maxDates bounds the files of a slice.
	maxDates = 32
	// A long run of versions is archived in parts of about this weight, each of which lets retention go on.
	runWeight = 8
)

// First returns the first slice of the versions in a range, or of the earlier of them.
func (s *Source) First(ctx context.Context, versions schema.Range) (*schema.Slice, error) {
	slices.SortFunc(s.Inputs, func(a, b Input) int { return cmp.Compare(a.Versions.Low, b.Versions.Low) })
	weight, reached := 0.0, versions.Low
	for _, in := range s.Inputs {
		if weight >= runWeight && in.Versions.Low > reached { // no fragment lies on both sides, to be read twice
			versions.High = min(versions.High, reached)
			break
		}
		weight, reached = weight+in.Weight, max(reached, in.Versions.High)
	}
	return s.from(ctx, versions, schema.Mark{Time: math.MinInt64})
}

// Next returns the slice that follows one in its versions, or nil.
func (s *Source) Next(ctx context.Context, slice *schema.Slice) (*schema.Slice, error) {
	if slice.Last == endMark() {
		return nil, nil
	}
	return s.from(ctx, slice.Versions(), schema.Mark{Time: slice.Last.Time, Version: slice.Last.Version + 1})
}

func endMark() schema.Mark { return schema.Mark{Time: math.MaxInt64, Version: math.MaxInt64} }

// A heap is the rows at one mark, or some of them.
type heap struct {
	schema.Mark
	weight float64
}

// from finds where a slice must end by keeping the earliest marks that it has seen. It reads only times and versions.
func (s *Source) from(ctx context.Context, versions schema.Range, first schema.Mark) (*schema.Slice, error) {
	slice := &schema.Slice{FirstVersion: versions.Low, LastVersion: versions.High, First: first, Last: endMark(), ID: catalog.NewID()}
	slices.SortFunc(s.Inputs, func(a, b Input) int { return cmp.Compare(a.Times.Low, b.Times.Low) })
	var heaps []heap
	var total float64
	cut := func(most float64) {
		slices.SortFunc(heaps, func(a, b heap) int { return a.Compare(b.Mark) })
		total = 0
		for i, dates := 0, 1; i < len(heaps); i++ {
			if i > 0 && dayOf(heaps[i].Time) != dayOf(heaps[i-1].Time) {
				dates++
			}
			if i > 0 && (total+heaps[i].weight > most || dates > maxDates) {
				slice.Last, heaps = heaps[i-1].Mark, heaps[:i]
				return
			}
			total += heaps[i].weight
		}
	}
	for _, in := range s.Inputs {
		each := in.Weight / float64(in.Rows)
		err := s.blocks(ctx, in, slice, func(b *block) error {
			for row := range b.times.N {
				mark := schema.Mark{Time: b.times.Word(row), Version: b.versions.Word(row)}
				if last := len(heaps) - 1; last >= 0 && heaps[last].Mark == mark {
					heaps[last].weight += each
				} else {
					heaps = append(heaps, heap{mark, each})
				}
			}
			if total += each * float64(b.times.N); total > maxWeight {
				cut(1)
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	cut(maxWeight)
	return slice, nil
}
