package relational

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/varve-db/varve/internal/catalog"
)

// Export implements catalog.Catalog.
func (c *Catalog) Export(ctx context.Context, tenant string) catalog.Records {
	return func(yield func(*catalog.Record, error) bool) {
		stopped := false
		err := c.transact(ctx, LongRead, func(t *transaction) {
			t.export(tenant, func(record *catalog.Record) error {
				if err := ctx.Err(); err != nil {
					return err
				} else if stopped = !yield(record, nil); stopped {
					return errors.New("no more records are wanted")
				}
				return nil
			})
		})
		if err != nil && !stopped {
			yield(nil, err)
		}
	}
}

func (t *transaction) export(tenant string, emit func(*catalog.Record) error) {
	give := func(read func(Row) (*catalog.Record, error), query string, args ...any) {
		t.run(do(query, args...).each(func(row Row) error {
			record, err := read(row)
			if err != nil {
				return err
			}
			return emit(record)
		}))
	}
	var now int64
	t.run(do(`SELECT clock($1)`, t.db.Clock()).into(&now))
	give(func(row Row) (*catalog.Record, error) {
		t := &catalog.TenantRecord{Name: tenant, At: time.Unix(0, now).UTC()}
		return &catalog.Record{Tenant: t}, row.Scan(&t.Origin, &t.Version, &t.Epoch, &t.LastID, &t.Tables, &t.Fragments, &t.Rows, &t.Size)
	}, `SELECT coalesce(origin, ''), coalesce(version, 0), coalesce(epoch, 0), coalesce(last_id, 0), sums.* FROM (
			SELECT count(*), coalesce(sum(fragments), 0), coalesce(sum(row_count), 0), coalesce(sum(size), 0) FROM tables WHERE tenant = $1 AND dropped IS NULL
		) sums LEFT JOIN tenants ON name = $1`, tenant)
	give(t.exportTable, `SELECT id, name, created, changed, coalesce(d.version, 0), definition, coalesce(s.version, 0), state, picked_sort, fields_changed, data,
			counts, used_day, used_events, used_bytes, author, authored, other_authored
		FROM tables t LEFT JOIN definitions d ON d.tenant = t.tenant AND d.table_id = id AND d.replaced IS NULL
			LEFT JOIN states s ON s.tenant = t.tenant AND s.table_id = id AND s.replaced IS NULL
			LEFT JOIN fields f ON f.tenant = t.tenant AND f.table_id = id
			LEFT JOIN counts c ON c.tenant = t.tenant AND c.table_id = id
		WHERE t.tenant = $1 AND dropped IS NULL ORDER BY id`, tenant)
	give(exportFragment, `SELECT f.name, table_id, added, added_at, stage, row_count, min_time, max_time, min_version, max_version,
			size, footer_size, raw_size, checksum, sort_values, delta, CASE WHEN inline THEN (SELECT data FROM inline_data i WHERE i.name = f.name) END
		FROM fragments f WHERE tenant = $1 AND removed IS NULL AND table_id IN (SELECT id FROM tables WHERE tenant = $1 AND dropped IS NULL)
		ORDER BY table_id, span, max_time, min_time, added, place`, tenant)
	give(func(row Row) (*catalog.Record, error) {
		r := new(catalog.ReceiptRecord)
		return &catalog.Record{Receipt: r}, row.Scan(&r.Table, &r.Key, &r.Digest, &r.Reply, &r.Version, &r.Expires)
	}, `SELECT table_name, key, digest, reply, version, expires FROM receipts WHERE tenant = $1 AND expires + 0 > $2 ORDER BY table_name, key`, tenant, now)
	give(func(row Row) (*catalog.Record, error) {
		o, err := readOffset(row)
		return &catalog.Record{Offset: &o}, err
	}, offsetsQuery, tenant)
}

func (c *Catalog) exportTable(row Row) (*catalog.Record, error) {
	t := new(catalog.TableRecord)
	var definition, state, picked, counts []byte
	err := row.Scan(&t.ID, &t.Name, &t.Created, &t.Changed, &t.Defined, &definition, &t.Stated, &state, &picked, &t.FieldsChanged, &t.Fields,
		&counts, &t.UsedDay, &t.UsedEvents, &t.UsedBytes, &t.Authors.Last, &t.Authors.Version, &t.Authors.Other)
	if err == nil && definition != nil {
		decoded, problem := c.definitions.decode(t.Name, definition)
		t.Definition, err = &decoded, problem
	}
	if err == nil && state != nil {
		decoded, problem := c.states.decode(t.Name, state)
		t.State, err = &decoded, problem
	}
	if err == nil && picked != nil {
		err = json.Unmarshal(picked, &t.PickedSort)
	}
	if err == nil && counts != nil {
		err = json.Unmarshal(counts, &t.Counts)
	}
	return &catalog.Record{Table: t}, err
}

func exportFragment(row Row) (*catalog.Record, error) {
	f := new(catalog.FragmentRecord)
	var stage, rows, footerSize, checksum int64
	var values, delta []byte
	err := row.Scan(&f.Name, &f.Table, &f.Added, &f.AddedAt, &stage, &rows, &f.MinTime, &f.MaxTime, &f.MinVersion, &f.MaxVersion,
		&f.Size, &footerSize, &f.RawSize, &checksum, &values, &delta, &f.Data)
	f.Stage, f.Rows, f.FooterSize, f.Checksum = catalog.Stage(stage), int(rows), int(footerSize), uint64(checksum)
	if int64(len(f.Data)) != f.Size {
		f.Data = nil // an inline one that has lost its bytes is then missed by name, like a file, and stops no checkpoint
	}
	if err == nil && len(values) > 0 {
		err = json.Unmarshal(values, &f.Values)
	}
	if err == nil && len(delta) > 0 {
		err = json.Unmarshal(delta, &f.Delta)
	}
	return &catalog.Record{Fragment: f}, err
}
