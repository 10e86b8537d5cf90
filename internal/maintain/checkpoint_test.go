package maintain_test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/catalog/checkpoint"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/node"
	"github.com/varve-db/varve/internal/node/nodetest"
	"github.com/varve-db/varve/internal/schema"
)

func (r *rig) checkpointFiles() []string {
	names, _ := filepath.Glob(filepath.Join(r.dir, node.StoreFolder, checkpoint.Folder(schema.DefaultTenant), "*"))
	return names
}

// checkpointed returns the version of the latest checkpoint, or 0, after checking that the store has all that it needs.
func (r *rig) checkpointed(t *testing.T) int64 {
	t.Helper()
	held, err := checkpoint.List(t.Context(), r.Storage.Store, schema.DefaultTenant)
	if err != nil || held.Latest() == nil {
		return 0
	}
	if err := held.Latest().Fragments(t.Context(), func(f *catalog.FragmentRecord) error {
		_, err := os.Stat(filepath.Join(r.dir, node.StoreFolder, f.Name))
		return err
	}); err != nil {
		t.Fatal(err)
	}
	return held.Latest().Version
}

func TestCollectionStaysBehindTheCheckpoint(t *testing.T) {
	withEachSkew(t, func(t *testing.T, r *rig) {
		r.Send("t", "{}")
		r.Send("u", "{}")
		r.Tend()
		r.Query("DROP TABLE t")
		if r.pass(20 * time.Second); r.checkpointed(t) != 2 || len(r.files()) != 2 {
			t.Errorf("before the interval, the store has %v and %v", r.files(), r.checkpointFiles())
		}
		r.pass(10 * time.Second)
		if r.pass(time.Minute); r.checkpointed(t) < 3 || len(r.files()) != 1 || len(r.checkpointFiles()) != 2 {
			t.Errorf("after the interval, the store has %v and %v", r.files(), r.checkpointFiles())
		}
	})
}

func TestAnIdleTenantsCheckpointIsOnlyChecked(t *testing.T) {
	r := start(t, 0)
	r.Send("t", "{}")
	r.Query("VACUUM")
	before := r.checkpointFiles()
	r.pass(time.Minute)
	if r.pass(2 * time.Hour); !slices.Equal(r.checkpointFiles(), before) || len(before) != 2 {
		t.Errorf("%v became %v", before, r.checkpointFiles())
	}
	if err := os.Truncate(before[0], 20); err != nil {
		t.Fatal(err)
	}
	if r.pass(2 * time.Hour); r.checkpointed(t) == 0 || len(r.checkpointFiles()) != 2 {
		t.Errorf("the damaged one became %v", r.checkpointFiles())
	}
}

func TestEachCallOfACheckpointMayFail(t *testing.T) {
	r := start(t, 0)
	for _, applied := range []bool{false, true} {
		for n, reached := int64(1), true; reached; n++ {
			r.Send("t", "{}")
			r.Query("VACUUM; DROP TABLE t")
			var calls atomic.Int64
			r.hook.Store(new(func(_ string, call func() error) error {
				if at := calls.Add(1); at < n {
					return call()
				} else if at == n && applied {
					_ = call()
				}
				return errors.New("injected")
			}))
			r.Ask("VACUUM")
			r.hook.Store(nil)
			if reached = calls.Load() >= n; r.checkpointed(t) == 0 || !reached && n < 6 {
				t.Fatalf("with call %d failing, the store has %v", n, r.checkpointFiles())
			}
			if version := r.Query("VACUUM; SELECT 1").Version; r.checkpointed(t) != version || len(r.checkpointFiles()) != 2 || len(r.files()) > 0 {
				t.Fatalf("after call %d failed, the store has %v and %v", n, r.files(), r.checkpointFiles())
			}
		}
	}
}

func TestOnlyAFullDiskCostsTheCheckpoint(t *testing.T) {
	for _, vacuum := range []bool{false, true} {
		r := start(t, 0)
		r.Send("t", "{}")
		r.Send("u", "{}")
		version := r.Query("VACUUM; SELECT 1").Version
		tend := func(refusal error) {
			r.hook.Store(new(func(operation string, call func() error) error {
				if operation == "put" && len(r.files()) > 1 {
					return refusal
				}
				return call()
			}))
			if r.Advance(10 * time.Minute); vacuum {
				r.Ask("VACUUM")
			} else {
				_, _ = r.Worker.Tend(t.Context()) // the checkpoint job fails
			}
		}
		r.Query("CREATE TABLE v ()")
		if tend(fault.DiskFull("injected")); r.checkpointed(t) != version {
			t.Error("the checkpoint was given up with nothing to free")
		}
		r.Query("DROP TABLE t")
		if tend(errors.New("injected")); r.checkpointed(t) != version || len(r.files()) != 2 {
			t.Error("the checkpoint was given up for another failure")
		}
		if tend(fault.DiskFull("injected")); r.checkpointed(t) != version+2 || len(r.files()) != 1 {
			t.Errorf("on a full disk, the store has %v and %v", r.files(), r.checkpointFiles())
		}
	}
}

// A checkpoint is compressed, so its files would not show the value.
func TestNoCheckpointHoldsDeletedBytesAfterVacuum(t *testing.T) {
	const secret = "qZ7~xW!k"
	s := nodetest.Start(t, t.TempDir(), nodetest.Config(t))
	holders := func() (n int) {
		held, err := checkpoint.List(t.Context(), s.Storage.Store, schema.DefaultTenant)
		if err != nil || len(held.Whole) != 1 || len(held.Unfinished) > 0 {
			t.Fatalf("the store has %+v: %v", held, err)
		}
		if err := held.Latest().Fragments(t.Context(), func(f *catalog.FragmentRecord) error {
			n += bytes.Count(fmt.Append(f.Data, f.Values), []byte(secret))
			return nil
		}); err != nil {
			t.Fatal(err)
		}
		return n
	}
	s.Send("t", `{"card":"`+secret+`"} {"n":1}`)
	if s.Tend(); holders() == 0 {
		t.Fatal("the value is not in the checkpoint to begin with")
	}
	if s.Query("DELETE FROM t WHERE card IS NOT NULL; VACUUM"); holders() > 0 {
		t.Error("the value is still there")
	}
}
