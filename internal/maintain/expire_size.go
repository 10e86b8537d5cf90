package maintain

import (
	"context"
	"math"
	"slices"
	"sort"
	"time"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/fragment"
	"github.com/varve-db/varve/internal/schema"
)

const (
	// A table that is over its size is cut to this share of it, so that it is not cut again at once.
	sizeShare = 0.9
	// A fragment is several times its final size until it is compact, and does not count unless that takes longer than this.
	compactionGrace = 5 * time.Minute
	timeSamples     = 1024
	// A sender's clock may be this far ahead. Later rows are misdated, and do not count.
	clockSlack = 24 * time.Hour
)

// cutoffForSize returns the earliest cutoff, from one on, that leaves the table within its size.
func (w *Worker) cutoffForSize(ctx context.Context, r *round, cutoff int64) (int64, error) {
	var fragments []*catalog.Fragment
	minutes := map[int64]*catalog.Fragment{}
	err := w.walk(r.Snapshot, r.table, schema.Range{Low: cutoff, High: math.MaxInt64}).each(ctx, func(page []*catalog.Fragment) error {
		for _, f := range page {
			switch minute := f.Times.High / int64(time.Minute); {
			case f.Stage != catalog.Compact && r.Now.Sub(f.Added) < compactionGrace:
			case f.Times.Low > r.Now.Add(clockSlack).UnixNano(): // no cutoff could drop it and spare the present
			case !w.isHuge(r.table):
				fragments = append(fragments, f)
			default: // those that end in one minute count as one, all of whose rows are at their latest time
				if minutes[minute] == nil {
					minutes[minute] = &catalog.Fragment{Summary: fragment.Summary{Times: schema.Range{High: math.MinInt64}}}
					fragments = append(fragments, minutes[minute])
				}
				sum, latest := minutes[minute], max(minutes[minute].Times.High, f.Times.High)
				sum.Size, sum.Times = sum.Size+f.Size, schema.Range{Low: latest, High: latest}
			}
		}
		return nil
	})
	g := &gauge{Worker: w, fragments: fragments, samples: map[*catalog.Fragment][]int64{}, err: err}
	limit := float64(r.table.Retention.Size)
	if !g.exceeds(ctx, cutoff, limit) {
		return cutoff, g.err
	}
	low, high := cutoff, cutoff
	for _, f := range fragments {
		high = max(high, min(f.Times.High, r.Now.UnixNano()))
	}
	// The newest rows stay even if they alone are too many: a cutoff beyond them, or beyond now, would refuse their successors too.
	for uint64(high-low) > 1 {
		if middle := low + int64(uint64(high-low)/2); g.exceeds(ctx, middle, sizeShare*limit) {
			low = middle
		} else {
			high = middle
		}
	}
	return high, g.err
}

// A gauge tells how much of a table lies after a time. It reads the times of a fragment only if the answer hangs on them.
type gauge struct {
	*Worker
	fragments []*catalog.Fragment
	samples   map[*catalog.Fragment][]int64
	err       error
}

func (g *gauge) exceeds(ctx context.Context, cutoff int64, limit float64) bool {
	var sure, unsure float64
	var straddling []*catalog.Fragment
	for _, f := range g.fragments {
		if f.Times.Low >= cutoff {
			sure += float64(f.Size)
		} else if f.Times.High >= cutoff {
			unsure, straddling = unsure+float64(f.Size), append(straddling, f)
		}
	}
	for _, f := range straddling {
		if sure >= limit || sure+unsure <= limit || g.err != nil {
			break
		} else if g.samples[f] == nil {
			if g.samples[f], g.err = g.sampleTimes(ctx, f); fault.Is(g.err, fault.Corrupt) {
				g.samples[f], g.err = []int64{f.Times.High}, nil // it cannot be cut, so it counts whole until it goes
			}
		}
		times := g.samples[f]
		before := sort.Search(len(times), func(i int) bool { return times[i] >= cutoff })
		sure, unsure = sure+float64(f.Size)*(1-float64(before)/float64(max(len(times), 1))), unsure-float64(f.Size)
	}
	return sure+unsure > limit
}

// sampleTimes returns some of a fragment's times, in order and evenly spread over its rows.
func (w *Worker) sampleTimes(ctx context.Context, f *catalog.Fragment) (samples []int64, err error) {
	var scanner fragment.Scanner
	r, err := w.storage.Open(ctx, &scanner, f, nil)
	if err != nil {
		return nil, err
	}
	times := column.New(column.Time)
	for block := range r.Blocks {
		scanner.Arena.Reset()
		v, err := scanner.Read(ctx, r, &r.Field(column.TimeName)[0], fragment.Selection{Block: block})
		if err != nil {
			return nil, err
		}
		times.AppendVector(v)
	}
	slices.Sort(times.Words)
	for i := times.N - 1; i >= 0; i -= times.N/timeSamples + 1 {
		samples = append(samples, times.Words[i])
	}
	slices.Reverse(samples)
	return samples, nil
}
