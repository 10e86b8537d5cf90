package ingest

import (
	"time"

	"golang.org/x/time/rate"

	"github.com/varve-db/varve/internal/catalog"
)

// Inline fragments are capped in total and in each writer's rate, so that the catalog stays small and quick. Tiny
// ones have a rate of their own and the last quarter of the total, so that a flood sends no trickle to the store.
const (
	maxInlineTotal       = 64 << 20
	maxSharedInlineTotal = 2 << 30 // in a cluster's catalog
	inlineRate           = 4 << 20 // bytes a second
	inlineBurst          = 16 << 20
	tinyFragment         = 8 << 10
)

type inlineCaps struct{ tiny, others *rate.Limiter }

func newInlineCaps() inlineCaps {
	return inlineCaps{rate.NewLimiter(inlineRate, inlineBurst), rate.NewLimiter(inlineRate, inlineBurst)}
}

// allow reports whether a fragment may be inline, and if so counts it.
func (c inlineCaps) allow(snapshots *catalog.Snapshots, held int64, now time.Time, size int) bool {
	total := int64(maxInlineTotal)
	if snapshots.IsShared() {
		total = maxSharedInlineTotal
	}
	if size <= tinyFragment {
		return held < total && c.tiny.AllowN(now, size)
	}
	return held < total/4*3 && c.others.AllowN(now, size)
}
