package sqlite

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/schema"
)

// Tenants implements catalog.Catalog.
func (c *Catalog) Tenants(ctx context.Context) ([]string, error) {
	return list(ctx, c.reader, readText, `SELECT name FROM tenants ORDER BY name`)
}

// Head implements catalog.Catalog.
func (c *Catalog) Head(ctx context.Context, tenant string) (catalog.Head, error) {
	// No other process writes, so a head stands until this one's next transaction.
	heads := c.heads.Load()
	known, ok := heads.Load(tenant)
	head, _ := known.(catalog.Head)
	if !ok {
		err := c.reader.row(ctx, `SELECT coalesce(version, 0), coalesce(epoch, 0), coalesce(incarnation, ''), inline_size FROM totals LEFT JOIN tenants ON name = $1`, tenant).
			Scan(&head.Version, &head.Epoch, &head.Incarnation, &head.InlineSize)
		if err != nil {
			return head, unavailable(err)
		}
		known, _ = heads.LoadOrStore(tenant, head) // so that heads never go back
		head = known.(catalog.Head)
	}
	head.Now = c.now()
	return head, ctx.Err()
}

// Log implements catalog.Catalog.
func (c *Catalog) Log(ctx context.Context, tenant string, version int64) ([]catalog.Entry, error) {
	return list(ctx, c.reader, func(row scanner) (e catalog.Entry, err error) {
		var at int64
		err = row.Scan(&e.Version, &e.ID, &at, &e.Changes)
		e.At = time.Unix(0, at)
		return e, err
	}, `SELECT version, id, at, entry FROM commits WHERE tenant = $1 AND version <= $2 ORDER BY version`, tenant, version)
}

// Fields implements catalog.Catalog.
func (c *Catalog) Fields(ctx context.Context, tenant string, table int64) (*schema.Fields, error) {
	return readFields(ctx, c.reader, tableKey{tenant, table})
}

func readFields(ctx context.Context, db *database, table tableKey) (*schema.Fields, error) {
	var data []byte
	err := db.row(ctx, `SELECT data FROM fields WHERE tenant = $1 AND table_id = $2`, table.tenant, table.id).Scan(&data)
	if errors.Is(err, sql.ErrNoRows) {
		return new(schema.Fields), nil
	} else if err != nil {
		return nil, unavailable(err)
	}
	return schema.DecodeFields(data)
}

// Fragments implements catalog.Catalog.
func (c *Catalog) Fragments(ctx context.Context, tenant string, table, version int64, times schema.Range) ([]*catalog.Fragment, error) {
	return c.fragments(ctx, `max_time >= $4 AND min_time <= $5`, tenant, table, version, times.Low, times.High)
}

// FragmentsSince implements catalog.Catalog.
func (c *Catalog) FragmentsSince(ctx context.Context, tenant string, table, version, low int64) ([]*catalog.Fragment, error) {
	return c.fragments(ctx, `max_version >= $4`, tenant, table, version, low)
}

func (c *Catalog) fragments(ctx context.Context, condition string, args ...any) ([]*catalog.Fragment, error) {
	fragments, err := list(ctx, c.reader, readFragment, `SELECT name, added_at, stage, inline, row_count, min_time, max_time,
			min_version, max_version, size, footer_size, raw_size, checksum, sort_values, delta
		FROM fragments WHERE tenant = $1 AND table_id = $2 AND added <= $3 AND (removed IS NULL OR removed > $3) AND `+condition, args...)
	slices.SortStableFunc(fragments, func(a, b *catalog.Fragment) int { return cmp.Compare(a.Versions.Low, b.Versions.Low) })
	return fragments, err
}

func readFragment(row scanner) (*catalog.Fragment, error) {
	f := new(catalog.Fragment)
	var added, stage, rows, footerSize, checksum int64
	var values, delta []byte
	err := row.Scan(&f.Name, &added, &stage, &f.Inline, &rows, &f.Times.Low, &f.Times.High,
		&f.Versions.Low, &f.Versions.High, &f.Size, &footerSize, &f.RawSize, &checksum, &values, &delta)
	f.Added, f.Stage, f.Rows, f.FooterSize, f.Checksum = time.Unix(0, added), catalog.Stage(stage), int(rows), int(footerSize), uint64(checksum)
	if err == nil && len(values) > 0 {
		err = json.Unmarshal(values, &f.Values)
	}
	if err == nil && len(delta) > 0 {
		err = json.Unmarshal(delta, &f.Delta)
	}
	return f, err
}

// Inline implements catalog.Catalog.
func (c *Catalog) Inline(ctx context.Context, name string) (data []byte, err error) {
	err = c.reader.row(ctx, `SELECT data FROM inline_data WHERE name = $1`, name).Scan(&data)
	if errors.Is(err, sql.ErrNoRows) {
		return nil, fault.Corruption("its bytes are missing from the catalog")
	}
	return data, unavailable(err)
}

// Receipt implements catalog.Catalog.
func (c *Catalog) Receipt(ctx context.Context, tenant, table, key string) (*catalog.Receipt, error) {
	r := &catalog.Receipt{Key: key}
	err := c.reader.row(ctx, `SELECT digest, reply, version FROM receipts WHERE tenant = $1 AND table_name = $2 AND key = $3 AND expires > $4`,
		tenant, table, key, c.now().UnixNano()).Scan(&r.Digest, &r.Reply, &r.Version)
	if errors.Is(err, sql.ErrNoRows) {
		return nil, nil
	} else if err != nil {
		return nil, unavailable(err)
	}
	return r, nil
}

// LastKey implements catalog.Catalog.
func (c *Catalog) LastKey(ctx context.Context, tenant, table, prefix string) (key string, err error) {
	err = c.reader.row(ctx, `SELECT coalesce(max(key), '') FROM receipts
		WHERE tenant = $1 AND table_name = $2 AND key >= $3 AND key < $4 AND expires > $5`,
		tenant, table, prefix, prefix+"\U0010ffff", c.now().UnixNano()).Scan(&key)
	return key, unavailable(err)
}

// Unknown implements catalog.Catalog.
func (c *Catalog) Unknown(ctx context.Context, names []string) ([]string, error) {
	if len(names) == 0 {
		return nil, nil
	}
	asked, err := json.Marshal(names)
	if err != nil {
		return nil, err
	}
	return list(ctx, c.reader, readText, `SELECT value FROM json_each($1) WHERE NOT EXISTS (SELECT 1 FROM fragments WHERE name = value)`, string(asked))
}
