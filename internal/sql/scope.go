package sql

import (
	"cmp"
	"slices"

	"github.com/sqlc-dev/oliphant/ast"

	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/function"
)

// An output is one column of a SELECT.
type output struct {
	name string
	expr *Expr
}

// A scope is what the names in a query can mean. One that has only ctes stands for a WITH clause.
type scope struct {
	outer *scope
	ctes  []*cte

	from    *relation // nil without FROM
	sources int       // how many of its relations have a number
	// qualify says that there are several, so that EXPLAIN should say which a column is from.
	qualify bool
	windows []*ast.Node // the SELECT's WINDOW clause

	subqueries map[wording]output
}

// A capture is a value of one scope that a query inside it uses.
type capture struct {
	owner *scope
	expr  *Expr
}

// capture returns the Outer that stands for an expression of a scope.
func (b *binder) capture(owner *scope, e *Expr) *Expr {
	if e.Op == Constant {
		return e
	}
	b.spend(len(b.captures), e.at)
	index := slices.IndexFunc(b.captures, func(c capture) bool { return c.owner == owner && c.expr.equals(e) })
	if index < 0 {
		index, b.captures = len(b.captures), append(b.captures, capture{owner, e})
	}
	return outerValue(index, e)
}

func outerValue(index int, e *Expr) *Expr {
	return finish(&Expr{Op: Outer, Type: e.Type, Index: index, name: e.describe(), field: e.field, fractional: e.fractional, at: e.at})
}

// resolve returns the columns that a dotted name could mean, in the nearest scope that has any.
func (b *binder) resolve(s *scope, parts []name) []output {
	for _, find := range []func(*relation, []name) []output{b.findColumn, b.findObject} {
		for owner := s; owner != nil; owner = owner.outer {
			if owner.from == nil {
				continue
			} else if found := find(owner.from, parts); len(found) > 0 {
				return b.seenFrom(s, owner, found)
			} else if r, rest := qualifier(owner.from, parts); r != nil && len(rest) > 0 {
				break // the alias hides any further out
			}
		}
	}
	return nil
}

// seenFrom returns some columns of a scope as they are read by itself, or by one inside it.
func (b *binder) seenFrom(s, owner *scope, outputs []output) []output {
	outputs = slices.Clone(outputs)
	for i := 0; owner != s && i < len(outputs); i++ {
		outputs[i].expr = b.capture(owner, outputs[i].expr)
	}
	return outputs
}

// qualifier returns the relation that a dotted name starts with, and the rest of the name.
func qualifier(from *relation, parts []name) (*relation, []name) {
	for skip := range min(len(parts), 2) { // the first may be a schema
		if r := from.named(parts[skip]); r != nil && (skip == 0 || parts[0].is(r.schema)) {
			return r, parts[skip+1:]
		}
	}
	return nil, parts
}

// findColumn prefers a relation's alias to a prefix.
func (b *binder) findColumn(from *relation, parts []name) []output {
	if r, rest := qualifier(from, parts); r != nil && len(rest) > 0 {
		if found := r.lookUp(b, joined(rest)); found != nil || b.hasExactNames() {
			return found
		}
	}
	return from.lookUp(b, joined(parts))
}

// findObject returns, as one JSON object, the fields under a prefix or the columns of a relation.
func (b *binder) findObject(from *relation, parts []name) []output {
	r, rest := qualifier(from, parts)
	if r == nil {
		r = from
	}
	prefix := joined(rest)
	var keys []string
	var values []*Expr
	if b.events != nil && len(rest) == 0 {
		b.asks.all = true
	}
	names := r.names()
	b.spend(len(names)*stepsPerName, b.at)
	for _, full := range names {
		key, under := full, len(rest) == 0
		if n := len(prefix.text); !under && len(full) > n && full[n] == '.' {
			key, under = full[n+1:], len(prefix.among([]string{full[:n]})) > 0
		}
		if under {
			keys, values = append(keys, key), append(values, r.lookUp(b, name{full, true})[0].expr)
		}
	}
	if keys == nil || b.hasExactNames() {
		return nil
	} else if b.ofRollup {
		b.refuseObject(joined(parts).text)
	} else if len(rest) == 0 {
		return []output{{r.alias, b.ifPresent(r, b.call(function.Record(keys), values...))}}
	}
	return []output{{prefix.text, b.ifPresent(r, b.call(function.Nested(keys), values...))}}
}

