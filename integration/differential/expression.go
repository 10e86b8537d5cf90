package differential

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
)

// A scope is the columns that an expression may read, and how many levels of subquery it may still have.
type scope struct {
	columns []Column
	nesting int
}

var types = []Type{integer, integer, integer, text, text, float, boolean, instant, numeric}

// In a form, {type} stands for an expression, {any} for one type throughout, and {a|b} for one of the choices.
var forms = map[Type][]string{
	integer: {
		"({bigint} {+|-} {bigint})", "({bigint} * {-2|3})", "({bigint} {/|%} nullif({bigint}, 0))", "abs({bigint})", "length({text})", "strpos({text}, {text})",
		"extract({hour|minute|dow|day} FROM {timestamptz})::bigint", "{floor|ceil}({float8})::bigint", "{boolean}::int", "({bigint} {&|#} {bigint})",
		"jsonb_array_length({jsonb})", "({jsonb} ->> 0)::bigint", "cardinality(string_to_array({text}, ' '))", "array_position(ARRAY[{bigint}, {bigint}], {bigint})",
		"(ARRAY[{bigint}, {bigint}])[{0|1|2}]",
	},
	float: {
		"({float8} {+|-} {float8})", "({float8} * {2|-1})", "({float8} + {bigint})", "abs({float8})", "{bigint}::float8", "{floor|ceil|trunc}({float8})",
		"(floor(extract(epoch FROM {timestamptz}) / {300|3600}) * 300)::float8",
	},
	numeric: {"({numeric} {+|-} {numeric})", "({numeric} * {1.5|-2})", "({bigint} * 0.25)", "round({numeric}, {0|1})", "abs({numeric})", "{float8}::numeric"},
	text: {
		"({text} || {text})", "upper(replace({text}, 'é', 'e'))", "{left|right}({text}, {1|2|-1})", "substr({text}, {0|2}, 3)", "{bigint}::text", "concat({text}, {bigint})",
		"split_part({text}, ' ', {1|2|-1})", "reverse({text})", "lpad({text}, 4, '*')", "btrim({text}, 'ab')", "regexp_replace({text}, '[0-9]+', 'N', 'g')",
		"({jsonb} -> 1 ->> 'x')", "to_char({timestamptz}, 'MM-DD HH24')", "array_to_string(ARRAY[{text}, {text}], ',')", "substring({text} FROM '[0-9]+')",
	},
	boolean: {
		"({any} {=|=|<>|<|<=|>|>=} {any})", "({any} {=|<|>} {any})", "({bigint} {=|<|>=} {float8})", "({boolean} {AND|OR} {boolean})", "({boolean} {AND|OR} {boolean})",
		"(NOT {boolean})", "({any} IS {|NOT} NULL)", "({any} IS {|NOT} DISTINCT FROM {any})", "({any} {|NOT} BETWEEN {any} AND {any})",
		"({any} {|NOT} IN ({any}, {any}, {any}))", "({boolean} IS {TRUE|NOT FALSE|UNKNOWN})", "({text} {|NOT} {LIKE|ILIKE} {'a%'|'%B'|'%ms'|'%pass%'|'_'|'%1%'})",
		"({text} {~|!~|~*} {'^a'|'port [0-4]'|'^[0-9]+$'|'S/1'})", "({any} {=|<} {ANY|ALL} (ARRAY[{any}, {any}]))", "({jsonb} @> {'[1]'|'[2, 3]'})",
		"(({bigint}, {text}) {<|=|>=} ({bigint}, {text}))",
	},
	instant: {
		"({timestamptz} {+|-} interval {'90 minutes'|'1 day'})", "date_trunc({'hour'|'day'}, {timestamptz})", "date_trunc('day', {timestamptz}, 'Europe/Berlin')",
		"date_bin('15 minutes', {timestamptz}, '2026-01-01')",
	},
}

