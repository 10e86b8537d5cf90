package sqltest

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/function"
	"github.com/varve-db/varve/internal/node"
	"github.com/varve-db/varve/internal/node/nodetest"
	"github.com/varve-db/varve/internal/node/nodetest/script"
	"github.com/varve-db/varve/internal/schema"
	"github.com/varve-db/varve/internal/sql"
	"github.com/varve-db/varve/internal/statement"
)

const definitions = `
	CREATE VIEW plain AS SELECT id, i, f, s, b, timestamp, j, v FROM t WHERE id % 2 = 0;
	CREATE MATERIALIZED VIEW hourly AS SELECT time_bucket('1 hour', timestamp) AS hour, s, b,
		count(*) n, sum(i) total, avg(f) mean, max(i) top, sum(v) v, min(v) low, approx_count_distinct(i) kinds FROM t GROUP BY 1, 2, 3;
	CREATE MATERIALIZED VIEW daily AS SELECT date_trunc('day', timestamp) AS day, count(*) n, sum(i) total FROM t GROUP BY 1;
	CREATE TABLE stats (day date, s text, i bigint, n bigint, cost numeric(9,2), top bigint, latest text, PRIMARY KEY (day, s, i))
		WITH (aggregate = 'sum(n), sum(cost), max(top), last(latest)');
	CREATE INDEX ON stats (s, i);
	CREATE MATERIALIZED VIEW by_s AS SELECT s, sum(n) n, max(top) top FROM stats GROUP BY 1;
	CREATE TABLE owners (service text NOT NULL, team varchar(9), since timestamp DEFAULT now());
	INSERT INTO owners VALUES ('cart', 'shop'), ('auth', NULL)`

// startFilled serves the same few rows each time: fields of every kind, with gaps, around a change of Berlin's clocks.
func startFilled(t testing.TB, adjust func(*node.Config)) *nodetest.Server {
	config := nodetest.Config(t)
	config.Log, config.MaxQueryTime, config.MaxQueryMemory = slog.New(slog.DiscardHandler), 2*time.Second, 64<<20
	config.Now = func() time.Time { return time.Date(2026, 6, 15, 12, 0, 0, 0, time.UTC) }
	adjust(&config)
	server, r := nodetest.Start(t, t.TempDir(), config), rand.New(rand.NewPCG(1, 2))
	among := func(values ...string) string { return values[r.IntN(len(values))] }
	for batch := range 3 {
		var events strings.Builder
		for id := 8 * batch; id < 8*batch+8; id++ {
			fmt.Fprintf(&events, `{"timestamp":%d,"id":%d,"i":%s,"f":%s,"s":%s,"b":%s,"j":%s,"v":%s}`+"\n", 1774730000+r.IntN(16)*r.IntN(12000), id,
				among("0", "1", "2", "3", "7", "-4", "null"), among("0.5", "-1.25", "3", "1024.75", "null"),
				among(`"cart"`, `"auth"`, `"Disk 91% full"`, `""`, `"é"`, `"12"`, `"10.0.0.7"`, "null"), among("true", "false", "null"),
				among(`[1,2]`, `["a",null]`, `[{"n":3,"k":"x"}]`, `[]`, "null"), among("1", "7", "2.5", `"12"`, `"n/a"`, "true", "[1]", "null"))
		}
		if server.Send("t", events.String()); batch == 0 {
			server.Query(definitions)
		}
		server.Query(fmt.Sprintf("INSERT INTO stats SELECT timestamp::date, s, i, id %% 4, f, id, 'batch %d' FROM t WHERE id >= %d AND s IS NOT NULL AND i IS NOT NULL", batch, 4*batch))
	}
	return server
}

// A result is rows as text, in which equal numbers are spelled alike.
type result []string

func (*result) Start([]column.Heading) error { return nil }

func (r *result) Rows(batch *column.Batch) error {
	const most = 100_000
	if len(*r) > most {
		return fault.Exhausted.New("too_many_rows", "the test has had enough rows")
	}
	for row := range batch.N {
		var line []byte
		for _, vector := range batch.Vectors {
			switch v := vector.Value(row); v.Type {
			case column.Int, column.Float:
				if v = v.Whole(); v.Type == column.Float {
					line = strconv.AppendFloat(line, v.Float(), 'g', 12, 64)
				} else {
					line = v.AppendJSON(line)
				}
			default:
				line = v.AppendJSON(line)
			}
			line = append(line, ' ')
		}
		*r = append(*r, string(line))
	}
	return nil
}

// checkKind fails a test for an error that is not the statement's own fault.
func checkKind(t *testing.T, text string, err error) {
	t.Helper()
	if err != nil && !slices.Contains([]fault.Kind{fault.Invalid, fault.NotFound, fault.TooLarge, fault.Exhausted, fault.Canceled}, fault.From(err).Kind) {
		t.Fatalf("%s\n%.3000v", text, err)
	}
}

