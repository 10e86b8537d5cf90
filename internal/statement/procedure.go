package statement

import (
	"context"
	"strings"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/maintain"
	"github.com/varve-db/varve/internal/query"
	"github.com/varve-db/varve/internal/sql"
)

// A Flusher is an Output that holds rows back, and can be told to send them.
type Flusher interface{ Flush() error }

// A procedure is what CALL runs. The package sql has their signatures.
type procedure struct {
	headings []column.Heading // nil if it gives no rows
	run      func(s *Session, ctx context.Context, snap *catalog.Snapshot, c *sql.Procedure, out Output) (*cursor, error)
}

func procedures() map[string]procedure {
	return map[string]procedure{
		"verify":    {findingHeadings(), (*Session).verify},
		"set_aside": remedy(maintain.SetAside, "queries of %s now answer without %s", "the archive lacks events of it, and so the archive and retention wait until it is repaired or given up"),
		"put_back":  remedy(maintain.PutBack, "queries of %s now see %s; no DELETE reached them while they were set aside", ""),
		"give_up":   remedy(maintain.GiveUp, "%s has lost %s for good", "the archive lacks events of it too"),
	}
}

// remedy returns a procedure that acts on a fragment. The outcome is a format for its table and its rows.
// The other text, if any, is for a fragment that has not been archived yet.
func remedy(apply maintain.Remedy, outcome, unarchived string) procedure {
	return procedure{run: func(s *Session, ctx context.Context, snap *catalog.Snapshot, c *sql.Procedure, _ Output) (*cursor, error) {
		if err := s.mayMaintain(c); err != nil {
			return nil, err
		}
		table, f, err := s.Worker.Apply(ctx, snap, c.Args[0], apply)
		if err != nil {
			return nil, err
		}
		if s.warn(outcome, table.Name, f.Extent()); c.Name == "set_aside" && len(table.Rollups) > 0 {
			s.warn("those rows still count in %s, until the fragment is given up", strings.Join(table.Rollups, ", "))
		} else if c.Name == "give_up" && (table.Rollup != nil || len(table.Rollups) > 0) {
			s.warn("the views and indexes concerned are being filled again, except a view that has outlived rows of its source; see varve.rollups")
		}
		if tables, err := snap.Tables(ctx); err == nil && unarchived != "" && maintain.AwaitsArchive(tables, table, f) {
			s.warn("%s", unarchived)
		}
		head, err := s.Storage.Catalog.Head(ctx, s.Tenant)
		s.summary.Version = head.Version
		return nil, err
	}}
}

func (s *Session) mayMaintain(c *sql.Procedure) error {
	if s.settings.readOnly {
		return fault.Invalid.New("read_only", "the transaction is read-only")
	} else if s.inTransaction {
		return fault.Invalid.New("in_transaction", "varve.%s cannot be rolled back, and so cannot run inside a transaction", c.Name)
	}
	return nil
}

func findingHeadings() []column.Heading {
	return []column.Heading{
		{Name: "kind", Type: column.Text}, {Name: "status", Type: column.Text}, {Name: "table_name", Type: column.Text}, {Name: "name", Type: column.Text},
		{Name: "min_time", Type: column.Time}, {Name: "max_time", Type: column.Time}, {Name: "rows", Type: column.Int}, {Name: "bytes", Type: column.Int},
		{Name: "set_aside", Type: column.Bool}, {Name: "detail", Type: column.Text}, {Name: "advice", Type: column.Text},
	}
}

func rowOf(f maintain.Finding) *column.Batch {
	text := func(s string) column.Value {
		if s == "" {
			return column.Value{}
		}
		return column.TextValue(s)
	}
	var low, high, rows, bytes, aside column.Value
	if f.Times != nil {
		low, high, aside = column.Value{Type: column.Time, Word: f.Times.Low}, column.Value{Type: column.Time, Word: f.Times.High}, column.BoolValue(f.Aside)
	}
	if f.Table != "" {
		rows, bytes = column.IntValue(f.Rows), column.IntValue(f.Bytes)
	}
	values := []column.Value{text(f.Kind), text(string(f.Status)), text(f.Table), text(f.Name), low, high, rows, bytes, aside, text(f.Detail), text(f.Advice)}
	batch := &column.Batch{N: 1}
	for i, heading := range findingHeadings() {
		batch.Vectors = append(batch.Vectors, column.New(heading.Type))
		batch.Vectors[i].Append(values[i])
	}
	return batch
}

// verify pins a snapshot of its own, and is no query: it is held to no time limit.
func (s *Session) verify(_ context.Context, _ *catalog.Snapshot, c *sql.Procedure, out Output) (*cursor, error) {
	v := maintain.Verification{Tenant: s.Tenant, ReadOnly: s.settings.readOnly, SetAside: c.Options["set_aside"], Progress: c.Options["progress"]}
	if v.SetAside {
		if err := s.mayMaintain(c); err != nil {
			return nil, err
		}
	} else if s.hasPending() {
		return nil, fault.Invalid.New("in_transaction", "varve.verify checks only what is committed; end the transaction first")
	}
	for _, table := range c.Tables {
		v.Tables = append(v.Tables, table.ID)
	}
	produce := func(ctx context.Context, emit func(*column.Batch) error) (query.Stats, error) {
		v.Report = func(f maintain.Finding) error {
			err := emit(rowOf(f))
			if flusher, ok := out.(Flusher); ok && v.Progress && err == nil {
				err = flusher.Flush()
			}
			return err
		}
		return query.Stats{}, s.Worker.Verify(ctx, v)
	}
	return &cursor{headings: findingHeadings(), produce: produce, release: func() {}, untimed: true}, nil
}
