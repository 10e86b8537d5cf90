package checkpoint

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/store"
)

// Each part of a stored checkpoint is an object. It counts only while it has its mark, which is written last and
// deleted first. The mark is empty, so no crash can tear it: one that is cut short is never taken for one that is damaged.
//
//	TENANT.checkpoints/NUMBER-RANDOM.INDEX.part
//	TENANT.checkpoints/NUMBER-RANDOM.VERSION.mark
var objectName = regexp.MustCompile(`^(\d{1,18})-([a-z2-7]+)\.(\d{1,18})\.(part|mark)$`)

// Folder returns the folder of a store that holds a tenant's checkpoints.
func Folder(tenant string) string { return tenant + ".checkpoints" }

// A Stored is a checkpoint in a store.
type Stored struct {
	// Number orders a store's checkpoints. Versions would not, since a restore takes them back.
	Number  int64
	Version int64

	store      store.Store
	tenant, id string
	parts      []string
	marked     bool
}

// A Listing is a tenant's checkpoints in one store.
type Listing struct {
	Whole      []*Stored // oldest first
	Unfinished []*Stored

	store  store.Store
	tenant string
}

// List finds a tenant's checkpoints. It reads none.
func List(ctx context.Context, s store.Store, tenant string) (*Listing, error) {
	found := map[string]*Stored{}
	err := s.List(ctx, Folder(tenant), func(name string) error {
		parts := objectName.FindStringSubmatch(path.Base(name))
		if parts == nil {
			return nil
		}
		c := found[parts[2]]
		if c == nil {
			c = &Stored{store: s, tenant: tenant, id: parts[2]}
			c.Number, _ = strconv.ParseInt(parts[1], 10, 64) // the pattern lets only numbers through
			found[c.id] = c
		}
		if parts[4] == "part" {
			c.parts = append(c.parts, name)
		} else {
			c.Version, _ = strconv.ParseInt(parts[3], 10, 64)
			c.marked = true
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	l := &Listing{store: s, tenant: tenant}
	for _, c := range found {
		if c.marked {
			l.Whole = append(l.Whole, c)
		} else {
			l.Unfinished = append(l.Unfinished, c)
		}
	}
	slices.SortFunc(l.Whole, func(a, b *Stored) int {
		return cmp.Or(cmp.Compare(a.Number, b.Number), cmp.Compare(a.Version, b.Version), strings.Compare(a.id, b.id))
	})
	return l, nil
}

// Latest returns the last of the whole ones, or nil.
func (l *Listing) Latest() *Stored {
	if len(l.Whole) == 0 {
		return nil
	}
	return l.Whole[len(l.Whole)-1]
}

// Write stores the parts of the next checkpoint, and returns it with the tenant's record. It is unfinished until Mark.
func (l *Listing) Write(ctx context.Context, records catalog.Records) (*Stored, *catalog.TenantRecord, error) {
	c := &Stored{Number: 1, store: l.store, tenant: l.tenant, id: catalog.NewID()}
	if latest := l.Latest(); latest != nil {
		c.Number += latest.Number
	}
	tenant, err := Encode(records, func(part []byte) error {
		name := c.name(int64(len(c.parts)), "part")
		c.parts = append(c.parts, name)
		return c.store.Put(ctx, name, part)
	})
	if err != nil {
		_ = c.Delete(context.WithoutCancel(ctx)) // or the next writer does
		return nil, nil, err
	}
	c.Version = tenant.Version
	return c, tenant, nil
}

func (c *Stored) name(n int64, kind string) string {
	return fmt.Sprintf("%s/%d-%s.%d.%s", Folder(c.tenant), c.Number, c.id, n, kind)
}

// Mark makes the checkpoint count. Every fragment that it names must be in the store.
func (c *Stored) Mark(ctx context.Context) error {
	c.marked = true // even a Put that fails may leave it
	return c.store.Put(ctx, c.name(c.Version, "mark"), nil)
}

// Records reads the checkpoint.
func (c *Stored) Records(ctx context.Context) catalog.Records {
	return func(yield func(*catalog.Record, error) bool) {
		for record, err := range decode(func(part int, dst []byte, offset int64) error {
			return c.store.ReadAt(ctx, c.name(int64(part), "part"), dst, offset)
		}) {
			if err == nil && record.Tenant != nil && (record.Tenant.Name != c.tenant || record.Tenant.Version != c.Version) {
				record, err = nil, fault.Corruption("it is of another tenant or version than its name says")
			}
			if err != nil {
				err = fmt.Errorf("checkpoint %d: %w", c.Number, err)
			}
			if !yield(record, err) || err != nil {
				return
			}
		}
	}
}

// Tenant reads the checkpoint's first record.
func (c *Stored) Tenant(ctx context.Context) (*catalog.TenantRecord, error) {
	for record, err := range c.Records(ctx) {
		if err != nil {
			return nil, err
		}
		return record.Tenant, nil
	}
	return nil, errors.New("a checkpoint gave neither a record nor an error")
}

// Fragments reads the checkpoint through, and visits each fragment's record. visit may be nil.
func (c *Stored) Fragments(ctx context.Context, visit func(*catalog.FragmentRecord) error) error {
	for record, err := range c.Records(ctx) {
		if err == nil && record.Fragment != nil && visit != nil {
			err = visit(record.Fragment)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Delete removes the checkpoint, and none of the fragments that it names.
func (c *Stored) Delete(ctx context.Context) error {
	names := c.parts
	if c.marked {
		names = append([]string{c.name(c.Version, "mark")}, names...)
	}
	for _, name := range names {
		if err := c.store.Delete(ctx, name); err != nil {
			return err
		}
	}
	return nil
}

// DeleteAll removes checkpoints in order, and stops at the first failure.
func DeleteAll(ctx context.Context, lists ...[]*Stored) error {
	for _, c := range slices.Concat(lists...) {
		if err := c.Delete(ctx); err != nil {
			return err
		}
	}
	return nil
}
