package relational

import (
	"context"
	"encoding/json"
)

func do(sql string, args ...any) Statement { return Statement{SQL: sql, Args: args} }

func (s Statement) each(visit func(Row) error) Statement {
	s.Each = visit
	return s
}

// into has the statement read its row, if it gives one.
func (s Statement) into(dest ...any) Statement {
	return s.each(func(row Row) error { return row.Scan(dest...) })
}

// list runs a query and any further statements, and reads each row of the query with read.
func list[T any](ctx context.Context, db Runner, read func(Row) (T, error), query Statement, after ...Statement) (all []T, err error) {
	query.Each = func(row Row) error {
		item, err := read(row)
		all = append(all, item)
		return err
	}
	if err := db.Run(ctx, append([]Statement{query}, after...)...); err != nil {
		return nil, err
	}
	return all, nil
}

func readText(row Row) (text string, err error) {
	err = row.Scan(&text)
	return text, err
}

// A transaction keeps its first error and then does nothing, so that its users read straight through.
// It holds statements back until a result is needed, and then sends them together.
type transaction struct {
	*Catalog
	ctx    context.Context
	runner Runner
	queued []Statement
	err    error
}

func (c *Catalog) transact(ctx context.Context, mode Mode, work func(t *transaction)) error {
	return c.db.Transact(ctx, mode, func(ctx context.Context, runner Runner) ([]Statement, error) {
		t := &transaction{Catalog: c, ctx: ctx, runner: runner}
		work(t)
		return t.queued, t.err
	})
}

// write runs statements as one transaction, in one round trip.
func (c *Catalog) write(ctx context.Context, statements ...Statement) error {
	return c.transact(ctx, Write, func(t *transaction) { t.queue(statements...) })
}

func (t *transaction) queue(statements ...Statement) { t.queued = append(t.queued, statements...) }

// run sends what is queued, and then some statements.
func (t *transaction) run(statements ...Statement) {
	if t.queue(statements...); t.err == nil {
		t.err = t.runner.Run(t.ctx, t.queued...)
	}
	t.queued = nil
}

func (t *transaction) put(p Put) {
	if len(p.Rows) > 0 {
		t.queue(Statement{Put: &p})
	}
}

func (t *transaction) marshal(value any) []byte {
	data, err := json.Marshal(value)
	if t.err == nil {
		t.err = err
	}
	return data
}

func into(dest ...any) []any { return dest }

// notNull returns bytes that are stored as such, even if there are none.
func notNull(data []byte) []byte {
	if data == nil {
		return []byte{}
	}
	return data
}
