package sql

import (
	"slices"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/function"
	"github.com/varve-db/varve/internal/schema"
)

// A view's rows were computed under the types that its source's fields had when they came. These refuse those that would be other rows now.
// Pins need no check: ALTER TABLE refuses to change that of a field which a view reads.

// readAs returns the kinds that one of the view's fields lists.
func (m *substitution) readAs(entry string) column.Kinds {
	if listed := m.folder.fields.Find(entry); listed != nil {
		return listed.Kinds | listed.Perhaps
	}
	return 0
}

// readFloats reports whether a column that is now mixed was once read as floats, which its integers then became.
func (m *substitution) readFloats(e *Expr) bool {
	return e.Type == column.Mixed && m.readAs(schema.SourceTypeName(m.view.Scan.Columns[e.Index].Name)).Has(column.Float)
}

// checkTypes vets an expression of the view. With mayWiden, a field may have had narrower types.
func (m *substitution) checkTypes(e *Expr, mayWiden bool) {
	e.each(func(part *Expr) {
		if part.mayFail() {
			m.reject("it has NULL where %s fails", part.describe())
		} else if part.Op == Column && !mayWiden {
			if c := m.view.Scan.Columns[part.Index]; m.readAs(schema.SourceTypeName(c.Name))&^c.Type.Kind() != 0 || m.hasGained(part, e) {
				m.reject("%s has changed its type since it was filled", part.describe())
			}
		} else if part != e && (part.Op == Case || part.Op == Coalesce || part.Calls("greatest") || part.Calls("least")) {
			m.checkChoice(part, e)
		}
	})
}

func (m *substitution) lacked(field *Expr) column.Kinds {
	return m.readAs(schema.LackedName(m.view.Scan.Columns[field.Index].Name))
}

// hasGained reports whether a mixed field now has a kind that changes how an expression is bound: its first number, or its first float if it is divided.
func (m *substitution) hasGained(field, whole *Expr) bool {
	lacked := m.lacked(field)
	return field.field != nil && lacked.Has(column.Float) &&
		(lacked.Has(column.Int) && hasHeldNumbers(field.field) || field.field.Kinds.Has(column.Float) && whole.anyPart(divides))
}

// checkChoice vets a choice among values inside an expression. A field that was absent made it mixed, and so changed how the others were
// treated. If those are constants, that shows only in a division or in the order of texts.
func (m *substitution) checkChoice(choice, whole *Expr) {
	values := slices.DeleteFunc(slices.Clone(choice.Args), func(arg *Expr) bool { return arg.Type == column.Bool || arg.Op == Constant && arg.Value.IsNull() })
	wasAbsent := func(e *Expr) bool {
		return e.Op == Column && m.lacked(e).Has(column.Unknown) && (e.field == nil || e.field.Kinds != 0)
	}
	ordersTexts := func(e *Expr) bool {
		return slices.ContainsFunc([]string{"<", "<=", ">", ">="}, e.Calls) && e.Args[0].Type == column.Text
	}
	fields := slices.DeleteFunc(slices.Clone(values), func(arg *Expr) bool { return arg.Op == Constant })
	if (len(fields) > 1 || len(values) > 1 && (whole.anyPart(divides) || whole.anyPart(ordersTexts))) &&
		slices.ContainsFunc(fields, func(e *Expr) bool { return e.anyPart(wasAbsent) }) {
		m.reject("a field of %s was absent when some of it was filled", choice.describe())
	}
}

func divides(e *Expr) bool { return e.Calls("/") }

// mayFail reports whether e is a call that ordinary values make fail, as a query then must. The view has NULL there.
func (e *Expr) mayFail() bool {
	switch {
	case e.Op != Call:
		return false
	case e.Calls("/") || e.Calls("%"):
		return e.Args[1].Op != Constant && e.Args[1].Op != Case // as nullif is
	}
	return e.Func.PlainName() == function.CastName && e.Args[0].Type == column.Text && e.Type != column.Text && e.Type != column.Mixed
}

// checkState vets a state of the view.
func (m *substitution) checkState(state State) {
	a := state.Aggregate
	for _, arg := range a.Args {
		// Sums and sketches take a field's numbers, whatever else it holds. Extremes are of its numbers only once it has held some.
		isExtreme := state.Fold == schema.Min || state.Fold == schema.Max
		held := m.readAs(state.Field)
		m.checkTypes(arg, isBare(arg) && (!isExtreme || held&^(column.Int.Kind()|column.Float.Kind()) == 0))
		if a.Type != column.Mixed {
			continue
		}
		// In a mixed field a result is an integer or a float as its values were, which a merge of both forgets.
		wereFloats := isBare(arg) && m.readAs(schema.SourceTypeName(m.view.Scan.Columns[arg.Only].Name)).Has(column.Float)
		if held&^(column.Int.Kind()|column.Numeric.Kind()) != 0 && (held != column.Float.Kind() || wereFloats) {
			m.reject("%s has values of several types", a.describe())
		}
	}
	for _, e := range a.Where {
		m.checkTypes(e, e.Calls(function.NotName) && e.Args[0].Calls(function.IsNullName) && isBare(e.Args[0].Args[0]))
	}
}

// isBare reports whether e is a field, or the number in one.
func isBare(e *Expr) bool {
	if e.Op == Call && slices.Contains([]string{function.NumberName, function.CastName, function.TryCastName}, e.Func.Name) && (e.Type == column.Float || e.Calls(function.NumberName)) {
		e = e.Args[0]
	}
	return e.Op == Column
}
