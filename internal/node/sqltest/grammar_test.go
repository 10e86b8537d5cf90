package sqltest

import (
	"slices"
	"strings"
	"unicode"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/function"
)

// grammar has the forms of each part of a query. The first of each ends the recursion.
//
//	«name»     is one of the forms of name
//	«name:ab»  is the same, where the relations in scope are a and b
//	¤          is one of the relations in scope; each has the columns of «row»
//
// A form that starts with ? may rightly give other rows on another layout. No other may. So the values that are
// grouped, added up or cut off by a limit are of kinds that have one spelling, and add up exactly in any order.
var grammar = map[string]string{
	"query": `SELECT «any:a» FROM «from» a
		SELECT «any:a», «any:a» FROM «from» a WHERE «bool:a»
		SELECT «call:a» FROM (SELECT 1 id, 2 i, 0.5::float8 f, 'a' s, true b, now() AS timestamp, '[1]'::jsonb j, 'x' v) a
		SELECT «call:a» FROM t a
		SELECT «call:a» FROM t a WHERE «bool:a»
		SELECT count(*) FROM t a WHERE «bool:a»
		SELECT «agg:a», «agg:a» FROM «from» a WHERE «bool:a»
		SELECT «key:a», «agg:a» FROM «from» a GROUP BY 1
		SELECT «key:a», «key:a», «agg:a» FROM «from» a WHERE «bool:a» GROUP BY «sets» HAVING count(*) «cmp» «small»
		SELECT «key:a», «key:a» FROM «from» a WHERE «bool:a» ORDER BY 1 «dir», 2 «dir» «limit»
		SELECT DISTINCT «key:a», «key:a» FROM «from» a
		SELECT DISTINCT ON (1) «key:a», «key:a» FROM «from» a ORDER BY 1, 2 «dir»
		SELECT «key:a», «window:a», «window:a» FROM «from» a
		SELECT «any:ab», «any:ab» FROM «from» a «join» «from» b ON «on» WHERE «bool:ab»
		SELECT «key:ab», «agg:ab» FROM «from» a «join» «from» b USING («column») GROUP BY 1
		SELECT «any:abc» FROM «from» a «join» «from» b ON «on» «join» «from» c ON c.i = «int:ab»
		SELECT a.i, «any:c» FROM «from» a LEFT JOIN LATERAL (SELECT «row:ac» FROM «from» c WHERE «tie:a») c ON «bool:ac»
		SELECT a.i, x FROM «from» a, «rows:a» x
		SELECT a.i, «rows:a» FROM «from» a
		SELECT «int:a», «text:a» FROM «from» a «combine» SELECT «int:a», «text:a» FROM «from» a
		WITH w AS «materialized» (SELECT «row:a» FROM «from» a) SELECT «any:ab» FROM w a «join» w b ON «on»
		WITH RECURSIVE r(n, k) AS (SELECT 0, «int:a» FROM «from» a UNION SELECT n + 1, «int:a» FROM r JOIN t a ON a.i = r.k WHERE n < 3) SELECT * FROM r
		SELECT «view key», «view agg», «view agg» FROM t WHERE «view test» GROUP BY 1
		SELECT «view key», «view key», «view agg» FROM t WHERE «view test» AND «view test» GROUP BY «sets»
		SELECT «view agg», «view agg» FROM t WHERE «view test»
		SELECT * FROM hourly WHERE s «cmp» «word» ORDER BY 1 «dir», 2 «dir», 3 «dir» «limit»
		SELECT * FROM stats WHERE «stats test» ORDER BY «stats key» «dir», «stats key» «dir», day, s, i «limit»
		SELECT «stats key», «stats agg», «stats agg» FROM stats WHERE «stats test» GROUP BY 1 ORDER BY 1 «dir» «limit»
		SELECT «stats agg» FROM stats WHERE «stats test»
		?SELECT «any:a», «loose agg:a» FROM «from» a GROUP BY 1 ORDER BY 1
		?SELECT DISTINCT «any:a» FROM «from» a ORDER BY 1 «limit»
		?SELECT «any:a» FROM «from» a «combine» SELECT «any:a» FROM «from» a
		?SELECT «loose agg:a» OVER (PARTITION BY «any:a» ORDER BY «any:a» «frame») FROM «from» a
		?SELECT lag(«any:a», «int:a», «any:a») OVER (ORDER BY «any:a» RANGE «any» PRECEDING) FROM «from» a
		?EXPLAIN «query»`,
	"from": `t
		t
		(SELECT «row:a» FROM «from» a)
		(SELECT «row:a» FROM «from» a WHERE «bool:a»)
		(SELECT * FROM «from» a ORDER BY id «dir», i, s, b, timestamp, f, v::text, j::text «limit»)
		(SELECT «row:ab» FROM «from» a «join» «from» b ON «on»)
		(SELECT «row:a» FROM «from» a UNION ALL SELECT «row:a» FROM «from» a)
		(SELECT min(id) id, count(*) i, max(f) f, s, bool_or(b) b, max(timestamp) AS timestamp, max(i)::text::jsonb j, max(v::text) v FROM «from» a GROUP BY s)
		plain`,
	"row":          `¤.id, «int» i, «float» f, «text» s, «bool» b, «time» AS timestamp, ¤.j, ¤.v`,
	"column":       "i\ns\nb\nid\ni, s",
	"join":         "JOIN\nLEFT JOIN\nRIGHT JOIN\nFULL JOIN",
	"on":           "a.i = b.i\na.s = b.s AND «bool:ab»\n«int:a» = «int:b»\na.i IS NOT DISTINCT FROM b.i\na.v = b.i\n«bool:ab»",
	"tie":          "c.i = ¤.i\nc.s = ¤.s AND «bool:c»\nc.i «cmp» ¤.i\nc.id = «int»",
	"combine":      "UNION\nUNION ALL\nEXCEPT\nEXCEPT ALL\nINTERSECT\nINTERSECT ALL",
	"materialized": "MATERIALIZED\nNOT MATERIALIZED\n/**/",
	"sets":         "1, 2\nROLLUP (1, 2)\nCUBE (1, 2)\nGROUPING SETS ((1), (2), ())",
	"dir":          "ASC\nDESC\nNULLS FIRST\nDESC NULLS LAST",
	"limit":        "LIMIT ALL\nLIMIT «small»\nLIMIT 20 OFFSET «small»\nFETCH FIRST 3 ROWS WITH TIES\nLIMIT (SELECT «small»)",
	"cmp":          "=\n<\n>=\n<>\n<=\n>",
	"small":        "1\n0\n2\n3\n7",
	"word":         "'cart'\n''\n'auth'\n'Disk 91% full'\n'é'\n'12'\nNULL",
	"moment":       "'2026-03-29'\n'2026-03-29 01:00'\n'2026-03-28 22:30'\n'2026-03-30 03:07:01'\n'1678-01-01'\n'2262-04-11'",
	"unit":         "'hour'\n'day'\n'minute'\n'week'\n'month'\n'century'",
	"width":        "'1 hour'\n'2 hours'\n'1 day'\n'90 minutes'\n'1 month'\n'7 minutes'",
	"zone":         "'UTC'\n'Europe/Berlin'\n'Asia/Kathmandu'",

	"any": "«key»\n«call»\n«mixed»\n«float»\n«json»\n«numeric»\n«interval»\n«date»\n«inet»\n«array»\n«any»::«type»\n¤\n«odd»\ncoalesce(«any», «any»)\n«any» «cmp» «any»",
	"key": "«int»\n«text»\n«bool»\n«time»",
	"int": `¤.i
		«small»
		¤.id
		NULL::bigint
		(-1)
		9223372036854775807
		(«int» + «int»)
		(«int» % 3)
		(«int» / «int»)
		length(«text»)
		¤.v::bigint
		(¤.j->>'n')::bigint
		coalesce(«int», «int»)
		CASE WHEN «bool» THEN «int» ELSE «int» END
		CASE «text» WHEN «word» THEN «int» END
		greatest(«int», «int»)
		(SELECT count(*) FROM «from» c WHERE «tie»)
		(SELECT max(«int:c») FROM «from» c)`,
	"float":   "¤.f\n0.5::float8\n¤.i::float8\n(¤.f * 2)\ncoalesce(¤.f, -1)\nNULL::float8",
	"text":    "¤.s\n«word»::text\n¤.v::text\n(¤.j->>'k')\n(«text» || «text»)\nlower(«text»)\nleft(«text», «small»)\n«int»::text\nnullif(«text», «word»)\npattern(«text»)",
	"time":    "¤.timestamp\n«moment»::timestamptz\ntime_bucket(«width», «time»)\ndate_trunc(«unit», «time»)\ntime_bucket(«width», «time», «zone»)\n(«time» + «interval»)",
	"mixed":   "¤.v\n(¤.v + 1)\n(¤.v * ¤.f)\ncoalesce(¤.v, ¤.s)",
	"json":    "¤.j\n(¤.j->'a')\n'{\"a\":[1,{\"b\":null}],\"\":\"\\u00e9\"}'::jsonb\n'[]'::jsonb\n'1e999'::jsonb\nto_jsonb(«any»)",
	"numeric": "1.50\n¤.i::numeric\n¤.f::numeric\n(-0.001)\n1e37\n1e999\n0.0",
	"date":    "¤.timestamp::date\ndate '0001-01-01'\ndate '9999-12-31'\ndate '2024-02-29'",
	"inet":    "'10.0.0.7'::inet\n'10.0.0.0/8'::inet\n'::1'::inet\n¤.s::inet",
	"array":   "ARRAY[«int», «int»]\nARRAY[«text»]\n'{}'::text[]\n¤.j::text[]\nARRAY[«any», NULL]\n(«array»)[«int»:]",
	"odd": `''
		NULL
		'(a)|(\d+)?'
		'%a_'
		'YYYY-MM-DD HH24 Mon'
		'FM9,990.00S'
		'{a,0}'
		'gi'
		'hex'
		'%2$s %L'
		'NaN'
		«unit»
		«zone»
		«width»`,
	"interval": "interval '1 day'\ninterval '-1 month'\ninterval '0'\n(«time» - «time»)\ninterval '2500000 hours'",
	"type": "text\nbigint\nnumeric(5,2)\nfloat8\nboolean\njsonb\ndate\ntimestamp(0)\ntimestamptz\ninterval\nsmallint\nuuid\ncidr\nhll\nsketch\nvarchar(2)\n" +
		"text[]\nint[]\nnumeric[]\njsonb[]\nhll[]\nsketch[]\nuuid[]\nregclass\nregtype[]",
	"bool": `¤.b
		true
		(¤.i «cmp» «small»)
		(¤.s «cmp» «word»)
		(¤.timestamp «cmp» «moment»)
		(¤.v «cmp» «small»)
		(¤.v «cmp» «word»)
		(¤.f «cmp» «numeric»)
		(«int» «cmp» «int»)
		(«int» BETWEEN «int» AND «int»)
		(«int» IN (1, 2, «int»))
		(«text» NOT IN («word», «word»))
		(«text» LIKE '%a%')
		(«text» ILIKE 'disk __\% %')
		(«text» ~ '^[a-d]|\d$')
		search(«text», 'full')
		search(«text», 'car*')
		(«any» IS NULL)
		(«int» IS DISTINCT FROM «int»)
		((«int», «text») «cmp» («int», «text»))
		(«int» «cmp» ANY(ARRAY[«int», 2]))
		(«bool» AND «bool»)
		(«bool» OR «bool»)
		(NOT «bool»)
		(«bool» IS NOT TRUE)
		EXISTS (SELECT FROM «from» c WHERE «tie»)
		(«int» IN (SELECT «int:c» FROM «from» c))
		(«int» NOT IN (SELECT c.i FROM «from» c WHERE «tie»))
		(«int» «cmp» ALL (SELECT c.i FROM «from» c WHERE «bool:c»))
		((«int», «text») IN (SELECT c.i, c.s FROM «from» c))`,
	"rows": "generate_series(1, ¤.i % 3)\nunnest(«array»)\njsonb_array_elements(«json»)\njsonb_object_keys(«json»)\nregexp_matches(«text», «odd», 'g')\nstring_to_table(«text», «odd»)",

	"agg": `count(*)
		«plain agg»
		«plain agg» FILTER (WHERE «bool»)
		count(DISTINCT «key»)
		sum(DISTINCT «int»)
		approx_count_distinct(«key»)
		array_agg(a.i ORDER BY a.i «dir»)
		string_agg(DISTINCT «text», ',')
		percentile_disc(0.5) WITHIN GROUP (ORDER BY «int» «dir»)
		mode() WITHIN GROUP (ORDER BY «key»)`,
	"plain agg": "count(«any»)\nsum(«int»)\nsum(«float»)\nsum(¤.v)\navg(¤.i)\nmin(«key»)\nmax(«key»)\nmax(¤.v)\nmin(«float»)\nbool_and(«bool»)\nbit_xor(«int»)",
	"loose agg": "min(«any»)\nsum(«any»)\navg(«any»)\narray_agg(«any»)\njsonb_agg(«any»)\njsonb_object_agg(«any», «any»)\nstddev(«any»)\ncorr(«any», «any»)\n" +
		"sketch(«any»)\nhll(«any»)\nhll_merge(«any»)\nsketch_merge(«any»)\napprox_percentile(«any», 0.5)\nstring_agg(«any», «any»)",
	"window": "rank() OVER («over»)\ncume_dist() OVER («over»)\n«plain agg» OVER («over» «frame»)\n«plain agg» OVER ()",
	"over":   "ORDER BY «int»\nPARTITION BY «key» ORDER BY ¤.i «dir»",
	"frame":  "RANGE CURRENT ROW\nGROUPS BETWEEN 1 PRECEDING AND 2 FOLLOWING\nRANGE BETWEEN «small» PRECEDING AND CURRENT ROW EXCLUDE GROUP\nGROUPS BETWEEN 1 FOLLOWING AND UNBOUNDED FOLLOWING",

	"view key": "s\nb\nupper(s)\ntime_bucket(«width», timestamp)\ndate_trunc(«unit», timestamp)\ndate_trunc(«unit», timestamp, «zone»)\ntimestamp::date\nextract(dow FROM timestamp)",
	"view agg": "count(*)\nsum(i)\navg(f)\nmax(i)\nsum(v)\nmin(v)\ncount(DISTINCT s)\nmin(s)\napprox_count_distinct(i)\nsum(i) FILTER (WHERE «view test»)\ncount(i)",
	"view test": "true\ns «cmp» «word»\nb\ntimestamp «cmp» «moment»\ntimestamp BETWEEN «moment» AND «moment»\ns IS NULL\nsearch('disk')\n" +
		"«view key» IS NOT NULL\n(«view test» OR «view test»)\n(«view test» AND «view test»)",
	"stats key": "day\ns\ni",
	"stats agg": "sum(n)\ncount(*)\nmax(top)\nmin(top)\nmax(latest)\ncount(DISTINCT s)\nsum(cost)\nmax(i)",
	"stats test": "true\ns «cmp» «word»\ni «cmp» «small»\nday «cmp» «moment»\ni IN (1, «small», NULL)\nn «cmp» «small»\n(day, s) «cmp» («moment», «word»)\n(s, i) «cmp» («word», «small»)\n" +
		"(«stats test» AND «stats test»)\n(«stats test» OR «stats test»)\nNOT «stats test»",
}

