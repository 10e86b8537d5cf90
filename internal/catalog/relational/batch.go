package relational

import (
	"maps"
	"slices"

	"github.com/varve-db/varve/internal/catalog"
)

// A batch is the commits of one transaction. It reads their rows of tenants and tables at its start, changes them
// in memory, and writes them at its end, with the new fragments. So any number of plain appends take two round trips.
type batch struct {
	*transaction
	now        int64
	generation int64
	tenants    map[string]*tenantRow
	done       map[string]int64 // versions, by the commit's id
	added      additions        // of the commits that have succeeded
	inlineSize int64
}

type tenantRow struct {
	version, epoch, fence, lastID int64
	incarnation, lastCommit       string
	tables                        []tableRow // those that the batch names, by id
	dirty                         bool
}

type tableRow struct {
	id, created, defined, changed, fieldsChanged int64
	name                                         string
	dropped                                      *int64
	pickedSort                                   *string
	totals
	used    catalog.Use
	authors catalog.Authors

	fields knownFields // once the batch has needed them
	dirty  bool
}

const tableColumns = `tenant, id, name, created, dropped, defined, picked_sort, changed, fields_changed,
	row_count, size, fragments, backlog, used_day, used_events, used_bytes, author, authored, other_authored`

// load locks the commits' tenants, in one order so that two batches cannot wait for each other.
func (b *batch) load(commits []*catalog.Commit) {
	var commitIDs, tenants, names []string
	var ids []int64
	var drops bool // which can take another table along
	for _, c := range commits {
		commitIDs, tenants = append(commitIDs, c.ID), append(tenants, c.Tenant)
		for i := range c.Changes {
			names, ids, drops = append(names, c.Changes[i].TableName), append(ids, c.Changes[i].TableID), drops || c.Changes[i].Drop
		}
	}
	slices.Sort(tenants)
	slices.Sort(names)
	slices.Sort(ids)
	tenants, names, ids = slices.Compact(tenants), slices.Compact(names), slices.Compact(ids)
	create := Put{Table: "tenants", Columns: "name", Conflict: "ON CONFLICT DO NOTHING"}
	for _, name := range tenants {
		create.Rows = append(create.Rows, []any{name})
	}
	b.put(create)
	b.tenants, b.done = make(map[string]*tenantRow, len(tenants)), map[string]int64{}
	b.run(
		do(`SELECT name, version, epoch, fence, last_id, incarnation, last_commit FROM tenants WHERE name = ANY($1) /*postgres ORDER BY name FOR UPDATE*/`, tenants).
			each(func(row Row) error {
				var name string
				t := new(tenantRow)
				err := row.Scan(&name, &t.version, &t.epoch, &t.fence, &t.lastID, &t.incarnation, &t.lastCommit)
				b.tenants[name] = t
				return err
			}),
		do(`SELECT `+tableColumns+` FROM tables WHERE tenant = ANY($1) AND dropped IS NULL AND ($2 OR name = ANY($3) OR id = ANY($4)) ORDER BY id`, tenants, drops, names, ids).
			each(func(row Row) error {
				var tenant string
				var t tableRow
				err := row.Scan(&tenant, &t.id, &t.name, &t.created, &t.dropped, &t.defined, &t.pickedSort, &t.changed, &t.fieldsChanged,
					&t.rows, &t.size, &t.fragments, &t.backlog, &t.used.Day, &t.used.Events, &t.used.Bytes, &t.authors.Last, &t.authors.Version, &t.authors.Other)
				if owner := b.tenants[tenant]; owner != nil {
					owner.tables = append(owner.tables, t)
				}
				return err
			}),
		do(`SELECT id, version FROM commits WHERE id = ANY($1)`, commitIDs).each(func(row Row) error {
			var id string
			var version int64
			err := row.Scan(&id, &version)
			b.done[id] = version
			return err
		}),
		do(`SELECT clock($1)`, b.db.Clock()).into(&b.now),
	)
	b.generation = b.db.Generation()
}

// save queues the writing of all that the batch holds in memory.
func (b *batch) save() {
	b.added.flush(b.transaction)
	tenants := Put{Table: "tenants", Columns: "name, version, last_id, last_commit",
		Conflict: `ON CONFLICT (name) DO UPDATE SET version = excluded.version, last_id = excluded.last_id, last_commit = excluded.last_commit`}
	tables := Put{Table: "tables", Columns: tableColumns,
		Conflict: `ON CONFLICT (tenant, id) DO UPDATE SET dropped = excluded.dropped, defined = excluded.defined, picked_sort = excluded.picked_sort,
			changed = excluded.changed, fields_changed = excluded.fields_changed, row_count = excluded.row_count, size = excluded.size, fragments = excluded.fragments,
			backlog = excluded.backlog, used_day = excluded.used_day, used_events = excluded.used_events, used_bytes = excluded.used_bytes,
			author = excluded.author, authored = excluded.authored, other_authored = excluded.other_authored`}
	for _, name := range slices.Sorted(maps.Keys(b.tenants)) {
		tenant := b.tenants[name]
		if tenant.dirty {
			tenants.Rows = append(tenants.Rows, []any{name, tenant.version, tenant.lastID, tenant.lastCommit})
		} else if tenant.version == 0 && tenant.epoch == 0 {
			b.queue(do(`DELETE FROM tenants WHERE name = $1`, name)) // its first commit failed
		}
		for i := range tenant.tables { // a dropped table comes before a new one of its name
			if t := &tenant.tables[i]; t.dirty {
				tables.Rows = append(tables.Rows, t.values(name))
			}
		}
	}
	b.put(tenants)
	b.put(tables)
	if b.inlineSize != 0 {
		b.queue(addInline(b.inlineSize))
	}
}

func (t *tableRow) values(tenant string) []any {
	return []any{tenant, t.id, t.name, t.created, t.dropped, t.defined, t.pickedSort, t.changed, t.fieldsChanged,
		t.rows, t.size, t.fragments, t.backlog, t.used.Day, t.used.Events, t.used.Bytes, t.authors.Last, t.authors.Version, t.authors.Other}
}
