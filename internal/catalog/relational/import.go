package relational

import (
	"context"
	"errors"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/fault"
)

// Import implements catalog.Catalog.
func (c *Catalog) Import(ctx context.Context, records catalog.Records, epoch int64) error {
	return c.transact(ctx, LongWrite, func(t *transaction) {
		in := &importer{transaction: t, tables: map[int64]*tableRow{}}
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
			case record.Offset != nil:
				in.exec(putOffset, offsetValues(in.tenant, *record.Offset)...)
			case record.Receipt != nil:
				r := record.Receipt
				in.receipts = append(in.receipts, []any{in.tenant, r.Table, r.Key, notNull(r.Digest), notNull(r.Reply), r.Version, r.Expires})
				in.held += len(r.Reply)
			}
			if in.held += recordSize; in.held > maxImportHeld {
				in.flush()
			}
		}
		if t.err == nil && in.tenant == "" {
			t.err = errNoTenant()
		}
		in.flush()
		tables := Put{Table: "tables", Columns: tableColumns}
		for _, table := range in.tables {
			tables.Rows = append(tables.Rows, table.values(in.tenant))
		}
		t.put(tables)
		t.queue(addInline(in.inlineSize))
	})
}

// An import sends its rows when they take about maxImportHeld bytes, with recordSize for what each has besides its data.
const maxImportHeld, recordSize = 4 << 20, 1 << 10

func errNoTenant() error { return fault.Corruption("the records are not those of one tenant") }

type importer struct {
	*transaction
	tenant string
	tables map[int64]*tableRow

	added             additions
	receipts          [][]any
	held              int
	place, inlineSize int64
}

func (in *importer) exec(sql string, args ...any) { in.queue(do(sql, args...)) }

func (in *importer) flush() {
	in.added.flush(in.transaction)
	in.put(Put{Table: "receipts", Columns: "tenant, table_name, key, digest, reply, version, expires", Rows: in.receipts})
	in.receipts, in.held = nil, 0
	in.run()
}

func (in *importer) addTenant(t *catalog.TenantRecord, epoch int64) {
	in.tenant = t.Name
	var created int64
	in.run(Statement{SQL: `INSERT INTO tenants (name, version, epoch, fence, last_id) VALUES ($1, $2, $3, $3, $4) ON CONFLICT DO NOTHING`,
		Args: []any{t.Name, t.Version, max(t.Epoch, epoch) + 1, t.LastID}, Changed: &created})
	if created == 0 && in.err == nil {
		in.err = conflict("the tenant %s exists already", t.Name)
	} else if t.Origin != "" {
		in.exec(`UPDATE tenants SET origin = $1 WHERE name = $2`, t.Origin, t.Name)
	}
}

func (in *importer) addTable(t *catalog.TableRecord) {
	row := &tableRow{id: t.ID, name: t.Name, created: t.Created, defined: t.Defined, changed: t.Changed, fieldsChanged: t.FieldsChanged,
		used: catalog.Use{Day: t.UsedDay, Events: t.UsedEvents, Bytes: t.UsedBytes}, authors: t.Authors}
	if in.tables[t.ID] != nil {
		in.err = fault.Corruption("the table %s is there twice", t.Name)
	}
	if in.tables[t.ID], in.held = row, in.held+len(t.Fields); len(t.PickedSort) > 0 {
		row.pickedSort = new(string(in.marshal(t.PickedSort)))
	}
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
	f := &catalog.Fragment{Name: r.Name, Summary: r.Summary(), Stage: r.Stage, Delta: r.Delta, Inline: r.Data != nil, Data: r.Data, Regions: r.Regions}
	sum.count(f, 1)
	in.inlineSize += in.added.addFragment(in.transaction, arrival{in.tenant, r.Table, r.Added, in.place, r.AddedAt}, f, f.Summary)
	in.place, in.held = in.place+1, in.held+len(r.Data)
}
