package sqltest

import (
	"context"
	"fmt"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/varve-db/varve/internal/budget"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/node"
	"github.com/varve-db/varve/internal/node/nodetest"
	"github.com/varve-db/varve/internal/schema"
	"github.com/varve-db/varve/internal/statement"
)

// nest puts core inside depth copies of a shape, at its @.
func nest(shape, core string, depth int) string {
	before, after, _ := strings.Cut(shape, "@")
	return strings.Repeat(before, depth) + core + strings.Repeat(after, depth)
}

// list joins n copies of an item, with # for its number from 1 and ^ for the one before.
func list(item, separator string, n int) string {
	items := make([]string, n)
	for i := range items {
		items[i] = strings.ReplaceAll(strings.ReplaceAll(item, "#", fmt.Sprint(i+1)), "^", fmt.Sprint(i))
	}
	return strings.Join(items, separator)
}

// startLimited is startFilled with a table of a full block of rows too.
func startLimited(t *testing.T, memory budget.Size) *nodetest.Server {
	server := startFilled(t, func(c *node.Config) { c.MaxQueryTime, c.MaxQueryMemory, c.MaxSpillSize = time.Minute, memory, 8<<20 })
	server.Send("block", list(`{"n":#,"s":"row #"}`, "\n", 8192)+"\n{}")
	return server
}

// ask runs a statement as a PostgreSQL client would, and returns its rows or its error's message.
func ask(ctx context.Context, t *testing.T, server *nodetest.Server, text string) (string, error) {
	t.Helper()
	var rows result
	session := server.Runner.Open(statement.Client{Tenant: schema.DefaultTenant})
	statements, err := session.Parse(text)
	for i := 0; i < len(statements) && err == nil; i++ {
		rows = nil
		_, err = session.Execute(ctx, statements[i], nil, &rows)
	}
	session.Close()
	if checkKind(t, text[:min(len(text), 200)], err); server.Root.Memory.Used() != 0 {
		t.Errorf("%d bytes of memory were not given back", server.Root.Memory.Used())
	}
	if err != nil {
		return err.Error(), err
	}
	return strings.TrimSpace(strings.Join(rows, "")), nil
}

