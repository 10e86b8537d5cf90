package sql

import (
	"strings"

	"github.com/sqlc-dev/oliphant/ast"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/function"
	"github.com/varve-db/varve/internal/schema"
)

// A table is an event table or a declared one in a FROM clause. Its scan reads the fields that the query names.
type table struct {
	b       *binder
	scan    *Scan
	fields  *schema.Fields
	scanned map[string]int // the place of each stored name in the scan's columns
	// fixed has the declared columns, or the pinned fields, by name.
	fixed map[string]*schema.Column
	// columnAt returns the expression for a place in the scan's columns.
	columnAt func(index int, name string, t column.Type, field *schema.Field) *Expr
}

var hiddenNames = []string{column.EventName, column.VersionName, column.WeightName}

func (b *binder) openTable(definition schema.Table, r *relation) *table {
	fields, err := b.fieldsOf(definition)
	b.check(err, -1)
	t := &table{b: b, fields: fields, scanned: map[string]int{}, fixed: map[string]*schema.Column{}, columnAt: r.column,
		scan: &Scan{Table: definition, Times: schema.Everything(), Versions: schema.Everything()}}
	if t.scan.Times.Low = definition.State.Earliest(); b.Version != Latest {
		t.scan.Versions.High = b.Version
	}
	b.hasRollups = b.hasRollups || definition.Aggregate != nil || len(definition.Rollups) > 0
	for i := range definition.Columns {
		t.fixed[definition.Columns[i].Name] = &definition.Columns[i]
	}
	for _, pin := range definition.Pins {
		t.fixed[pin.Field] = &schema.Column{SQLType: schema.SQLType{Type: pin.Type}}
	}
	return t
}

func (t *table) isDeclared() bool { return t.scan.Table.Kind() == schema.Declared }

// place returns where a stored name is among the scan's columns, which it is then to read.
func (t *table) place(stored string, kind column.Type) int {
	index, ok := t.scanned[stored]
	if !ok {
		index, t.scanned[stored] = len(t.scan.Columns), len(t.scan.Columns)
		t.scan.Columns = append(t.scan.Columns, column.Heading{Name: stored, Type: kind})
	}
	return index
}

// column returns a column of the table that is stored under its own name.
func (t *table) column(name string, kind column.Type, field *schema.Field) *Expr {
	return t.columnAt(t.place(name, kind), name, kind, field)
}

// field returns the table's field with exactly this name, whether or not the table lists it.
func (t *table) field(name string) *Expr {
	t.b.asks.note(name)
	listed := t.fields.Find(name)
	switch fixed := t.fixed[name]; {
	case t.isDeclared():
		return t.declared(name, fixed)
	case fixed != nil:
		return t.pinned(name, listed, fixed.Type)
	case name == column.TimeName:
		return t.column(name, column.Time, nil)
	case name == column.VersionName:
		return t.column(name, column.Int, nil)
	case name == column.EventName:
		return t.column(name, column.JSON, nil)
	case name == column.WeightName:
		kind := column.Int
		if listed != nil && listed.Kinds.Has(column.Float) {
			kind = column.Float
		}
		return finish(&Expr{Op: Coalesce, Type: kind, Args: []*Expr{t.column(name, kind, nil), constant(kind, column.Of(kind, column.IntValue(1)).Value(0))}})
	case listed == nil:
		return t.column(name, column.Mixed, &schema.Field{Name: name})
	}
	return t.column(name, listed.Type(), listed)
}

// declared is field for a declared table. Its fragments may hold more than its columns: a time, and dropped columns.
func (t *table) declared(name string, c *schema.Column) *Expr {
	switch {
	case c != nil:
		return t.columnAt(t.place(c.Field, c.Type), name, c.Type, nil)
	case name == column.VersionName:
		return t.column(name, column.Int, nil)
	case name == column.WeightName:
		return literal(column.IntValue(1))
	case name == column.EventName && t.b.ofRollup:
		t.b.refuseObject(name)
	case name == column.EventName:
		var values []*Expr
		for _, name := range t.names() {
			values = append(values, t.field(name))
		}
		return t.b.call(function.Record(t.names()), values...)
	}
	return null(column.Mixed)
}