// partsOf names the part of the grammar that gives a value of each type.
var partsOf = map[column.Type]string{
	column.Bool: "«bool»", column.Int: "«int»", column.Float: "«float»", column.Text: "«text or odd»", column.JSON: "«json»", column.Time: "«time»",
	column.LocalTime: "«time»::timestamp", column.Date: "«date»", column.Numeric: "«numeric»", column.Interval: "«interval»", column.Inet: "«inet»", function.Number: "«mixed»",
}

// allForms returns the grammar with a part named call, which has a form for each signature of a function or an operator.
func allForms() map[string][]string {
	forms := map[string][]string{"text or odd": {"«text»", "«odd»"}}
	for name, lines := range grammar {
		for line := range strings.Lines(lines) {
			forms[name] = append(forms[name], strings.TrimSpace(line))
		}
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(function.Names()))) {
		for _, s := range function.Scalars(name) {
			if !s.Volatile {
				forms["call"] = append(forms["call"], callOf(s))
			}
		}
	}
	return forms
}

func callOf(s *function.Scalar) string {
	args := make([]string, len(s.Args))
	for i, t := range s.Args {
		if args[i] = partsOf[t.Element()]; args[i] == "" {
			args[i] = "«any»"
		}
		if t.IsArray() {
			args[i] = "ARRAY[" + args[i] + ", " + args[i] + "]"
		}
	}
	switch {
	case unicode.IsLetter(rune(s.Name[0])):
		return `"` + s.Name + `"(` + strings.Join(args, ", ") + ")"
	case len(args) == 1:
		return "(" + s.Name + " " + args[0] + ")"
	}
	return "(" + args[0] + " " + s.Name + " " + args[1] + ")"
}

