package cli

import (
	"context"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"github.com/varve-db/varve/internal/budget"
)

const (
	// The heap is nearly all buffers without pointers, so a collection is cheap, and frequent ones keep the process small.
	usualGC = 20
	// But each stops all goroutines twice, waiting for any that is in a large copy, and marks on every core. One
	// tenant's flood causes several a second, which is often enough to decide the 99th percentile of another's small queries.
	spacedGC = 300
	// Nor are they cheap with more than this many bytes that have pointers, such as Kafka's records or the state of many tenants.
	muchToMark, markingGC = 32 << 20, 100
	// calmTime is how long either counts after it last held.
	calmTime = 10 * time.Second
)

// tuneRuntime holds the process to some memory, unless Go's own variables say otherwise.
func tuneRuntime(ctx context.Context, memory budget.Size) {
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(int64(memory) / 5 * 4) // the program itself and SQLite are outside Go's count
	}
	budget.Overbook()
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(usualGC)
		// The ballast is never touched and so takes no memory; it spaces collections out while the heap is tiny.
		ballast := make([]byte, min(memory/16, 128<<20))
		context.AfterFunc(ctx, func() { runtime.KeepAlive(ballast) })
	}
}

// spaceCollections makes those of garbage rare while tenants contend or there is much to mark, within the limit on memory, until ctx ends.
func spaceCollections(ctx context.Context, contended func() bool) {
	ticker := time.NewTicker(time.Second / 4)
	defer ticker.Stop()
	scannable := []metrics.Sample{{Name: "/gc/scan/heap:bytes"}}
	var crowded, laden time.Time // when each last held
	for percent := usualGC; os.Getenv("GOGC") == ""; {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		if contended() {
			crowded = time.Now()
		}
		if metrics.Read(scannable); scannable[0].Value.Uint64() > muchToMark {
			laden = time.Now()
		}
		wanted := usualGC
		if time.Since(crowded) < calmTime {
			wanted = spacedGC
		} else if time.Since(laden) < calmTime {
			wanted = markingGC
		}
		if wanted != percent { // setting it stops all goroutines too
			percent = wanted
			debug.SetGCPercent(percent)
		}
	}
}
