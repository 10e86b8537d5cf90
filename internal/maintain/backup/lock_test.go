package backup_test

import (
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/maintain/backup"
	"github.com/varve-db/varve/internal/store/folder"
	"github.com/varve-db/varve/internal/store/storetest"
)

func TestOneWriterAtATimeHasABucket(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		bucket, ctx := must(folder.Open(t.TempDir())), t.Context()
		var cutOff atomic.Bool
		first := must(backup.Lock(ctx, storetest.Faulty{Store: bucket, Around: func(_ string, call func() error) error {
			if cutOff.Load() {
				return fault.Unavailable.New("store_unavailable", "injected")
			}
			return call()
		}}, "the bucket"))
		isRefused := func() bool { _, err := backup.Lock(ctx, bucket, "the bucket"); return fault.Is(err, fault.Conflict) }
		if time.Sleep(10*time.Minute + time.Second); !isRefused() || first.Put(ctx, "a/1", nil) != nil {
			t.Fatal("the lock was not renewed")
		}
		cutOff.Store(true)
		if time.Sleep(150 * time.Second); !isRefused() {
			t.Fatal("the lock was taken with no allowance for the first writer's clock")
		}
		time.Sleep(time.Minute)
		second := must(backup.Lock(ctx, bucket, "the bucket"))
		cutOff.Store(false)
		if time.Sleep(time.Minute); first.Delete(ctx, "a/1") == nil || second.Delete(ctx, "a/1") != nil {
			t.Error("the writer whose lock ran out goes on, or the new one cannot")
		}
		if _, _ = first.Close(), second.Close(); storetest.Names(t, bucket, "_locks") != nil {
			t.Errorf("they left %v", storetest.Names(t, bucket, "_locks"))
		}
	})
}