var (
	ofAnyType = []string{
		"CASE WHEN {boolean} THEN {own} END", "CASE {any} WHEN {any} THEN {own} ELSE {own} END", "coalesce({own}, {own})", "nullif({own}, {own})", "{greatest|least}({own}, {own})",
	}
	hole = regexp.MustCompile(`\{[^{}]*\}`)
)

func (g *Generator) expr(s scope, t Type, depth int) string {
	switch {
	case depth <= 0 || t == jsonb || g.oneIn(4):
		return g.leaf(s, t)
	case s.nesting > 0 && g.oneIn(6):
		return g.subquery(s, t)
	case g.oneIn(6):
		return g.fill(s, pick(g, ofAnyType...), t, depth)
	}
	return g.fill(s, pick(g, forms[t]...), t, depth)
}

func (g *Generator) fill(s scope, form string, own Type, depth int) string {
	named := map[string]Type{"own": own, "any": pick(g, types...)}
	return hole.ReplaceAllStringFunc(form, func(h string) string {
		name := h[1 : len(h)-1]
		if strings.Contains(name, "|") {
			return pick(g, strings.Split(name, "|")...)
		}
		return g.expr(s, cmp.Or(named[name], Type(name)), depth-1)
	})
}

func (g *Generator) leaf(s scope, t Type) string {
	fitting := slices.DeleteFunc(slices.Clone(s.columns), func(c Column) bool { return c.Type != t })
	switch {
	case len(fitting) > 0 && !g.oneIn(4):
		return pick(g, fitting...).SQL
	case g.oneIn(15):
		return "NULL::" + string(t)
	}
	switch t {
	case integer:
		return fmt.Sprintf("(%d)", g.IntN(12)-2)
	case float, numeric:
		return fmt.Sprintf("(%.2f)::%s", float64(g.IntN(40)-10)/4, t)
	case text:
		return "'" + pick(g, words...) + "'::text"
	case boolean:
		return pick(g, "true", "false")
	case jsonb:
		return "'[1, 2]'::jsonb"
	}
	return "timestamptz '" + origin.Add(time.Duration(g.IntN(11))*time.Hour).Format(time.RFC3339) + "'"
}

// condition leans toward the equalities that become joins and look-ups.
func (g *Generator) condition(own, other []Column, nesting int) string {
	s := scope{slices.Concat(own, other), nesting}
	if len(other) == 0 || g.oneIn(4) {
		return g.expr(s, boolean, 2)
	}
	equal := g.equality(own, other)
	return pick(g, equal, equal, equal+" AND "+g.equality(own, other), equal+" AND "+g.expr(s, boolean, 2))
}

func (g *Generator) equality(own, other []Column) string {
	t := pick(g, integer, integer, text)
	return g.expr(scope{columns: own}, t, g.IntN(4)/3) + " = " + g.expr(scope{columns: other}, t, g.IntN(4)/3)
}

func (g *Generator) subquery(s scope, t Type) string {
	outer := pick(g, s.columns, s.columns, nil)
	if t != boolean || g.oneIn(6) {
		if g.oneIn(2) {
			return "(" + g.selection(outer, []Type{t}, s.nesting-1, false) + " ORDER BY 1 LIMIT 1)"
		}
		from := g.from(outer, s.nesting-1, 1)
		return fmt.Sprintf("(SELECT %s FROM %s WHERE %s)", g.aggregate(from, t), from.sql, g.condition(from.columns, outer, s.nesting-1))
	}
	s.nesting--
	compared := []Type{pick(g, types...), pick(g, types...)}
	switch g.IntN(5) {
	case 0, 1:
		return pick(g, "(", "(NOT ") + "EXISTS (" + g.query(outer, compared, s.nesting) + "))"
	case 2:
		return fmt.Sprintf("((%s, %s) %s (%s))", g.expr(s, compared[0], 1), g.expr(s, compared[1], 1), pick(g, "IN", "NOT IN"), g.query(outer, compared, s.nesting))
	}
	return fmt.Sprintf("(%s %s (%s))", g.expr(s, compared[0], 1), pick(g, "IN", "IN", "NOT IN", "< ANY", ">= ALL", "= ALL"), g.query(outer, compared[:1], s.nesting))
}

