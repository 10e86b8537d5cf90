package sqlite

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"sync"

	_ "modernc.org/sqlite" // the driver

	"github.com/varve-db/varve/internal/catalog/relational"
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
	stmt, err := db.PrepareContext(ctx, translate(query))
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

type failedRow struct{ error }

func (f failedRow) Scan(...any) error { return f.error }

func (db *database) row(ctx context.Context, query string) relational.Row {
	ctx, stmt, err := db.statement(ctx, query)
	if err != nil {
		return failedRow{err}
	}
	return stmt.QueryRowContext(ctx)
}

var anyOf = regexp.MustCompile(`= ANY\((\$\d+)\)`)

// translate turns the SQL of package relational into SQLite's.
func translate(query string) string {
	query = strings.ReplaceAll(relational.ForDialect("sqlite", query), "clock(", "(")
	return anyOf.ReplaceAllString(query, "IN (SELECT value FROM json_each($1))")
}

// Run implements relational.Runner.
func (db *database) Run(ctx context.Context, statements ...relational.Statement) error {
	for _, s := range statements {
		if err := db.run(ctx, s); err != nil {
			return err
		}
	}
	return nil
}

func (db *database) run(ctx context.Context, s relational.Statement) (err error) {
	if s.Put != nil {
		return db.put(ctx, s.Put)
	}
	args := slices.Clone(s.Args)
	for i, arg := range args {
		switch arg.(type) {
		case []string, []int64:
			list, _ := json.Marshal(arg) // these cannot fail
			args[i] = string(list)
		}
	}
	if s.Each == nil {
		changed, err := db.exec(ctx, s.SQL, args...)
		if s.Changed != nil {
			*s.Changed = changed
		}
		return err
	}
	ctx, stmt, err := db.statement(ctx, s.SQL)
	if err != nil {
		return err
	}
	rows, err := stmt.QueryContext(ctx, args...)
	if err != nil {
		return err
	}
	defer func() { err = cmp.Or(err, rows.Err(), rows.Close()) }()
	for err == nil && rows.Next() {
		err = s.Each(rows)
	}
	return err
}

func (db *database) put(ctx context.Context, p *relational.Put) error {
	query := "INSERT INTO " + p.Table + " (" + p.Columns + ") VALUES (?" + strings.Repeat(", ?", len(p.Rows[0])-1) + ") " + p.Conflict
	for _, row := range p.Rows {
		if _, err := db.exec(ctx, query, row...); err != nil {
			return err
		}
	}
	return nil
}
