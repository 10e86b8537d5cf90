package maintain

import (
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/varve-db/varve/internal/catalog"
)

func TestAClusterSweepsDailyAndBehindOtherNodes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) { // so that no claim lapses on a slow machine
		var skipped atomic.Int64
		ctx, w := t.Context(), bareWorker(t, func() time.Time { return time.Now().Add(time.Duration(skipped.Load())) }, crewFunc(func(string) bool { return true }))
		other, sharing := catalog.NewSnapshots(w.storage.Catalog), catalog.Sharing{Period: 50 * time.Millisecond}
		defer must(w.storage.Snapshots.Share(ctx, sharing))()
		defer must(other.Share(ctx, sharing))()
		// sweepAfter reports whether an object is left.
		sweepAfter := func(wait time.Duration, name string) bool {
			skipped.Add(int64(wait))
			for range 2 {
				for called := time.Now(); !w.storage.Snapshots.IsSettled(called) || !other.IsSettled(called); {
					time.Sleep(10 * time.Millisecond)
				}
				must(w.Tend(ctx))
			}
			_, err := w.storage.Store.Size(ctx, name)
			return err == nil
		}
		uploading := must(other.Pin(ctx, "one"))
		name := catalog.NewName("one", uploading.Epoch)
		if err := w.storage.Store.Put(ctx, name, []byte("x")); err != nil {
			t.Fatal(err)
		}
		if !sweepAfter(0, name) || !sweepAfter(sharedSweepPeriod, name) {
			t.Fatal("the upload of another node has been swept")
		}
		if uploading.Release(); !sweepAfter(0, name) || sweepAfter(sharedSweepPeriod, name) {
			t.Error("an orphan should go on the next day, and no sooner")
		}
	})
}
