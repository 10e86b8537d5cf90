package catalog

import (
	"context"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/varve-db/varve/internal/schema"
)

// A view is what a node remembers of one history of a tenant. It is under the lock of its Snapshots.
type view struct {
	tables   []Table
	at       Head      // of the tables
	readAt   time.Time // when they were read
	reused   int       // how often since then PinRecent has given them
	reuseEnd time.Time // after which it does not
	listings map[int64]listing
	fields   map[int64]fieldsAt
}

type fieldsAt struct {
	changed int64
	fields  *schema.Fields
}

func newView() *view { return &view{listings: map[int64]listing{}, fields: map[int64]fieldsAt{}} }

// Tables lists the tables by name.
func (s *Snapshot) Tables(ctx context.Context) (tables []Table, err error) {
	if s.base != nil {
		tables, err = s.base.Tables(ctx)
		return s.overlay.Tables(tables), err
	} else if s.recent != nil {
		return *s.recent, nil
	}
	var known bool
	v := s.view
	if s.owner.locked(func() { tables, known = v.tables, v.at.Version == s.Version }); known {
		return tables, nil
	}
	tables, err = s.owner.catalog.Tables(ctx, s.Tenant, s.Version)
	if err = s.vouch(ctx, err); err != nil {
		return nil, err
	}
	s.owner.locked(func() {
		if s.Version < v.at.Version {
			return
		}
		for _, old := range v.tables {
			if _, found := Find(tables, old.Name, old.ID); !found {
				delete(v.listings, old.ID)
				delete(v.fields, old.ID)
			}
		}
		v.tables, v.at, v.readAt, v.reused = tables, s.Head, time.Now(), 0
		v.reuseEnd = v.readAt.Add(recentTime + rand.N(recentTime))
	})
	return tables, nil
}

// Find returns the table with a name from a list that Tables gave. An id other than 0 must be the table's.
func Find(tables []Table, name string, id int64) (Table, bool) {
	i, found := slices.BinarySearchFunc(tables, name, func(t Table, name string) int { return strings.Compare(t.Name, name) })
	if !found || id != 0 && tables[i].ID != id {
		return Table{}, false
	}
	return tables[i], true
}

// Fields returns the fields of one of the snapshot's tables.
func (s *Snapshot) Fields(ctx context.Context, table Table) (*schema.Fields, error) {
	if table.Kind() != schema.Events && table.Kind() != schema.Materialized {
		return new(schema.Fields), nil
	} else if s.base != nil {
		fields, err := new(schema.Fields), error(nil)
		if table.ID > 0 {
			if fields, err = s.base.Fields(ctx, table); err != nil {
				return nil, err
			}
		}
		return s.overlay.Fields(table, fields), nil
	}
	var known fieldsAt
	if s.owner.locked(func() { known = s.view.fields[table.ID] }); known.fields != nil && known.changed >= table.FieldsChanged {
		return known.fields, nil
	}
	fields, err := s.owner.catalog.Fields(ctx, s.Tenant, table.ID)
	if err = s.vouch(ctx, err); err != nil {
		return nil, err
	}
	s.owner.locked(func() { s.view.fields[table.ID] = fieldsAt{table.FieldsChanged, fields} })
	return fields, nil
}
