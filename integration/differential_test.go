//go:build integration

package integration

import (
	"context"
	"flag"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/varve-db/varve/integration/differential"
)

var (
	queries   = flag.Int("queries", 1000, "how many random queries to compare with PostgreSQL")
	firstSeed = flag.Uint64("seed", 1, "the seed of the first round of them")
)

// queriesInRound is how many queries one seed gives, on one set of tables.
const queriesInRound = 2000

type layout struct {
	name             string
	flags            []string
	vacuum, declared bool
}

var layouts = []layout{
	{name: "inline"},
	{name: "stored", flags: []string{"--inline-size=0"}},
	{name: "compacted", vacuum: true},
	{name: "scattered", flags: []string{"--fragment-rows=3000"}, vacuum: true},
	{name: "spilling", flags: []string{"--max-query-memory=12MiB"}},
	{name: "declared", declared: true, vacuum: true},
}

func TestAgreesWithPostgreSQL(t *testing.T) {
	oracle := startPostgres(t).connect(t)
	var servers []server
	var conns []*pgx.Conn
	for _, l := range layouts {
		servers = append(servers, startVarve(t, l.flags...))
		conns = append(conns, servers[len(servers)-1].connect(t))
	}
	compared, withRows, failures := 0, 0, 0
	for seed := *firstSeed; compared < *queries; seed++ {
		g := differential.New(seed)
		for _, table := range g.Tables() {
			declare(t, oracle, table)
			mustExec(t, oracle, "ANALYZE")
			for i, l := range layouts {
				l.load(t, servers[i], conns[i], table)
			}
		}
		for n, refused := 0, 0; n < queriesInRound && compared < *queries; n++ {
			sql, ordered := g.Query()
			want, err := answer(t.Context(), oracle, sql, ordered)
			if err != nil { // a few have, say, a FULL JOIN that it cannot plan
				if refused++; refused > queriesInRound/50 {
					t.Fatalf("PostgreSQL refuses too many queries, such as\n%s\n%v", sql, err)
				}
				continue
			}
			compared, withRows = compared+1, withRows+min(len(want), 1)
			for i, l := range layouts {
				if got, err := answer(t.Context(), conns[i], sql, ordered); err != nil || !slices.Equal(got, want) {
					t.Errorf("seed %d, %s:\n%s\n%s", seed, l.name, sql, difference(got, want, err))
					if failures++; failures == 30 {
						t.FailNow()
					}
					break
				}
			}
		}
	}
	if t.Logf("%d queries, %d of them with rows, on %d layouts", compared, withRows, len(layouts)); withRows < compared/2 {
		t.Error("too few of the queries give rows")
	}
}

func mustExec(t *testing.T, conn *pgx.Conn, sql string) {
	t.Helper()
	if _, err := conn.Exec(t.Context(), sql); err != nil {
		t.Fatalf("%s: %v", sql, err)
	}
}

func declare(t *testing.T, conn *pgx.Conn, table differential.Table) {
	mustExec(t, conn, "DROP TABLE IF EXISTS "+table.Name)
	mustExec(t, conn, table.Create())
	var names []string
	for _, c := range differential.Columns {
		names = append(names, c.SQL)
	}
	if _, err := conn.CopyFrom(t.Context(), pgx.Identifier{table.Name}, names, pgx.CopyFromRows(table.Rows)); err != nil {
		t.Fatal(err)
	}
}

func (l layout) load(t *testing.T, s server, conn *pgx.Conn, table differential.Table) {
	if l.declared {
		declare(t, conn, table)
	} else {
		mustExec(t, conn, "DROP TABLE IF EXISTS "+table.Name)
		for rows := range slices.Chunk(table.Rows, len(table.Rows)/4+1) {
			s.send(t, table.Name, string(differential.Events(rows)))
		}
	}
	if l.vacuum {
		mustExec(t, conn, "VACUUM "+table.Name)
	}
}

// answer returns a query's rows as text. Numbers lose their scale and the sign of a zero, which equal values may differ in.
func answer(ctx context.Context, conn *pgx.Conn, sql string, ordered bool) (lines []string, err error) {
	results := conn.PgConn().Exec(ctx, sql)
	for results.NextResult() {
		rows := results.ResultReader()
		for rows.NextRow() {
			var cells []string
			for i, cell := range rows.Values() {
				text := fmt.Sprintf("%q", cell)
				if oid := rows.FieldDescriptions()[i].DataTypeOID; cell == nil {
					text = "NULL"
				} else if f, err := strconv.ParseFloat(string(cell), 64); err == nil && oid != pgtype.TextOID {
					text = fmt.Sprint(f + 0)
				}
				cells = append(cells, text)
			}
			lines = append(lines, strings.Join(cells, " "))
		}
	}
	if !ordered {
		slices.Sort(lines)
	}
	return lines, results.Close()
}

func difference(got, want []string, err error) string {
	if err != nil {
		return err.Error()
	}
	i := 0
	for i < min(len(got), len(want)) && got[i] == want[i] {
		i++
	}
	return fmt.Sprintf("%d rows, want %d; from row %d: %v, want %v", len(got), len(want), i+1, got[i:min(i+3, len(got))], want[i:min(i+3, len(want))])
}
