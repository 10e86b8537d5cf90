package statement

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/maintain/archive"
	"github.com/varve-db/varve/internal/schema"
	"github.com/varve-db/varve/internal/sql"
)

// noteClosing notes the tables whose archives a command stops feeding.
func (s *Session) noteClosing(ctx context.Context, snap *catalog.Snapshot, c *sql.Define) error {
	tables, err := snap.Tables(ctx)
	closing := slices.Clone(c.Drop)
	if c.Definition != nil && c.Table.Archive && !c.Definition.Archive {
		if closing = append(closing, c.Table); c.AbandonsArchive {
			s.warn("the events of %s after version %d may not be in the archive, and can now expire", c.Table.Name, c.Table.State.Archived)
			return err
		}
	}
	for _, table := range closing {
		name, _ := table.ExcludedFrom()
		if owner, _ := catalog.Find(tables, name, 0); owner.Archive && owner.ID > 0 {
			s.pending.closing = append(s.pending.closing, owner.Table)
		}
	}
	return err
}

// commitClosing commits what is pending, once the archives that it stops feeding are up to date.
func (s *Session) commitClosing(ctx context.Context, digest []byte) (version int64, replayed bool, err error) {
	for _, table := range s.pending.closing {
		if err := s.Worker.Archive(ctx, s.Tenant, table.ID); err != nil {
			return 0, false, fmt.Errorf("%s has events that could not be archived, so nothing was changed: %w; "+
				"mend that, or give them up with ALTER TABLE %s SET (archive = abandon)", table.Name, err, sql.Spell(table.Name))
		}
	}
	var before *catalog.Snapshot
	if len(s.pending.closing) > 0 {
		if before, err = s.Storage.Snapshots.Pin(ctx, s.Tenant); err != nil {
			return 0, false, err
		}
		defer before.Release()
	}
	version, replayed, err = s.pending.tx.Commit(ctx, s.pending.batchID, digest)
	done := map[int64]bool{}
	for _, table := range s.pending.closing {
		if err != nil || replayed || version == 0 || done[table.ID] {
			continue
		} else if err := s.Worker.ArchiveDropped(context.WithoutCancel(ctx), before, table.ID, version); err != nil {
			s.warn("the events that %s got while it was being dropped could not be archived, and are lost: %v", table.Name, err)
		}
		done[table.ID] = true
	}
	return version, replayed, err
}

// A retrieval is a COPY FROM ARCHIVE that is under way.
type retrieval struct {
	*sql.CopyFromArchive
	// floor is the first time that the table keeps.
	floor                 int64
	lacking               []string
	seen, copied, expired int64
}

func (s *Session) copyFromArchive(ctx context.Context, snap *catalog.Snapshot, c *sql.CopyFromArchive) (int64, error) {
	tables, err := snap.Tables(ctx)
	if err = cmp.Or(err, s.digest(c.Digest)); err != nil {
		return 0, err
	}
	var behind error
	if source, _ := catalog.Find(tables, c.From, 0); source.Archive && source.ID > 0 {
		if behind = s.Worker.Archive(ctx, s.Tenant, source.ID); behind != nil && ctx.Err() == nil {
			s.warn("the latest events of %s are not in the archive, and so were not copied: %v", c.From, behind)
		}
	}
	table, exists := catalog.Find(tables, c.Table.Name, c.Table.ID)
	if !exists {
		table.Table = s.pending.tx.Define(c.Table, schema.Definition{})
	}
	r, files := &retrieval{CopyFromArchive: c, floor: table.Floor(snap.Now)}, s.Worker.ArchiveOf(s.Tenant, c.From)
	if files.Limits = s.Limits; c.Where != nil {
		r.lacking = c.Where.Names()
	}
	err = s.pending.tx.Restore(ctx, snap, table, func(add func(*column.Events) error) error {
		return files.Read(ctx, c.Times, func(piece *archive.Piece) error {
			rows, err := s.wanted(ctx, r, piece)
			if r.copied += int64(len(rows)); err != nil || len(rows) == 0 {
				return err
			}
			return add(piece.Restored(rows))
		})
	})
	if behind != nil && fault.Is(err, fault.NotFound) { // which is why there are no files
		return 0, fmt.Errorf("%s could not be archived: %w", c.From, behind)
	}
	for i := 0; i < len(r.lacking) && r.seen > 0; i++ {
		s.warn("none of the archived events in that time has a field %s", fault.Quote(r.lacking[i]))
	}
	if r.expired > 0 {
		s.warn("%d events were left out, since %s keeps nothing from before %s; copy them to a table with a longer retention",
			r.expired, table.Name, time.Unix(0, r.floor).UTC().Format(time.RFC3339))
	}
	return r.copied, err
}

// wanted returns the rows of a piece that are to be stored.
func (s *Session) wanted(ctx context.Context, r *retrieval, piece *archive.Piece) (rows []uint32, err error) {
	rows, r.seen = column.Sequence(make([]uint32, len(piece.Times)), 0), r.seen+int64(len(piece.Times))
	if r.Where != nil {
		events := piece.WithNotes()
		run := s.Root.Engine.OverEvents(ctx, events, r.Now)
		defer run.Close()
		if rows, err = run.Match(nil, r.Where, rows); err != nil || run.Failure != nil {
			return nil, cmp.Or(err, run.Failure)
		}
		r.lacking = sql.Lacking(r.lacking, events)
	}
	matched := len(rows)
	rows = slices.DeleteFunc(rows, func(row uint32) bool { return piece.Times[row] < r.floor })
	r.expired += int64(matched - len(rows))
	return rows, nil
}
