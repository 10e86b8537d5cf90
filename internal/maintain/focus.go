package maintain

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/schema"
)

// A long table is compact nearly everywhere, so compaction lists only the stretches around fragments that are not.
const (
	// listWhole is the most fragments of a table that is listed whole.
	listWhole = 4096
	// maxStretches bounds one step. The oldest fragments come first, so the others get their turn.
	maxStretches = 8
	strayRest    = 24 * time.Hour
)

// A focus is some stretches of a table's time, and the fragments that reach into them.
// Each stretch is a window that holds more than the target, so the windows within it are those that the whole table would give.
type focus struct {
	stretches []schema.Range
	fragments []*catalog.Fragment
}

func (f *focus) covers(times schema.Range) bool {
	return slices.ContainsFunc(f.stretches, func(s schema.Range) bool { return s.Covers(times) })
}

// widen adds the stretch around a time.
func (f *focus) widen(target Target, at int64, list func(schema.Range) ([]*catalog.Fragment, error)) (err error) {
	around := []schema.Range{schema.Everything()}
	for _, width := range widths[:slices.Index(widths, int64(time.Minute))+1] {
		around = append(around, windowAt(at, width, around[len(around)-1]))
	}
	var found window
	for i := len(around) - 1; i >= 0 && target.within(found) <= 1; i-- {
		found.Range = around[i]
		if found.fragments, err = list(found.Range); err != nil {
			return err
		}
	}
	known := map[string]bool{}
	for _, fragment := range f.fragments {
		known[fragment.Name] = true
	}
	f.stretches = append(f.stretches, found.Range)
	f.fragments = append(f.fragments, slices.DeleteFunc(found.fragments, func(fragment *catalog.Fragment) bool { return known[fragment.Name] })...)
	return nil
}

// focus lists what the round's compaction has to look at.
func (w *Worker) focus(ctx context.Context, r *round) (f *focus, err error) {
	kept := schema.Range{Low: r.table.State.Earliest(), High: math.MaxInt64}
	list := func(times schema.Range) ([]*catalog.Fragment, error) {
		return r.current(ctx, w.storage, times.Clip(kept))
	}
	if f = new(focus); !w.isHuge(r.table) && (r.table.Fragments <= listWhole || r.vacuum != nil) {
		f.stretches = []schema.Range{schema.Everything()}
		f.fragments, err = list(kept)
		return f, err
	}
	unsettled, err := w.storage.Catalog.Unsettled(ctx, r.Tenant, r.table.ID, r.Version, listWhole)
	for i := 0; i < len(unsettled) && len(f.stretches) < maxStretches && err == nil; i++ {
		at := unsettled[i].Times.High
		if at >= kept.Low && !f.covers(schema.Range{Low: at, High: at}) && !w.avoids(r, unsettled[i]) && !r.isStranded(unsettled[i]) {
			// A stray in a thin stretch next to more than can be listed is left as it is, so that it holds up no other.
			if err = f.widen(w.config.Target, at, list); fault.Is(err, fault.Exhausted) {
				w.failed.Store(unsettled[i].Name, r.Now.Add(strayRest))
				err = nil
			}
		}
	}
	return f, err
}
