package node

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/catalog/roster"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/store"
	"github.com/varve-db/varve/internal/store/regions"
)

// RegionPeriod is how often a node reads the list of regions, and probes their stores.
const RegionPeriod = 2 * time.Second

// pulsePeriod is how old a copy of a cluster's catalog must be for its stores to refuse it.
const pulsePeriod = time.Minute

// maxMissed is how many fragments can wait to be looked into. The next read, or the scrub, finds the others again.
const maxMissed = 64

// A regionWatch keeps a node's store in step with the catalog's roster.
type regionWatch struct {
	*regions.Store
	registry  catalog.Registry
	addresses map[string]string // from the flags
	missed    chan string       // names of fragments that a region may have lost

	stop     context.CancelFunc
	watching sync.WaitGroup
}

// withRegions joins a catalog and the stores of its regions.
func withRegions(ctx context.Context, dir string, log catalog.Catalog, config Config, opened *closers) (*catalog.Storage, error) {
	watch, err := openRegions(ctx, log, config)
	if err != nil {
		return nil, err
	}
	ctx, watch.stop = context.WithCancel(context.WithoutCancel(ctx))
	cached, err := WithCache(watch, dir, config)
	if err != nil {
		return nil, err
	}
	*opened = append(*opened, cached)
	storage := catalog.NewStorage(log, cached)
	storage.Regions = watch.Store
	watch.watching.Go(func() { watch.watch(ctx) })
	watch.watching.Go(func() { watch.repair(ctx, storage) })
	if config.Catalog != "" { // a single node's checkpoints tell when its catalog is an old copy
		watch.pulse(ctx)
		watch.watching.Go(func() { watch.keepPulsing(ctx) })
	}
	return storage, nil
}

// openRegions returns the store that a node's flags and its catalog describe. The node's own region must be reachable; others need not be.
func openRegions(ctx context.Context, log catalog.Catalog, config Config) (*regionWatch, error) {
	addresses, err := config.stores()
	if err != nil {
		return nil, err
	}
	claim := func(name string) error {
		s, err := OpenStore(ctx, addresses[name])
		if err != nil {
			return err
		}
		return errors.Join(claimStore(ctx, log, name, addresses[name], s), s.Close())
	}
	if err := claim(config.region()); err != nil {
		return nil, err
	}
	listed, err := roster.Read(ctx, log)
	if err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(addresses)) {
		if listed.Knows(name) || name == config.region() { // so old flags do not bring back a region that was removed
			continue
		} else if err := claim(name); fault.Is(err, fault.Unavailable) {
			config.Log.Warn("a new region cannot be reached, and is added when one of its own nodes starts", "region", name, "error", err)
		} else if err != nil {
			return nil, fmt.Errorf("add the region %s: %w", name, err)
		}
	}
	w := &regionWatch{registry: log, addresses: addresses, missed: make(chan string, maxMissed)}
	w.Store = regions.New(regions.Config{
		Cluster: listed.Cluster, Own: config.region(), Min: max(config.MinRegions, 1), Log: config.Log, Open: OpenStore,
		Missed: func(name string) {
			select {
			case w.missed <- name:
			default:
			}
		},
	})
	if err := w.refresh(ctx); err != nil {
		return nil, err
	}
	w.Probe(ctx)
	if err := roster.CheckPulse(ctx, log, w.Statuses()); err != nil {
		return nil, errors.Join(err, w.Store.Close())
	} else if up, away := w.Active(); (up | away).Len() < config.MinRegions {
		config.Log.Warn("writes are refused until the catalog has as many regions as --min-regions", "regions", (up | away).Len())
	}
	return w, nil
}

// ProbeRegions tells which of a roster's regions can be reached from here, and are still the stores that they were.
func ProbeRegions(ctx context.Context, listed *roster.Roster) (statuses []regions.Status, err error) {
	open := func(ctx context.Context, address string) (store.Store, error) {
		if !strings.Contains(address, "://") && !exists(address) { // which OpenStore would make
			return nil, fmt.Errorf("this machine has no folder %s", address)
		}
		return OpenStore(ctx, address)
	}
	s := regions.New(regions.Config{Cluster: listed.Cluster, Log: slog.New(slog.DiscardHandler), Open: open})
	s.Update(listed.Members)
	s.Probe(ctx)
	statuses = s.Statuses()
	slices.SortFunc(statuses, func(a, b regions.Status) int { return a.ID - b.ID })
	return statuses, errors.Join(ctx.Err(), s.Close())
}

func (w *regionWatch) refresh(ctx context.Context) error {
	listed, err := roster.Read(ctx, w.registry)
	if err != nil || len(listed.Members) == 0 {
		return err
	}
	for i, m := range listed.Members {
		if address, given := w.addresses[m.Name]; given && !listed.WasRemovedAt(address) {
			listed.Members[i].Address = address
		}
	}
	w.Update(listed.Members)
	return nil
}

// watch goes on probing while the catalog is away, with the last list.
func (w *regionWatch) watch(ctx context.Context) {
	var refreshing sync.Mutex
	ticker := time.NewTicker(RegionPeriod)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		w.watching.Go(func() { w.Probe(ctx) })
		w.watching.Go(func() {
			if refreshing.TryLock() {
				defer refreshing.Unlock()
				_ = w.refresh(ctx) // /readyz reports a catalog that fails
			}
		})
	}
}

// pulse leaves trouble with a store or the catalog to be reported by the work that needs them.
func (w *regionWatch) pulse(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, pulsePeriod/6)
	defer cancel()
	_ = roster.Pulse(ctx, w.registry, w.Statuses())
}

func (w *regionWatch) keepPulsing(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(pulsePeriod):
			w.pulse(ctx)
		}
	}
}

// repair looks into the fragments that reads have had to fetch from afar. Most have just not been copied yet.
func (w *regionWatch) repair(ctx context.Context, storage *catalog.Storage) {
	for {
		select {
		case <-ctx.Done():
			return
		case name := <-w.missed:
			nearest := w.Statuses()[0]
			if f, _ := storage.Catalog.Stored(ctx, name); f == nil || !f.Regions.Has(nearest.Set()) || nearest.Problem != nil {
				continue
			} else if size, _ := nearest.Store.Size(ctx, name); size != f.Size { // or it has been repaired since
				storage.Repair(ctx, f)
			}
		}
	}
}

// Close ends the watch, and closes each region's store.
func (w *regionWatch) Close() error {
	w.stop()
	w.watching.Wait()
	return w.Store.Close()
}
