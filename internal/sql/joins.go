package sql

import (
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/function"
)

// This file turns a FROM clause into steps. Conditions go as far down as they can. The largest table is the source,
// so that it is read on all cores and never held, and each of the others is hashed and joined to its blocks.

// connect gives the first step of a SELECT its source, joins and conditions.
func (b *binder) connect(s *scope, where []*Expr, step *Step) {
	if s.from == nil {
		step.Where = where
		return
	}
	s.from = s.from.regrouped()
	for _, e := range slices.DeleteFunc(factored(where), func(e *Expr) bool { return b.semiJoin(s, e) }) {
		s.from.filter(e)
	}
	b.lower(s.from, step)
}

// regrouped puts each lateral item where it can read what it needs. It is for when no more names are looked up.
func (r *relation) regrouped() *relation {
	if r.left == nil {
		return r
	} else if r.left, r.right = r.left.regrouped(), r.right.regrouped(); r.kind == Inner && len(r.on) == 0 {
		return crossed(r.left, r.right)
	}
	return r
}

// crossed joins the items before a comma to the one after it. If that is itself a join and reads
// them, as in a, unnest(a.x) LEFT JOIN b, they are joined to its first part instead.
func crossed(before, item *relation) *relation {
	if item.needs == 0 || item.left == nil || item.kind.KeepsRight() {
		return join(Inner, before, item)
	}
	item.left = crossed(before, item.left)
	item.mask, item.needs = item.mask|before.mask, item.needs&^before.mask
	return item
}

func (r *relation) covers(e *Expr) bool { return e.sources&^r.mask == 0 && !e.contains(volatileCall) }

// rejectsNull reports whether e is NULL or false wherever the columns of some sources are all NULL.
func rejectsNull(e *Expr, mask uint64) bool {
	if e.Calls(function.NotName) && e.Args[0].Calls(function.IsNullName) {
		e = e.Args[0].Args[0]
	}
	return isStrict(e, mask)
}

func isStrict(e *Expr, mask uint64) bool {
	return e.Op == Column && e.sources&mask != 0 ||
		e.Op == Call && !e.Func.TakesNulls && slices.ContainsFunc(e.Args, func(arg *Expr) bool { return isStrict(arg, mask) })
}

// filter applies a condition to the relation's rows.
func (r *relation) filter(e *Expr) {
	if r.left == nil || e.contains(volatileCall) {
		r.where = append(r.where, e)
		return
	}
	if r.kind <= Full { // rows without a match need not be kept if the condition would drop them
		r.kind = JoinKind(column.Bit(r.kind.KeepsLeft() && !rejectsNull(e, r.right.mask)) + 2*column.Bit(r.kind.KeepsRight() && !rejectsNull(e, r.left.mask)))
	}
	switch {
	case r.left.covers(e) && !r.kind.KeepsRight():
		r.left.filter(e)
	case r.right.covers(e) && !r.kind.KeepsLeft():
		r.right.filter(e)
	case r.kind == Inner:
		r.on = append(r.on, e)
	default:
		r.where = append(r.where, e)
	}
}

// A chain is a step whose joins are being chosen, and the relation behind each of its sources.
type chain struct {
	*Step
	relations []*relation
	mask      uint64
	// keys has, for each join, what the right side's rows are hashed by.
	keys [][]*Expr
}

// lower gives a step, whose expressions read a relation's items, the source and joins that make the relation's rows.
func (b *binder) lower(r *relation, step *Step) {
	c := &chain{Step: step}
	b.extend(c, r)
	if len(c.Joins) == 0 && r.number == 0 {
		return
	}
	inputs, columns := make([]*Step, len(c.relations)), make([]places, len(c.relations))
	for i, keys := range c.keys {
		inputs[i+1], columns[i+1] = project(Source{}, keys), places{}
		for j, key := range keys {
			columns[i+1][xxh3.Uint128{Lo: uint64(j)}] = j // keeps their places taken
			b.refuse(readsAnyField(key), "a join on a search of every field", key.at)
		}
	}
	pushed := len(step.Where)
	step.eachExpr(func(whole *Expr) *Expr {
		pushed--
		b.refuse(pushed < 0 && len(c.Joins) > 0 && readsAnyField(whole), "with a join, a search of every field that is not a condition of its own", whole.at)
		return whole.transform(func(e *Expr) *Expr {
			if e.Op != Column {
				return nil
			}
			source := slices.IndexFunc(c.relations, func(r *relation) bool { return r.covers(e) })
			place := PlaceOf(e.Index)
			if source > 0 && !c.relations[source].isLateral() {
				columns[source].addAll(inputs[source], []*Expr{e})
				place = columns[source][e.ID]
			}
			return reference(IndexOf(source, place), e)
		})
	})
	for i, j := range c.Joins {
		if r := c.relations[i+1]; !r.isLateral() {
			j.Input = inputs[i+1]
			b.lower(r, j.Input)
		}
	}
}

