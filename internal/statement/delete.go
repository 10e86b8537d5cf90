package statement

import (
	"context"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/maintain"
	"github.com/varve-db/varve/internal/sql"
)

// rebind binds a DELETE again, to a snapshot whose fragments will stand.
func (s *Session) rebind(ctx context.Context, p *plan, statement *sql.Statement, params []column.Value, c *sql.Delete) error {
	if err := s.hold(ctx, c); err != nil {
		return err
	}
	again, err := s.bind(ctx, statement, params, nil)
	if err != nil {
		return err
	}
	p.release()
	if *p = again; p.command.(*sql.Delete).Table.ID != c.Table.ID {
		return fault.Conflict.New("conflict", "the table %s has been dropped meanwhile; nothing was deleted", c.Table.Name)
	}
	return nil
}

// hold readies the session for a DELETE. Compaction
// leaves the table alone until the transaction ends, and the rows that it has inserted get fragments to be deleted from.
func (s *Session) hold(ctx context.Context, c *sql.Delete) error {
	if s.pending.holds[c.Table.ID] == nil {
		hold, err := s.Worker.Hold(ctx, s.Tenant, c.Table.ID)
		if err != nil {
			return err
		} else if s.pending.holds == nil {
			s.pending.holds = map[int64]*maintain.Hold{}
		}
		s.pending.holds[c.Table.ID] = hold
	}
	if !s.hasPending() {
		s.pending.tx = s.Writer.Begin(s.Tenant)
	}
	return s.pending.tx.Upload(ctx)
}

func (s *Session) delete(ctx context.Context, snap *catalog.Snapshot, c *sql.Delete) (int64, error) {
	defer s.pending.holds[c.Table.ID].Use()()
	if err := s.digest(c.Digest); err != nil {
		return 0, err
	}
	matches := maintain.Matches{}
	if err := s.query(ctx, snap, c.Query, emitter(matches.Add), nil); err != nil {
		return 0, err
	}
	change, rows, err := s.Worker.Delete(ctx, snap, c.Table, matches)
	if err == nil {
		s.pending.tx.Replace(c.Table, change.Remove, change.Add)
	}
	return rows, err
}
