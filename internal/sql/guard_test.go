package sql_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/varve-db/varve/internal/budget"
	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/sql"
)

// plan parses, binds and describes statements that read no table.
func plan(text string) error {
	_, err := explain(text)
	return err
}

func explain(text string) (lines []string, _ error) {
	statements, err := sql.Parse(text, budget.DefaultLimits())
	if err != nil {
		return nil, err
	}
	for _, statement := range statements {
		command, err := statement.Bind(sql.Env{Version: sql.Latest, Virtual: func(_, name string) *sql.Virtual {
			return &sql.Virtual{Name: name, Headings: []column.Heading{{Name: "b", Type: column.Bool}}}
		}})
		if err != nil {
			return nil, err
		}
		lines = command.(*sql.Query).Root.Explain(func(*sql.Step) string { return "" })
	}
	return lines, nil
}

// nest puts core inside depth copies of a shape, at its @.
func nest(shape, core string, depth int) string {
	before, after, _ := strings.Cut(shape, "@")
	return strings.Repeat(before, depth) + core + strings.Repeat(after, depth)
}

func numbered(format string, n int) string {
	items := make([]string, n)
	for i := range items {
		items[i] = fmt.Sprintf(format, i)
	}
	return strings.Join(items, ",")
}

const source = " FROM (SELECT 1 x, true b, 'a' s LIMIT 1) t"

// The shapes that take exponential time fail this test by never ending.
func TestNestingEndsInAPlanOrAnErrorWithAPosition(t *testing.T) {
	expression, from := "SELECT @"+source, "SELECT 1 FROM @"
	for _, c := range []struct{ statement, shape, core string }{
		{expression, "(@)", "x"},
		{expression, "(@", "x"},
		{expression, "NOT @", "b"},
		{expression, "- @", "x"},
		{expression, "@+1", "x"},
		{expression, "@ AND b", "b"},
		{expression, "@::text", "x"},
		{expression, "@ IS NULL", "x"},
		{expression, `@ COLLATE "C"`, "s"},
		{expression, "@.x", "x"},
		{expression, "abs(@)", "x"},
		{expression, "CAST(@ AS int)", "x"},
		{expression, "ARRAY[@]", "x"},
		{expression, "(1,@)", "x"},
		{expression, "CASE WHEN b THEN @ END", "x"},
		{expression, "CASE @ WHEN 1 THEN 2 WHEN 2 THEN 1 END", "x"},
		{expression, "CASE WHEN t.end THEN @ END", "x"},
		{expression, "nullif(@,1)", "x"},
		{expression, "(@ BETWEEN b AND b)", "b"},
		{expression, "(b BETWEEN SYMMETRIC @ AND b)", "b"},
		{expression, "(@ IN (b,NOT b))", "b"},
		{expression, "substring(@ FROM 1)", "s"},
		{expression, "trim(@)", "s"},
		{expression, "position(@ IN s)", "s"},
		{expression, "overlay(@ PLACING s FROM 1)", "s"},
		{expression, "numeric(@)", "1"},
		{expression, "f(@) 'a'", "1"},
		{expression, "sum(1) FILTER (WHERE @)", "b"},
		{expression, "rank() OVER (ORDER BY @)", "x"},
		{expression, "(SELECT @)", "1"},
		{expression, "((SELECT @)+1)", "1"},
		{expression, "(((SELECT @))+1)", "1"},
		{expression, "((/**/VALUES (@))+1)", "1"},
		{expression, "((SELECT 1) ORDER BY @)", "1"},
		{expression, "((SELECT 1) ORDER BY @ !)", "1"},
		{expression, "(((SELECT 1) LIMIT @)+1)", "1"},
		{expression, "(((SELECT 1) UNION SELECT @)+1)", "1"},
		{expression, "((SELECT 1)+@)", "1"},
		{expression, "x IN ((SELECT @),1)", "1"},
		{expression, "x = ANY ((SELECT @)||1)", "1"},
		{expression, "(SELECT @ FROM)", "1"},
		{from, "(SELECT * FROM @) t", "(SELECT 1) t"},
		{from, "(SELECT x+x x FROM @) t", "(SELECT 1 x LIMIT 1) t"},
		{from, "((SELECT 1 FROM @) a JOIN b ON true)", "t"},
		{from, "(@ JOIN b ON true)", "t"},
		{from, "a JOIN @ ON b OR b", "t"},
		{from, "@ JOIN a ON b OR b", "t"},
		{"@", "(@)", "SELECT 1"},
		{"@", "@ UNION SELECT 1,1", "SELECT 1,1"},
		{"@", "WITH a AS (@) SELECT 1", "SELECT 1"},
		{"SELECT 1 GROUP BY @", "GROUPING SETS (@)", "1"},
		{"SELECT 1 GROUP BY @", "(1,@)", "1"},
	} {
		t.Run(c.shape, func(t *testing.T) {
			t.Parallel()
			for _, depth := range []int{12, 40, 120, 1000, 100_000 / len(c.shape)} {
				err := plan(nest(c.statement, nest(c.shape, c.core, depth), 1))
				if err != nil && (!fault.Is(err, fault.Invalid) || fault.From(err).Position == 0) {
					t.Errorf("%d deep: %.200v", depth, err)
				}
			}
		})
	}
}

