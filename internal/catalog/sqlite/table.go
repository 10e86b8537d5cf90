package sqlite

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

// table finds or creates the table of a change, and checks that its definition is the one that the change was made for.
func (p *pending) table(change *catalog.Change) (id int64, name string, fieldsChanged int64, err error) {
	id, name = change.TableID, change.TableName
	var defined int64
	var found bool
	if id != 0 {
		found = p.find(into(&name, &defined, &fieldsChanged), `SELECT name, defined, fields_changed FROM tables WHERE tenant = $1 AND id = $2 AND dropped IS NULL`, p.tenant, id)
	} else {
		found = p.find(into(&id, &defined, &fieldsChanged), `SELECT id, defined, fields_changed FROM tables WHERE tenant = $1 AND name = $2 AND dropped IS NULL`, p.tenant, name)
	}
	if defined == p.version {
		defined = catalog.ThisCommit
	}
	mayCreate := change.TableID == 0 && change.Defined == 0
	depends := change.Define != nil || slices.ContainsFunc(change.Add, func(f *catalog.Fragment) bool { return f.Stage == catalog.Fresh })
	switch {
	case !found && !mayCreate:
		err = conflict("the table %s has been dropped meanwhile; nothing was stored", name)
	case !found:
		p.find(into(&id), `UPDATE tenants SET last_id = last_id + 1 WHERE name = $1 RETURNING last_id`, p.tenant)
		p.exec(`INSERT INTO tables (tenant, id, name, created) VALUES ($1, $2, $3, $4)`, p.tenant, id, name, p.version)
	case mayCreate && change.Define != nil:
		err = fault.Conflict.New("table_exists", "%s already exists", name)
	case depends && defined != change.Defined:
		err = conflict("the definition of %s has changed meanwhile; nothing was stored, so try again", name)
	}
	return id, name, fieldsChanged, err
}

func (p *pending) define(table int64, definition *schema.Definition) {
	p.retire(table)
	p.exec(`INSERT INTO definitions VALUES ($1, $2, $3, NULL, $4) ON CONFLICT (tenant, table_id, version) DO UPDATE SET replaced = NULL, definition = $4`,
		p.tenant, table, p.version, string(p.marshal(definition)))
	p.exec(`UPDATE tables SET defined = $1 WHERE tenant = $2 AND id = $3`, p.version, p.tenant, table)
}

// retire leaves a table's definition to the versions before this one.
func (p *pending) retire(table int64) {
	p.exec(`UPDATE definitions SET replaced = $1 WHERE tenant = $2 AND table_id = $3 AND replaced IS NULL`, p.version, p.tenant, table)
}

// Tables implements catalog.Catalog.
func (c *Catalog) Tables(ctx context.Context, tenant string, version int64) ([]catalog.Table, error) {
	return list(ctx, c.reader, func(row scanner) (t catalog.Table, err error) {
		var definition, picked []byte
		err = row.Scan(&t.ID, &t.Name, &t.Created, &t.Defined, &definition, &picked, &t.Changed, &t.FieldsChanged, &t.Rows, &t.Size, &t.Fragments, &t.Backlog)
		if err == nil && definition != nil {
			t.Definition, err = c.definitions.decode(t.Name, definition)
		}
		if err == nil && picked != nil && len(t.SortBy) == 0 {
			t.SortBy = nil
			err = json.Unmarshal(picked, &t.SortBy)
		}
		return t, err
	}, `SELECT id, name, created, coalesce(d.version, 0), definition, picked_sort, changed, fields_changed, row_count, size, fragments, backlog
		FROM tables t LEFT JOIN definitions d ON d.tenant = t.tenant AND table_id = id AND d.version <= $2 AND (replaced IS NULL OR replaced > $2)
		WHERE t.tenant = $1 AND created <= $2 AND (dropped IS NULL OR dropped > $2) ORDER BY name`, tenant, version)
}

// maxKnownSize bounds the stored bytes of the definitions that are kept decoded.
const maxKnownSize = 8 << 20

// knownDefinitions saves decoding every definition again for each new version.
type knownDefinitions struct {
	mu     sync.Mutex
	byText map[string]schema.Definition
	size   int
}

func (k *knownDefinitions) decode(table string, stored []byte) (schema.Definition, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	definition, known := k.byText[string(stored)]
	if known {
		return definition, nil
	}
	decoder := json.NewDecoder(bytes.NewReader(stored))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&definition); err != nil {
		return definition, fault.Corruption("the definition of %s is damaged, or needs a newer release: %v", table, err)
	}
	if k.size += len(stored); k.byText == nil || k.size > maxKnownSize {
		k.byText, k.size = map[string]schema.Definition{}, len(stored)
	}
	k.byText[string(stored)] = definition
	return definition, nil
}
