package catalog

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"golang.org/x/sync/singleflight"

	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/fragment"
	"github.com/varve-db/varve/internal/store"
	"github.com/varve-db/varve/internal/store/regions"
)

// A fragment's bytes never change, and the catalog has enough to tell whether a copy is sound. So any
// node may replace a bad copy with a sound one at any time, from another region or else from a backup.

// Repairs say where a Storage finds sound copies besides its regions, and whom it tells.
type Repairs struct {
	// Backup opens a store that has fragments under their own names. It may be nil.
	Backup func(context.Context) (store.Store, error)
	// Tried is told of each bad copy for which a sound one was found. It may be nil.
	Tried func(*Fragment, Copy)

	running singleflight.Group
}

// A Copy is how a fragment was found in one region.
type Copy struct {
	Region string // "" for a data folder's own store
	// Err is what was wrong with it.
	Err error
	// From is where a sound copy came from, that has replaced it: a region's name or "the backup".
	From string
}

type extent uint8

const (
	untilSound extent = iota
	allCopies
)

func check(ctx context.Context, f *Fragment, read func([]byte) ([]byte, error)) (data []byte, err error) {
	const largest = 1 << 32
	if f.Size < 0 || f.Size > largest {
		err = fault.Corruption("the catalog gives it a size that no fragment has")
	} else {
		data, err = read(make([]byte, f.Size))
	}
	if fault.Is(err, fault.Corrupt) {
		return nil, &fragment.Damage{Name: f.Name, Err: err}
	} else if err != nil {
		return nil, err
	}
	defer fault.Recover(&err)
	return data, fragment.Verify(ctx, f.Name, &f.Summary, data)
}

func checkIn(ctx context.Context, s store.Store, f *Fragment) ([]byte, error) {
	return check(ctx, f, func(data []byte) ([]byte, error) { return data, s.ReadWhole(ctx, f.Name, data) })
}

// Compare reads a fragment of a pinned snapshot past every cache, checks all of each copy that
// can be reached, and replaces the bad ones if it can. The error says why no sound copy is left in a store.
func (s *Storage) Compare(ctx context.Context, f *Fragment) (copies []Copy, err error) {
	if f.Inline {
		_, err = check(ctx, f, func([]byte) ([]byte, error) { return s.Catalog.Inline(ctx, f.Name) })
	} else {
		_, copies, err = s.examine(ctx, f, allCopies)
	}
	return copies, err
}

// Verify is Compare for those who ask only whether a fragment can be read. What is wrong with it is a fragment.Damage.
func (s *Storage) Verify(ctx context.Context, f *Fragment) error {
	_, err := s.Compare(ctx, f)
	return err
}

func (s *Storage) examine(ctx context.Context, f *Fragment, extent extent) (sound []byte, copies []Copy, err error) {
	places := s.Regions.Statuses()
	if places == nil {
		places = []regions.Status{{Store: s.Store}}
	}
	var from string
	var unreadable error
	var stores []store.Store // of the copies
	for _, place := range places {
		held := len(places) == 1 || f.Regions.Has(place.Set())
		if sound != nil && extent == untilSound {
			break
		} else if place.Problem != nil {
			if held {
				unreadable = cmp.Or(unreadable, place.Away(place.Problem))
			}
			continue
		}
		data, problem := checkIn(ctx, place.Store, f)
		if problem == nil && sound == nil {
			sound, from = data, place.Name
		} else if problem != nil && !fault.Is(problem, fault.Corrupt) {
			unreadable = cmp.Or(unreadable, problem)
		} else if errors.Is(problem, store.ErrAbsent) && !held {
			continue
		}
		copies, stores = append(copies, Copy{Region: place.Name, Err: problem}), append(stores, place.Store)
	}
	if sound == nil && slices.ContainsFunc(copies, func(c Copy) bool { return fault.Is(c.Err, fault.Corrupt) }) {
		sound, from = s.fromBackup(ctx, f), "the backup"
	}
	for i, c := range copies {
		if sound != nil && fault.Is(c.Err, fault.Corrupt) {
			s.replace(ctx, f, stores[i], &copies[i], sound, from)
		}
	}
	if slices.ContainsFunc(copies, func(c Copy) bool { return c.Err == nil || c.From != "" }) {
		return sound, copies, nil
	} else if len(copies) > 0 {
		err = copies[0].Err
	}
	return nil, copies, cmp.Or[error](unreadable, err, &fragment.Damage{Name: f.Name, Err: store.ErrAbsent})
}

func (s *Storage) fromBackup(ctx context.Context, f *Fragment) []byte {
	if s.Repairs.Backup == nil {
		return nil
	}
	backup, err := s.Repairs.Backup(ctx)
	if err != nil {
		return nil
	}
	defer backup.Close() //nolint:errcheck // it is only read
	if data, err := checkIn(ctx, backup, f); err == nil {
		return data
	}
	return nil
}

// replace reads the new copy back, which also has the store let go of the old one.
func (s *Storage) replace(ctx context.Context, f *Fragment, in store.Store, bad *Copy, sound []byte, from string) {
	if listed, err := s.Catalog.Unknown(ctx, []string{f.Name}); err != nil || len(listed) > 0 {
		return // it is missing because it has been collected, and a backup must not bring deleted rows back
	} else if in.Publish(ctx, f.Name, sound) == nil {
		if _, err := checkIn(ctx, in, f); err == nil {
			bad.From = from
		}
	}
	if s.Repairs.Tried != nil {
		s.Repairs.Tried(f, *bad)
	}
}

// Repair is for a reader that has found a stored fragment bad. If there is a sound copy anywhere, the nearest one is sound after it.
func (s *Storage) Repair(ctx context.Context, f *Fragment) {
	if len(s.Regions.Statuses()) < 2 && s.Repairs.Backup == nil {
		return
	}
	// It goes on if the reader gives up, for the sake of the others that wait for it.
	done := s.Repairs.running.DoChan(f.Name, func() (any, error) {
		ctx := context.WithoutCancel(ctx)
		if latest, _ := s.Catalog.Stored(ctx, f.Name); latest != nil { // which knows of more copies
			f = latest
		}
		_, _, err := s.examine(ctx, f, untilSound)
		return nil, err
	})
	select {
	case <-done:
	case <-ctx.Done():
	}
}
