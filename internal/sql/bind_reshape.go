package sql

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/sqlc-dev/oliphant/ast"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/function"
	"github.com/varve-db/varve/internal/schema"
)

// Retype gives columns of an aggregate table types for which its rows have to be copied.
type Retype struct {
	Table      schema.Table
	Definition *schema.Definition
	// Columns are the new forms of those whose values are converted.
	Columns []schema.Column
	// Rollups are those that read any of them.
	Rollups  []Redefinition
	Warnings []string
}

func (*Retype) isCommand() {}

// Tag names the command as PostgreSQL does.
func (*Retype) Tag() string { return "ALTER TABLE" }

// dropFromLayout takes a column out of an aggregate table's keys or values.
func (b *binder) dropFromLayout(d *schema.Definition, c schema.Column, at int) {
	layout := *d.Aggregate
	layout.Values = slices.DeleteFunc(slices.Clone(layout.Values), func(v schema.Folded) bool { return v.Field == c.Field })
	if layout.Keys = slices.DeleteFunc(slices.Clone(layout.Keys), func(field string) bool { return field == c.Field }); len(layout.Keys) == 0 {
		b.fail(at, "invalid_definition", "%s is the table's only key; a materialized view without GROUP BY keeps totals", fault.Quote(c.Name))
	}
	d.Aggregate = &layout
}

// changeType applies ALTER COLUMN TYPE to an aggregate table's definition.
func (b *binder) changeType(d *schema.Definition, given *ast.ColumnDef, token int) {
	n, at := b.alteredName(token, false)
	b.refuse(given.RawDefault != nil, "ALTER COLUMN TYPE with USING", at)
	b.refuse(given.CollClause != nil, "ALTER COLUMN TYPE with COLLATE", at)
	c := &d.Columns[b.columnOf(d, n, at)]
	from, to, fold := c.Type, b.columnType(given.TypeName), d.Aggregate.FoldOf(c.Field)
	alike := from == to.Type || from.IsNumber() && to.Type.IsNumber() || isTimeType(from) && isTimeType(to.Type)
	switch c.SQLType = to; {
	case fold == "" && slices.Contains(d.Aggregate.Keys, c.Field) && !isKeyType(to.Type):
		b.fail(at, "invalid_definition", "%s is in the key, and a key cannot be %v", fault.Quote(c.Name), to.Type)
	case !alike && fold != "" && fold != schema.Last:
		b.fail(at, "type_mismatch", "the values of %s have been combined by %s as %v, which does not hold for %v; add another column", fault.Quote(c.Name), fold, from, to.Type)
	case !alike && (from != column.Text && to.Type != column.Text || to.Type == column.HLL):
		b.fail(at, "type_mismatch", "%s is %v, which cannot become %v", fault.Quote(c.Name), from, to.Type)
	case from != to.Type && (from == column.Time || to.Type == column.Time) && b.zone() != nil:
		b.warn("%s is converted in UTC, whatever the session's time zone", fault.Quote(c.Name))
	}
	if c.Default == nil {
		return
	} else if c.Default.Now {
		b.refuse(!function.CanAssign(column.Time, c.Type), "a default of now() for that type", at)
		return
	}
	value, err := new(function.Assigner).Assign(column.Untag(c.Default.Value), &c.SQLType)
	if err != nil {
		b.fail(at, "type_mismatch", "the default of %s does not fit the type (%v); DROP DEFAULT first", fault.Quote(c.Name), err)
	}
	c.Default = defaultOf(c, value)
}

// widens reports whether each value of a type is, as it is stored, one of another.
func widens(from, to schema.SQLType) bool {
	narrowFirst := []string{"int2", "int4", "int8", "float4", "float8"}
	switch {
	case from.Type != to.Type || slices.Index(narrowFirst, from.TypeName) > slices.Index(narrowFirst, to.TypeName):
		return false
	case len(to.Modifiers) == 0:
		return true
	}
	return len(from.Modifiers) == len(to.Modifiers) && from.Modifiers[0] <= to.Modifiers[0] && slices.Equal(from.Modifiers[1:], to.Modifiers[1:])
}