// TestJustUnderTheLimits also takes each one step further, where that is refused.
func TestJustUnderTheLimits(t *testing.T) {
	server := startLimited(t, 256<<20)
	server.Query("CREATE VIEW v0 AS SELECT 1 x;" + list("CREATE VIEW v# AS SELECT x + 1 x FROM v^", ";", 30))
	for _, c := range []struct {
		name          string
		limit         int
		text          func(n int) string
		want, refusal string
	}{
		{"text", 1<<20 - 17, func(n int) string { return "SELECT length('" + strings.Repeat("a", n) + "')" }, "1048559", "--max-sql-size"},
		{"calls", 128, func(n int) string { return "SELECT max(x) FROM t, LATERAL abs" + nest("(-@)", "id", n) + " x" }, "23", "--max-nesting"},
		{"CASE", 128, func(n int) string {
			return "SELECT " + nest("CASE WHEN id = 5 THEN @ END", "id", n) + " FROM t WHERE id = 5"
		}, "5", "--max-nesting"},
		{"subqueries in FROM", 128, func(n int) string { return nest("SELECT x + 1 x FROM (@ LIMIT 1) t", "SELECT 0 x", n) }, "128", "--max-nesting"},
		{"correlated subqueries", 128, func(n int) string {
			return "SELECT " + nest("(SELECT 1 + @ LIMIT 1)", "id", n) + " FROM t WHERE id = 5"
		}, "133", "--max-nesting"},
		{"WITH", 128, func(n int) string { return nest("WITH w AS (@) SELECT x + 1 x FROM w", "SELECT 0 x", n) }, "128", "--max-nesting"},
		{"a mixed number that is read twice at each level", 126, func(n int) string {
			return nest("SELECT coalesce(x, x) x FROM (@ LIMIT 1) t", "SELECT max(v) x FROM t", n+1)
		}, "12", "--max-nesting"},
		{"a chain of operators", 4998, func(n int) string { return "SELECT max(id" + strings.Repeat("+1", n) + ") FROM t" }, "5021", "tokens long"},
		{"views", 1, func(n int) string {
			return list("CREATE OR REPLACE VIEW v3# AS SELECT x + 1 x FROM v3^;", "", n) + "TABLE v31"
		}, "32", "32 levels"},
		{"links of a UNION ALL", 5000, func(n int) string { return list("SELECT 1, 2", " UNION ALL ", n) + " OFFSET 4999" }, "1 2", "5000 links"},
		{"links of WITH", 4999, func(n int) string {
			return "WITH w1 AS (SELECT 1 x)" + strings.TrimPrefix(list(", w# AS (SELECT x + 1 x FROM w^ LIMIT 1)", "", n), ", w1 AS (SELECT x + 1 x FROM w0 LIMIT 1)") + fmt.Sprint(" TABLE w", n)
		}, "4999", "5000 links"},
		{"operators through a chain of WITH", 9, func(n int) string {
			return "WITH w0 AS (SELECT 0 x)" + list(", w# AS (SELECT (TABLE w^)"+strings.Repeat("+1", 1000)+" x)", "", n) + fmt.Sprint(" TABLE w", n)
		}, "9000", "10000 levels"},
		{"JSON", 256, func(n int) string { return "SELECT length(jsonb_strip_nulls('" + nest("[@]", "", n) + "')::text)" }, "512", "256 levels"},
		{"columns", 20_000, func(n int) string { return "SELECT c20000 FROM (SELECT " + list("# c#", ",", n) + ") t" }, "20000", "20000 columns"},
		{"columns of VALUES", 20_000, func(n int) string { return "SELECT column2 FROM (VALUES (" + list("#", ",", n) + ")) t" }, "2", "20000 columns"},
		{"tables", 63, func(n int) string { return "SELECT count(*) FROM t" + list(" JOIN t t# USING (id)", "", n-1) }, "24", "63 tables"},
		{"grouping sets", 256, func(n int) string {
			return "SELECT count(*) FROM (SELECT FROM t GROUP BY GROUPING SETS (" + list("(id)", ",", n) + ")) g"
		}, "6144", "256 grouping sets"},
		{"digits", 1000, func(n int) string { return "SELECT length((" + strings.Repeat("9", n) + " - 1)::text)" }, "1000", "not a valid numeric"},
		{"a pattern's bytes", 64 << 10, func(n int) string { return fmt.Sprintf("SELECT 'a' ~ repeat('b', %d)", n) }, "false", "65536 bytes"},
		{"a pattern's repeats", 49, func(n int) string { return fmt.Sprintf("SELECT 'a' ~ repeat('b{1000}', %d)", n) }, "false", "100000 parts"},
		{"a template", 4096, func(n int) string { return fmt.Sprintf("SELECT length(to_char(now(), repeat('Q', %d)))", n) }, "4096", "4096 bytes"},
		{"fractions", 1001, func(n int) string {
			return "SELECT cardinality(percentile_disc('{" + list("0.5", ",", n) + "}'::float8[]) WITHIN GROUP (ORDER BY id)) FROM t"
		}, "1001", "1001 fractions"},
		{"values of a row", 64, func(n int) string { return "SELECT (" + list("#", ",", n) + ") < (" + list("#", ",", n) + ")" }, "false", "64 values"},
	} {
		t.Run(c.name, func(t *testing.T) {
			if got, _ := ask(t.Context(), t, server, c.text(c.limit)); got != c.want {
				t.Errorf("at the limit: got %.300s, want %s", got, c.want)
			}
			if got, err := ask(t.Context(), t, server, c.text(c.limit+1)); err == nil || !strings.Contains(got, c.refusal) {
				t.Errorf("over the limit: got %.300s, want a refusal with %q", got, c.refusal)
			}
		})
	}
}

