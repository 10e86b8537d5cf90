package sql

import (
	"slices"

	"github.com/sqlc-dev/oliphant/ast"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/schema"
)

// An output is one column of a SELECT.
type output struct {
	name string
	expr *Expr
}

// A scope is the source of a SELECT: a table, a subquery, or nothing.
type scope struct {
	alias string

	scan    *Scan
	fields  *schema.Fields
	scanned map[string]int // the place of each name in the scan's columns

	input   *Step
	outputs []output
	named   map[string][]output

	windows []*ast.Node // the SELECT's WINDOW clause
}

var hiddenNames = []string{column.EventName, column.VersionName, column.WeightName}

func (b *binder) from(items []*ast.Node) *scope {
	if len(items) == 0 {
		return new(scope)
	}
	b.refuse(len(items) > 1, "JOIN (several tables in FROM)", b.position(items[len(items)-1]))
	switch item := items[0].Node.(type) {
	case *ast.Node_RangeVar:
		return b.tableScope(item.RangeVar)
	case *ast.Node_RangeSubselect:
		return b.subqueryScope(item.RangeSubselect)
	}
	b.refuse(true, featureName(items[0]), b.position(items[0]))
	return nil
}

func (b *binder) tableScope(v *ast.RangeVar) *scope {
	b.refuse(len(v.Alias.GetColnames()) > 0, "renaming a table's columns", int(v.Location))
	table := b.table(v)
	fields, err := b.Fields(table)
	b.check(err, -1)
	s := &scope{alias: table.Name, fields: fields, scanned: map[string]int{},
		scan: &Scan{Table: table, Times: schema.Everything(), Versions: schema.Everything()}}
	if b.Version != Latest {
		s.scan.Versions.High = b.Version
	}
	if v.Alias != nil {
		s.alias = v.Alias.Aliasname
	}
	return s
}

func (b *binder) subqueryScope(sub *ast.RangeSubselect) *scope {
	b.refuse(sub.Lateral, "LATERAL", b.position(sub.Subquery))
	s := &scope{alias: sub.Alias.GetAliasname(), named: map[string][]output{}}
	s.input, s.outputs = b.selectStmt(sub.Subquery.GetSelectStmt())
	if len(sub.Alias.GetColnames()) > len(s.outputs) {
		b.fail(b.position(sub.Subquery), "syntax_error", "%s has %d columns, but more names are given", s.alias, len(s.outputs))
	}
	for i, renamed := range sub.Alias.GetColnames() {
		s.outputs[i].name = renamed.GetString_().Sval
	}
	for i, out := range s.outputs {
		s.outputs[i].expr = finish(&Expr{Op: Column, Type: out.expr.Type, Index: i, name: quoted(out.name), field: out.expr.field})
		s.named[out.name] = append(s.named[out.name], s.outputs[i])
	}
	return s
}

// column returns a column of the table, which the scan is then to read.
func (s *scope) column(name string, t column.Type, field *schema.Field) *Expr {
	index, ok := s.scanned[name]
	if !ok {
		index, s.scanned[name] = len(s.scan.Columns), len(s.scan.Columns)
		s.scan.Columns = append(s.scan.Columns, column.Heading{Name: name, Type: t})
	}
	return finish(&Expr{Op: Column, Type: t, Index: index, name: quoted(name), field: field})
}

// field returns the table's field with exactly this name, whether or not the table lists it.
func (s *scope) field(name string) *Expr {
	listed := s.fields.Find(name)
	switch {
	case name == column.TimeName:
		return s.column(name, column.Time, nil)
	case name == column.VersionName:
		return s.column(name, column.Int, nil)
	case name == column.EventName:
		return s.column(name, column.JSON, nil)
	case name == column.WeightName:
		t := column.Int
		if listed != nil && listed.Kinds.Has(column.Float) {
			t = column.Float
		}
		return finish(&Expr{Op: Coalesce, Type: t, Args: []*Expr{s.column(name, t, nil), constant(t, column.Of(t, column.IntValue(1)).Value(0))}})
	case listed == nil:
		return s.column(name, column.Mixed, &schema.Field{Name: name})
	}
	return s.column(name, listed.Type(), listed)
}

// names lists what * stands for.
func (s *scope) names() (names []string) {
	if s.scan != nil {
		names = append(names, column.TimeName)
		for _, f := range s.fields.List {
			if f.Name != column.WeightName {
				names = append(names, f.Name)
			}
		}
	}
	for _, out := range s.outputs {
		names = append(names, out.name)
	}
	return names
}

func (s *scope) all() []output {
	if s.scan == nil {
		return s.outputs
	}
	var all []output
	for _, name := range s.names() {
		all = append(all, output{name, s.field(name)})
	}
	return all
}

// lookUp returns the columns that a name could mean.
func (b *binder) lookUp(s *scope, n name) (found []output) {
	if found = s.named[n.text]; found != nil {
		b.spend(len(found)*stepsPerName, b.at)
		return found
	}
	if s.scan == nil {
		b.spend(len(s.outputs)*stepsPerName, b.at)
		for _, i := range n.among(s.names()) {
			found = append(found, s.outputs[i])
		}
		return found
	}
	if s.fields.Find(n.text) != nil || n.text == column.TimeName {
		return []output{{n.text, s.field(n.text)}}
	}
	names := append(s.names(), hiddenNames...)
	b.spend(len(names)*stepsPerName, b.at)
	for _, i := range n.among(names) {
		found = append(found, output{names[i], s.field(names[i])})
	}
	return found
}

// resolve returns the columns that a dotted name could mean. The source's alias wins over a prefix.
func (b *binder) resolve(s *scope, parts []name) []output {
	if len(parts) > 1 && parts[0].is(s.alias) {
		if found := b.lookUp(s, joined(parts[1:])); found != nil {
			return found
		}
	}
	return b.lookUp(s, joined(parts))
}

func (b *binder) columnRef(s *scope, parts []name, at int) output {
	found := b.resolve(s, parts)
	if len(found) > 1 && slices.ContainsFunc(found, func(o output) bool { return o.expr.ID != found[0].expr.ID }) {
		b.fail(at, "ambiguous_field", "%s could be %s or %s; put the one that you mean in double quotes, or give them other names",
			fault.Quote(joined(parts).text), fault.Quote(found[0].name), fault.Quote(found[1].name))
	}
	if len(found) > 0 {
		located := *found[0].expr
		located.at = at
		return output{found[0].name, &located}
	}
	if len(parts) > 1 && parts[0].is(s.alias) {
		parts = parts[1:]
	}
	wanted, where := joined(parts), ""
	help := suggest(wanted.text, s.names())
	if s.scan != nil {
		where = " in " + s.scan.Table.Name
	}
	switch {
	case s.scan != nil && s.fields.Overflowed():
		help += " (the table has more fields than it lists; field('name') reads any of them)"
	case help == "" && wanted.quoted:
		help = "; if that is meant as text, put it in single quotes"
	}
	b.fail(at, "unknown_field", "no field %s%s%s", fault.Quote(wanted.text), where, help)
	return output{}
}
