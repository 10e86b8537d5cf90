package catalog

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"

	"github.com/varve-db/varve/internal/schema"
)

const (
	// A node remembers about maxListed fragments, at some 300 bytes each, and no listing that would take half of that.
	maxListed = 250_000
	// A listing of at least minFollowed fragments is brought up to date from the log, until it was read in full relistPeriod ago.
	minFollowed  = 32
	relistPeriod = time.Minute
	// One that queries use, and that has fewer than maxKeptWide, keeps its range when a narrower one is asked for. The standby then serves both.
	maxKeptWide = 1024
)

// A listing is a table's fragments in a time range, true from the table's last change up to a version.
type listing struct {
	version   int64
	times     schema.Range
	fragments []*Fragment
	// When it was read in full, last used, and last used by a query.
	read, used, queried time.Time
	served              int64 // its version then
}

func (l listing) isTrueOf(table Table, version int64) bool {
	return l.version == version || table.Changed <= l.version && l.version < version // Changed may be of a later version
}

// Compare orders fragments as listings have them. Those that it finds equal are in the order in which they were added.
func Compare(a, b *Fragment) int {
	return cmp.Or(cmp.Compare(a.Versions.Low, b.Versions.Low), cmp.Compare(a.Times.High, b.Times.High), cmp.Compare(a.Times.Low, b.Times.Low))
}

// Fragments lists the fragments of one of the snapshot's tables that overlap a time range.
func (s *Snapshot) Fragments(ctx context.Context, table Table, times schema.Range) (_ []*Fragment, err error) {
	if s.base != nil {
		fragments, err := s.overlay.Fragments(ctx, table, times)
		return overlapping(fragments, times), err
	}
	var l listing
	s.owner.locked(func() { l = s.view.listings[table.ID] })
	if l.read.IsZero() || !l.isTrueOf(table, s.Version) || !l.times.Covers(times) {
		if l, err = s.relist(ctx, table, times, l); err != nil {
			return nil, err
		}
	}
	s.owner.locked(func() { s.remember(table, l) })
	return overlapping(l.fragments, times), nil
}

func (s *Snapshot) relist(ctx context.Context, table Table, times schema.Range, old listing) (listing, error) {
	// A range that ends about now is left open, so that it also serves the same query a moment later.
	if now := s.Now.UnixNano(); times.High > now-int64(time.Minute) && times.Low <= now {
		times.High = math.MaxInt64
	}
	behind := s.Version - old.version
	if old.times.Covers(times) && len(old.fragments) >= minFollowed && behind > 0 && behind <= int64(len(old.fragments)) && time.Since(old.read) < relistPeriod {
		d, err := s.owner.catalog.Difference(ctx, s.Tenant, table.ID, old.version, s.Version)
		if err = s.vouch(ctx, err); err != nil {
			return old, err
		} else if d != nil {
			kept := slices.DeleteFunc(slices.Clone(old.fragments), func(f *Fragment) bool { return d.Removed[f.Name] })
			old.version, old.fragments = s.Version, append(kept, overlapping(d.Added, old.times)...)
			slices.SortStableFunc(old.fragments, Compare)
			return old, nil
		}
	}
	if old.isWanted() && old.times.Covers(times) && len(old.fragments) < maxKeptWide {
		times = old.times
	}
	fragments, err := s.owner.catalog.Fragments(ctx, s.Tenant, table.ID, s.Version, times)
	return listing{version: s.Version, times: times, fragments: fragments, read: time.Now()}, s.vouch(ctx, err)
}

// remember needs the lock. A job takes no range away from queries.
func (s *Snapshot) remember(table Table, l listing) {
	old := s.view.listings[table.ID]
	if l.version < old.version || len(l.fragments) > maxListed/2 || !s.queried && old.isWanted() && !l.times.Covers(old.times) {
		return
	}
	if l.used, l.queried, l.served = time.Now(), old.queried, old.served; s.queried {
		l.queried, l.served = l.used, l.version
	}
	s.view.listings[table.ID] = l
	if s.owner.listed += max(len(l.fragments)-len(old.fragments), 0); s.owner.listed > maxListed {
		s.owner.forgetListings()
	}
}

// forgetListings counts the remembered fragments afresh, and keeps the listings last used, up to three quarters of the limit.
func (s *Snapshots) forgetListings() {
	type held struct {
		listing
		view  *view
		table int64
	}
	var all []held
	for _, state := range s.tenants {
		for _, v := range []*view{state.view, state.standby} {
			if v == nil {
				continue
			}
			for table, l := range v.listings {
				all = append(all, held{l, v, table})
			}
		}
	}
	slices.SortFunc(all, func(a, b held) int { return b.used.Compare(a.used) })
	s.listed = 0
	for _, h := range all {
		if s.listed+len(h.fragments) > maxListed*3/4 {
			delete(h.view.listings, h.table)
		} else {
			s.listed += len(h.fragments)
		}
	}
}

// Named lists those of a table's fragments that have some names.
func (s *Snapshot) Named(ctx context.Context, table Table, names []string) ([]*Fragment, error) {
	fragments, err := s.owner.catalog.Named(ctx, s.Tenant, table.ID, s.Version, names)
	return fragments, s.vouch(ctx, err)
}

// overlapping returns a new slice.
func overlapping(fragments []*Fragment, times schema.Range) (found []*Fragment) {
	for _, f := range fragments {
		if f.Times.Overlaps(times) {
			found = append(found, f)
		}
	}
	return found
}