func TestLongListsAreAnswered(t *testing.T) {
	server := startLimited(t, 256<<20)
	for name, c := range map[string]struct{ text, want string }{
		"IN":                     {"SELECT count(*) FROM block WHERE n * 2 IN (" + list("#", ",", 100_000) + ")", "8192"},
		"VALUES":                 {"SELECT sum(column1) FROM (VALUES " + list("(#)", ",", 50_000) + ") v", "1250025000"},
		"UNION":                  {"SELECT count(*) FROM (" + list("SELECT #, 1", " UNION ", 300) + ") u", "300"},
		"WITH that is shared":    {"WITH w0 AS (SELECT 1 x)," + list("w# AS (SELECT a.x + b.x x FROM w^ a, w^ b)", ",", 60) + " TABLE w60", "1152921504606846976"},
		"a flag again and again": {"SELECT regexp_like('a.', '.', repeat('q', 100))", "true"},
		"characters to trim":     {"SELECT btrim(repeat('é', 500000), repeat('ü', 500000) || 'é')", `""`},
		"rounds of a recursion":  {"WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r) SELECT max(n) FROM (TABLE r LIMIT 10000) r", "10000"},
		"the same twice":         {strings.Repeat("WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r) TABLE r LIMIT 1 OFFSET 9;", 2), "10"},
	} {
		if got, _ := ask(t.Context(), t, server, c.text); got != c.want {
			t.Errorf("%s: got %.300s, want %s", name, got, c.want)
		}
	}
}

// Each of these would take many gigabytes if nothing stopped it.
func TestWhatIsTooLargeIsRefusedBeforeItIsMade(t *testing.T) {
	const memory, mostAllocated = 16 << 20, 400 << 20
	server := startLimited(t, memory)
	const large, cube = " FROM (SELECT repeat('a', 1000000) x LIMIT 1) t", "SELECT id FROM (@) t GROUP BY CUBE (id, id, id, id, id, id, id, id)"
	often := list("x", ",", 10_000)
	server.Query("CREATE VIEW v0 AS SELECT 1 x;" + list("CREATE VIEW v# AS TABLE v^ UNION ALL TABLE v^", ";", 8))
	for name, text := range map[string]string{
		"repeat":                       "SELECT repeat('ab', 2000000000)",
		"lpad":                         "SELECT lpad('', 2000000000, 'é')",
		"format":                       "SELECT format('%*s', 9000000000000, 'a')",
		"replace":                      "SELECT replace(x, 'a', x)" + large,
		"regexp_replace":               "SELECT regexp_replace(left(x, 10000), 'a', x, 'g')" + large,
		"array_to_string":              "SELECT array_to_string(string_to_array(left(x, 10000), NULL), x)" + large,
		"array_replace":                "SELECT array_replace(string_to_array(left(x, 10000), NULL), 'a', x)" + large,
		"numerics of an array":         "SELECT ('{' || repeat('1e999,', 50000) || '1}')::numeric[]",
		"jsonb_pretty":                 "SELECT jsonb_pretty((repeat('[', 250) || repeat('1,', 50000) || '1' || repeat(']', 250))::jsonb)",
		"an array":                     "SELECT ARRAY[" + often + "]" + large,
		"a row":                        "SELECT to_json(ROW(" + often + "))" + large,
		"an outer value":               "SELECT (SELECT concat(" + often + ") LIMIT 1)" + large,
		"an inlined constant":          "SELECT concat(" + often + ") FROM (SELECT '" + strings.Repeat("a", 500_000) + "' x) t",
		"a path with NULLs":            "SELECT jsonb_extract_path('{}', " + list("s", ",", 6000) + ") FROM block",
		"many results of a block":      "SELECT greatest(" + list("n+#", ",", 15_000) + ") FROM block",
		"string_agg":                   "SELECT string_agg(repeat('a', 100), '') FROM generate_series(1, 1e10::bigint)",
		"array_agg":                    "SELECT array_agg(n) FROM generate_series(1, 1e10::bigint) n",
		"a window":                     "SELECT sum(n) OVER () FROM generate_series(1, 1e10::bigint) n",
		"a sorted product":             "SELECT a.s || b.s FROM block a, block b, block c ORDER BY 1",
		"a text that doubles":          "WITH RECURSIVE r(x) AS (SELECT 'a' UNION ALL SELECT x || x FROM r) SELECT count(*) FROM r",
		"rows that multiply":           "WITH RECURSIVE r(x) AS (SELECT 1 UNION ALL SELECT n FROM r, block) SELECT count(*) FROM r",
		"WITH that doubles":            "WITH w0 AS (SELECT 1 x)," + list("w# AS NOT MATERIALIZED (TABLE w^ UNION ALL TABLE w^)", ",", 60) + " TABLE w60",
		"views that double":            list("TABLE v8", " UNION ALL ", 2000),
		"grouping sets of the same":    nest(cube, "TABLE t", 6),
		"a condition for many members": "SELECT FROM (" + list("SELECT id x, 1 FROM t", " UNION ALL ", 2000) + ") u WHERE " + list("x=#", " OR ", 5000),
		"many large patterns":          "SELECT " + list("regexp_match(s, repeat('a{1000}', 40) || #)", ",", 5000) + " FROM t",
	} {
		t.Run(name, func(t *testing.T) {
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			got, err := ask(t.Context(), t, server, text)
			runtime.ReadMemStats(&after)
			if err == nil || !strings.Contains(got, "--max-") && fault.From(err).Code != "too_complex" {
				t.Errorf("got %.300s, want a refusal that names a limit", got)
			}
			if allocated := after.TotalAlloc - before.TotalAlloc; allocated > mostAllocated {
				t.Errorf("it allocated %v in all, with a limit of %v", budget.Size(allocated), budget.Size(memory))
			}
		})
	}
}

