package dedupe

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/fragment"
	"github.com/varve-db/varve/internal/schema"
)

// An index is what one node knows of the ids of one table.
type index struct {
	keeper *Keeper
	key    indexKey
	turn   turn
	// private says that the table is one that a transaction is making, so nobody else has ids for it.
	private bool
	// The keeper's lock guards these.
	users int
	used  time.Time

	mu lock
	memory
	held struct{ recent, filters int64 }
	// pending has the number of each id's claim. Numbers start again whenever there are no claims.
	pending  idTable
	claims   map[tick]*Claim
	numbered tick

	// Every id that was committed by the version seen is in memory. Checked is the same, but stays put while nobody else writes.
	seen, checked int64
	own           []int64         // versions after seen whose ids are there too
	read          map[string]bool // the fragments that a catching up had got through when it failed
	author        string

	// What is in memory belongs to one incarnation, and to a table of ids that existed at the version origin, or 0.
	incarnation    string
	losses         int64 // of commits, whose ids it must forget
	origin, latest int64 // latest is the greatest version that it has looked at
	began          int64 // the version at which it was last emptied
	window         time.Duration
	generation     int // counts the times that it was
}

type indexKey struct{ tenant, table string }

func (k *Keeper) newIndex(key indexKey) *index {
	return &index{keeper: k, key: key, author: catalog.NewID(), mu: newLock(), turn: turn{mu: newLock()}}
}

func (x *index) idsTable() string { return x.key.table + schema.IDsSuffix }

func (x *index) empty(version int64) {
	x.dropRuns(func(*run) bool { return true })
	x.recent, x.newest, x.seen, x.checked, x.own, x.read = idTable{}, 0, 0, 0, nil, nil
	x.origin, x.latest, x.began, x.generation, x.author = 0, 0, version, x.generation+1, catalog.NewID()
	x.account()
}

// expired returns the last time whose ids are out of the window.
func (x *index) expired(now time.Time) tick { return tickOf(now.Add(-x.window).UnixNano()) }

// catchUp reads the ids that others have committed up to a snapshot's version, and spoils the claims that have any of them.
// The window is that of the snapshot's definition, or 0 to keep the one that is known.
func (x *index) catchUp(ctx context.Context, snap *catalog.Snapshot, window time.Duration) error {
	if x.private {
		x.window = cmp.Or(window, x.window)
		return nil
	}
	tables, err := snap.Tables(ctx)
	if err != nil {
		return err
	}
	table, found := catalog.Find(tables, x.idsTable(), 0)
	restored := x.incarnation != "" && snap.Incarnation != x.incarnation || snap.Losses > x.losses
	dropped := x.origin > 0 && snap.Version >= x.origin && (!found || table.Created > x.origin)
	if snap.Losses < x.losses || !restored && snap.Version < x.latest {
		return nil
	} else if restored || dropped || window > x.window {
		x.empty(snap.Version)
	}
	if x.incarnation, x.losses, x.latest = snap.Incarnation, snap.Losses, snap.Version; window > 0 {
		x.window = window
	}
	if found && x.origin == 0 {
		x.origin = snap.Version
	}
	if found && snap.Version > x.checked && (x.checked == 0 || table.Authors.OtherThan(x.author) > x.checked) {
		times := schema.Range{Low: snap.Now.Add(-x.window).UnixNano(), High: schema.Everything().High}
		fragments, err := snap.FragmentsWithin(ctx, table, times, schema.Range{Low: x.seen + 1, High: snap.Version})
		if err != nil {
			return err
		}
		for _, f := range fragments {
			if x.read[f.Name] || table.State.IsAside(f.Name) || f.Versions.Low == f.Versions.High && slices.Contains(x.own, f.Versions.Low) {
				continue
			} else if err := x.load(ctx, f, x.expired(snap.Now)); err != nil {
				return fmt.Errorf("read the ids of %s: %w", x.key.table, err)
			} else if x.read == nil {
				x.read = map[string]bool{}
			}
			x.read[f.Name] = true
		}
		x.checked, x.read = snap.Version, nil
	}
	x.seen, x.own = snap.Version, slices.DeleteFunc(x.own, func(version int64) bool { return version <= snap.Version })
	return nil
}

