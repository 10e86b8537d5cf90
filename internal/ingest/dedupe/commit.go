package dedupe

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
)

// Raced is the code of the Conflict of a write some of whose ids another node has committed first.
const Raced = "raced"

// Rows returns what the write's commit must add to tables of ids, by their names.
func (w *Write) Rows() (rows map[string][]*column.Events) {
	for _, c := range w.claims {
		if rows == nil {
			rows = map[string][]*column.Events{}
		}
		rows[c.index.idsTable()] = append(rows[c.index.idsTable()], rowsOf(c.ids, c.came))
	}
	return rows
}

// Commit calls submit, with a Check for each table of ids, until that has made a version or failed for another reason.
func (w *Write) Commit(ctx context.Context, submit func(checks map[string]*catalog.Check) (int64, error)) (version int64, err error) {
	indexes := map[string]*index{}
	for _, c := range w.claims {
		indexes[c.index.idsTable()] = c.index
	}
	waiting, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for {
		checks, seen := map[string]*catalog.Check{}, map[*index]int64{}
		for name, x := range indexes {
			if checks[name], seen[x], err = w.check(x); err != nil {
				return 0, err
			}
		}
		if version, err = submit(checks); err == nil {
			w.settle(version)
			return version, nil
		} else if !fault.Is(err, fault.Conflict) {
			for _, x := range indexes {
				x.mu.Lock()
				x.doubt(seen[x])
				x.mu.Unlock()
			}
			return 0, err
		} else if fault.From(err).Code != catalog.Unchecked {
			return 0, err
		}
		if err = cmp.Or(waiting.Err(), w.catchUp(waiting, indexes)); err != nil && ctx.Err() == nil && waiting.Err() != nil {
			return 0, fault.Unavailable.New("busy", "other writers have kept this one from checking its ids; try again")
		} else if err != nil {
			return 0, err
		}
	}
}

func (w *Write) check(x *index) (_ *catalog.Check, seen int64, _ error) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if slices.ContainsFunc(w.claims, func(c *Claim) bool { return c.index == x && c.spoiled }) {
		return nil, 0, fault.Conflict.New(Raced, "events with some of the same ids were stored in %s meanwhile; nothing was stored, so try again", x.key.table)
	}
	return &catalog.Check{Author: x.author, Through: x.checked}, x.seen, nil
}

// catchUp takes the turns, in one order on every node, and then reads what the others have committed.
func (w *Write) catchUp(ctx context.Context, indexes map[string]*index) error {
	for _, name := range slices.Sorted(maps.Keys(indexes)) {
		x := indexes[name]
		join := !slices.Contains(w.turns, x)
		if err := x.takeTurn(ctx, join); err != nil {
			return err
		} else if join {
			w.turns = append(w.turns, x)
		}
	}
	snap, err := w.keeper.storage.Snapshots.Pin(ctx, w.tenant)
	if err != nil {
		return err
	}
	defer snap.Release()
	for _, x := range indexes {
		if err := x.mu.during(ctx, func() error { return x.catchUp(ctx, snap, 0) }); err != nil {
			return err
		}
	}
	return nil
}
