// Package statement runs SQL: queries through the root, and the statements that change or maintain tables.
package statement

import (
	"context"
	"time"
	"unicode/utf8"

	"github.com/varve-db/varve/internal/budget"
	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/ingest"
	"github.com/varve-db/varve/internal/maintain"
	"github.com/varve-db/varve/internal/query"
	"github.com/varve-db/varve/internal/sql"
)

// A Runner runs statements. It is safe for concurrent use.
type Runner struct {
	Storage *catalog.Storage
	Root    *query.Root
	Writer  *ingest.Writer
	Worker  *maintain.Worker
	Limits  budget.Limits
	Now     func() time.Time
}

// A Request is one or more statements.
type Request struct {
	Tenant      string
	SQL         string
	Params      []column.Value
	Version     *int64 // to read; nil for the latest
	BypassCache bool
	// Now, unless it is zero, is the value of now().
	Now time.Time
	// Adjust, if not nil, is given the last statement's query before it runs.
	Adjust func(*sql.Query) error
}

// Output takes the result of the last statement: Start once, and then Rows any number of times.
type Output interface {
	Start(headings []column.Heading) error
	// Rows takes rows that last only until it returns.
	Rows(batch *column.Batch) error
}

// A Summary is what is known of a result once it has ended.
type Summary struct {
	Version  int64    `json:"version"`
	Warnings []string `json:"warnings"`
	Stats    Stats    `json:"stats"`
}

// Stats say what the last statement cost.
type Stats struct {
	ElapsedMS float64 `json:"elapsed_ms"`
	query.Stats
}

// Run runs the statements in order, each on a snapshot of its own, and stops at the first that fails.
func (r *Runner) Run(ctx context.Context, req Request, out Output) (summary *Summary, err error) {
	started := time.Now()
	defer func() {
		if err == nil {
			summary.Stats.ElapsedMS = float64(time.Since(started).Microseconds()) / 1000
		} else if e := fault.From(err); e.Position > 0 {
			e.Position = utf8.RuneCountInString(req.SQL[:min(e.Position-1, len(req.SQL))]) + 1
			err = e
		}
	}()
	defer fault.Recover(&err)
	statements, err := sql.Parse(req.SQL, r.Limits)
	if err != nil {
		return nil, err
	} else if len(statements) == 0 {
		return nil, fault.Invalid.New("syntax_error", "there is no SQL statement to run")
	}
	s := &session{Runner: r, Tenant: req.Tenant, request: req, version: sql.Latest, summary: &Summary{Warnings: []string{}}}
	if req.Version != nil {
		if s.version = *req.Version; s.version < 0 {
			return nil, fault.Invalid.New("unknown_version", "a version cannot be negative")
		}
	}
	for i, statement := range statements {
		if s.out, s.adjust = out, req.Adjust; i < len(statements)-1 {
			s.out, s.adjust = discard{}, nil
		}
		if err := s.run(ctx, statement); err != nil {
			return nil, err
		}
	}
	return s.summary, nil
}

type discard struct{}

func (discard) Start([]column.Heading) error { return nil }
func (discard) Rows(*column.Batch) error     { return nil }

type session = Session

// A Session is what a run of statements share.
type Session struct {
	*Runner
	Tenant  string
	request Request
	version int64
	out     Output
	summary *Summary

	batchID       string
	inTransaction bool
	adjust        func(*sql.Query) error
}

func (s *session) run(ctx context.Context, statement *sql.Statement) error {
	snap, err := s.Storage.Snapshots.Pin(ctx, s.Tenant)
	if err != nil {
		return err
	}
	defer snap.Release()
	env, err := query.Env(ctx, snap)
	if err != nil {
		return err
	}
	env.Params, env.Now, env.Version = s.request.Params, s.request.Now, s.version
	if env.Now.IsZero() {
		env.Now = s.Now()
	}
	command, err := statement.Bind(env)
	if err != nil {
		return err
	}
	s.summary.Version, s.summary.Stats = snap.Version, Stats{}
	switch c := command.(type) {
	case *sql.Query:
		if s.adjust != nil {
			if err := s.adjust(c); err != nil {
				return err
			}
		}
		return s.query(ctx, snap, c, s.out, nil)
	case *sql.Explain:
		return s.explain(ctx, snap, c)
	case *sql.SetVersion:
		s.version = c.Version
		err = s.checkVersion(snap)
	default:
		_, err = s.change(ctx, snap, command)
	}
	if err != nil {
		return err
	}
	return s.out.Start(nil)
}

func (s *session) checkVersion(snap *catalog.Snapshot) error {
	if s.version > snap.Version {
		return fault.Invalid.New("unknown_version", "there is no version %d yet; the latest is %d", s.version, snap.Version)
	}
	return nil
}

func (s *session) query(ctx context.Context, snap *catalog.Snapshot, q *sql.Query, out Output, rows map[*sql.Step]int64) (err error) {
	if err = s.checkVersion(snap); err == nil {
		err = out.Start(q.Headings)
	}
	if err != nil {
		return err
	}
	if s.version != sql.Latest {
		s.summary.Version = s.version
	}
	s.summary.Warnings = append(s.summary.Warnings, q.Warnings...)
	s.summary.Stats.Stats, err = s.Root.Run(ctx, snap, q, query.Options{BypassCache: s.request.BypassCache, Rows: rows}, out.Rows)
	return err
}