// reshape completes an ALTER TABLE with what it asks of the table's rows and rollups.
func (b *binder) reshape(d *Define, stmt *ast.AlterTableStmt) Command {
	if d.Definition == nil || d.Table.Rollup != nil {
		return d
	}
	c := &Retype{Table: d.Table, Definition: d.Definition, Warnings: d.Warnings}
	for _, now := range d.Definition.Columns {
		if slices.ContainsFunc(d.Table.Columns, func(old schema.Column) bool { return old.ID == now.ID && !widens(old.SQLType, now.SQLType) }) {
			c.Columns = append(c.Columns, now)
		}
	}
	if a := d.Definition.Aggregate; a != nil {
		first := d.Definition.Columns[slices.IndexFunc(d.Definition.Columns, func(c schema.Column) bool { return c.Field == a.Keys[0] })]
		isAnother := first.Field != d.Table.Aggregate.Keys[0]
		if isAnother || len(c.Columns) > 0 && !isTimeType(first.Type) {
			b.checkTimeless(d.Table)
		}
		if isAnother { // what has been lost is no longer all before one time
			hasView := slices.ContainsFunc(b.Tables, func(t schema.Table) bool {
				return t.Kind() == schema.Materialized && slices.Contains(d.Definition.Rollups, t.Name)
			})
			if d.State = new(d.Table.State); d.State.Eroded != nil && hasView {
				*d.State = d.State.Erode(math.MaxInt64)
			} else {
				d.State.Eroded = nil
			}
		}
	}
	for _, table := range b.Tables {
		if slices.Contains(d.Definition.Rollups, table.Name) {
			b.reshapeRollup(d, c, table)
		}
	}
	if len(c.Columns) == 0 {
		return d
	} else if slices.ContainsFunc(stmt.Cmds, func(n *ast.Node) bool { return n.GetAlterTableCmd().Subtype != ast.AlterTableType_AT_AlterColumnType }) {
		b.fail(b.at, "unsupported", "a change of type that copies the table cannot be combined with other actions; give it an ALTER TABLE of its own")
	}
	return c
}

// checkTimeless refuses to give another first key to a table whose rows expire by the one that it has.
func (b *binder) checkTimeless(table schema.Table) {
	if table.Retention.Age.IsSet() || table.State.Cutoff != nil {
		b.fail(b.at, "invalid_definition", "the rows of %s expire by its first key, which that would change; RESET its retention and VACUUM it first", table.Name)
	}
}

func (b *binder) reshapeRollup(d *Define, c *Retype, table schema.Table) {
	next, reads := new(table.Clone()), func(string) bool { return true }
	if table.Kind() == schema.Materialized {
		view, err := b.after(d).BindView(table)
		b.check(err, b.at)
		reads = view.reads
		for _, pin := range slices.Concat(d.Table.Pins, d.Definition.Pins) {
			if reads(pin.Field) && slices.Contains(d.Table.Pins, pin) != slices.Contains(d.Definition.Pins, pin) {
				b.fail(b.at, "dependent_objects", "the view %s holds values of %s as they were read until now; drop it first, and create it again afterwards", table.Name, fault.Quote(pin.Field))
			}
		}
		if d.Table.Aggregate == nil {
			return
		}
		// Another of its keys may now be the bucket of time, which sorts first.
		layout, bound := *table.Aggregate, view.Layout()
		if layout.Keys, layout.Values, next.Aggregate = bound.Keys, bound.Values, &layout; !slices.Equal(layout.Keys, table.Aggregate.Keys) {
			if b.checkTimeless(table); len(c.Columns) == 0 {
				d.redefine(table).Aggregate = &layout
			}
		}
		b.checkView(next, view)
	}
	if slices.ContainsFunc(c.Columns, func(converted schema.Column) bool { return reads(converted.Field) }) {
		b.checkFilled(table)
		c.Rollups = append(c.Rollups, Redefinition{table, next})
	}
}

func (b *binder) checkFilled(rollup schema.Table) {
	if !rollup.IsReadable() {
		b.fail(b.at, "not_ready", "the %s %s is still being filled; try again when varve.rollups shows it ready, or drop it", rollup.Kind(), rollup.Name)
	}
}

// likelyFold returns, for the option aggregate, a function that suits a column.
func likelyFold(c schema.Column) string {
	fold := cmp.Or(map[column.Type]schema.Fold{column.Sketch: schema.SketchMerge, column.HLL: schema.HLLMerge}[c.Type], schema.Last)
	if c.Type.IsNumber() {
		fold = schema.Sum
	}
	return strings.ReplaceAll(string(fold)+"("+Spell(c.Name)+")", "'", "''")
}

// checkAdded refuses a new column of an aggregate table that has no function, and spells out the statement that gives it one.
func (b *binder) checkAdded(d *Define) {
	for _, c := range d.Definition.Columns {
		if a := d.Definition.Aggregate; a != nil && c.ID > d.Table.LastColumn && a.FoldOf(c.Field) == "" {
			option := likelyFold(c)
			b.fail(b.at, "invalid_definition", "%s is not in the key, so say how its values combine: ALTER TABLE %s ADD COLUMN %s %s, SET (aggregate = '%s'); "+
				"there are sum, min, max, last, sketch_merge and hll_merge", fault.Quote(c.Name), Spell(d.Table.Name), Spell(c.Name), c.Declaration(), option)
		}
	}
}