// FuzzText runs any text in a transaction, which it never commits.
func FuzzText(f *testing.F) {
	server, forms := startFilled(f, func(*node.Config) {}), allForms()
	for _, c := range script.Read(f, "../testdata/scripts") {
		for _, text := range c.Statements() {
			f.Add(text)
		}
	}
	for _, topic := range function.Manual() {
		for _, entry := range topic.Entries {
			f.Add("SELECT " + strings.ReplaceAll(entry.Example, "FROM logs", "FROM t"))
		}
	}
	for _, choices := range someChoices(100) {
		text, _ := generate(forms, choices)
		f.Add(text)
	}
	for text := range strings.SplitSeq(definitions, ";") {
		f.Add(strings.Replace(text, "CREATE VIEW ", "CREATE VIEW other", 1))
	}
	for _, text := range []string{
		"ALTER TABLE t SET (retention = '30 days', retention_size = '1 GB', downsample = '1/10 after 7 days, 1/100 after 1 mon', sort_by = 's, \"v\"')",
		"ALTER TABLE t SET (daily_quota = '5,000 events', dedupe_key = 'id', dedupe_window = 'PT5M'), ALTER COLUMN s SET (retention = '1d'), ALTER id TYPE text",
		"ALTER TABLE ONLY (stats) ADD COLUMN IF NOT EXISTS h hll, SET (aggregate = 'hll(\"h\")', history = none), DROP COLUMN IF EXISTS cost",
		"CREATE RULE r ON t WHERE i > 1 DO SAMPLE 1/10 BY id; CREATE OR REPLACE RULE q ON t DO REDACT s, v MATCHING '\\d+' WITH 'x' BEFORE r; DROP RULE r ON t",
		"CREATE MATERIALIZED VIEW m AS SELECT s, sketch(f) FROM t WHERE i IN (TABLE owners) GROUP BY 1 WITH NO DATA",
		"CREATE VERSION v AS 3; DROP VERSION IF EXISTS v; REINDEX INDEX stats_s_i_idx; DROP TABLE IF EXISTS public.t, stats CASCADE",
		"SET TIME ZONE INTERVAL '+02:00' HOUR TO MINUTE; SET statement_timeout = '1min'; SHOW ALL; SELECT now()::text",
		"PREPARE p (int) AS SELECT $1 + i, $2 FROM t LIMIT $3; EXECUTE p (1, 'a', 2); DEALLOCATE p",
		"DECLARE c CURSOR FOR TABLE t; FETCH 2 FROM c; MOVE ALL c; CLOSE c",
		"DELETE FROM stats USING owners o WHERE s = o.service; COPY t (i, s) TO STDOUT (FORMAT csv, FORCE_QUOTE (s)); COPY u FROM ARCHIVE t WHERE i = 1",
		"SELECT attname, format_type(atttypid, atttypmod), pg_get_indexdef(attrelid) FROM pg_attribute WHERE attrelid = 'stats'::regclass",
	} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		session := server.Runner.Open(statement.Client{Tenant: schema.DefaultTenant})
		defer session.Close()
		statements, err := session.Parse("BEGIN;" + text)
		checkKind(t, text, err)
		for i, s := range statements {
			if i == 0 || s.Class() != sql.Transacts {
				_, err := session.Execute(t.Context(), s, []column.Value{column.TextValue("1"), column.IntValue(2), {}}, new(result))
				checkKind(t, text, err)
			}
		}
	})
}

func someChoices(n int) (all [][]byte) {
	r := rand.NewChaCha8([32]byte{1})
	for i := range n {
		all = append(all, make([]byte, 4+i%40))
		_, _ = r.Read(all[i]) // it cannot fail
	}
	return all
}

func generate(forms map[string][]string, choices []byte) (text string, mayDiffer bool) {
	g := &generator{forms: forms, choices: choices}
	zone := []string{"", "", "", "SET TIME ZONE 'Europe/Berlin'; "}[g.pick(4)]
	g.expand("«query»", "a", 0)
	return zone + g.text.String(), g.mayDiffer
}

// A pair is the same rows twice: as they were sent, and compacted into small fragments.
type pair struct {
	fresh, compact *nodetest.Server
	forms          map[string][]string
}

func startPair(t testing.TB) pair {
	p := pair{startFilled(t, func(*node.Config) {}), startFilled(t, func(c *node.Config) { c.FragmentRows = 10 }), allForms()}
	p.compact.Query("VACUUM")
	return p
}

// compare asks a generated query without rollups, indexes and the cache, and then twice with them. It reports whether there were answers to compare.
// Either may fail alone, since a plan decides which rows an expression is tried on.
func (p pair) compare(t *testing.T, choices []byte) (compared bool) {
	text, mayDiffer := generate(p.forms, choices)
	ask := func(ctx context.Context, server *nodetest.Server, plainly bool) (rows result, err error) {
		_, err = server.Runner.Run(ctx, statement.Request{Tenant: schema.DefaultTenant, SQL: text, BypassCache: plainly, WithoutRollups: plainly}, &rows)
		checkKind(t, text, err)
		slices.Sort(rows)
		return rows, err
	}
	want, err := ask(t.Context(), p.fresh, true)
	for i := 0; i < 2 && err == nil; i++ {
		var got result
		if got, err = ask(t.Context(), p.compact, false); err == nil && !mayDiffer && !slices.Equal(got, want) {
			t.Fatalf("%s\ncompacted, run %d: %.2000s\nas sent: %.2000s", text, i+1, strings.Join(got, "| "), strings.Join(want, "| "))
		}
	}
	return err == nil && !mayDiffer
}

// FuzzQuery makes a query of the fuzzer's bytes, since few changes to text get past the parser.
func FuzzQuery(f *testing.F) {
	p := startPair(f)
	for _, choices := range someChoices(100) {
		f.Add(choices)
	}
	f.Fuzz(func(t *testing.T, choices []byte) { p.compare(t, choices) })
}

func TestMostGeneratedQueriesAreCompared(t *testing.T) {
	const n = 600
	p, compared := startPair(t), 0
	for _, choices := range someChoices(n) {
		compared += int(column.Bit(p.compare(t, choices)))
	}
	if compared < n/2 {
		t.Errorf("only %d of %d queries gave answers to compare", compared, n)
	}
}