// Each of these would run for many minutes, in little memory.
func TestWhatIsEndlessCanBeCanceled(t *testing.T) {
	server := startLimited(t, 1<<30)
	const long, costly = " FROM (SELECT repeat('a', 4000000) x LIMIT 1) t", "repeat('(.*a){1000}', 10) || '[bc]'"
	for name, text := range map[string]string{
		"a series":                     "SELECT count(*) FROM generate_series(1, 1e18::bigint)",
		"a product":                    "SELECT count(*) FROM block a, block b, block c, block d",
		"a join without a match":       "SELECT count(*) FROM block a, block b, block c WHERE a.n + b.n + c.n < 0",
		"a recursion":                  "WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT n FROM r) SELECT count(*) FROM r",
		"correlated subqueries":        "SELECT max((SELECT max((SELECT count(*) FROM block c WHERE c.n < a.n * 9999 + b.n)) FROM block b)) FROM block a",
		"a pattern on one text":        "SELECT x ~ (" + costly + ")" + long,
		"a pattern on many":            "SELECT count(*) FROM block WHERE repeat('ab', 500) || n ~ (" + costly + ")",
		"a pattern on a constant":      "SELECT '" + strings.Repeat("a", 1_000_000) + "' ~ (" + costly + ")",
		"a pattern for each row":       "SELECT count(*) FROM block WHERE repeat('a', 400) ~ (" + costly + " || '|b' || n)",
		"LIKE":                         "SELECT x LIKE '%' || repeat('a_', 30000) || '_'" + long,
		"substring":                    "SELECT substring(x FROM " + costly + ")" + long,
		"matches that read to the end": "SELECT regexp_count(x, 'a*b|a')" + long,
		"matches as rows":              "SELECT regexp_matches(x, " + costly + ")" + long,
		"a long replacement":           `SELECT regexp_replace(left(x, 200000), 'a', repeat('\9', 1000000), 'g')` + long,
		"one large value in each row":  "SELECT max(strpos((SELECT repeat('ro', 50000000)), s)) FROM block",
		"containment":                  "SELECT ('[' || repeat('[0],', 200000) || '[1,2]]')::jsonb @> ('[' || repeat('[1],', 200000) || '[1]]')::jsonb",
		"planning":                     "SELECT " + list("s ~ '(a|b)*a(a|b){14}#'", ",", 9000) + " FROM block",
		"many statements":              list("EXPLAIN SELECT s ~ '(a|b)*a(a|b){14}' FROM t", ";", 20_000),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
			defer cancel()
			ended := make(chan error, 1)
			go func() {
				_, err := server.Runner.Run(ctx, statement.Request{Tenant: schema.DefaultTenant, SQL: text}, new(result))
				ended <- err
			}()
			select {
			case err := <-ended:
				if !fault.Is(err, fault.Canceled) {
					t.Errorf("it ended with %.300v", err)
				}
			case <-time.After(30 * time.Second):
				t.Error("it did not stop")
			}
		})
	}
}

func TestExplainOfALongChainIsNotHuge(t *testing.T) {
	server := startLimited(t, 256<<20)
	if got, err := ask(t.Context(), t, server, "EXPLAIN "+list("SELECT 1, 2", " UNION ", 2000)); err != nil || len(got) > 8<<20 {
		t.Errorf("got %d bytes, %v", len(got), err)
	}
}
