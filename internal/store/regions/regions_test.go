package regions_test

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/store"
	"github.com/varve-db/varve/internal/store/folder"
	"github.com/varve-db/varve/internal/store/regions"
)

// A place is a region's store, which can be made to fail or to hang on writes.
type place struct {
	store.Store
	broken, hung atomic.Bool
}

func (p *place) Put(ctx context.Context, name string, data []byte) error {
	if p.hung.Load() {
		<-ctx.Done()
		return ctx.Err()
	} else if p.broken.Load() {
		return errors.New("broken")
	}
	return p.Store.Put(ctx, name, data)
}

func (p *place) ReadAt(ctx context.Context, name string, dst []byte, offset int64) error {
	if p.broken.Load() {
		return errors.New("broken")
	}
	return p.Store.ReadAt(ctx, name, dst, offset)
}

// open returns the regions a, b and c, as a node of b sees them.
func open(t *testing.T, least int) (*regions.Store, map[string]*place) {
	places, list := map[string]*place{}, []regions.Region(nil)
	for id, name := range []string{"a", "b", "c"} {
		s, err := folder.Open(t.TempDir())
		if err != nil || (regions.Marker{Cluster: "x", Region: id}).Write(t.Context(), s) != nil {
			t.Fatal("no store: ", err)
		}
		places[name], list = &place{Store: s}, append(list, regions.Region{ID: id, Name: name, Address: name})
	}
	s := regions.New(regions.Config{
		Cluster: "x", Own: "b", Min: least, Log: slog.New(slog.DiscardHandler),
		Open: func(_ context.Context, address string) (store.Store, error) { return places[address], nil },
	})
	t.Cleanup(func() { _ = s.Close() })
	s.Update(list)
	s.Probe(t.Context())
	return s, places
}

func TestAWriteWaitsForNoMoreThanItMust(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, places := open(t, 2)
		expect := func(name string, reach regions.Reach, want regions.Set) {
			t.Helper()
			if held, err := s.Place(t.Context(), "t/"+name, []byte(name), reach); held != want || err != nil {
				t.Errorf("%s is in %03b, %v; want %03b", name, held, err, want)
			}
		}
		expect("nearest", regions.Enough, 0b011)
		expect("all", regions.Everywhere, 0b111)
		places["a"].hung.Store(true)
		expect("hedged", regions.Enough, 0b110)
		expect("straggler", regions.Everywhere, 0b110)
		if s.Probe(t.Context()); s.Statuses()[2].State() != "away" {
			t.Error("a region that was too slow is back at once")
		}

		places["c"].broken.Store(true)
		if _, err := s.Place(t.Context(), "t/x", nil, regions.Enough); !fault.Is(err, fault.Unavailable) || !strings.Contains(err.Error(), "b is up, c is away; try again\n") || !strings.HasSuffix(err.Error(), "\nc: broken") || s.Writable() == nil {
			t.Errorf("with one region left a write gives %v", err)
		}
		places["a"].hung.Store(false)
		places["c"].broken.Store(false)
		time.Sleep(time.Minute)
		s.Probe(t.Context())
		if expect("back", regions.Everywhere, 0b111); !s.LastReturn().Equal(time.Now()) {
			t.Errorf("the last return was at %v", s.LastReturn())
		}
	})
}

func TestAnObjectIsMissingOnlyIfEveryRegionSaysSo(t *testing.T) {
	s, places := open(t, 1)
	read := func(name string) error { return s.ReadAt(t.Context(), name, make([]byte, 1), 0) }
	if err := errors.Join(places["c"].Put(t.Context(), "t/far", []byte("x")), read("t/far")); err != nil || s.Stats.Fallbacks.Load() != 1 {
		t.Errorf("an object of another region gives %v, after %d fallbacks", err, s.Stats.Fallbacks.Load())
	}
	if err := read("t/none"); !fault.Is(err, fault.Corrupt) {
		t.Errorf("an object that no region has gives %v", err)
	}
	places["c"].broken.Store(true)
	if err := read("t/far"); !fault.Is(err, fault.Unavailable) {
		t.Errorf("an object of a region that fails gives %v", err)
	}
	places["c"].broken.Store(false)
	if err := read("t/far"); err != nil {
		t.Errorf("an object of a region that is thought away gives %v", err)
	}
}