// A generator spends some bytes on the choices of a query. Once they run out, it takes the first of each.
type generator struct {
	forms   map[string][]string
	choices []byte
	text    strings.Builder
	// mayDiffer says that the query has a form that starts with ?.
	mayDiffer bool
}

func (g *generator) pick(n int) (choice int) {
	for left := n - 1; left > 0 && len(g.choices) > 0; left >>= 8 {
		choice, g.choices = choice<<8|int(g.choices[0]), g.choices[1:]
	}
	return choice % n
}

// expand writes a form, for relations with a letter each.
func (g *generator) expand(form, relations string, depth int) {
	const deepest = 7
	form, differs := strings.CutPrefix(form, "?")
	g.mayDiffer = g.mayDiffer || differs
	for {
		before, rest, more := strings.Cut(form, "«")
		for i, piece := range strings.Split(before, "¤") {
			if i > 0 {
				g.text.WriteByte(relations[g.pick(len(relations))])
			}
			g.text.WriteString(piece)
		}
		if !more {
			return
		}
		var part string
		part, form, _ = strings.Cut(rest, "»")
		name, inner, given := strings.Cut(part, ":")
		if !given {
			inner = relations
		}
		choices := g.forms[name]
		if depth >= deepest {
			choices = choices[:1]
		}
		g.expand(choices[g.pick(len(choices))], inner, depth+1)
	}
}
