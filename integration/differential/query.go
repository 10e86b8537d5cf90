package differential

import (
	"fmt"
	"slices"
	"strings"
)

// A relation is a FROM clause. Two of its rows that agree in the key agree in everything.
type relation struct {
	sql     string
	columns []Column
	key     []string
}

// Query returns a query, and whether the order of its rows is settled.
func (g *Generator) Query() (sql string, ordered bool) {
	g.aliases, g.ctes = 0, nil
	var with []string
	for i := 0; g.oneIn(6) && i < 2; i++ {
		wanted := g.someTypes()
		body := g.query(nil, wanted, 1)
		if g.oneIn(4) {
			wanted = []Type{integer, integer}
			body = fmt.Sprintf("SELECT k, 0::bigint FROM c UNION %s SELECT b.k, w.c2 + 1 FROM w%d w JOIN b ON b.id = w.c1 WHERE w.c2 < 3", pick(g, "", "ALL"), i)
		}
		name := fmt.Sprint("w", i)
		with = append(with, fmt.Sprintf("%s(%s) AS %s(%s)", name, names(len(wanted), "c%d"), pick(g, "", "", "MATERIALIZED "), body))
		g.ctes = append(g.ctes, derived(name, "", wanted))
	}
	if len(with) > 0 {
		sql = "WITH RECURSIVE " + strings.Join(with, ", ") + " "
	}
	wanted := g.someTypes()
	if g.oneIn(12) {
		return sql + g.overBig(wanted) + g.orderAll(len(wanted)) + " LIMIT 50", true
	} else if g.oneIn(3) {
		return sql + "(" + g.query(nil, wanted, 2) + ")", false
	}
	return sql + g.selection(nil, wanted, 2, true) + g.orderAll(len(wanted)), true
}

func (g *Generator) someTypes() []Type {
	wanted := make([]Type, 1+g.IntN(3))
	for i := range wanted {
		wanted[i] = pick(g, types...)
	}
	return wanted
}

func names(n int, format string) string {
	all := make([]string, n)
	for i := range all {
		all[i] = fmt.Sprintf(format, i+1)
	}
	return strings.Join(all, ", ")
}

func (g *Generator) orderAll(n int) string {
	var terms []string
	for _, i := range g.Perm(n) {
		terms = append(terms, fmt.Sprint(i+1, pick(g, "", "", " DESC", " NULLS FIRST")))
	}
	return " ORDER BY " + strings.Join(terms, ", ")
}

// query returns a query with columns of these types, which may read those of an enclosing one.
func (g *Generator) query(outer []Column, wanted []Type, nesting int) string {
	switch g.IntN(12) {
	case 0, 1:
		operation := pick(g, "UNION", "UNION ALL", "UNION ALL", "INTERSECT", "INTERSECT ALL", "EXCEPT", "EXCEPT ALL")
		return fmt.Sprintf("(%s) %s (%s)", g.query(outer, wanted, nesting-1), operation, g.selection(outer, wanted, nesting-1, true))
	case 2, 3:
		limit := pick(g, " LIMIT 3", " LIMIT 5 OFFSET 2", " OFFSET 1", " FETCH FIRST 2 ROWS WITH TIES")
		return g.selection(outer, wanted, nesting, true) + g.orderAll(len(wanted)) + limit
	case 4:
		s := scope{columns: outer}
		return fmt.Sprintf("VALUES (%s), (%s)", g.list(s, wanted, 1), g.list(s, wanted, 1))
	case 5:
		return fmt.Sprintf("SELECT DISTINCT ON (c1) * FROM (%s) d(%s) ORDER BY %s", g.selection(outer, wanted, nesting-1, true), names(len(wanted), "c%d"), names(len(wanted), "%d"))
	}
	return g.selection(outer, wanted, nesting, true)
}

func (g *Generator) list(s scope, wanted []Type, depth int) string {
	var all []string
	for _, t := range wanted {
		all = append(all, g.expr(s, t, depth))
	}
	return strings.Join(all, ", ")
}

// selection returns a SELECT without ORDER BY.
func (g *Generator) selection(outer []Column, wanted []Type, nesting int, mayJoin bool) string {
	items := 1
	if mayJoin {
		items = pick(g, 1, 1, 2, 2, 2+min(max(nesting, 0)/2, 1))
	}
	return g.over(g.from(outer, nesting, items), outer, wanted, nesting)
}

func (g *Generator) overBig(wanted []Type) string {
	from := g.stored("big")
	if g.oneIn(3) {
		small := g.stored(pick(g, "b", "c"))
		on := fmt.Sprintf(" ON %s = %s", small.key[0], pick(g, from.columns[2:4]...).SQL)
		if g.oneIn(2) {
			from, small = small, from
		}
		from = combine(from, pick(g, " JOIN ", " LEFT JOIN ", " RIGHT JOIN ", " FULL JOIN "), small, on)
	}
	from.key = nil // PostgreSQL takes too long over wide frames
	return g.over(from, nil, wanted, 0)
}

