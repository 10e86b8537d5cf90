package statement

import (
	"context"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/maintain"
	"github.com/varve-db/varve/internal/sql"
)

func (s *Session) delete(ctx context.Context, snap *catalog.Snapshot, c *sql.Delete) (int64, error) {
	for _, hold := range s.pending.holds {
		defer hold.Use()()
	}
	if err := s.digest(c.Digest); err != nil {
		return 0, err
	}
	matches := &maintain.Matches{Table: c.Table}
	if err := s.query(ctx, snap, c.Query, emitter(matches.Add), nil); err != nil {
		return 0, err
	}
	replacements, rows, err := s.Worker.Delete(ctx, snap, matches)
	if err != nil {
		return 0, err
	} else if len(replacements) == 0 { // a batch id still gets its receipt
		s.pending.tx.Replace(c.Table, nil, nil, nil)
	}
	for _, r := range replacements {
		if s.pending.tx.Replace(r.Table, r.Remove, r.Add, r.Fields); r.State != nil {
			s.pending.tx.Restate(r.Table, *r.State)
		}
	}
	return rows, nil
}
