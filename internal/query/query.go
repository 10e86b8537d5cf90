// Package query is the root of a query: it admits it, holds it to its limits, and runs it on one snapshot.
package query

import (
	"cmp"
	"context"
	"slices"

	"github.com/varve-db/varve/internal/access"
	"github.com/varve-db/varve/internal/budget"
	"github.com/varve-db/varve/internal/budget/turns"
	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/exec"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/fragment"
	"github.com/varve-db/varve/internal/schema"
	"github.com/varve-db/varve/internal/spill"
	"github.com/varve-db/varve/internal/sql"
)

// A Root runs queries. It is safe for concurrent use.
type Root struct {
	Memory *budget.Pool
	Cache  *fragment.Cache
	Disk   *spill.Disk
	Engine exec.Engine
	// Slots are the places of running queries, and Turns shares out the cores. Writes and jobs take part in that.
	Slots *access.Pool
	Turns *turns.Scheduler
	// Ledger is told how long each query had a core. It may be nil.
	Ledger *access.Ledger
	// Peers is nil unless the node is in a cluster. It is set before the first query.
	Peers *Peers

	storage *catalog.Storage
	limits  budget.Limits
}

// New returns a Root, whose queries spill to a folder.
func New(storage *catalog.Storage, limits budget.Limits, shares budget.Shares, spillFolder string) *Root {
	if limits.MaxQueryMemory == 0 {
		limits.MaxQueryMemory = shares.Queries
	}
	return &Root{
		Memory: budget.NewPool(shares.Queries), Cache: fragment.NewCache(int64(shares.Cache)),
		Disk:   spill.NewDisk(spillFolder, limits.MaxSpillSize),
		Engine: exec.Engine{Cores: budget.Cores(), Remote: storage.Store.Remote(), Partials: exec.NewPartialCache(int64(shares.Results))},
		Slots:  access.NewPool(int64(limits.MaxQueries), func(l access.Limits) int64 { return int64(l.Queries) }), Turns: turns.New(budget.Cores()),
		storage: storage, limits: limits,
	}
}

// Stats say what a query cost.
type Stats struct {
	RowsScanned     int64 `json:"rows_scanned"`
	BytesRead       int64 `json:"bytes_read"`
	Fragments       int64 `json:"fragments"`
	FragmentsPruned int64 `json:"fragments_pruned"`
	FragmentsCached int64 `json:"fragments_cached"`
	Blocks          int64 `json:"blocks"`
	BlocksPruned    int64 `json:"blocks_pruned"`
	StoreRequests   int64 `json:"store_requests"`
	BytesSpilled    int64 `json:"bytes_spilled"`
	// Readers is how many other nodes took part, whose work is in the counts above.
	Readers       int64 `json:"readers,omitempty"`
	BytesReceived int64 `json:"bytes_received,omitempty"`
	Retries       int64 `json:"retries,omitempty"`
}

// Options vary how a query runs.
type Options struct {
	BypassCache bool
	// Rows, if not nil, gathers how many rows each step gave.
	Rows map[*sql.Step]int64
	// Omit is told of each fragment that is set aside, and that the query could have needed. Without it, such a query fails.
	Omit func(scan *sql.Scan, f *catalog.Fragment) error
}

// Run runs a query that was bound to the tables of a snapshot, on the terms of the caller in the context: see access.With.
func (r *Root) Run(ctx context.Context, snap *catalog.Snapshot, q *sql.Query, options Options, emit exec.Emit) (Stats, error) {
	ctx, admitted, err := r.Admit(ctx, snap.Tenant)
	if err != nil {
		return Stats{}, err
	}
	defer admitted.Release()
	account := admitted.Account
	file := r.Disk.Open()
	defer file.Close()

	run := r.newRun(source{r, snap, options.Omit}, account, file, !options.BypassCache)
	var others *fanout
	if run.Rows = options.Rows; r.Peers != nil {
		others = &fanout{Peers: r.Peers, snap: snap, caller: admitted.Caller, useCache: run.UseCache}
		run.Readers = others
	}
	err = run.ExecuteAll(ctx, q.Root, func(batch *column.Batch) error {
		return admitted.Work.MayBlock(func() error { return emit(batch) })
	})
	if fault.Is(err, fault.Canceled) && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	s := &run.Stats
	err = snap.Explain(ctx, err)
	return Stats{
		s.RowsScanned.Load(), s.BytesRead.Load(), s.Fragments.Load(), s.FragmentsPruned.Load(), s.FragmentsCached.Load(),
		s.Blocks.Load(), s.BlocksPruned.Load(), s.StoreRequests.Load(), file.Written() + s.SpilledByReaders.Load(),
		others.readers(), s.BytesReceived.Load(), s.Retries.Load(),
	}, err
}

func (r *Root) newRun(tables source, account *budget.Account, file *spill.File, useCache bool) *exec.Run {
	return &exec.Run{
		Engine: &r.Engine, Source: tables, Account: account, Spill: file, MaxSize: int(account.Limit()) / (2 * r.Engine.Cores),
		UseCache: useCache, PageAllowance: r.Cache.PageAllowance() / int64(r.Engine.Cores),
	}
}

// source implements exec.Source.
type source struct {
	*Root
	snap *catalog.Snapshot
	omit func(*sql.Scan, *catalog.Fragment) error
}

func (s source) Omit(scan *sql.Scan, f *catalog.Fragment) error {
	if s.omit == nil {
		return fault.Corruption("the fragment %s of %s is set aside", f.Name, scan.Table.Name)
	}
	return s.omit(scan, f)
}

func (s source) Fragments(ctx context.Context, scan *sql.Scan) ([]*catalog.Fragment, int, error) {
	tables, err := s.snap.Tables(ctx)
	table, found := catalog.Find(tables, scan.Table.Name, scan.Table.ID)
	if _, excluded := scan.Table.ExcludedFrom(); !found && excluded { // there have been none
		return nil, 0, err
	} else if !found {
		return nil, 0, cmp.Or[error](err, fault.Internal.New("internal", "the snapshot has no table %s", scan.Table.Name))
	}
	fragments, err := s.snap.FragmentsWithin(ctx, table, scan.Times, scan.Versions)
	s.storage.Prefetch(ctx, fragments, s.Cache)
	return slices.DeleteFunc(catalog.Cover(fragments, scan.Versions.High), func(f *catalog.Fragment) bool {
		d := f.Delta
		return d != nil && slices.Equal(d.Key, table.Aggregate.Keys) && (!scan.Keys.Reaches(d.First, d.Last) || !scan.Seek.Reaches(d.First, d.Last))
	}), table.Fragments, err
}

func (s source) Open(ctx context.Context, scanner *fragment.Scanner, f *catalog.Fragment) (*fragment.Reader, error) {
	return s.storage.Open(ctx, scanner, f, s.Cache)
}

// Env returns what the statements of a snapshot are bound to, less their parameters and version.
func Env(ctx context.Context, snap *catalog.Snapshot) (sql.Env, error) {
	tables, err := snap.Tables(ctx)
	env := sql.Env{Version: sql.Latest, Fields: func(t schema.Table) (*schema.Fields, error) {
		table, _ := catalog.Find(tables, t.Name, t.ID)
		return snap.Fields(ctx, table)
	}, Rows: func(t schema.Table) int64 {
		table, _ := catalog.Find(tables, t.Name, t.ID)
		return table.Rows
	}}
	for _, table := range tables {
		if _, ids := table.IDsOf(); !ids {
			env.Tables = append(env.Tables, table.Table)
		}
	}
	return env, err
}
