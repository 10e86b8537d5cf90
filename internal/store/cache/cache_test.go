package cache_test

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/varve-db/varve/internal/budget"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/store/cache"
	"github.com/varve-db/varve/internal/store/folder"
	"github.com/varve-db/varve/internal/store/storetest"
)

const objectSize, objects = 300 << 10, 6

// A rig is a cache beside a store that has the objects o/0 to o/5.
type rig struct {
	*cache.Store
	t    *testing.T
	far  *storetest.Far
	dir  string
	data [objects][]byte
	room atomic.Int64 // on the disk, with the cache's files
}

func start(t *testing.T, memory, disk budget.Size, delay time.Duration) *rig {
	t.Helper()
	beneath, err := folder.Open(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	r := &rig{t: t, far: &storetest.Far{Store: beneath, Delay: delay}, dir: t.TempDir()}
	r.room.Store(100 << 20)
	space := func() (free, total int64, err error) { return r.room.Load() - r.Stats().Disk, 100 << 20, nil }
	if r.Store, err = cache.Open(r.far, cache.Config{Folder: r.dir, Disk: disk, Memory: memory, Space: space, Log: slog.New(slog.DiscardHandler)}); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := r.Close(); err != nil || len(r.files()) > 0 || r.Stats().Memory+r.Stats().Disk != 0 {
			t.Errorf("closing left %v and %+v: %v", r.files(), r.Stats(), err)
		}
	})
	for i := range r.data {
		r.data[i] = make([]byte, objectSize)
		_, _ = rand.NewChaCha8([32]byte{byte(i)}).Read(r.data[i])
		if err := r.Put(t.Context(), fmt.Sprint("o/", i), r.data[i]); err != nil {
			t.Fatal(err)
		}
	}
	return r
}

func (r *rig) files() []string {
	files, _ := filepath.Glob(filepath.Join(r.dir, "*"))
	return files
}

// read checks a range, and returns how many requests were made meanwhile.
func (r *rig) read(object, offset, size int) int64 {
	r.t.Helper()
	dst, before := make([]byte, size), r.far.Reads.Load()
	if err := r.Fetch(r.t.Context(), fmt.Sprint("o/", object), dst, int64(offset)); err != nil || !bytes.Equal(dst, r.data[object][offset:][:size]) {
		r.t.Errorf("%d bytes from %d of o/%d came back wrong: %v", size, offset, object, err)
	}
	return r.far.Reads.Load() - before
}

