package simulation

import (
	"context"
	"time"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/schema"
)

// A faultyCatalog puts a link in the way of the calls that writes, queries and jobs depend on.
type faultyCatalog struct {
	catalog.Catalog
	link *link
}

func (faultyCatalog) Close() error { return nil }

func (c faultyCatalog) Commit(ctx context.Context, commits ...*catalog.Commit) ([]catalog.Outcome, error) {
	// No moment is worse for a freeze than the one before a job commits.
	if dice := c.link.dice("freeze"); commits[0].Lease != nil && c.link.strikes(dice, 50*c.link.rates.stall) {
		c.link.freeze(time.Duration(dice.Int64N(int64(15 * time.Second))))
	}
	return call(ctx, c.link, "commit", func() ([]catalog.Outcome, error) {
		outcomes, err := c.Catalog.Commit(context.WithoutCancel(ctx), commits...)
		for i, outcome := range outcomes {
			if outcome.Err == nil {
				c.link.auditor.committed(commits[i], outcome.Version)
			}
		}
		return outcomes, err
	})
}

func (c faultyCatalog) Acquire(ctx context.Context, lease catalog.Lease, term time.Duration) (bool, error) {
	return call(ctx, c.link, "acquire", func() (bool, error) {
		held, err := c.Catalog.Acquire(ctx, lease, term)
		if held {
			c.link.auditor.leased(lease, term)
		}
		return held, err
	})
}

// Register excuses a process whose claim on its pins has lapsed.
func (c faultyCatalog) Register(ctx context.Context, r catalog.Registration, term time.Duration) (int64, error) {
	return call(ctx, c.link, "register "+r.Kind, func() (int64, error) {
		if r.Kind == "pins" {
			c.link.renewed(term)
		}
		return c.Catalog.Register(ctx, r, term)
	})
}

func (c faultyCatalog) Head(ctx context.Context, tenant string) (catalog.Head, error) {
	return call(ctx, c.link, "head", func() (catalog.Head, error) { return c.Catalog.Head(ctx, tenant) })
}

func (c faultyCatalog) Heads(ctx context.Context) (map[string]catalog.Head, error) {
	return call(ctx, c.link, "heads", func() (map[string]catalog.Head, error) { return c.Catalog.Heads(ctx) })
}

func (c faultyCatalog) Tables(ctx context.Context, tenant string, version int64) ([]catalog.Table, error) {
	return call(ctx, c.link, "tables", func() ([]catalog.Table, error) { return c.Catalog.Tables(ctx, tenant, version) })
}

func (c faultyCatalog) Fields(ctx context.Context, tenant string, table int64) (*schema.Fields, error) {
	return call(ctx, c.link, "fields", func() (*schema.Fields, error) { return c.Catalog.Fields(ctx, tenant, table) })
}

func (c faultyCatalog) Fragments(ctx context.Context, tenant string, table, version int64, times schema.Range) ([]*catalog.Fragment, error) {
	return call(ctx, c.link, "fragments", func() ([]*catalog.Fragment, error) { return c.Catalog.Fragments(ctx, tenant, table, version, times) })
}

func (c faultyCatalog) FragmentsSince(ctx context.Context, tenant string, table, version, low int64) ([]*catalog.Fragment, error) {
	return call(ctx, c.link, "fragmentssince", func() ([]*catalog.Fragment, error) { return c.Catalog.FragmentsSince(ctx, tenant, table, version, low) })
}

func (c faultyCatalog) Difference(ctx context.Context, tenant string, table, from, to int64) (*catalog.Difference, error) {
	return call(ctx, c.link, "difference", func() (*catalog.Difference, error) { return c.Catalog.Difference(ctx, tenant, table, from, to) })
}

func (c faultyCatalog) Named(ctx context.Context, tenant string, table, version int64, names []string) ([]*catalog.Fragment, error) {
	return call(ctx, c.link, "named", func() ([]*catalog.Fragment, error) { return c.Catalog.Named(ctx, tenant, table, version, names) })
}

func (c faultyCatalog) Unsettled(ctx context.Context, tenant string, table, version int64, limit int) ([]*catalog.Fragment, error) {
	return call(ctx, c.link, "unsettled", func() ([]*catalog.Fragment, error) { return c.Catalog.Unsettled(ctx, tenant, table, version, limit) })
}

func (c faultyCatalog) Holds(ctx context.Context, tenant string, version int64, id string) (bool, error) {
	return call(ctx, c.link, "holds", func() (bool, error) { return c.Catalog.Holds(ctx, tenant, version, id) })
}

func (c faultyCatalog) Confirm(ctx context.Context, generation int64) error {
	return do(ctx, c.link, "confirm", func() error { return c.Catalog.Confirm(ctx, generation) })
}

func (c faultyCatalog) Inline(ctx context.Context, name string) ([]byte, error) {
	return call(ctx, c.link, "inline", func() ([]byte, error) { return c.Catalog.Inline(ctx, name) })
}

func (c faultyCatalog) Inlines(ctx context.Context, names []string) (map[string][]byte, error) {
	return call(ctx, c.link, "inlines", func() (map[string][]byte, error) { return c.Catalog.Inlines(ctx, names) })
}

func (c faultyCatalog) Receipt(ctx context.Context, tenant, table, key string) (*catalog.Receipt, error) {
	return call(ctx, c.link, "receipt", func() (*catalog.Receipt, error) { return c.Catalog.Receipt(ctx, tenant, table, key) })
}

func (c faultyCatalog) Leases(ctx context.Context, tenant string) ([]catalog.Held, error) {
	return call(ctx, c.link, "leases", func() ([]catalog.Held, error) { return c.Catalog.Leases(ctx, tenant) })
}

func (c faultyCatalog) Unknown(ctx context.Context, names []string) ([]string, error) {
	return call(ctx, c.link, "unknown", func() ([]string, error) { return c.Catalog.Unknown(ctx, names) })
}

func (c faultyCatalog) Collect(ctx context.Context, tenant string, oldest int64) ([]string, error) {
	return call(ctx, c.link, "collect", func() ([]string, error) { return c.Catalog.Collect(ctx, tenant, oldest) })
}

func (c faultyCatalog) Registered(ctx context.Context, kind, prefix string) ([]catalog.Registration, error) {
	return call(ctx, c.link, "registered"+" "+kind, func() ([]catalog.Registration, error) { return c.Catalog.Registered(ctx, kind, prefix) })
}

func (c faultyCatalog) Release(ctx context.Context, lease catalog.Lease) error {
	return do(ctx, c.link, "release", func() error { return c.Catalog.Release(ctx, lease) })
}

func (c faultyCatalog) NextEpoch(ctx context.Context, tenant string) error {
	return do(ctx, c.link, "nextepoch", func() error { return c.Catalog.NextEpoch(ctx, tenant) })
}

func (c faultyCatalog) Fence(ctx context.Context, tenant string, epoch int64) error {
	return do(ctx, c.link, "fence", func() error { return c.Catalog.Fence(ctx, tenant, epoch) })
}
