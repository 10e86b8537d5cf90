package backup

import (
	"cmp"
	"context"
	"sync"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/catalog/checkpoint"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/fragment"
	"github.com/varve-db/varve/internal/schema"
	"github.com/varve-db/varve/internal/store"
)

// Fragments are copied a few at a time, and whole. One that is larger than copyMemory goes alone.
const (
	copiesAtOnce = 8
	copyMemory   = 256 << 20
)

// A copier makes a store hold the fragments of a checkpoint.
type copier struct {
	Options
	tenant  *catalog.TenantRecord
	from    Source // nil if they are only to be checked
	to      store.Store
	trusted nameSet // those that need no check if they are there
	present nameSet
	epoch   int64 // the last among those present

	mu   sync.Mutex
	done *Result
}

func (c *copier) run(ctx context.Context, records *checkpoint.Stored) error {
	err := c.to.List(ctx, c.tenant.Name, func(name string) error {
		epoch, _ := catalog.EpochOf(name)
		c.epoch = max(c.epoch, epoch)
		c.present.add(name)
		return nil
	})
	if err != nil {
		return err
	}
	c.present.sort()

	copies, ctx := errgroup.WithContext(ctx)
	copies.SetLimit(copiesAtOnce)
	memory, states := semaphore.NewWeighted(copyMemory), map[int64]*schema.State{}
	for record, problem := range records.Records(ctx) {
		if err = problem; err != nil {
			break
		} else if t := record.Table; t != nil {
			states[t.ID] = cmp.Or(t.State, new(schema.State))
		} else if f := record.Fragment; f != nil {
			share, aside := min(f.Size, copyMemory), states[f.Table].IsAside(f.Name)
			if err = memory.Acquire(ctx, share); err != nil {
				break
			}
			copies.Go(func() error {
				defer memory.Release(share)
				copied, err := c.ensure(ctx, f)
				return c.note(f, copied, aside, err)
			})
		}
	}
	return cmp.Or(copies.Wait(), err)
}

// ensure reports whether the fragment had to be copied.
func (c *copier) ensure(ctx context.Context, f *catalog.FragmentRecord) (copied bool, err error) {
	defer fault.Recover(&err)
	summary, present := f.Summary(), c.present.has(f.Name)
	if f.Data != nil {
		return false, fragment.CheckBytes(ctx, f.Name, &summary, f.Data)
	} else if present && c.trusted.has(f.Name) {
		return false, nil
	}
	data := make([]byte, f.Size)
	read := func(from Source) error {
		if err := from.ReadAt(ctx, f.Name, data, 0); err != nil {
			return err
		}
		return fragment.CheckBytes(ctx, f.Name, &summary, data)
	}
	if present || c.from == nil {
		if err := read(c.to); c.from == nil || !fault.Is(err, fault.Corrupt) {
			return false, err
		}
	}
	if err = read(c.from); err == nil && present {
		err = c.to.Delete(ctx, f.Name)
	}
	if err == nil {
		err = c.to.Put(ctx, f.Name, data)
	}
	return err == nil, err
}

// note counts a fragment, and returns its error unless that is to be passed over.
func (c *copier) note(f *catalog.FragmentRecord, copied, aside bool, err error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch damaged := fault.Is(err, fault.Corrupt); {
	case damaged && (aside || c.SkipDamaged):
		c.done.Skipped++
		c.warn("going on without %d rows: %v", f.Rows, err)
	case damaged && fragment.DamageIn(err) == nil:
		return &fragment.Damage{Name: f.Name, Err: err}
	case err != nil:
		return err
	case copied:
		c.done.Copied, c.done.CopiedSize = c.done.Copied+1, c.done.CopiedSize+f.Size
	}
	if c.Progress != nil {
		c.Progress(c.tenant, f)
	}
	return nil
}
