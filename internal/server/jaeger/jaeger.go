// Package jaeger answers the questions of Jaeger's query API with SQL on a table of spans. docs/traces.md describes it.
//
// Of what a client sends, only the table's name is written into the SQL, once it is checked. Fields are read
// with field(), because a table has one only after some span has had it.
package jaeger

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/varve-db/varve/internal/budget"
	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/schema"
	"github.com/varve-db/varve/internal/statement"
)

// maxListed is how many services, operations or dependencies a reply lists. They are those with the most spans.
const maxListed = 10_000

// A Table is a table of spans. One that does not exist yet has none.
type Table struct {
	Runner       *statement.Runner
	Tenant, Name string
	// Memory holds the spans that are fetched, until the caller has written them and closes it.
	Memory *budget.Account
}

// params gathers the parameters of a query.
type params []column.Value

// add returns the SQL for a value.
func (p *params) add(value column.Value) string {
	*p = append(*p, value)
	return "$" + strconv.Itoa(len(*p))
}

func (p *params) text(text string) string { return p.add(column.TextValue(text)) }

// visitor implements statement.Output.
type visitor func(row []column.Value) error

func (visitor) Start([]column.Heading) error { return nil }

func (v visitor) Rows(batch *column.Batch) error {
	row := make([]column.Value, len(batch.Vectors))
	for i := range batch.N {
		for j, vector := range batch.Vectors {
			row[j] = vector.Value(i)
		}
		if err := v(row); err != nil {
			return err
		}
	}
	return nil
}

// query runs SQL in which {spans} stands for the table.
func (t Table) query(ctx context.Context, sql string, p params, visit visitor) error {
	if err := schema.CheckTableName(t.Name); err != nil {
		return err
	}
	sql = strings.ReplaceAll(sql, "{spans}", `"`+t.Name+`"`)
	_, err := t.Runner.Run(ctx, statement.Request{Tenant: t.Tenant, SQL: sql, Params: p}, visit)
	if err != nil && fault.From(err).Code == "unknown_table" {
		return nil
	}
	return err
}

// Services returns the names of the services, in order.
func (t Table) Services(ctx context.Context) ([]string, error) {
	const sql = `SELECT field('service')::text FROM {spans} WHERE field('service') IS NOT NULL GROUP BY 1 ORDER BY count(*) DESC, 1 LIMIT $1`
	services := []string{}
	err := t.query(ctx, sql, params{column.IntValue(maxListed)}, func(row []column.Value) error {
		services = append(services, string(row[0].Bytes))
		return nil
	})
	slices.Sort(services)
	return services, err
}

// An Operation is a name that spans of one kind have.
type Operation struct {
	Name string `json:"name"`
	Kind string `json:"spanKind"`
}

// Operations returns those of a service, in order. The kind may be "".
func (t Table) Operations(ctx context.Context, service, kind string) ([]Operation, error) {
	var p params
	sql := `SELECT field('name')::text, field('kind')::text FROM {spans} WHERE field('name') IS NOT NULL AND field('service')::text = ` + p.text(service)
	if kind != "" {
		sql += ` AND field('kind')::text = ` + p.text(kind)
	}
	sql += ` GROUP BY 1, 2 ORDER BY count(*) DESC, 1, 2 LIMIT ` + p.add(column.IntValue(maxListed))
	operations := []Operation{}
	err := t.query(ctx, sql, p, func(row []column.Value) error {
		operations = append(operations, Operation{string(row[0].Bytes), string(row[1].Bytes)})
		return nil
	})
	slices.SortFunc(operations, func(a, b Operation) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Kind, b.Kind)) })
	return operations, err
}

// A Trace is its spans, in the order of their starts.
type Trace struct {
	ID   string
	rows []row
}

type row struct {
	start int64
	event []byte // as JSON
}

// Traces returns those of the traces that exist. An id may be in either case, and lack its leading zeros.
func (t Table) Traces(ctx context.Context, ids ...string) ([]Trace, error) {
	const idSize = 32
	for i, id := range ids {
		if id == "" || len(id) > idSize || strings.Trim(id, "0123456789abcdefABCDEF") != "" {
			return nil, fault.Invalid.New("invalid_option", "a trace id is up to %d hex digits, not %s", idSize, fault.Quote(id))
		}
		ids[i] = strings.Repeat("0", idSize-len(id)) + strings.ToLower(id)
	}
	return t.fetch(ctx, ids)
}

func (t Table) fetch(ctx context.Context, ids []string) ([]Trace, error) {
	if len(ids) == 0 {
		return nil, nil
	}
	var p params
	var tests []string
	for _, id := range ids {
		tests = append(tests, `field('trace_id')::text = `+p.text(id))
	}
	found, size, limit := map[string][]row{}, 0, t.Runner.Limits.MaxRequestSize
	err := t.query(ctx, `SELECT field('trace_id')::text, timestamp, _event FROM {spans} WHERE `+strings.Join(tests, " OR "), p, func(values []column.Value) error {
		if size+len(values[2].Bytes) > int(limit) {
			return fault.Exhausted.New("reply_too_large", "the spans take more than %v (--max-request-size); ask for fewer traces, or read them with SQL", limit)
		} else if err := t.Memory.Resize(&size, size+len(values[2].Bytes)); err != nil {
			return err
		}
		id := string(values[0].Bytes)
		found[id] = append(found[id], row{values[1].Word, bytes.Clone(values[2].Bytes)})
		return nil
	})
	var traces []Trace
	for _, id := range ids {
		if rows := found[id]; len(rows) > 0 {
			slices.SortFunc(rows, func(a, b row) int { return cmp.Or(cmp.Compare(a.start, b.start), bytes.Compare(a.event, b.event)) })
			// A sender's retry can store a span twice.
			traces = append(traces, Trace{id, slices.CompactFunc(rows, func(a, b row) bool { return bytes.Equal(a.event, b.event) })})
			delete(found, id)
		}
	}
	return traces, err
}
