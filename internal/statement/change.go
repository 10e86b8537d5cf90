package statement

import (
	"context"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/sql"
)

// change runs a statement that changes or maintains tables. It returns how many rows that added.
func (s *session) change(ctx context.Context, snap *catalog.Snapshot, command sql.Command) (rows int64, err error) {
	switch c := command.(type) {
	case *sql.Drop:
		err = s.drop(ctx, c)
	case *sql.Vacuum:
		snap.Release() // or it would keep the very files that are to go
		err = s.vacuum(ctx, c)
	}
	return rows, err
}

func (s *session) drop(ctx context.Context, c *sql.Drop) (err error) {
	s.summary.Warnings = append(s.summary.Warnings, c.Warnings...)
	commit := &catalog.Commit{Tenant: s.Tenant}
	for _, table := range c.Tables {
		commit.Changes = append(commit.Changes, catalog.Change{TableID: table.ID, Drop: true})
	}
	if len(commit.Changes) > 0 {
		s.summary.Version, err = s.Storage.Commit(ctx, commit)
	}
	return err
}

func (s *session) vacuum(ctx context.Context, c *sql.Vacuum) error {
	var ids []int64
	for _, table := range c.Tables {
		ids = append(ids, table.ID)
	}
	if err := s.Worker.Vacuum(ctx, s.Tenant, ids); err != nil {
		return err
	}
	head, err := s.Storage.Catalog.Head(ctx, s.Tenant)
	s.summary.Version = head.Version
	return err
}

// pending is what a transaction has changed so far. The zero value is nothing.
type pending struct{}

// visible returns a snapshot as the session sees it: with what its transaction has changed.
func (s *session) visible(snap *catalog.Snapshot) *catalog.Snapshot { return snap }

func (s *session) commitPending(context.Context) error { return nil }
func (s *session) dropPending()                        {}
func (s *session) savePending() int                    { return 0 }
func (s *session) rewindPending(int)                   {}
func (s *session) hasPending() bool                    { return false }