func (g *Generator) over(from relation, outer []Column, wanted []Type, nesting int) string {
	s, rest := scope{slices.Concat(from.columns, from.columns, outer), nesting}, " FROM "+from.sql
	if outer != nil || !g.oneIn(3) {
		rest += " WHERE " + g.condition(from.columns, outer, nesting)
		if nesting > 0 && g.oneIn(4) {
			rest += " AND " + g.subquery(s, boolean)
		}
	}
	switch g.IntN(8) {
	case 0, 1, 2:
		s, rest = g.grouped(from, rest)
	case 3:
		for _, t := range wanted {
			if from.key != nil {
				s.columns = append(s.columns, slices.Repeat([]Column{{g.window(from, t), t}}, 8)...)
			}
		}
		s.nesting = 0
	}
	return "SELECT " + pick(g, "", "", "", "", "DISTINCT ") + g.list(s, wanted, g.IntN(3)) + rest
}

// grouped returns the scope of the keys and some aggregates, and the clauses that group by those keys.
func (g *Generator) grouped(from relation, clauses string) (scope, string) {
	var s scope
	var keys []string
	for range g.IntN(3) {
		key := pick(g, from.columns...)
		if g.oneIn(3) && key.Type == integer {
			key.SQL = "(" + key.SQL + " % 3)"
		} else if key.Type == jsonb {
			continue
		}
		s.columns, keys = append(s.columns, key, key), append(keys, key.SQL)
	}
	if list := strings.Join(keys, ", "); len(keys) == 0 {
		clauses += " GROUP BY ()"
	} else if g.oneIn(4) {
		clauses += " GROUP BY " + pick(g, "ROLLUP ("+list+")", "CUBE ("+list+")", "GROUPING SETS ("+list+", ())")
		s.columns = append(s.columns, Column{"grouping(" + list + ")", integer})
	} else {
		clauses += " GROUP BY " + list
	}
	for _, t := range types[2:] {
		s.columns = append(s.columns, Column{g.aggregate(from, t), t})
	}
	if g.oneIn(4) {
		clauses += " HAVING " + g.expr(s, boolean, 1)
	}
	return s, clauses
}

func (g *Generator) alias() string {
	g.aliases++
	return fmt.Sprint("t", g.aliases)
}

func (g *Generator) stored(name string) relation {
	alias := g.alias()
	r := relation{sql: name + " " + alias, key: []string{alias + ".id"}}
	for _, c := range Columns {
		r.columns = append(r.columns, Column{alias + "." + c.SQL, c.Type})
	}
	return r
}

func derived(sql, alias string, columns []Type) relation {
	r := relation{sql: sql}
	if alias != "" {
		r.sql = fmt.Sprintf("%s %s(%s)", sql, alias, names(len(columns), "c%d"))
	}
	for i, t := range columns {
		name := fmt.Sprintf("%s.c%d", alias, i+1)
		r.columns, r.key = append(r.columns, Column{name, t}), append(r.key, name)
	}
	return r
}

func combine(left relation, how string, right relation, on string) relation {
	return relation{left.sql + how + right.sql + on, slices.Concat(left.columns, right.columns), slices.Concat(left.key, right.key)}
}

func (g *Generator) item(outer []Column, nesting int) relation {
	if len(g.ctes) > 0 && g.oneIn(2) {
		cte, columns := pick(g, g.ctes...), []Type(nil)
		for _, c := range cte.columns {
			columns = append(columns, c.Type)
		}
		return derived(cte.sql, g.alias(), columns)
	} else if nesting > 0 && g.oneIn(3) {
		wanted := append(g.someTypes(), integer)
		return derived("("+g.query(pick(g, outer, nil), wanted, nesting-1)+")", g.alias(), wanted)
	} else if nesting > 1 {
		return g.stored(pick(g, "a", "b", "c"))
	}
	return g.stored(pick(g, "b", "c"))
}

func (g *Generator) from(outer []Column, nesting, items int) relation {
	from := g.item(outer, nesting)
	for ; items > 1; items-- {
		how, right := pick(g, " JOIN ", " JOIN ", " LEFT JOIN ", " LEFT JOIN ", " RIGHT JOIN ", " FULL JOIN "), relation{}
		switch own := (scope{columns: from.columns}); g.IntN(10) {
		case 0:
			wanted := g.someTypes()
			how, right = pick(g, " JOIN ", " LEFT JOIN "), derived("LATERAL ("+g.query(from.columns, wanted, nesting-1)+")", g.alias(), wanted)
		case 1:
			call := g.fill(own, pick(g, "generate_series(1, {bigint} % 4)", "unnest(ARRAY[{bigint}, {bigint}])"), integer, 1)
			how, right = pick(g, " JOIN ", " LEFT JOIN "), derived(call+" WITH ORDINALITY", g.alias(), []Type{integer, integer})
		case 2:
			if items == 2 {
				right = g.from(outer, 0, 2)
				right.sql = "(" + right.sql + ")"
				break
			}
			fallthrough
		default:
			right = g.item(outer, nesting)
		}
		on := g.condition(right.columns, from.columns, 0)
		if how == " FULL JOIN " { // PostgreSQL needs something to hash
			if i, j := slices.IndexFunc(right.columns, isInteger), slices.IndexFunc(from.columns, isInteger); i >= 0 && j >= 0 {
				on = right.columns[i].SQL + " = " + from.columns[j].SQL + pick(g, "", " AND "+g.expr(scope{columns: from.columns}, boolean, 1))
			} else {
				how, on = " JOIN ", "true"
			}
		}
		from = combine(from, how, right, " ON "+on)
	}
	return from
}

func isInteger(c Column) bool { return c.Type == integer }
