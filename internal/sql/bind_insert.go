package sql

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/sqlc-dev/oliphant/ast"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/encoding"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/function"
	"github.com/varve-db/varve/internal/schema"
)

// Insert adds rows to a table. Each value is checked against its column as it comes.
type Insert struct {
	Table schema.Table
	// Columns names the column or field for each of the values of a row.
	Columns []string
	// The rows come from one of these two.
	Query  *Query
	Stream *Virtual
	// Cells, if it is not nil, has the types of the fields whose values come as text. That is read as the type, or else typed by its look, as a CSV cell is.
	Cells []column.Type

	Now  time.Time
	Zone *time.Location
	// Digest is the same for the same statement with the same parameters.
	Digest []byte
}

func (*Insert) isCommand() {}

// Tag names the command as PostgreSQL does.
func (*Insert) Tag() string { return "INSERT" }

func (b *binder) newInsert(table schema.Table, columns []string) *Insert {
	var spelled []byte
	for i, last := b.tokenAt(b.at), b.lastToken(); i <= last; i++ {
		spelled = encoding.AppendSized(spelled, b.spelling(i))
	}
	for _, value := range b.Params {
		spelled = encoding.AppendSized(spelled, value.AppendTagged(nil))
	}
	digest := sha256.Sum256(spelled)
	return &Insert{Table: table, Columns: columns, Now: b.Now, Zone: b.Zone, Digest: digest[:]}
}

// A target is a table that is inserted into, and the columns that get values.
type target struct {
	*table
	// columns has, for a field of an event table, only its name and the type that SQL sees.
	columns []*schema.Column
	named   map[string]bool
}

func (b *binder) target(v *ast.RangeVar) *target {
	at := int(v.Location)
	definition, err := b.findTable(b.tableName(v))
	if err != nil {
		b.check(fmt.Errorf("%w (CREATE TABLE makes one; with no columns, an event table)", err), at)
	} else if definition.Kind() == schema.View || definition.Rollup != nil {
		b.fail(at, "wrong_object_type", "%s is a view, and cannot be written to; write to the table that it reads", definition.Name)
	}
	b.checkChangeable(definition, at)
	return &target{table: b.openTable(definition, b.newRelation(new(scope), "", at)), named: map[string]bool{}}
}

func (t *target) add(n name, at int) {
	var c *schema.Column
	if definition := &t.scan.Table.Definition; t.isDeclared() {
		c = &definition.Columns[t.b.columnOf(definition, n, at)]
	} else {
		field, _ := t.b.fieldOf(t.table, n, at)
		c = &schema.Column{Name: field, SQLType: schema.SQLType{Type: t.field(field).Type}}
	}
	if t.named[c.Name] {
		t.b.fail(at, "duplicate_column", "the column %s is given twice", fault.Quote(c.Name))
	}
	t.columns, t.named[c.Name] = append(t.columns, c), true
}

func (t *target) insert() *Insert {
	var names []string
	for _, c := range t.columns {
		names = append(names, c.Name)
	}
	return t.b.newInsert(t.scan.Table, names)
}

// fit matches the columns to rows of some width. Without a list, a declared table's first columns are meant.
func (t *target) fit(width int, listed bool, at int) {
	if all := t.scan.Table.Columns; !listed && t.isDeclared() {
		for i := range min(width, len(all)) {
			t.columns = append(t.columns, &all[i])
		}
	}
	if width != len(t.columns) {
		t.b.fail(at, "syntax_error", "INSERT has %d values for %d columns", width, len(t.columns))
	}
}

func (b *binder) insert(stmt *ast.InsertStmt) Command {
	if stmt.OnConflictClause != nil {
		b.refuse(true, "ON CONFLICT", int(stmt.OnConflictClause.Location))
	} else if stmt.ReturningClause != nil {
		b.refuse(true, "RETURNING", b.keywordAt("RETURNING"))
	}
	b.refuse(stmt.Override > ast.OverridingKind_OVERRIDING_NOT_SET, "OVERRIDING", b.at)
	t := b.target(stmt.Relation)
	for _, node := range stmt.Cols {
		named := node.GetResTarget()
		b.refuse(slices.ContainsFunc(named.Indirection, func(part *ast.Node) bool { return part.GetString_() == nil }), "a subscript of a column to insert into", int(named.Location))
		t.add(joined(b.names(named.Location, 1+len(named.Indirection))), int(named.Location))
	}
	outer, source, listed := b.with(stmt.WithClause, nil), stmt.SelectStmt.GetSelectStmt(), len(stmt.Cols) > 0
	var root *Step
	switch {
	case source == nil: // DEFAULT VALUES
		root = project(Source{}, nil)
	case len(source.ValuesLists) > 0 && source.WithClause == nil && source.SortClause == nil && source.LimitCount == nil && source.LimitOffset == nil && source.LockingClause == nil:
		root = b.insertedValues(t, listed, source.ValuesLists, &scope{outer: outer})
	default:
		root = b.insertedRows(t, listed, source, outer)
	}
	insert := t.insert()
	insert.Query = &Query{Root: b.useRollups(b.rewrite(root)), Warnings: b.warnings}
	for i, kind := range insert.Query.Root.Types() {
		insert.Query.Headings = append(insert.Query.Headings, column.Heading{Name: insert.Columns[i], Type: kind})
	}
	return insert
}

