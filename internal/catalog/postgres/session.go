package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/varve-db/varve/internal/catalog/relational"
)

// A session is one call's use of a connection.
type session struct {
	db   *database
	conn *pgx.Conn
	// The watch ends the call when the server has been silent for the timeout. It stands still while the caller works.
	watch   *time.Timer
	timeout time.Duration
	before  []relational.Statement // go with the next round trip
	gave    bool                   // whether the caller has had any row
}

var errSilent = errors.New("no answer in time")

// withConnection lends a connection. One that is left in a transaction is closed, which rolls that back.
func (db *database) withConnection(ctx context.Context, timeout time.Duration, use func(context.Context, *session) error) error {
	return db.classify(ctx, db.lend(ctx, timeout, use))
}

// lend is withConnection, but leaves the error as it is.
func (db *database) lend(ctx context.Context, timeout time.Duration, use func(context.Context, *session) error) error {
	if err := db.admit(ctx); err != nil {
		db.stats.failures.Add(1)
		return err
	}
	started := time.Now()
	connected, err := db.attempt(ctx, timeout, use)
	db.stats.calls.Add(1)
	db.stats.nanos.Add(int64(time.Since(started)))
	if ctx.Err() == nil && isLost(err) {
		if db.stats.failures.Add(1); !connected || errors.Is(err, errSilent) {
			db.trip(err)
		}
	}
	return err
}

func (db *database) attempt(ctx context.Context, timeout time.Duration, use func(context.Context, *session) error) (connected bool, _ error) {
	caller := ctx
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	s := &session{db: db, timeout: timeout, watch: time.AfterFunc(db.Timeout, func() { cancel(errSilent) })}
	defer s.watch.Stop()
	conn, err := db.pool.Acquire(ctx)
	if err == nil {
		defer conn.Release()
		s.conn = conn.Conn()
		s.watch.Reset(timeout)
		err = use(ctx, s)
	}
	if err != nil && errors.Is(context.Cause(ctx), errSilent) {
		err = errSilent
	}
	if s.conn != nil && caller.Err() == nil && isLost(err) {
		db.pool.Reset() // the others will be no better, and each would cost a call to find out
	}
	return s.conn != nil, err
}

// Run implements relational.Runner.
func (s *session) Run(ctx context.Context, statements ...relational.Statement) (err error) {
	statements, s.before = append(s.before, statements...), nil
	if len(statements) == 0 {
		return nil
	}
	var batch pgx.Batch
	for _, statement := range statements {
		if statement.Put != nil {
			query, columns := unnested(statement.Put)
			batch.Queue(query, columns...)
		} else {
			batch.Queue(s.db.translate(statement.SQL), statement.Args...)
		}
	}
	s.watch.Reset(s.timeout)
	defer s.watch.Stop()
	s.db.stats.roundTrips.Add(1)
	s.db.stats.statements.Add(int64(len(statements)))
	results := s.conn.SendBatch(ctx, &batch)
	defer func() { err = cmp.Or(err, results.Close(), s.checkReplicated()) }()
	for _, statement := range statements {
		if err := s.read(results, statement); err != nil {
			return err
		}
	}
	return nil
}

func (s *session) read(results pgx.BatchResults, statement relational.Statement) error {
	if statement.Each == nil {
		tag, err := results.Exec()
		if statement.Changed != nil {
			*statement.Changed = tag.RowsAffected()
		}
		return err
	}
	rows, err := results.Query()
	if err != nil {
		return err
	}
	defer rows.Close()
	for n := 1; rows.Next(); n++ {
		s.gave = true
		if s.timeout == longTimeout { // its caller may take any time over a row
			s.watch.Stop()
		}
		if err := statement.Each(rows); err != nil {
			return callersError{err}
		} else if s.timeout == longTimeout || n%256 == 0 {
			s.watch.Reset(s.timeout)
		}
	}
	return rows.Err()
}

func (db *database) translate(query string) string {
	known, ok := db.translated.Load(query)
	if !ok {
		known, _ = db.translated.LoadOrStore(query, relational.ForDialect("postgres", query))
	}
	return known.(string)
}

// unnested returns a Put as one statement, with an array for each column.
func unnested(p *relational.Put) (query string, columns []any) {
	var arrays []string
	for i, first := range p.Rows[0] {
		var kind string
		var values any
		switch first.(type) {
		case int64:
			kind, values = "bigint", columnOf[int64](p.Rows, i)
		case *int64:
			kind, values = "bigint", columnOf[*int64](p.Rows, i)
		case bool:
			kind, values = "boolean", columnOf[bool](p.Rows, i)
		case string:
			kind, values = "text", columnOf[string](p.Rows, i)
		case *string:
			kind, values = "text", columnOf[*string](p.Rows, i)
		default:
			kind, values = "bytea", columnOf[[]byte](p.Rows, i)
		}
		arrays, columns = append(arrays, fmt.Sprintf("$%d::%s[]", i+1, kind)), append(columns, values)
	}
	return "INSERT INTO " + p.Table + " (" + p.Columns + ") SELECT * FROM unnest(" + strings.Join(arrays, ", ") + ") " + p.Conflict, columns
}

func columnOf[T any](rows [][]any, at int) []T {
	values := make([]T, len(rows))
	for i, row := range rows {
		values[i] = row[at].(T)
	}
	return values
}
