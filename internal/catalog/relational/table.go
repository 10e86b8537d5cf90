package relational

import (
	"bytes"
	"context"
	"encoding/json"
	"slices"
	"sync"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/schema"
)

// findTable returns the table with an id, or if that is 0 with a name. The pointer holds until a table is created.
func (p *pending) findTable(id int64, name string) *tableRow {
	for i := range p.tables {
		if t := &p.tables[i]; t.dropped == nil && (t.id == id || id == 0 && t.name == name) {
			return t
		}
	}
	return nil
}

// table finds or creates the table of a change, and checks that its definition is the one that the change was made for.
func (p *pending) table(change *catalog.Change) (*tableRow, error) {
	t := p.findTable(change.TableID, change.TableName)
	mayCreate := change.TableID == 0 && change.Defined == 0
	if t == nil && !mayCreate {
		return nil, conflict("the table %s has been dropped meanwhile; nothing was stored", change.TableName)
	} else if t == nil {
		p.lastID++
		p.tables = append(p.tables, tableRow{id: p.lastID, name: change.TableName, created: p.version})
		return &p.tables[len(p.tables)-1], nil
	}
	defined := t.defined
	if defined == p.version {
		defined = catalog.ThisCommit
	}
	depends := change.Depends || change.Define != nil || change.State != nil || len(change.Counts) > 0 ||
		slices.ContainsFunc(change.Add, func(f *catalog.Fragment) bool { return f.Stage == catalog.Fresh })
	switch {
	case mayCreate && change.Define != nil:
		return nil, fault.Conflict.New("table_exists", "%s already exists", t.name)
	case depends && defined != change.Defined:
		return nil, conflict("the definition of %s has changed meanwhile; nothing was stored, so try again", t.name)
	case change.Since > 0 && t.changed > change.Since:
		return nil, conflict("%s has changed meanwhile", t.name)
	}
	return t, nil
}

func (p *pending) define(table *tableRow, definition *schema.Definition) {
	p.retire(table.id)
	p.exec(`INSERT INTO definitions VALUES ($1, $2, $3, NULL, $4) ON CONFLICT (tenant, table_id, version) DO UPDATE SET replaced = NULL, definition = $4`,
		p.tenant, table.id, p.version, string(p.marshal(definition)))
	table.defined = p.version
}

// restate replaces a table's state, if that is still the one from a version.
func (p *pending) restate(table, stated int64, state *schema.State) error {
	if found := p.retireState(table); found != stated {
		return conflict("the state of a table has changed meanwhile")
	}
	p.exec(`INSERT INTO states VALUES ($1, $2, $3, NULL, $4)`, p.tenant, table, p.version, string(p.marshal(state)))
	return nil
}

// retireState is retire for a table's state. It returns the version of that, or 0.
func (p *pending) retireState(table int64) (stated int64) {
	p.find(into(&stated), `UPDATE states SET replaced = $1 WHERE tenant = $2 AND table_id = $3 AND replaced IS NULL RETURNING version`, p.version, p.tenant, table)
	return stated
}

// retire leaves a table's definition to the versions before this one.
func (p *pending) retire(table int64) {
	p.exec(`UPDATE definitions SET replaced = $1 WHERE tenant = $2 AND table_id = $3 AND replaced IS NULL`, p.version, p.tenant, table)
}

// Tables implements catalog.Catalog.
func (c *Catalog) Tables(ctx context.Context, tenant string, version int64) ([]catalog.Table, error) {
	return list(ctx, c.db, func(row Row) (t catalog.Table, err error) {
		var definition, state, picked []byte
		err = row.Scan(&t.ID, &t.Name, &t.Created, &t.Defined, &definition, &t.Stated, &state, &picked, &t.Changed, &t.FieldsChanged, &t.Rows, &t.Size, &t.Fragments, &t.Backlog,
			&t.Used.Day, &t.Used.Events, &t.Used.Bytes, &t.Authors.Last, &t.Authors.Version, &t.Authors.Other)
		if err == nil && definition != nil {
			t.Definition, err = c.definitions.decode(t.Name, definition)
		}
		if err == nil && state != nil {
			t.State, err = c.states.decode(t.Name, state)
		}
		if err == nil && picked != nil && len(t.SortBy) == 0 {
			t.SortBy = nil
			err = json.Unmarshal(picked, &t.SortBy)
		}
		return t, err
	}, do(`SELECT id, name, created, coalesce(d.version, 0), definition, coalesce(s.version, 0), state,
			picked_sort, changed, fields_changed, row_count, size, fragments, backlog, used_day, used_events, used_bytes, author, authored, other_authored
		FROM tables t LEFT JOIN definitions d ON d.tenant = t.tenant AND d.table_id = id AND d.version <= $2 AND (d.replaced IS NULL OR d.replaced > $2)
			LEFT JOIN states s ON s.tenant = t.tenant AND s.table_id = id AND s.version <= $2 AND (s.replaced IS NULL OR s.replaced > $2)
		WHERE t.tenant = $1 AND created <= $2 AND (dropped IS NULL OR dropped > $2) ORDER BY name`, tenant, version), stillKept(tenant, version))
}

// maxKnownSize bounds the stored bytes of what a decoded keeps.
const maxKnownSize = 8 << 20

// A decoded saves decoding every definition or state again for each new version.
type decoded[T any] struct {
	mu     sync.Mutex
	byText map[string]T
	size   int
}

func (k *decoded[T]) decode(table string, stored []byte) (T, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	value, known := k.byText[string(stored)]
	if known {
		return value, nil
	}
	decoder := json.NewDecoder(bytes.NewReader(stored))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&value); err != nil {
		return value, fault.Corruption("the definition of %s is damaged, or needs a newer release: %v", table, err)
	}
	if k.size += len(stored); k.byText == nil || k.size > maxKnownSize {
		k.byText, k.size = map[string]T{}, len(stored)
	}
	k.byText[string(stored)] = value
	return value, nil
}
