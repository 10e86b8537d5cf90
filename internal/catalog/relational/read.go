package relational

import (
	"context"
	"time"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/fault"
)

// Tenants implements catalog.Catalog.
func (c *Catalog) Tenants(ctx context.Context) ([]string, error) {
	return list(ctx, c.db, readText, do(`SELECT name FROM tenants ORDER BY name`))
}

// Head implements catalog.Catalog.
func (c *Catalog) Head(ctx context.Context, tenant string) (catalog.Head, error) {
	heads, empty, err := c.heads(ctx, ` WHERE name = $1`, tenant)
	if head, exists := heads[tenant]; exists {
		return head, nil
	}
	return empty, err
}

// Heads implements catalog.Catalog.
func (c *Catalog) Heads(ctx context.Context) (map[string]catalog.Head, error) {
	heads, _, err := c.heads(ctx, "")
	return heads, err
}

func (c *Catalog) heads(ctx context.Context, where string, args ...any) (heads map[string]catalog.Head, empty catalog.Head, err error) {
	heads = map[string]catalog.Head{}
	err = c.db.Run(ctx,
		do(`SELECT clock($1), coalesce(sum(inline_size), 0) FROM totals`, c.db.Clock()).each(func(row Row) error {
			var now int64
			err := row.Scan(&now, &empty.InlineSize)
			empty.Now, empty.Generation = time.Unix(0, now), c.db.Generation()
			return err
		}),
		do(`SELECT name, version, epoch, incarnation, last_commit FROM tenants`+where, args...).each(func(row Row) error {
			name, head := "", empty
			err := row.Scan(&name, &head.Version, &head.Epoch, &head.Incarnation, &head.LastCommit)
			heads[name] = head
			return err
		}))
	if err != nil {
		return nil, empty, err
	}
	return heads, empty, nil
}

// Log implements catalog.Catalog.
func (c *Catalog) Log(ctx context.Context, tenant string, version int64) ([]catalog.Entry, error) {
	return list(ctx, c.db, func(row Row) (e catalog.Entry, err error) {
		var at int64
		err = row.Scan(&e.Version, &e.ID, &at, &e.Changes)
		e.At = time.Unix(0, at)
		return e, err
	}, do(`SELECT version, id, at, entry FROM commits WHERE tenant = $1 AND version <= $2 ORDER BY version`, tenant, version))
}

// Holds implements catalog.Catalog.
func (c *Catalog) Holds(ctx context.Context, tenant string, version int64, id string) (holds bool, err error) {
	err = c.db.Run(ctx, do(`SELECT TRUE FROM tenants WHERE name = $1 AND version >= $2
		AND NOT EXISTS (SELECT 1 FROM commits WHERE tenant = $1 AND version = $2 AND id <> $3)`, tenant, version, id).into(&holds))
	return holds || version == 0, err
}

// Generation implements catalog.Catalog.
func (c *Catalog) Generation() int64 { return c.db.Generation() }

// Inline implements catalog.Catalog.
func (c *Catalog) Inline(ctx context.Context, name string) (data []byte, err error) {
	var found bool
	if err = c.db.Run(ctx, do(`SELECT TRUE, data FROM inline_data WHERE name = $1`, name).into(&found, &data)); err == nil && !found {
		err = fault.Corruption("its bytes are missing from the catalog")
	}
	return data, err
}

// Inlines implements catalog.Catalog.
func (c *Catalog) Inlines(ctx context.Context, names []string) (map[string][]byte, error) {
	found := make(map[string][]byte, len(names))
	return found, c.db.Run(ctx, do(`SELECT name, data FROM inline_data WHERE name = ANY($1)`, names).each(func(row Row) error {
		var name string
		var data []byte
		err := row.Scan(&name, &data)
		found[name] = data
		return err
	}))
}

// Unknown implements catalog.Catalog.
func (c *Catalog) Unknown(ctx context.Context, names []string) (unknown []string, err error) {
	if len(names) == 0 {
		return nil, nil
	}
	known := map[string]bool{}
	err = c.db.Run(ctx, do(`SELECT name FROM fragments WHERE name = ANY($1)`, names).each(func(row Row) error {
		name, err := readText(row)
		known[name] = true
		return err
	}))
	for _, name := range names {
		if err == nil && !known[name] {
			unknown = append(unknown, name)
		}
	}
	return unknown, err
}