func (x *index) load(ctx context.Context, f *catalog.Fragment, expired tick) error {
	var scanner fragment.Scanner
	defer scanner.Release()
	r, err := x.keeper.storage.Open(ctx, &scanner, f, nil)
	if err != nil {
		return err
	}
	e, err := scanner.SomeFields(ctx, r, func(string) bool { return true })
	if err != nil {
		return err
	}
	words := map[string][]int64{}
	for _, c := range e.Columns {
		words[c.Name] = c.Values.Words
	}
	high, low, versions := words[highName], words[lowName], words[column.VersionName]
	if len(high) != len(e.Times) || len(low) != len(e.Times) {
		return fault.Corruption("the fragment %s does not have an id in each row", f.Name)
	}
	for row, nanos := range e.Times {
		id, came := ID{uint64(high[row]), uint32(low[row])}, tickOf(nanos)
		if came <= expired || row < len(versions) && versions[row] <= x.seen {
			continue
		}
		x.remember(id, came)
		if c := x.claimOf(id); c != nil {
			c.spoiled = true
		}
		if row%(16*minRecent) == 0 {
			if err := x.tidy(expired, false); err != nil {
				return err
			}
		}
	}
	return nil
}

// claim takes those of some rows' ids that are new, and returns the rows that are repeats.
// If another write has claimed any of them it takes none, and returns that claim.
func (x *index) claim(c *Claim, ids []ID, rows []uint32) (repeats []uint32, inTheWay *Claim, err error) {
	expired, seen := x.expired(c.came), make([]bool, len(ids))
	if err := x.tidy(expired, false); err != nil {
		return nil, nil, err
	} else if err := x.find(ids, seen, expired); err != nil {
		return nil, nil, err
	} else if x.claims == nil {
		x.claims = map[tick]*Claim{}
	}
	x.pending.reserve(len(ids))
	x.numbered++
	c.ids, c.number, x.claims[x.numbered] = make([]ID, 0, len(ids)), x.numbered, c
	for i, id := range ids {
		switch other := x.claimOf(id); {
		case seen[i] || other != nil && other.write == c.write:
			repeats = append(repeats, rows[i])
		case other != nil:
			x.unclaim(c)
			return nil, other, nil
		default:
			x.pending.raise(id, c.number)
			c.ids = append(c.ids, id)
		}
	}
	if len(c.ids) == 0 { // nobody will settle it
		x.unclaim(c)
	}
	return repeats, nil, nil
}

func (x *index) claimOf(id ID) *Claim {
	if number := x.pending.get(id); number > 0 {
		return x.claims[number]
	}
	return nil
}

func (x *index) unclaim(c *Claim) {
	if delete(x.claims, c.number); len(x.claims) == 0 {
		x.pending, x.numbered = idTable{}, 0
	}
	for i := 0; i < len(c.ids) && x.pending.count > 0; i++ {
		x.pending.remove(c.ids[i])
	}
	c.ids = nil
}

// committed remembers the ids of a claim that a version has.
func (x *index) committed(c *Claim, version int64) {
	if version > x.began { // else they were a dropped table's, or have been read since
		came := tickOf(c.came.UnixNano())
		x.recent.reserve(len(c.ids))
		for _, id := range c.ids {
			x.remember(id, came)
		}
		if x.own = append(x.own, version); x.origin == 0 {
			x.origin = version
		}
		x.account()
	}
}

// doubt follows a commit that may or may not be applied, at a version after this one.
// Under a new name the writer takes it for another's, and so reads it if it is there.
func (x *index) doubt(after int64) {
	x.author, x.seen, x.checked, x.read = catalog.NewID(), min(x.seen, after), min(x.checked, after), nil
}