// aggregate returns one that reads some column of the relation, so that it cannot belong to an enclosing query.
func (g *Generator) aggregate(from relation, t Type) string {
	return g.aggregateOver(scope{columns: from.columns}, t, "")
}

func (g *Generator) aggregateOver(s scope, t Type, over string) string {
	form := pick(g, map[Type][]string{
		integer: {"count(*)@", "count(*)@", "count(?{any})@", "sum(?{bigint})@::bigint", "{min|max}({bigint})@"},
		float:   {"sum(?{float8})@", "{min|max}({float8})@", "floor(avg({bigint})@ * 4)::float8", "floor(avg({float8})@ * 4)"},
		numeric: {"sum(?{numeric})@", "sum({bigint}::bigint)@", "{min|max}({numeric})@"},
		text:    {"{min|max}({text})@"},
		boolean: {"bool_{and|or}({boolean})@"},
		instant: {"{min|max}({timestamptz})@"},
	}[t]...)
	if over == "" && t == text && g.oneIn(3) {
		value := g.leaf(s, text)
		form = "left(string_agg(" + pick(g, "", "DISTINCT ") + value + ", ',' ORDER BY " + value + pick(g, "", " DESC") + ")@, 40)"
	} else if over == "" && t == integer && g.oneIn(10) {
		form = "percentile_disc({0.25|0.5|1}) WITHIN GROUP (ORDER BY {bigint})@"
	}
	filter, distinct := "", ""
	if g.oneIn(5) {
		filter = " FILTER (WHERE " + g.expr(s, boolean, 1) + ")"
	}
	if over == "" && g.oneIn(4) {
		distinct = "DISTINCT "
	}
	form = strings.NewReplacer("?", distinct, "@", "\x01").Replace(form)
	return strings.Replace(g.fill(s, form, t, 2), "\x01", filter+over, 1)
}

// window returns a call over a relation whose rows its key tells apart, but for those that are alike in everything.
func (g *Generator) window(from relation, t Type) string {
	s, partition := scope{columns: from.columns}, ""
	if g.oneIn(2) {
		partition = "PARTITION BY " + g.expr(s, pick(g, types...), 1)
	}
	direction := pick(g, "", "", " DESC", " NULLS FIRST", " DESC NULLS LAST")
	peers := partition + " ORDER BY " + g.expr(s, integer, 1) + direction
	total := peers + ", " + strings.Join(from.key, ", ")
	frame := func(unit string) string {
		bounds := []string{"UNBOUNDED PRECEDING", "3 PRECEDING", "1 PRECEDING", "CURRENT ROW", "1 FOLLOWING", "4 FOLLOWING", "UNBOUNDED FOLLOWING"}
		start := g.IntN(len(bounds) - 1)
		return fmt.Sprintf(" %s BETWEEN %s AND %s%s", unit, bounds[start], pick(g, bounds[max(start, 1):]...), pick(g, "", "", "", " EXCLUDE CURRENT ROW", " EXCLUDE GROUP", " EXCLUDE TIES"))
	}
	switch g.IntN(6) {
	case 0:
		return g.fill(s, pick(g, "{lag|lead}({own})", "{lag|lead}({own}, {0|2}, {own})"), t, 2) + " OVER (" + total + ")"
	case 1:
		return g.fill(s, pick(g, "{first|last}_value({own})", "nth_value({own}, 2)"), t, 2) + " OVER (" + total + pick(g, "", frame("ROWS")) + ")"
	case 2:
		if t == integer {
			return pick(g, "rank() OVER ("+peers+")", "dense_rank() OVER ("+peers+")", "row_number() OVER ("+total+")", "ntile(3) OVER ("+total+")")
		}
	}
	return g.aggregateOver(s, t, " OVER ("+pick(g, partition, peers, total+frame("ROWS"), peers+frame("RANGE"), peers+frame("GROUPS"))+")")
}