func TestContract(t *testing.T) {
	beneath, err := folder.Open(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	s, err := cache.Open(beneath, cache.Config{Memory: 1 << 20})
	if err != nil {
		t.Fatal(err)
	}
	storetest.Run(t, s)
}

func TestOnlyWhatIsMissingIsAskedFor(t *testing.T) {
	for name, sizes := range map[string][2]budget.Size{"memory": {8 << 20, 0}, "disk": {8 << 10, 8 << 20}} {
		r := start(t, sizes[0], sizes[1], 0)
		for _, step := range [][4]int{{10_000, 20_000, 1, 20_000}, {15_000, 100, 0, 0}, {50_000, 20_000, 1, 20_000}, {20_000, 40_000, 1, 20_000}, {10_000, 60_000, 0, 0}, {0, 80_000, 1, 80_000}} {
			before := r.far.Bytes.Load()
			if requests, size := r.read(0, step[0], step[1]), r.far.Bytes.Load()-before; requests != int64(step[2]) || size != int64(step[3]) {
				t.Errorf("%s: %v took %d requests for %d bytes", name, step, requests, size)
			}
		}
		if err := r.Fetch(t.Context(), "o/0", make([]byte, 2), objectSize-1); !fault.Is(err, fault.Corrupt) {
			t.Errorf("%s: a read past the end gave %v", name, err)
		}
	}
}

func TestAnyReadsGiveTheRightBytesWithinTheLimits(t *testing.T) {
	for _, sizes := range [][2]budget.Size{{200 << 10, 0}, {200 << 10, 700 << 10}, {4 << 10, 8 << 20}, {0, 100 << 10}} {
		r := start(t, sizes[0], sizes[1], 0)
		var readers sync.WaitGroup
		for seed := range uint64(4) {
			readers.Go(func() {
				random := rand.New(rand.NewPCG(seed, 1))
				for range 300 {
					size := 1 + random.IntN(1<<random.IntN(18))
					if r.read(random.IntN(objects), random.IntN(objectSize-size), size); random.IntN(50) == 0 {
						r.Forget(fmt.Sprint("o/", random.IntN(objects)))
					}
				}
			})
		}
		readers.Wait()
		if s := r.Stats(); s.Memory > int64(sizes[0]) || s.Disk > int64(sizes[1]) || s.Failures > 0 || sizes[0] > 0 && s.Hit == 0 {
			t.Errorf("with %v: %+v", sizes, s)
		}
	}
}

func TestTheLeastLatelyUsedGoesFirst(t *testing.T) {
	r := start(t, 8<<10, 1<<20, 0)
	for _, object := range []int{0, 1, 2, 0, 3} {
		r.read(object, 0, objectSize)
	}
	if kept, dropped := r.read(0, 0, objectSize), r.read(1, 0, objectSize); kept != 0 || dropped != 1 || len(r.files()) != 3 {
		t.Errorf("%d and %d requests, and the files %v", kept, dropped, r.files())
	}
}

func TestMissesShareARequest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := start(t, 8<<20, 0, time.Second)
		var readers sync.WaitGroup
		for i := range 10 {
			readers.Go(func() { r.read(0, i, 1000-i) })
			synctest.Wait()
		}
		if readers.Wait(); r.far.Reads.Load() != 1 {
			t.Errorf("%d requests", r.far.Reads.Load())
		}

		impatient, cancel := context.WithCancel(t.Context())
		readers.Go(func() { _ = r.Fetch(impatient, "o/1", make([]byte, 10), 0) })
		synctest.Wait()
		readers.Go(func() { r.read(1, 0, 10) })
		synctest.Wait()
		cancel()
		readers.Wait()
	})
}

func TestDamageIsAMiss(t *testing.T) {
	for name, damage := range map[string]func(string) error{
		"zeroed":    func(file string) error { return os.WriteFile(file, make([]byte, objectSize), 0o600) },
		"cut short": func(file string) error { return os.Truncate(file, 100_000) },
		"removed":   func(file string) error { return os.RemoveAll(filepath.Dir(file)) },
	} {
		r := start(t, 8<<10, 8<<20, 0)
		r.read(0, 1000, 200_000)
		if err := damage(r.files()[0]); err != nil {
			t.Fatal(err)
		}
		if first, second := r.read(0, 90_000, 20_000), r.read(0, 90_000, 20_000); first != 1 || second != 0 || r.Stats().Failures != 1 {
			t.Errorf("%s: %d requests and then %d; %+v", name, first, second, r.Stats())
		}
	}
}

func TestItGivesWayOnAFullDisk(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := start(t, 8<<10, 8<<20, 0)
		for object := range objects {
			r.read(object, 0, objectSize)
		}
		for _, step := range []struct{ room, files int }{{11 << 20, 3}, {1 << 20, 0}} { // a tenth of the disk is to stay free
			r.room.Store(int64(step.room))
			if time.Sleep(1500 * time.Millisecond); len(r.files()) != step.files {
				t.Errorf("with room for %d bytes it has %v", step.room, r.files())
			}
		}
		if r.read(0, 0, objectSize); len(r.files()) > 0 {
			t.Errorf("it wrote %v", r.files())
		}
	})
}

func TestWhatIsDeletedLeaves(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := start(t, 8<<20, 8<<20, time.Second)
		r.read(0, 0, 1000)
		var reading sync.WaitGroup
		reading.Go(func() { r.read(1, 0, 1000) })
		synctest.Wait()
		r.Forget("o/1")
		err := r.Delete(t.Context(), "o/0")
		if reading.Wait(); err != nil || len(r.Names())+len(r.files()) > 0 {
			t.Errorf("it has %v in %v: %v", r.Names(), r.files(), err)
		}
	})
}
