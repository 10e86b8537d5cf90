package statement

import (
	"context"
	"slices"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/maintain"
	"github.com/varve-db/varve/internal/schema"
	"github.com/varve-db/varve/internal/sql"
)

// heldBy returns the ids of the tables whose fragments or state must stand until a command commits.
// They ascend, so that two statements take their holds in one order.
func heldBy(command sql.Command) (ids []int64) {
	var tables []schema.Table
	switch c := command.(type) {
	case *sql.Delete:
		tables = append(slices.Clone(c.Rollups), c.Table)
	case *sql.NameVersion:
		tables = c.Tables
	case *sql.Refresh:
		tables = append(tables, c.Table)
	case *sql.Define:
		if c.State != nil {
			tables = append(tables, c.Table)
		}
	}
	for _, table := range tables {
		ids = append(ids, table.ID)
	}
	slices.Sort(ids)
	return ids
}

// rebind keeps jobs from the tables that a statement needs to itself, until the transaction ends, and binds it to a snapshot from after that.
func (s *Session) rebind(ctx context.Context, p *plan, statement *sql.Statement, params []column.Value) error {
	first, deletes := p.command.(*sql.Delete)
	for ids := []int64(nil); !slices.Equal(ids, heldBy(p.command)); {
		ids = heldBy(p.command)
		if err := s.hold(ctx, ids); err != nil {
			return err
		} else if deletes { // the rows that the transaction has inserted get fragments to be deleted from
			if err := s.pending.tx.Upload(ctx); err != nil {
				return err
			}
		}
		again, err := s.bind(ctx, statement, params, nil)
		if err != nil {
			return err
		}
		p.release()
		if *p = again; deletes && p.command.(*sql.Delete).Table.ID != first.Table.ID {
			return fault.Conflict.New("conflict", "the table %s has been dropped meanwhile; nothing was deleted", first.Table.Name)
		}
	}
	return nil
}

func (s *Session) hold(ctx context.Context, ids []int64) error {
	if s.pending.holds == nil {
		s.pending.holds = map[int64]*maintain.Hold{}
	}
	for _, id := range ids {
		if s.pending.holds[id] == nil {
			hold, err := s.Worker.Hold(ctx, s.Tenant, id)
			if err != nil {
				return err
			}
			s.pending.holds[id] = hold
		}
	}
	if !s.hasPending() {
		s.pending.tx = s.Writer.Begin(s.Tenant)
	}
	return nil
}
