package system

import (
	"fmt"
	"slices"
	"strings"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/schema"
	"github.com/varve-db/varve/internal/sql"
)

// PostgreSQL's clients expect a primary key to be an index and a constraint. Both have the table's OID plus this.
const primaryKeyOIDs = 1 << 30

// withPrimaryKeys returns the relations, and an index for each aggregate table's key.
func (c *Catalog) withPrimaryKeys() ([]relation, error) {
	all, err := c.relations()
	for _, r := range all {
		if r.Aggregate != nil && r.Rollup == nil {
			key := relation{oid: r.oid + primaryKeyOIDs, schema: r.schema, name: r.name + "_pkey"}
			key.Aggregate, key.Rollup, key.State.Built = r.Aggregate, &schema.Rollup{Source: r.name}, true
			all = append(all, key)
		}
	}
	return all, err
}

func (r *relation) isPrimaryKey() bool { return r.oid > primaryKeyOIDs }

// An index is one that was created, or a primary key.
type index struct {
	*relation
	table *relation
	keys  []schema.Column
	// numbers are those of the keys among the table's columns.
	numbers []column.Value
}

// index returns nil for an OID that is no index's.
func (c *Catalog) index(oid int64) *index {
	r := c.relation(oid)
	if r == nil || r.Kind() != schema.Index {
		return nil
	}
	tables, _ := c.Snapshot.Tables(c.Context) // which it has read already
	source, _ := catalog.Find(tables, r.Rollup.Source, 0)
	x := &index{relation: r, table: c.relation(firstTableOID + source.ID)}
	for _, field := range r.Aggregate.Keys {
		i := slices.IndexFunc(source.Columns, func(c schema.Column) bool { return c.Field == field })
		x.keys, x.numbers = append(x.keys, source.Columns[i]), append(x.numbers, column.IntValue(int64(i+1)))
	}
	return x
}

func (x *index) list() string {
	var names []string
	for _, key := range x.keys {
		names = append(names, sql.Spell(key.Name))
	}
	return "(" + strings.Join(names, ", ") + ")"
}

func (x *index) definition() string {
	return fmt.Sprintf("CREATE %sINDEX %s ON public.%s USING btree %s", choose(x.isPrimaryKey(), "UNIQUE ", ""), sql.Spell(x.name), sql.Spell(x.table.name), x.list())
}

// eachIndex returns the reader of a table that has some rows for each index.
func eachIndex(describe func(c *Catalog, x *index, add func(row))) reader {
	return func(c *Catalog, add func(row)) error {
		all, err := c.withPrimaryKeys()
		for _, r := range all {
			if x := c.index(r.oid); x != nil {
				describe(c, x, add)
			}
		}
		return err
	}
}

func readClasses(c *Catalog, add func(row)) error {
	all, err := c.withPrimaryKeys()
	for _, r := range all {
		add(classRow(r))
	}
	return err
}

func addIndexRow(_ *Catalog, x *index, add func(row)) {
	add(row{
		"indexrelid": x.oid, "indrelid": x.table.oid, "indnatts": len(x.keys), "indnkeyatts": len(x.keys), "indisunique": x.isPrimaryKey(),
		"indisprimary": x.isPrimaryKey(), "indisvalid": x.IsReadable(), "indkey": column.ArrayOf(column.Int, x.numbers...),
		"indoption": column.ArrayOf(column.Int, slices.Repeat([]column.Value{column.IntValue(0)}, len(x.keys))...),
	})
}

func addIndexesRow(_ *Catalog, x *index, add func(row)) {
	add(row{"schemaname": x.schema, "tablename": x.table.name, "indexname": x.name, "indexdef": x.definition()})
}

func addConstraintRow(_ *Catalog, x *index, add func(row)) {
	if x.isPrimaryKey() {
		add(row{"oid": x.oid, "conname": x.name, "connamespace": schemaOIDs[x.schema], "conrelid": x.table.oid, "conindid": x.oid, "conkey": column.ArrayOf(column.Int, x.numbers...)})
	}
}

// addKeyRows serves information_schema: a row for a primary key, or for each of its columns.
func addKeyRows(byColumn bool) func(*Catalog, *index, func(row)) {
	return func(c *Catalog, x *index, add func(row)) {
		for i := 0; x.isPrimaryKey() && i < choose(byColumn, len(x.keys), 1); i++ {
			add(row{
				"constraint_catalog": c.Self().Database, "constraint_schema": x.schema, "constraint_name": x.name, "table_catalog": c.Self().Database,
				"table_schema": x.schema, "table_name": x.table.name, "constraint_type": "PRIMARY KEY", "column_name": x.keys[i].Name, "ordinal_position": i + 1,
			})
		}
	}
}

func indexDefinition(c *Catalog, a args) any {
	x := c.index(a[0].Word)
	switch {
	case x == nil || len(a) > 1 && (a[1].Word < 0 || a[1].Word > int64(len(x.keys))):
		return nil
	case len(a) > 1 && a[1].Word > 0:
		return sql.Spell(x.keys[a[1].Word-1].Name)
	}
	return x.definition()
}

func constraintDefinition(c *Catalog, a args) any {
	if x := c.index(a[0].Word); x != nil && x.isPrimaryKey() {
		return "PRIMARY KEY " + x.list()
	}
	return nil
}

// optionsOf returns a relation's options as pg_class lists them.
func optionsOf(r relation) (options []string) {
	if names := r.SortNames(); len(names) > 0 {
		options = append(options, "sort_by="+strings.Join(names, ", "))
	}
	if key := r.Dedupe.Key; key.Name != "" {
		options = append(options, "dedupe_key="+choose(key.Quoted, `"`+key.Name+`"`, key.Name))
	}
	if r.Dedupe.Window.IsSet() {
		options = append(options, "dedupe_window="+r.Dedupe.Window.Text)
	}
	if r.Aggregate == nil || r.Kind() == schema.Index {
		return options
	}
	var folds []string
	for _, c := range r.Columns {
		if fold := r.Aggregate.FoldOf(c.Field); fold != "" {
			folds = append(folds, string(fold)+"("+sql.Spell(c.Name)+")")
		}
	}
	if len(folds) > 0 {
		options = append(options, "aggregate="+strings.Join(folds, ", "))
	}
	return append(options, "history="+choose(r.Aggregate.History.IsSet(), r.Aggregate.History.Text, "none"))
}

// queryOf returns the query of a view, materialized or not; or "".
func queryOf(r *relation) string {
	if r.Rollup != nil {
		return r.Rollup.Query
	}
	return r.View
}