func (b *binder) columnRef(s *scope, parts []name, at int) output {
	found := b.resolve(s, parts)
	if i := slices.IndexFunc(found, func(o output) bool { return !o.expr.equals(found[0].expr) }); i > 0 {
		if found[i].name == found[0].name {
			b.fail(at, "ambiguous_field", "%s could be from several tables or columns; say which, as in t.x, or give them other names", fault.Quote(joined(parts).text))
		}
		b.fail(at, "ambiguous_field", "%s could be %s or %s; put the one that you mean in double quotes, or give them other names",
			fault.Quote(joined(parts).text), fault.Quote(found[0].name), fault.Quote(found[i].name))
	}
	if len(found) > 0 {
		if b.respellings != nil {
			b.noteSpelling(s, parts, at, found[0].name)
		}
		located := *found[0].expr
		located.at = at
		return output{found[0].name, &located}
	} else if b.events != nil {
		return b.absent(s, parts, at)
	} else if b.ofRollup && s.from != nil && s.from.table != nil && !s.from.table.isDeclared() {
		out := b.absent(s, parts, at)
		b.warn("%s has no field %s yet%s", s.from.table.scan.Table.Name, fault.Quote(out.name), suggest(out.name, s.from.names()))
		return out
	}
	r, rest := qualifier(s.from, parts)
	wanted, where, help := joined(rest), "", ""
	if r = cmp.Or(r, s.from); r != nil {
		help = suggest(wanted.text, r.names())
	}
	if b.missing != nil && !r.table.isDeclared() {
		b.missing[wanted.text] = help
		return b.absent(s, parts, at)
	} else if r != nil && r.table != nil {
		if where = " in " + r.table.scan.Table.Name; r.table.fields.Overflowed() {
			help += " (the table has more fields than it lists; field('name') reads any of them)"
		}
	}
	if help == "" && wanted.quoted {
		help = "; if that is meant as text, put it in single quotes"
	}
	b.fail(at, "unknown_field", "no field %s%s%s", fault.Quote(wanted.text), where, help)
	return output{}
}

func (b *binder) star(s *scope, ref *ast.ColumnRef) []output {
	if b.ofRollup {
		b.refuseObject("*")
	} else if len(ref.Fields) > 1 {
		owner, r := b.starred(s, ref)
		return b.seenFrom(s, owner, r.all())
	} else if s.from == nil {
		b.fail(int(ref.Location), "syntax_error", "SELECT * needs a FROM clause")
	}
	return s.from.all()
}

// starred returns the relation of t.*, and the scope that has it.
func (b *binder) starred(s *scope, ref *ast.ColumnRef) (*scope, *relation) {
	parts := b.names(ref.Location, len(ref.Fields)-1)
	for ; s != nil; s = s.outer {
		if r, rest := qualifier(s.from, parts); r != nil && len(rest) == 0 {
			return s, r
		} else if r = s.from.named(joined(parts)); r != nil {
			return s, r
		}
	}
	b.fail(int(ref.Location), "unknown_table", "%s is not in the FROM clause", fault.Quote(joined(parts).text))
	return nil, nil
}

// reference binds a name inside an expression, where t.* is the whole row.
func (b *binder) reference(s *scope, ref *ast.ColumnRef, at int) *Expr {
	var found []output
	if ref.Fields[len(ref.Fields)-1].GetAStar() == nil {
		found = []output{b.columnRef(s, b.names(ref.Location, len(ref.Fields)), at)}
	} else if len(ref.Fields) > 1 {
		owner, r := b.starred(s, ref)
		found = b.seenFrom(s, owner, b.findObject(r, []name{{r.alias, true}}))
	}
	b.refuse(len(found) == 0, "* inside an expression", at)
	b.setLabel(ref, found[0].name)
	return found[0].expr
}

// inTable returns the first table of a scope's FROM clause that lists a field; or else its first event table, or any, or nil.
func inTable(s *scope, field string) *table {
	for _, wanted := range []func(*table) bool{
		func(t *table) bool { return t.fixed[field] != nil || !t.isDeclared() && t.fields.Find(field) != nil },
		func(t *table) bool { return !t.isDeclared() },
		func(*table) bool { return true },
	} {
		if r := s.from.first(func(r *relation) bool { return r.table != nil && wanted(r.table) }); r != nil {
			return r.table
		}
	}
	return nil
}
