// Package statement runs SQL in sessions: queries through the root, and the statements that change or maintain tables.
package statement

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/varve-db/varve/internal/access"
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

	registry registry
}

// A Request is one or more statements, which have a session to themselves.
type Request struct {
	Tenant      string
	SQL         string
	Params      []column.Value
	Version     string // to read: a number, a name, or "" for the latest
	BypassCache bool
	// WithoutRollups is varve.rollups = off.
	WithoutRollups bool
	// Now, unless it is zero, is the value of now().
	Now time.Time
	// Adjust, if not nil, is given the last statement's query before it runs.
	Adjust func(*sql.Query) error
}

// Output takes the result of a statement: Start once, and then Rows any number of times.
type Output interface {
	Start(headings []column.Heading) error
	// Rows takes rows that last only until it returns.
	Rows(batch *column.Batch) error
}

// A Copier is an Output that can also carry COPY.
type Copier interface {
	// CopyOut returns where the rows of COPY TO go, and the function that ends them.
	CopyOut(format sql.CopyFormat) (out Output, end func() error)
	// CopyIn reads the rows of COPY FROM.
	CopyIn(ctx context.Context, format sql.CopyFormat, headings []column.Heading, emit func(*column.Batch) error) error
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

// Run runs the statements in order, and stops at the first that fails. The result of the last goes to out.
func (r *Runner) Run(ctx context.Context, req Request, out Output) (*Summary, error) {
	started := time.Now()
	s := r.Open(Client{Tenant: req.Tenant, Protocol: overHTTP, Caller: access.For(ctx, req.Tenant)})
	defer s.Close()
	statements, err := s.Parse(req.SQL)
	if err != nil {
		return nil, err
	} else if len(statements) == 0 {
		return nil, fault.Invalid.New("syntax_error", "there is no SQL statement to run")
	}
	if err := s.adopt(req); err != nil {
		return nil, err
	}
	var result Result
	for i, statement := range statements {
		to := Output(discard{})
		if i == len(statements)-1 {
			to, s.adjust = out, req.Adjust
		}
		if result, err = s.Execute(ctx, statement, req.Params, to); err != nil {
			return nil, err
		}
	}
	if s.hasPending() {
		return nil, fault.Invalid.New("open_transaction", "the request ended inside a transaction, so its rows were not stored; end it with COMMIT")
	}
	if err = s.Sync(ctx); err == nil && !result.HasRows {
		err = out.Start(nil)
	}
	if err != nil {
		return nil, err
	}
	s.summary.Stats.ElapsedMS = float64(time.Since(started).Microseconds()) / 1000
	return s.summary, nil
}

// adopt makes a request's options the settings of its session.
func (s *Session) adopt(req Request) (err error) {
	if s.fixedNow = req.Now; req.Version != "" {
		if strings.HasPrefix(req.Version, "-") {
			return fault.Invalid.New("unknown_version", "a version cannot be negative")
		}
		err = s.Configure(versionSetting, req.Version)
	}
	if req.WithoutRollups {
		err = cmp.Or(err, s.Configure(rollupsSetting, "off"))
	}
	if req.BypassCache {
		err = cmp.Or(err, s.Configure(cacheSetting, "off"))
	}
	return err
}

type discard struct{}

func (discard) Start([]column.Heading) error { return nil }
func (discard) Rows(*column.Batch) error     { return nil }
