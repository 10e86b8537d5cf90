package exec

import (
	"bytes"
	"context"
	"maps"
	"sync"

	"github.com/varve-db/varve/internal/budget/turns"
	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/encoding"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/spill"
	"github.com/varve-db/varve/internal/sql"
)

// A portion is a task that is dealt to readers, and how far they have come with it.
type portion struct {
	*task
	// taken counts, by block, the rows that the root has; and repeats, those of them that the present call has yet to send again.
	taken, repeats map[int]int
	finished       bool
}

func (p *portion) reader(place Placement) string {
	if place == nil || p.fragment.Data != nil { // which only its own transaction can see
		return ""
	}
	return place(p.fragment.Name)
}

// A call is one attempt at a share.
type call struct {
	*spreading
	reader   string // "" for the root
	portions []*portion

	mu    sync.Mutex // the root's own share sends from several goroutines
	aside stage
}

// run reports whether it failed in a way that another node might not.
func (c *call) run(ctx context.Context) (again bool, err error) {
	r := c.x.run
	defer c.aside.clear(r)
	fragments := make([]*catalog.Fragment, len(c.portions))
	for i, p := range c.portions {
		fragments[i], p.repeats = p.fragment, maps.Clone(p.taken)
	}
	if c.reader == "" {
		err = c.runHere(ctx, fragments)
	} else {
		again, err = c.runThere(ctx, fragments)
	}
	if isOverflow(err) {
		return false, overflow{c.x.step}
	} else if err != nil || c.streams() {
		return again, err
	}
	return false, c.with(ctx, c.merge)
}

func (c *call) runHere(ctx context.Context, fragments []*catalog.Fragment) error {
	r := c.x.run
	own := &Run{Engine: r.Engine, Source: r.Source, Account: r.Account, Spill: r.Spill, MaxSize: r.MaxSize, UseCache: r.UseCache, PageAllowance: r.PageAllowance}
	s := &share{yield: c.Yield, step: c.Remote, sides: make([]rightSide, len(c.Remote.Joins))}
	for i := range s.sides {
		if t := c.x.sides[i].table; t != nil { // whose memory stays the root's to give back
			s.sides[i].table = &joinTable{heldRows: &heldRows{Batch: t.Batch}, join: t.join, slots: t.slots, next: t.next}
		}
	}
	if err := s.run(ctx, own, fragments, func(parcel []byte) error { return c.receive(ctx, parcel) }); err != nil {
		return err
	}
	return s.end()
}

func (c *call) runThere(ctx context.Context, fragments []*catalog.Fragment) (again bool, err error) {
	work, turn := c.work(), turns.Of(ctx)
	turn.Leave()
	defer turn.Resume()
	var own error
	err = c.x.run.Readers.Call(ctx, c.reader, work, fragments, func(parcel []byte) error {
		turn.Resume()
		defer turn.Leave()
		c.x.run.Stats.BytesReceived.Add(int64(len(parcel)))
		own = c.receive(ctx, parcel)
		return own
	})
	return err != nil && own == nil && ctx.Err() == nil && !fault.Is(err, fault.Invalid), err
}

func (c *call) streams() bool { return c.Yield == sql.Outputs || c.Yield == sql.Inputs }

func (c *call) receive(ctx context.Context, parcel []byte) error {
	items, err := c.x.run.Stats.unpack(parcel)
	if err != nil {
		return err
	} else if !c.streams() {
		return c.aside.add(c.x.run, items)
	}
	return c.with(ctx, func(r *receiver) error {
		return eachItem(items, func(kind byte, body *encoding.Decoder) error {
			if kind != rowsItem {
				c.note(kind, body)
				return nil
			}
			return c.take(r, body)
		})
	})
}

// note reads an item that lists fragments.
func (c *call) note(kind byte, body *encoding.Decoder) {
	if kind != touchedItem && kind != finishedItem {
		body.Fail("a reader sent an item of kind %d", kind)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for body.Left() > 0 {
		p := c.portions[body.Count(len(c.portions)-1)]
		if p.touched.Store(true); kind == finishedItem {
			p.finished, p.taken = true, nil
		}
	}
}

// take passes on those rows of an item that the root has not had before.
func (c *call) take(r *receiver, body *encoding.Decoder) error {
	p, number := c.portions[body.Count(len(c.portions)-1)], int(body.Uvarint())
	rows := &r.batch
	if err := restAsBatch(body, rows, c.types); err != nil {
		return err
	}
	p.touched.Store(true)
	c.mu.Lock()
	repeats := min(p.repeats[number], rows.N)
	if repeats > 0 {
		p.repeats[number] -= repeats
	}
	if p.taken == nil {
		p.taken = map[int]int{}
	}
	p.taken[number] += rows.N - repeats
	c.mu.Unlock()

	if r.Arena.Reset(); repeats == rows.N {
		return nil
	} else if repeats > 0 {
		rows = rows.Take(&r.Arena, column.Sequence(r.Arena.Rows(rows.N-repeats), repeats))
	}
	if c.Yield == sql.Outputs {
		if err := r.account(r.batch.Size()); err != nil {
			return err
		}
		return c.x.emit(rows)
	}
	in, err := r.filter(placed{batchInput{rows}, c.Places}, c.Where)
	if err == nil && in.len() > 0 {
		err = r.sink.add(r.worker, in)
	}
	if err != nil {
		return err
	}
	return r.settle(r.sink, 0)
}

// merge gives a sink all that the call has sent.
func (c *call) merge(r *receiver) error {
	groups := &importer{keys: c.types[:len(c.Remote.Exprs)]}
	groups.into, _ = r.sink.(*grouping)
	return c.aside.each(r.worker, func(items []byte) error {
		return eachItem(items, func(kind byte, body *encoding.Decoder) error {
			switch {
			case kind == touchedItem:
				c.note(kind, body)
				return nil
			case c.Yield == sql.Groups:
				return groups.add(r.worker, kind, body)
			case kind != firstRowsItem:
				body.Fail("a reader sent an item of kind %d", kind)
			}
			if err := restAsBatch(body, &r.batch, c.types); err != nil {
				return err
			}
			return r.pour(&r.batch, nil, r.sink)
		})
	})
}

// A stage keeps the items of some parcels: the first in memory, and on disk those that there is no room for.
type stage struct {
	memory  [][]byte
	held    int
	disk    *spill.Stream
	scratch []byte
}

func (s *stage) add(r *Run, items []byte) (err error) {
	if s.disk == nil && !r.isCrowded(s.held+len(items), s.held, 2) {
		s.memory = append(s.memory, bytes.Clone(items))
		return r.Account.Resize(&s.held, s.held+len(items))
	} else if s.disk == nil {
		s.disk = r.Spill.NewStream()
	}
	row := &column.Vector{Type: column.Text, N: 1, Offsets: []int{0, len(items)}, Data: items}
	s.scratch, err = s.disk.Write(&column.Batch{N: 1, Vectors: []*column.Vector{row}}, s.scratch)
	return err
}

// each lets go of the items as it visits them.
func (s *stage) each(w *worker, visit func(items []byte) error) error {
	for i, items := range s.memory {
		s.memory[i] = nil
		if err := visit(items); err != nil {
			return err
		}
		_ = w.run.Account.Resize(&s.held, s.held-len(items)) // which cannot fail
	}
	if s.disk == nil {
		return nil
	}
	return w.run.read(w.ctx, s.disk, func(row *column.Batch) error { return visit(row.Vectors[0].Data) })
}

func (s *stage) clear(r *Run) {
	if r.giveBack(&s.held); s.disk != nil {
		s.disk.Clear()
	}
}
