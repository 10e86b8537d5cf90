package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"sync"

	_ "modernc.org/sqlite" // the driver
)

// A database is a pool of connections that prepares each statement once.
type database struct {
	*sql.DB
	statements sync.Map
}

func openDatabase(address string, connections int) (*database, error) {
	db, err := sql.Open("sqlite", address)
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(connections)
	db.SetMaxIdleConns(connections)
	return &database{DB: db}, nil
}

// statement returns a prepared statement, and the context to run it in. Statements are
// short, and the driver would start a goroutine for each if it could be canceled.
func (db *database) statement(ctx context.Context, query string) (context.Context, *sql.Stmt, error) {
	if err := ctx.Err(); err != nil {
		return ctx, nil, err
	}
	ctx = context.WithoutCancel(ctx)
	if known, ok := db.statements.Load(query); ok {
		return ctx, known.(*sql.Stmt), nil
	}
	stmt, err := db.PrepareContext(ctx, query)
	if err == nil {
		db.statements.Store(query, stmt)
	}
	return ctx, stmt, err
}

func (db *database) exec(ctx context.Context, query string, args ...any) (int64, error) {
	ctx, stmt, err := db.statement(ctx, query)
	if err != nil {
		return 0, err
	}
	result, err := stmt.ExecContext(ctx, args...)
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

// A scanner reads one row.
type scanner interface{ Scan(dest ...any) error }

type failedRow struct{ error }

func (f failedRow) Scan(...any) error { return f.error }

func (db *database) row(ctx context.Context, query string, args ...any) scanner {
	ctx, stmt, err := db.statement(ctx, query)
	if err != nil {
		return failedRow{err}
	}
	return stmt.QueryRowContext(ctx, args...)
}

// list runs a query, and reads each row with read.
func list[T any](ctx context.Context, db *database, read func(scanner) (T, error), query string, args ...any) (all []T, err error) {
	ctx, stmt, err := db.statement(ctx, query)
	if err != nil {
		return nil, unavailable(err)
	}
	rows, err := stmt.QueryContext(ctx, args...)
	if err != nil {
		return nil, unavailable(err)
	}
	for err == nil && rows.Next() {
		var item T
		item, err = read(rows)
		all = append(all, item)
	}
	return all, unavailable(errors.Join(err, rows.Err(), rows.Close()))
}

func readText(row scanner) (text string, err error) {
	err = row.Scan(&text)
	return text, err
}

// A transaction keeps its first error and then does nothing, so that its users read straight through.
type transaction struct {
	*Catalog
	ctx context.Context
	now int64
	err error
}

// exec runs a statement, and returns how many rows it changed.
func (t *transaction) exec(query string, args ...any) (changed int64) {
	if t.err == nil {
		changed, t.err = t.writer.exec(t.ctx, query, args...)
	}
	return changed
}

// find runs a query, and reports whether it gave a row to read into dest.
func (t *transaction) find(dest []any, query string, args ...any) bool {
	if t.err != nil {
		return false
	}
	err := t.writer.row(t.ctx, query, args...).Scan(dest...)
	if !errors.Is(err, sql.ErrNoRows) {
		t.err = err
	}
	return err == nil
}

func into(dest ...any) []any { return dest }
