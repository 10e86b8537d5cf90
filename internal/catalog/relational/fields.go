package relational

import (
	"context"
	"sync"

	"github.com/varve-db/varve/internal/schema"
)

// maxKnownFields is how many fields, of all tables, are kept decoded between commits.
const maxKnownFields = 256 << 10

// knownFields are a table's fields as a version left them.
type knownFields struct {
	changed int64
	fields  *schema.Fields
}

type fieldsKey struct {
	incarnation       string
	generation, table int64
}

// A fieldCache holds only what has been committed.
type fieldCache struct {
	mu    sync.Mutex
	known map[fieldsKey]knownFields
	size  int
}

func (c *fieldCache) get(key fieldsKey) knownFields {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.known[key]
}

func (c *fieldCache) remember(b *batch) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, tenant := range b.tenants {
		for i := range tenant.tables {
			t := &tenant.tables[i]
			key := fieldsKey{tenant.incarnation, b.generation, t.id}
			old := c.known[key].fields
			if t.fields.fields == nil || t.fields.fields == old {
				continue
			} else if old != nil {
				c.size -= 1 + len(old.List)
			}
			size := 1 + len(t.fields.fields.List)
			if c.size += size; c.known == nil || c.size > maxKnownFields {
				c.known, c.size = map[fieldsKey]knownFields{}, size
			}
			c.known[key] = t.fields
		}
	}
}

// observe adds a sighting to a table's fields.
func (p *pending) observe(table *tableRow, sighting *schema.Sighting) {
	known := table.fields
	if known.fields == nil {
		known = p.fields.get(fieldsKey{p.incarnation, p.generation, table.id})
	}
	if known.fields == nil || known.changed != table.fieldsChanged {
		known = knownFields{table.fieldsChanged, new(schema.Fields)}
		var data []byte
		if table.fieldsChanged > 0 && p.peek(into(&data), `SELECT data FROM fields WHERE tenant = $1 AND table_id = $2`, p.tenant, table.id) {
			known.fields, p.err = schema.DecodeFields(data)
		}
	}
	if p.err != nil {
		return
	}
	if after := known.fields.With(sighting, uint64(p.version)); after != known.fields {
		known = knownFields{p.version, after}
		p.exec(`INSERT INTO fields VALUES ($1, $2, $3) ON CONFLICT (tenant, table_id) DO UPDATE SET data = $3`, p.tenant, table.id, after.Encode())
	}
	table.fields, table.fieldsChanged = known, known.changed
}

// Fields implements catalog.Catalog.
func (c *Catalog) Fields(ctx context.Context, tenant string, table int64) (*schema.Fields, error) {
	var data []byte
	var exists bool
	err := c.db.Run(ctx, do(`SELECT TRUE, (SELECT data FROM fields WHERE tenant = $1 AND table_id = $2) FROM tables WHERE tenant = $1 AND id = $2`, tenant, table).into(&exists, &data))
	switch {
	case err != nil:
		return nil, err
	case !exists && table != 0: // 0 is that of excluded events, when there have been none
		return nil, errCollected()
	case data == nil:
		return new(schema.Fields), nil
	}
	return schema.DecodeFields(data)
}
