package dedupe

import (
	"context"
	"slices"
	"time"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/schema"
)

// patience is how long a write waits for another's claim, or for its turn.
const patience = 30 * time.Second

// A Write is the deduplication of one request or transaction, through all its attempts. It belongs to one goroutine.
type Write struct {
	keeper  *Keeper
	tenant  string
	indexes map[string]*index // by table
	private map[int64]*index  // of the tables that only this transaction sees
	claims  []*Claim
	turns   []*index
}

// A Claim is ids that are on their way to a commit.
type Claim struct {
	write   *Write
	index   *index
	came    time.Time
	settled chan struct{}
	// The index's lock guards these.
	ids     []ID
	number  tick
	spoiled bool
}

// Begin returns a Write, which must be closed.
func (k *Keeper) Begin(tenant string) *Write { return &Write{keeper: k, tenant: tenant} }

func (w *Write) indexOf(table *schema.Table) *index {
	key := indexKey{w.tenant, table.Name}
	if w.indexes == nil {
		w.indexes, w.private = map[string]*index{}, map[int64]*index{}
	}
	if table.ID < 0 {
		if w.private[table.ID] == nil {
			w.private[table.ID] = w.keeper.newIndex(key)
			w.private[table.ID].private = true
		}
		return w.private[table.ID]
	} else if w.indexes[table.Name] == nil {
		w.indexes[table.Name] = w.keeper.use(key)
	}
	return w.indexes[table.Name]
}

// Sift returns those of some rows, or of all if they are nil, that a table has had. It claims the ids of the others, if they have any.
func (w *Write) Sift(ctx context.Context, snap *catalog.Snapshot, table *schema.Table, all []ID, rows []uint32) (repeats []uint32, _ *Claim, _ error) {
	if all == nil {
		return nil, nil, nil
	} else if snap.IsRecent() {
		return nil, nil, fault.Conflict.New("conflict", "ids can be checked only against the latest version")
	} else if rows == nil {
		rows = column.Sequence(make([]uint32, len(all)), 0)
	}
	ids, having, held := make([]ID, 0, len(rows)), make([]uint32, 0, len(rows)), 0
	for _, row := range rows {
		if all[row] != (ID{}) {
			ids, having = append(ids, all[row]), append(having, row)
		}
	}
	for _, c := range w.claims {
		held += len(c.ids)
	}
	if most := w.keeper.config.MaxIDs; held+len(ids) > most {
		return nil, nil, fault.TooLarge.New("request_too_large", "a write to tables that deduplicate may have %d ids (--max-request-events); send it in parts", most)
	}
	x := w.indexOf(table)
	c := &Claim{write: w, index: x, came: snap.Now, settled: make(chan struct{})}
	for deadline := time.After(patience); ; {
		var inTheWay *Claim
		err := x.mu.during(ctx, func() (err error) {
			if err := x.catchUp(ctx, snap, table.Dedupe.Lasts()); err != nil {
				return err
			}
			repeats, inTheWay, err = x.claim(c, ids, having)
			return err
		})
		if err != nil || inTheWay == nil && len(c.ids) == 0 {
			return repeats, nil, err
		} else if inTheWay == nil {
			w.claims = append(w.claims, c)
			return repeats, c, nil
		}
		select {
		case <-inTheWay.settled:
		case <-deadline:
			return nil, nil, fault.Unavailable.New("busy", "a write to %s that has some of the same ids has not ended yet; try again", table.Name)
		case <-ctx.Done():
			return nil, nil, ctx.Err()
		}
	}
}

// Table returns the name of the table whose ids they are.
func (c *Claim) Table() string { return c.index.key.table }

// Cancel gives the ids back. The claim may have been settled already.
func (c *Claim) Cancel() { c.settle(0) }

func (c *Claim) settle(version int64) {
	i := slices.Index(c.write.claims, c)
	if i < 0 {
		return
	}
	c.index.mu.Lock()
	defer c.index.mu.Unlock()
	if c.write.claims = slices.Delete(c.write.claims, i, i+1); version > 0 {
		c.index.committed(c, version)
	}
	c.index.unclaim(c)
	close(c.settled)
}

func (w *Write) settle(version int64) {
	for len(w.claims) > 0 {
		w.claims[len(w.claims)-1].settle(version)
	}
}

// Cancel gives back all claims, for another attempt. The write keeps any turn that it has, so no other node can spoil that one.
func (w *Write) Cancel() { w.settle(0) }

// Close ends the write. It may be called again.
func (w *Write) Close() {
	w.Cancel()
	for _, x := range w.turns {
		x.leaveTurn()
	}
	for _, x := range w.indexes {
		w.keeper.release(x)
	}
	for _, x := range w.private {
		x.close()
	}
	w.turns, w.indexes, w.private = nil, nil, nil
}
