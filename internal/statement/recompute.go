package statement

import (
	"context"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/maintain"
	"github.com/varve-db/varve/internal/sql"
)

func (s *Session) refresh(ctx context.Context, snap *catalog.Snapshot, c *sql.Refresh) error {
	tables, err := snap.Tables(ctx)
	if err != nil {
		return err
	}
	stored, _ := catalog.Find(tables, c.Table.Name, c.Table.ID)
	if err := s.Worker.CheckRecomputable(ctx, snap, stored); err != nil {
		return err
	}
	table, change := c.Table, maintain.Refill(c.Table)
	if change.Define != nil {
		s.warn("%s can no longer be read at the named versions; %s still can", table.Name, table.Rollup.Source)
		table = s.pending.tx.Define(table, *change.Define)
	}
	if s.pending.tx.Restate(table, *change.State); c.Await {
		s.pending.rollups = append(s.pending.rollups, table.Name)
	}
	return nil
}

// retype is given the statement's snapshot to keep pinned, and commits by itself.
func (s *Session) retype(ctx context.Context, c *sql.Retype) (err error) {
	if s.inTransaction {
		return fault.Invalid.New("in_transaction", "a change of type that copies the table cannot run inside a transaction")
	}
	s.summary.Warnings = append(s.summary.Warnings, c.Warnings...)
	s.summary.Version, err = s.Worker.Retype(ctx, s.Tenant, c, func() func() { return s.Writer.Pause(s.Tenant, c.Table.Name) })
	return err
}