func TestLargeStatements(t *testing.T) {
	doubled := nest("(@ BETWEEN b AND b)", "b", 16)
	wide := " FROM (SELECT " + numbered("1 c%d", 20_000) + ") t"
	for _, c := range []struct{ name, text, refusal string }{
		{"IN with numbers", "SELECT x IN (" + numbered("%d", 50_000) + ")" + source, ""},
		{"IN with texts", "SELECT s IN (" + numbered("'%d'", 50_000) + ")" + source, ""},
		{"OR", "SELECT b" + strings.Repeat(" OR x=1", 10_000) + source, ""},
		{"WHEN", "SELECT CASE x" + strings.Repeat(" WHEN 1 THEN 2", 10_000) + " END" + source, ""},
		{"brackets at the limit", "SELECT " + nest("(@)", "1", 128), ""},
		{"text at the limit", "SELECT '" + strings.Repeat("a", 1<<20-9) + "'", ""},
		{"text over the limit", "SELECT '" + strings.Repeat("a", 1<<20-8) + "'", "--max-sql-size"},
		{"brackets over the limit", "SELECT " + nest("(@)", "1", 129), "--max-nesting"},
		{"only brackets", strings.Repeat("(", 1<<20), "--max-nesting"},
		{"a long sum", "SELECT 1" + strings.Repeat("+1", 500_000), "tokens long"},
		{"subqueries in extra brackets", "SELECT " + nest("((SELECT @)+1)", "1", 60), "extra brackets"},
		{"a doubling expression", "SELECT " + nest("(@ BETWEEN b AND b)", "b", 60) + source, "parts"},
		{"many doubling expressions", "SELECT 1" + strings.Repeat(","+doubled, 1000) + source, "too complex"},
		{"many doubling aggregates", "SELECT 1" + strings.Repeat(",every("+doubled+")", 1000) + source, "too complex"},
		{"a key many times", "SELECT " + doubled + source + " ORDER BY 1" + strings.Repeat(",1", 10_000), "too complex"},
		{"a long text many times", "SELECT '" + strings.Repeat("a", 500_000) + "' IN (s" + strings.Repeat(",s", 50_000) + ")" + source, "too complex"},
		{"many names among many", "SELECT " + numbered("c%d", 20_000) + wide, ""},
		{"many names in another case", "SELECT " + numbered("C%d", 20_000) + wide, "too complex"},
		{"a large expression over many subqueries", "SELECT " + doubled + " FROM " + nest("(SELECT * FROM @) t", "(SELECT true b) t", 120), ""},
		{"many columns", "SELECT *,*" + wide, "columns"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			if err := plan(c.text); (err == nil) != (c.refusal == "") || err != nil && !strings.Contains(err.Error(), c.refusal) {
				t.Errorf("got %.200v, want %q", err, c.refusal)
			}
		})
	}
}

// Each of these would try every pair of rows, or run a subquery for each row, were it not planned as it is.
func TestJoinsAreHashed(t *testing.T) {
	const x, y = "(SELECT b, NOT b c FROM t) x", "(SELECT b, bool_or(b) c FROM t GROUP BY 1) y"
	for _, text := range []string{
		"SELECT 1 FROM " + x + ", " + y + " WHERE x.b = y.b AND x.c OR y.b = x.b AND y.c",
		"SELECT 1 FROM " + x + " LEFT JOIN " + y + " ON x.b IS NOT DISTINCT FROM y.b",
		"SELECT 1 FROM " + x + " WHERE (b, c) IN (SELECT b, c FROM " + y + ")",
		"SELECT 1 FROM " + x + " WHERE EXISTS (SELECT FROM " + y + " WHERE y.b = x.b AND y.c > x.c LIMIT 1)",
	} {
		if lines, err := explain(text); err != nil || !strings.Contains(strings.Join(lines, "\n"), "hashed on") {
			t.Errorf("%s: got %q, %v", text, lines, err)
		}
	}
}