func (r *relation) isLateral() bool {
	return r.lateral != nil || r.calls != nil && (r.needs != 0 || r.streams)
}

// extend starts an empty chain with the rows of a relation.
func (b *binder) extend(c *chain, r *relation) {
	b.refuse(r.needs != 0, "LATERAL on this side of an outer join", r.at)
	switch {
	case r.calls != nil:
		r.streams, c.relations = true, []*relation{{}}
		b.attach(c, Inner, r, nil)
		return
	case r.left == nil:
		c.Source, c.Where, c.relations, c.mask = r.Source, r.where, []*relation{r}, r.mask
		return
	case r.kind == Inner:
		b.extendInner(c, r)
	default:
		if r.kind <= Full && r.right.needs == 0 && b.isLarger(r.right, r.left) {
			r.left, r.right, r.kind = r.right, r.left, [...]JoinKind{Left: Right, Right: Left, Full: Full}[r.kind]
		}
		on := slices.DeleteFunc(r.on, func(e *Expr) bool {
			switch {
			case r.right.covers(e) && !r.kind.KeepsRight():
				r.right.filter(e)
			case r.left.covers(e) && (r.kind == Right || r.kind == Semi):
				r.left.filter(e)
			default:
				return false
			}
			return true
		})
		b.extend(c, r.left)
		b.attach(c, r.kind, r.right, on)
	}
	last := c.Joins[len(c.Joins)-1]
	last.Where = append(last.Where, r.where...)
}

// members returns the relations that inner joins put together, and the conditions among them.
func (r *relation) members() (members []*relation, conditions []*Expr) {
	if r.left == nil || r.kind != Inner {
		return []*relation{r}, nil
	}
	left, first := r.left.members()
	right, second := r.right.members()
	return slices.Concat(left, right), slices.Concat(first, second, r.on)
}

// extendInner starts with the largest member, and goes on with those that an equality ties to the rows so far.
func (b *binder) extendInner(c *chain, r *relation) {
	members, conditions := r.members()
	conditions = slices.DeleteFunc(conditions, func(e *Expr) bool {
		i := slices.IndexFunc(members, func(m *relation) bool { return m.covers(e) })
		if i >= 0 {
			members[i].filter(e)
		}
		return i >= 0
	})
	next := 0
	for i, m := range members {
		if m.needs == 0 && b.isLarger(m, members[next]) {
			next = i
		}
	}
	b.extend(c, members[next])
	for members = slices.Delete(members, next, next+1); len(members) > 0; members = slices.Delete(members, next, next+1) {
		b.spend(len(members)*len(conditions), r.at)
		next = max(0, slices.IndexFunc(members, func(m *relation) bool {
			return m.needs == 0 && slices.ContainsFunc(conditions, func(e *Expr) bool {
				return keysOf(e, c.mask, m.mask) != nil || nullSafeKeysOf(e, c.mask, m.mask) != nil
			})
		}))
		var on []*Expr
		conditions = slices.DeleteFunc(conditions, func(e *Expr) bool {
			ready := e.sources&^(c.mask|members[next].mask) == 0
			if ready {
				on = append(on, e)
			}
			return ready
		})
		b.attach(c, Inner, members[next], on)
	}
}

func (b *binder) attach(c *chain, kind JoinKind, r *relation, on []*Expr) {
	b.refuse(r.needs != 0 && (!r.isLateral() || kind.KeepsRight()), "LATERAL on this side of an outer join", r.at)
	j, keys := &Join{Kind: kind}, []*Expr(nil)
	if r.isLateral() {
		j.Lateral, j.Calls, j.On = r.lateral, r.calls, r.where
	}
	for _, e := range on {
		if pair := keysOf(e, c.mask, r.mask); pair != nil && !r.isLateral() {
			j.Keys, keys = append(j.Keys, pair[0]), append(keys, pair[1])
			continue
		} else if pair = nullSafeKeysOf(e, c.mask, r.mask); pair != nil && !r.isLateral() {
			j.Keys, keys = append(j.Keys, pair[0]), append(keys, pair[1])
		}
		j.On = append(j.On, e)
	}
	c.Joins, c.relations, c.keys, c.mask = append(c.Joins, j), append(c.relations, r), append(c.keys, keys), c.mask|r.mask
}
