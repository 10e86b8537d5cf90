package exec

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/varve-db/varve/internal/budget"
	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/fragment"
	"github.com/varve-db/varve/internal/intake"
	"github.com/varve-db/varve/internal/schema"
	"github.com/varve-db/varve/internal/spill"
	"github.com/varve-db/varve/internal/sql"
)

// wireQueries between them send each kind of item.
var wireQueries = []string{
	`SELECT n, s, upper(s) FROM t WHERE s ILIKE '%a%' AND n IN (1, 2, 3)`,
	`SELECT s, x FROM t WHERE search(s, 'b') OR x::bigint > 1 ORDER BY x DESC, s LIMIT 3`,
	`SELECT s, n % 2, count(*), sum(n), avg(x), min(s), max(n), stddev(x), count(DISTINCT x) FILTER (WHERE n > 1) FROM t GROUP BY 1, 2 ORDER BY 1, 2`,
	`SELECT count(DISTINCT n), count(DISTINCT s), approx_count_distinct(s), approx_percentile(x, 0.5), percentile_cont(0.5) WITHIN GROUP (ORDER BY x), sketch(x) FROM t`,
	`SELECT v.name, e FROM t JOIN (VALUES (1, 'one'), (2, NULL)) v (n, name) USING (n), unnest(ARRAY[t.n, 7]) e ORDER BY 1, 2`,
	`SELECT date_trunc('day', timestamp), CASE WHEN n > 1 THEN coalesce(s, '') END FROM t WHERE random() < 2`,
	`SELECT x::numeric, n * interval '1 day', ('10.0.0.' || n)::inet, ARRAY[s, 'b'], n > 1 FROM t ORDER BY 1, 2, 3, 4 LIMIT 9`,
	`SELECT min(x::numeric), max(ARRAY[n]), mode() WITHIN GROUP (ORDER BY n), percentile_disc(0.5) WITHIN GROUP (ORDER BY n * interval '1 day') FROM t`,
}

// A wire is a table of one fragment, and a reader that has it.
type wire struct {
	engine   Engine
	disk     *spill.Disk
	fragment *catalog.Fragment
	env      sql.Env
	// reply stands for the reader.
	reply func(ctx context.Context, work []byte, receive func([]byte) error) error
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newWire(t testing.TB) *wire {
	var lines strings.Builder
	for i, s := range []string{`"a"`, `"b a"`, `null`, `""`, `"a"`} {
		fmt.Fprintf(&lines, `{"n":%d,"x":%d.5,"s":%s}`+"\n", i%4, i, s)
	}
	now := time.Unix(1.8e9, 0)
	events := &must((&intake.Parser{Limits: budget.DefaultLimits()}).Parse([]byte(lines.String()), intake.Options{Format: "ndjson"}, now)).Events
	written := must(new(fragment.Writer).Encode(t.Context(), events))[0]
	w := &wire{engine: Engine{Cores: 1}, disk: spill.NewDisk(t.TempDir(), 0), fragment: &catalog.Fragment{Name: "f", Summary: written.Committed(1), Data: written.Data}}
	fields := schema.FieldsOf(nil).With(schema.Observe(events), 0)
	w.env = sql.Env{
		Tables: []schema.Table{{ID: 1, Name: "t"}}, Now: now, Version: sql.Latest,
		Fields: func(schema.Table) (*schema.Fields, error) { return fields, nil }, Rows: func(schema.Table) int64 { return 1e6 },
	}
	return w
}

func (w *wire) plan(text string) *sql.Step {
	return must(must(sql.Parse(text, budget.DefaultLimits()))[0].Bind(w.env)).(*sql.Query).Root
}

func (w *wire) Fragments(context.Context, *sql.Scan) ([]*catalog.Fragment, int, error) {
	return []*catalog.Fragment{{Name: w.fragment.Name, Summary: w.fragment.Summary}}, 1, nil
}

func (w *wire) Open(ctx context.Context, s *fragment.Scanner, f *catalog.Fragment) (*fragment.Reader, error) {
	return s.Open(ctx, f.Name, &f.Summary, fragment.Memory(w.fragment.Data), nil)
}

func (*wire) Omit(*sql.Scan, *catalog.Fragment) error     { return nil }
func (*wire) Wants(int) bool                              { return true }
func (*wire) Place(context.Context) Placement             { return func(string) string { return "reader" } }
func (*wire) Retry(context.Context, int, error) Placement { return nil }

func (w *wire) Call(ctx context.Context, _ string, work []byte, _ []*catalog.Fragment, receive func([]byte) error) error {
	return w.reply(ctx, work, receive)
}

func (w *wire) newRun() *Run {
	const memory = 64 << 20
	return &Run{Engine: &w.engine, Source: w, Account: budget.NewPool(memory).Open(memory), Spill: w.disk.Open(), MaxSize: memory / 4}
}

// ask returns a plan's rows as text.
func (w *wire) ask(ctx context.Context, plan *sql.Step, readers Readers) (text []byte, err error) {
	run := w.newRun()
	defer run.Spill.Close()
	run.Readers = readers
	err = run.Execute(ctx, plan, func(batch *column.Batch) error {
		for row := range min(batch.N, 100) {
			for _, v := range batch.Vectors {
				text = append(v.Value(row).AppendJSON(text), ' ')
			}
		}
		return nil
	})
	return text, err
}

// FuzzWire gives the same bytes to a reader as its work, and to a root as a reader's parcel. Spill files have the parcels' form of batch.
func FuzzWire(f *testing.F) {
	w := newWire(f)
	var plans []*sql.Step
	for i, text := range wireQueries {
		plan := w.plan(text)
		plans = append(plans, plan)
		var parcels [][]byte
		w.reply = func(ctx context.Context, work []byte, receive func([]byte) error) error {
			f.Add(uint8(i), work)
			fragments, _, _ := w.Fragments(ctx, nil)
			return w.newRun().Answer(ctx, work, fragments, func(parcel []byte) error {
				parcels = append(parcels, slices.Clone(parcel))
				return receive(parcel)
			})
		}
		if got, want := must(w.ask(f.Context(), plan, w)), must(w.ask(f.Context(), plan, nil)); len(parcels) == 0 || len(want) == 0 || !bytes.Equal(got, want) {
			f.Fatalf("%s gives %s in %d parcels, want %s", text, got, len(parcels), want)
		}
		for _, parcel := range parcels {
			f.Add(uint8(i), parcel)
		}
	}
	f.Fuzz(func(t *testing.T, query uint8, data []byte) {
		if s, _, err := readWork(data); err == nil {
			sent := s.step.Append(nil)
			if again := append([]byte{0}, sent...); len(s.step.Joins) == 0 {
				if s, _, err = readWork(again); err != nil || !bytes.Equal(s.step.Append(nil), sent) {
					t.Fatalf("a step that was read cannot be sent on: %v", err)
				}
			}
		}
		w.reply = func(_ context.Context, _ []byte, receive func([]byte) error) error { return receive(data) }
		if _, err := w.ask(t.Context(), plans[int(query)%len(plans)], w); fault.Is(err, fault.Internal) {
			t.Fatal(err)
		}
	})
}
