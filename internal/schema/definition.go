package schema

import (
	"fmt"
	"slices"
	"strings"

	"github.com/varve-db/varve/internal/column"
)

// MaxColumns is how many columns a declared table may have, as in PostgreSQL.
const MaxColumns = 1600

// A Definition is what statements have said about a table. The catalog stores it as JSON, and a
// release refuses one with a member that it does not know. It is immutable; that of an event table may be empty.
type Definition struct {
	// Columns are those of a declared table, which has at least one.
	Columns []Column `json:"columns,omitempty"`
	// LastColumn is the greatest id that a column has had.
	LastColumn int `json:"last_column,omitempty"`
	// Pins are the fields of an event table that SQL sees as a given type.
	Pins []Pin `json:"pins,omitempty"`
	// SortBy lists the fields, as fragments name them, that order compacted rows before time does.
	SortBy []string `json:"sort_by,omitempty"`
	// Retention is replaced, and never changed, in a Clone.
	Retention Retention `json:"retention,omitzero"`
	// Archive says that every event is also to go to the archive.
	Archive bool `json:"archive,omitempty"`
	// Rules are in the order in which they are tried. LastRule is the greatest id that one has had.
	Rules    []Rule `json:"rules,omitempty"`
	LastRule int    `json:"last_rule,omitempty"`
	Quota    Quota  `json:"quota,omitzero"`
	// Dedupe is for an event table.
	Dedupe Dedupe `json:"dedupe,omitzero"`
	// Aggregate is set for an aggregate table, and with Rollup for a rollup. Both are replaced, and never changed, in a Clone.
	Aggregate *Aggregate `json:"aggregate,omitempty"`
	Rollup    *Rollup    `json:"rollup,omitempty"`
	// Rollups names those whose source this is. So making one redefines it, and no write can then miss it.
	Rollups []string `json:"rollups,omitempty"`
	// View is the query of a view, which has no rows of its own.
	View string `json:"view,omitempty"`
}

// Kind says what a table is.
type Kind string

// The kinds of table.
const (
	Events       Kind = "events"
	Declared     Kind = "declared"
	View         Kind = "view"
	Materialized Kind = "materialized view"
	Index        Kind = "index"
)

// Kind returns what the definition makes.
func (d *Definition) Kind() Kind {
	switch {
	case d.View != "":
		return View
	case d.Rollup != nil && d.Rollup.Query == "":
		return Index
	case d.Rollup != nil:
		return Materialized
	case len(d.Columns) > 0:
		return Declared
	}
	return Events
}

// A Column is one column of a declared table.
type Column struct {
	ID   int    `json:"id"` // from 1, and never reused within the table
	Name string `json:"name"`
	// Field is its name in fragments, which never changes and is no other column's.
	Field string `json:"field"`
	SQLType
	NotNull bool     `json:"not_null,omitempty"`
	Default *Default `json:"default,omitempty"`
}

// An SQLType is a type as it was declared.
type SQLType struct {
	Type column.Type `json:"type"`
	// TypeName is the name in PostgreSQL's pg_type, such as int4 or varchar; or sketch.
	TypeName string `json:"type_name"`
	// Modifiers are the length of a varchar, the precision and scale of a numeric, or the decimals of a time.
	Modifiers []int `json:"modifiers,omitempty"`
}

// A Default is the value of a column that a row leaves out.
type Default struct {
	SQL string `json:"sql"` // as it is shown
	// Now says that it is the time of the write. Otherwise it is Value, in the layout of column.Mixed.
	Now   bool   `json:"now,omitempty"`
	Value []byte `json:"value,omitempty"`
}

// A Pin fixes the type under which SQL sees a field.
type Pin struct {
	Field string      `json:"field"`
	Type  column.Type `json:"type"`
}

var spelledOut = map[string]string{"int2": "smallint", "int4": "integer", "float4": "real", "varchar": "varchar"}

// Declaration returns the type as CREATE TABLE takes it.
func (t SQLType) Declaration() string {
	name, ok := spelledOut[t.TypeName]
	if !ok {
		name = t.Type.String()
	}
	if len(t.Modifiers) == 0 {
		return name
	}
	return name + "(" + strings.ReplaceAll(strings.Trim(fmt.Sprint(t.Modifiers), "[]"), " ", ",") + ")"
}

// IsTime reports whether the column holds its rows' event time, by which fragments are pruned.
func (c *Column) IsTime() bool { return c.Field == column.TimeName }

// AddColumn gives a column its id and its field, and appends it. The definition must be a Clone.
func (d *Definition) AddColumn(c Column) {
	d.LastColumn++
	if c.ID = d.LastColumn; c.Field == "" {
		c.Field = fmt.Sprintf("%s#%d", c.Name, c.ID)
	}
	d.Columns = append(d.Columns, c)
}

// Clone returns a copy whose lists may be changed.
func (d Definition) Clone() Definition {
	d.Columns, d.Pins, d.SortBy = slices.Clone(d.Columns), slices.Clone(d.Pins), slices.Clone(d.SortBy)
	d.Rules = slices.Clone(d.Rules)
	d.Rollups = slices.Clone(d.Rollups)
	return d
}

// ColumnNames lists the names of a declared table's columns.
func (d *Definition) ColumnNames() []string {
	names := make([]string, len(d.Columns))
	for i := range names {
		names[i] = d.Columns[i].Name
	}
	return names
}

// SortNames returns SortBy as SQL names the fields.
func (d *Definition) SortNames() []string {
	names := []string{}
	for _, field := range d.SortBy {
		if name := d.NameOf(field); name != "" {
			names = append(names, name)
		}
	}
	return names
}

// NameOf returns what SQL calls a field of the table's fragments, or "" if its column has been dropped.
func (d *Definition) NameOf(field string) string {
	if d.Kind() == Events {
		return field
	} else if i := slices.IndexFunc(d.Columns, func(c Column) bool { return c.Field == field }); i >= 0 {
		return d.Columns[i].Name
	}
	return ""
}
