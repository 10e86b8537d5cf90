package maintain

import (
	"time"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fragment"
	"github.com/varve-db/varve/internal/schema"
)

// widths are the sizes of window. Windows are aligned to the epoch, and clipped to the wider one that they are part of.
var widths = []int64{
	fragment.Era, 2048 * column.Day, 512 * column.Day, 128 * column.Day, 32 * column.Day, 8 * column.Day,
	4 * column.Day, 2 * column.Day, column.Day,
	int64(12 * time.Hour), int64(6 * time.Hour), int64(3 * time.Hour), int64(time.Hour), int64(30 * time.Minute),
	int64(15 * time.Minute), int64(5 * time.Minute), int64(time.Minute), int64(15 * time.Second), int64(5 * time.Second), int64(time.Second),
}

// A Target is the size of fragment that compaction works toward.
type Target struct {
	Rows    int
	RawSize int64
}

// weight returns the size of a fragment, as a share of the target.
func (t Target) weight(f *catalog.Fragment) float64 {
	return max(float64(f.Rows)/float64(t.Rows), float64(f.RawSize)/float64(t.RawSize))
}

func (t Target) total(fragments []*catalog.Fragment) (weight float64) {
	for _, f := range fragments {
		weight += t.weight(f)
	}
	return weight
}

// A window is a time range whose rows belong in one fragment, and the fragments that reach into it.
type window struct {
	schema.Range
	fragments []*catalog.Fragment
}

// windowAt returns the window of a width that holds a time, clipped to a wider one.
func windowAt(at, width int64, within schema.Range) schema.Range {
	before := (at%width + width) % width
	if uint64(before) < uint64(at-within.Low) {
		within.Low = at - before
	}
	if after := width - 1 - before; uint64(after) < uint64(within.High-at) {
		within.High = at + after
	}
	return within
}

// within returns the weight of the rows in a window. A fragment is taken to spread its rows evenly over its time range.
func (t Target) within(w window) (weight float64) {
	for _, f := range w.fragments {
		if shared := f.Times.Clip(w.Range); !shared.IsEmpty() {
			weight += t.weight(f) * float64(shared.High-shared.Low+1) / float64(f.Times.High-f.Times.Low+1)
		}
	}
	return weight
}

// windows returns, oldest first, the widest windows that hold no more than the target.
func (t Target) windows(within window, level int) (found []window) {
	for low := within.Low; ; {
		part := window{Range: windowAt(low, widths[level], within.Range)}
		for _, f := range within.fragments {
			if f.Times.Overlaps(part.Range) {
				part.fragments = append(part.fragments, f)
			}
		}
		if t.within(part) > 1 && level+1 < len(widths) {
			found = append(found, t.windows(part, level+1)...)
		} else if len(part.fragments) > 0 {
			found = append(found, part)
		}
		if part.High == within.High {
			return found
		}
		low = part.High + 1
	}
}