// insertedValues converts each value on its own, since those of one column need have no type in common.
func (b *binder) insertedValues(t *target, listed bool, lists []*ast.Node, s *scope) *Step {
	first := lists[0].GetList().Items
	if !listed && !t.isDeclared() {
		b.fail(b.position(first[0]), "syntax_error", "the fields of an event table have no order; name them, as in INSERT INTO t (a, b) VALUES (1, 2)")
	}
	t.fit(len(first), listed, b.position(first[0]))
	rows := make([][]*Expr, len(lists))
	for i, list := range lists {
		nodes, where := list.GetList().Items, fmt.Sprint("row ", i+1)
		if len(nodes) != len(first) {
			b.fail(b.position(nodes[0]), "syntax_error", "%s has %d values for %d columns", where, len(nodes), len(first))
		}
		for j, node := range nodes {
			c := t.columns[j]
			var e *Expr
			if node.GetSetToDefault() != nil {
				value, err := function.DefaultOf(c, b.Now, b.Zone)
				b.check(err, b.position(node))
				e = constant(c.Type, value)
			} else {
				e = b.plain(b.expr(s, node), "VALUES")
			}
			if t.isDeclared() {
				e = b.assigned(e, c, where)
			} else {
				e = b.asField(e, c)
				e = b.call(function.Sent(e.Type), e)
			}
			rows[i] = append(rows[i], e)
		}
	}
	var outputs []output
	for i, e := range rows[0] {
		outputs = append(outputs, output{t.columns[i].Name, null(e.Type)})
	}
	return project(sourceOf(rows), columnsOf(outputs))
}

// asField gives a quoted literal or a parameter the type that its field has, if it can be read as that, so that the field stays of one type.
func (b *binder) asField(e *Expr, field *schema.Column) *Expr {
	if n, err := strconv.ParseInt(column.View(e.Value.Bytes), 10, 64); err == nil && e.Type == column.Unknown && field.Type == column.Float && (n > 1<<53 || n < -1<<53) {
		return b.convert(e, column.Int) // a field of floats also takes integers, and this one would be rounded
	} else if e.Type == column.Unknown && field.Type != column.Mixed && (field.Type != column.Numeric || e.Value.IsNull()) {
		_ = attempt(func() { e = b.convert(e, field.Type) }) // or else it is text
	}
	return b.typed(e)
}

func (b *binder) insertedRows(t *target, listed bool, stmt *ast.SelectStmt, outer *scope) *Step {
	step, outputs := b.selectStmt(stmt, outer)
	for i := 0; !listed && !t.isDeclared() && i < len(outputs); i++ {
		if outputs[i].name == "?column?" {
			b.fail(outputs[i].expr.at, "syntax_error", "the fields of an event table have no order; name this one with AS")
		}
		t.add(name{outputs[i].name, true}, outputs[i].expr.at)
	}
	t.fit(len(outputs), listed, b.at)
	for i, out := range outputs {
		switch c := t.columns[i]; {
		case out.expr.Type == column.Unknown && t.isDeclared():
			step.Exprs[i] = b.assigned(out.expr, c, "row 1")
		case out.expr.Type == column.Unknown:
			step.Exprs[i] = b.asField(out.expr, c)
		case t.isDeclared():
			if err := attempt(func() { b.checkAssignable(out.expr, c) }); err != nil {
				b.check(fmt.Errorf("column %s: %w", fault.Quote(c.Name), err), b.at)
			}
		}
	}
	return step
}

// insertInto binds the insertion of rows that are not a query's. Without names, the columns are all of a declared table's.
// The source may give each as the type that is wanted, or as text. That of a new field is Unknown.
func (b *binder) insertInto(relation *ast.RangeVar, columns []name, source func(wanted []column.Heading) *Virtual) Command {
	t, at := b.target(relation), int(relation.Location)
	for _, n := range columns {
		t.add(n, at)
	}
	if len(columns) == 0 && !t.isDeclared() {
		b.fail(at, "syntax_error", "the fields of an event table have no order; name them, as in COPY t (a, b) FROM STDIN, or use varve load, which reads a header")
	} else if len(columns) == 0 {
		for _, text := range t.names() {
			t.add(name{text, true}, at)
		}
	}
	insert := t.insert()
	var wanted []column.Heading
	for _, c := range t.columns {
		h := column.Heading{Name: c.Name, Type: c.Type}
		if c.Type == column.Mixed && t.fields.Find(c.Name) == nil {
			h.Type = column.Unknown
		}
		wanted, insert.Cells = append(wanted, h), append(insert.Cells, c.Type)
	}
	insert.Stream = source(wanted)
	return insert
}