// pinned reads a field as a type. If it has held no other, that costs nothing.
func (t *table) pinned(name string, listed *schema.Field, to column.Type) *Expr {
	from := column.Mixed
	if listed != nil {
		from = listed.Type()
	}
	if from == to || from == column.Int && to == column.Float {
		return t.column(name, to, nil)
	} else if from == column.Float && (to == column.Int || to == column.Numeric) { // as a float, a long integer would be rounded
		from = column.Mixed
	}
	return t.b.call(function.Pinned(from, to), t.column(name, from, nil))
}

// names lists what * stands for.
func (t *table) names() []string {
	if t.isDeclared() {
		return t.scan.Table.ColumnNames()
	}
	names := []string{column.TimeName}
	for _, f := range t.fields.List {
		if f.Name != column.WeightName {
			names = append(names, f.Name)
		}
	}
	for _, pin := range t.scan.Table.Pins {
		if t.fields.Find(pin.Field) == nil {
			names = append(names, pin.Field)
		}
	}
	return names
}

// lookUp returns the fields that a name could mean.
func (t *table) lookUp(b *binder, n name) (found []output) {
	if b.events != nil {
		return t.lookUpAny(n)
	} else if t.fields.Find(n.text) != nil || t.fixed[n.text] != nil || n.text == column.TimeName && !t.isDeclared() {
		return []output{{n.text, t.field(n.text)}}
	}
	n.quoted = n.quoted || b.hasExactNames()
	names := append(t.names(), hiddenNames...)
	b.spend(len(names)*stepsPerName, b.at)
	for _, i := range n.among(names) {
		found = append(found, output{names[i], t.field(names[i])})
	}
	return found
}

func (b *binder) table(v *ast.RangeVar) schema.Table {
	table, err := b.findTable(b.tableName(v))
	b.check(err, int(v.Location))
	return table
}

func (b *binder) tableName(v *ast.RangeVar) []name {
	return b.names(v.Location, int(1+column.Bit(v.Schemaname != "")+column.Bit(v.Catalogname != "")))
}

// findTable takes a dotted name as one, less the schema public.
func (b *binder) findTable(parts []name) (schema.Table, error) {
	if table, found := b.findExcluded(parts); found {
		return table, nil
	} else if len(parts) > 1 && strings.EqualFold(parts[0].text, "public") {
		parts = parts[1:]
	}
	wanted, names := joined(parts), make([]string, len(b.Tables))
	for i, t := range b.Tables {
		names[i] = t.Name
	}
	found := wanted.among(names)
	if len(found) != 1 {
		return schema.Table{}, fault.NotFound.New("unknown_table", "no table %s%s", fault.Quote(wanted.text), suggest(wanted.text, names))
	}
	return b.Tables[found[0]], nil
}

// Headings returns the columns that SELECT * gives for a table or a view.
func (e *Env) Headings(definition schema.Table) (headings []column.Heading, err error) {
	err = attempt(func() {
		b := &binder{source: new(source), Env: *e}
		b.Params, b.ParamTypes = nil, nil
		var outputs []output
		if definition.Kind() == schema.View {
			_, outputs = b.view(definition, -1)
		} else if definition.Rollup != nil {
			b.Version, definition.State.Built = Latest, true
			_, outputs = b.folded(definition, -1)
		} else {
			r := b.newRelation(new(scope), definition.Name, -1)
			r.table = b.openTable(definition, r)
			outputs = r.all()
		}
		for _, out := range outputs {
			headings = append(headings, column.Heading{Name: out.name, Type: out.expr.Type})
		}
	})
	return headings, err
}
