package sql

import (
	"cmp"
	"slices"
	"strings"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/function"
	"github.com/varve-db/varve/internal/schema"
)

// A relation is an item of a FROM clause, or the join of two.
type relation struct {
	alias, schema string
	at            int
	// mask has a bit for each source in it, and needs one for each source that its arguments read.
	mask, needs uint64
	number      int
	qualify     bool

	// An item has a Source, or else is lateral or calls.
	Source
	table   *table
	lateral *Expr
	calls   []*Expr
	streams bool // whether its calls start a step, and are not held for a join
	// outputs are the columns of an item that is not a table, or those that a join's USING merges.
	outputs []output
	byName  map[string][]output

	left, right *relation
	kind        JoinKind
	on, where   []*Expr
	using       *relation // what the alias of a join's USING names
	closed      bool      // whether a join's outputs are all its columns

	// optional says that an outer join may give rows in which it has no part.
	optional bool
}

func (b *binder) newRelation(s *scope, alias string, at int) *relation {
	if s.sources++; s.sources >= maxSources {
		b.fail(at, "too_complex", "a query may join %d tables", maxSources-1)
	}
	return &relation{alias: alias, at: at, number: s.sources - 1, mask: 1 << (s.sources - 1), qualify: s.qualify}
}

func (r *relation) column(place int, name string, t column.Type, field *schema.Field) *Expr {
	if name = quoted(name); r.qualify && r.alias != "" {
		name = quoted(r.alias) + "." + name
	}
	return finish(&Expr{Op: Column, Type: t, Index: IndexOf(r.number, place), name: name, field: field})
}

// reading gives the relation a source whose columns are like these outputs.
func (r *relation) reading(source Source, like []output) *relation {
	outputs := make([]output, len(like))
	for i, out := range like {
		outputs[i] = output{out.name, r.column(i, out.name, out.expr.Type, out.expr.field)}
		outputs[i].expr.fractional = out.expr.fractional
	}
	r.Source = source
	r.offer(outputs)
	return r
}

func (r *relation) offer(outputs []output) {
	r.outputs, r.byName = outputs, map[string][]output{}
	for _, out := range outputs {
		r.byName[out.name] = append(r.byName[out.name], out)
	}
}

func (r *relation) markOptional() {
	r.first(func(part *relation) bool {
		part.optional = true
		return false
	})
}

// ifPresent returns an expression that is e, but NULL in a row in which the relation has no part.
// Only a table can tell that from a row whose columns are all NULL.
func (b *binder) ifPresent(r *relation, e *Expr) *Expr {
	if !r.optional || isStrict(e, r.mask) {
		return e
	}
	var absent []*Expr
	if r.table != nil {
		absent = append(absent, b.call(function.IsNull(), r.table.field(column.VersionName)))
	} else {
		for _, out := range r.all() {
			absent = append(absent, b.call(function.IsNull(), out.expr))
		}
	}
	return finish(&Expr{Op: Case, Type: e.Type, Args: []*Expr{connect(And, absent...), null(e.Type), e}})
}

func outputsOf(headings []column.Heading) (outputs []output) {
	for _, h := range headings {
		outputs = append(outputs, output{h.Name, null(h.Type)})
	}
	return outputs
}

func headingsOf(outputs []output) (headings []column.Heading) {
	for _, out := range outputs {
		headings = append(headings, column.Heading{Name: out.name, Type: out.expr.Type})
	}
	return headings
}

func join(kind JoinKind, left, right *relation) *relation {
	if left == nil {
		return right
	}
	mask := left.mask | right.mask
	return &relation{kind: kind, left: left, right: right, mask: mask, needs: (left.needs | right.needs) &^ mask, at: right.at}
}

// first returns the leftmost part of the relation that is wanted, or nil.
func (r *relation) first(wanted func(*relation) bool) *relation {
	if r == nil || wanted(r) {
		return r
	} else if found := r.left.first(wanted); found != nil {
		return found
	}
	return r.right.first(wanted)
}

// named returns the part that has an alias, or nil. That of a join hides those inside it.
func (r *relation) named(n name) *relation {
	switch {
	case r == nil || r.alias != "" && n.is(r.alias):
		return r
	case r.alias != "":
		return nil
	}
	return cmp.Or(r.using.named(n), r.left.named(n), r.right.named(n))
}

// names lists what * stands for.
func (r *relation) names() (names []string) {
	if r.table != nil {
		return r.table.names()
	}
	for _, out := range r.outputs {
		names = append(names, out.name)
	}
	if r.left != nil && !r.closed {
		names = append(names, slices.DeleteFunc(slices.Concat(r.left.names(), r.right.names()), r.merges)...)
	}
	return names
}

func (r *relation) merges(name string) bool { return r.byName[name] != nil }

func (r *relation) all() []output {
	all := slices.Clone(r.outputs)
	if r.table != nil {
		for _, name := range r.table.names() {
			all = append(all, output{name, r.table.field(name)})
		}
	} else if r.left != nil && !r.closed {
		all = append(all, slices.DeleteFunc(slices.Concat(r.left.all(), r.right.all()), func(o output) bool { return r.merges(o.name) })...)
	}
	return all
}

// lookUp returns the columns that a name could mean.
func (r *relation) lookUp(b *binder, n name) (found []output) {
	if r.table != nil {
		found = r.table.lookUp(b, n)
		for i := range found { // such as _weight, which has a default
			found[i].expr = b.ifPresent(r, found[i].expr)
		}
		return found
	} else if found = r.byName[n.text]; found != nil {
		if lower := r.byName[strings.ToLower(n.text)]; !n.quoted && lower != nil && found[0].expr.field == nil {
			found = lower // as in PostgreSQL, where only quotes keep capitals
		}
		b.spend(len(found)*stepsPerName, b.at)
		return found
	}
	b.spend(len(r.outputs)*stepsPerName, b.at)
	for _, out := range r.outputs {
		if !n.quoted && strings.EqualFold(out.name, n.text) || len(n.text) > maxTreeName && n.is(out.name) {
			found = append(found, out)
		}
	}
	if found == nil && r.left != nil && !r.closed {
		return slices.Concat(r.left.lookUp(b, n), r.right.lookUp(b, n))
	}
	return found
}
