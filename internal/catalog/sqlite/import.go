package sqlite

import (
	"context"
	"errors"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/fault"
)

// Import implements catalog.Catalog.
func (c *Catalog) Import(ctx context.Context, records catalog.Records, epoch int64) error {
	return c.transact(ctx, func(t *transaction) {
		in := &importer{transaction: t, tables: map[int64]*totals{}}
		for record, err := range records {
			if t.err = errors.Join(t.err, err, ctx.Err()); t.err != nil {
				return
			}
			switch {
			case (record.Tenant == nil) == (in.tenant == ""):
				t.err = errNoTenant()
			case record.Tenant != nil:
				in.addTenant(record.Tenant, epoch)
			case record.Table != nil:
				in.addTable(record.Table)
			case record.Fragment != nil:
				in.addFragment(record.Fragment)
			case record.Receipt != nil:
				r := record.Receipt
				t.exec(`INSERT INTO receipts VALUES ($1, $2, $3, coalesce($4, x''), coalesce($5, x''), $6, $7)`,
					in.tenant, r.Table, string(r.Key), r.Digest, r.Reply, r.Version, r.Expires)
			}
		}
		if t.err == nil && in.tenant == "" {
			t.err = errNoTenant()
		}
		for id, sum := range in.tables {
			t.exec(`UPDATE tables SET row_count = $1, size = $2, fragments = $3, backlog = $4 WHERE tenant = $5 AND id = $6`,
				sum.rows, sum.size, sum.fragments, sum.backlog, in.tenant, id)
		}
	})
}

func errNoTenant() error { return fault.Corruption("the records are not those of one tenant") }

type importer struct {
	*transaction
	tenant string
	tables map[int64]*totals
}

func (in *importer) addTenant(t *catalog.TenantRecord, epoch int64) {
	in.tenant = t.Name
	if in.exec(`INSERT INTO tenants (name, version, epoch, fence, last_id) VALUES ($1, $2, $3, $3, $4) ON CONFLICT DO NOTHING`,
		t.Name, t.Version, max(t.Epoch, epoch)+1, t.LastID) == 0 && in.err == nil {
		in.err = conflict("the tenant %s exists already", t.Name)
	} else if t.Origin != "" {
		in.exec(`UPDATE tenants SET origin = $1 WHERE name = $2`, t.Origin, t.Name)
	}
}

func (in *importer) addTable(t *catalog.TableRecord) {
	in.tables[t.ID] = new(totals)
	var picked any
	if len(t.PickedSort) > 0 {
		picked = string(in.marshal(t.PickedSort))
	}
	in.exec(`INSERT INTO tables (tenant, id, name, created, defined, picked_sort, changed, fields_changed, used_day, used_events, used_bytes)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11)`,
		in.tenant, t.ID, t.Name, t.Created, t.Defined, picked, t.Changed, t.FieldsChanged, t.UsedDay, t.UsedEvents, t.UsedBytes)
	if t.Definition != nil {
		in.exec(`INSERT INTO definitions VALUES ($1, $2, $3, NULL, $4)`, in.tenant, t.ID, t.Defined, string(in.marshal(t.Definition)))
	}
	if t.State != nil {
		in.exec(`INSERT INTO states VALUES ($1, $2, $3, NULL, $4)`, in.tenant, t.ID, t.Stated, string(in.marshal(t.State)))
	}
	if len(t.Counts) > 0 {
		in.exec(`INSERT INTO counts VALUES ($1, $2, $3)`, in.tenant, t.ID, string(in.marshal(t.Counts)))
	}
	if len(t.Fields) > 0 {
		in.exec(`INSERT INTO fields VALUES ($1, $2, $3)`, in.tenant, t.ID, t.Fields)
	}
}

func (in *importer) addFragment(r *catalog.FragmentRecord) {
	sum := in.tables[r.Table]
	if sum == nil {
		in.err = fault.Corruption("the fragment %s is of no table", r.Name)
		return
	}
	f := &catalog.Fragment{Name: r.Name, Summary: r.Summary(), Stage: r.Stage, Delta: r.Delta, Inline: r.Data != nil, Data: r.Data}
	sum.count(f, 1)
	in.insert(in.tenant, r.Table, r.Added, r.AddedAt, f, f.Summary)
}
