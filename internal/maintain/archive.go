package maintain

import (
	"context"
	"fmt"
	"slices"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/maintain/archive"
	"github.com/varve-db/varve/internal/schema"
)

// Each step of archiving writes the slice that the table's state names, and commits the next. Package archive says why that is exact.

func (w *Worker) archiving() duty { return duty{"archive", w.archivingIsDue, (*Worker).archive} }

func (w *Worker) archivingIsDue(r *round) bool {
	return r.table.Archive && (r.table.State.Archiving != nil || r.every(w.config.ArchiveInterval))
}

func (w *Worker) archive(ctx context.Context, r *round) (more bool, err error) {
	// The goal stays while there are steps toward it, or a busy table would get a file for each.
	goal := memoOf[int64](r.job)
	if *goal == 0 {
		*goal = r.asOf().Version
	}
	source, err := w.unarchived(r, *goal, func(table catalog.Table, versions schema.Range) ([]*catalog.Fragment, error) {
		return r.FragmentsWithin(ctx, table, schema.Everything(), versions)
	})
	if source == nil {
		*goal = 0
		return false, err
	}
	// It replaces no fragment, so it need not wait for the table's lease, which the very transaction that drops the table may hold.
	return true, w.leased(ctx, r.Tenant, fmt.Sprint("archive ", r.table.ID), func(ctx context.Context, lease *catalog.Lease) error {
		state, events, err := w.archiveSlice(ctx, source, r.table.Table, *goal)
		if err == nil {
			change := catalog.Change{TableID: r.table.ID, Defined: r.table.Defined, State: &state, Stated: r.table.Stated}
			_, err = w.storage.Commit(ctx, &catalog.Commit{Tenant: r.Tenant, Changes: []catalog.Change{change}, Lease: lease})
		}
		if err == nil {
			w.Stats.Archived.Add(int64(events))
		}
		return err
	})
}

// versionsToArchive returns those of the slice that is under way, or else those that are left up to a goal.
func versionsToArchive(table schema.Table, goal int64) schema.Range {
	if slice := table.State.Archiving; slice != nil {
		return slice.Versions()
	}
	return schema.Range{Low: max(table.State.Archived+1, table.Created), High: goal}
}

// unarchived returns the fragments for the next step of a round's table, or nil if it has none to take.
func (w *Worker) unarchived(r *round, goal int64, list func(catalog.Table, schema.Range) ([]*catalog.Fragment, error)) (*archive.Source, error) {
	versions, tables := versionsToArchive(r.table.Table, goal), []catalog.Table{r.table}
	if !r.table.Archive || versions.IsEmpty() {
		return nil, nil
	} else if excluded, found := catalog.Find(r.tables, r.table.Name+schema.ExcludedSuffix, 0); found {
		tables = append(tables, excluded)
	}
	source := &archive.Source{Storage: w.storage, Tenant: r.Tenant, Table: r.table.Name}
	source.Blame = func(err error, in archive.Input) error {
		if fault.Is(err, fault.Corrupt) {
			err = fmt.Errorf("%w; the archive and retention of %s wait until it is repaired, or set aside and given up", err, r.table.Name)
		}
		if in.Excluded { // the round is not for its table
			return err
		}
		return w.blame(r, err, in.Fragment)
	}
	for _, table := range tables {
		fragments, err := list(table, versions)
		if err != nil {
			return nil, err
		}
		for _, f := range fragments {
			// Even one that is set aside: it may be put back, and the archive never returns to a version.
			source.Inputs = append(source.Inputs, archive.Input{Fragment: f, Excluded: table.ID != r.table.ID, Weight: w.config.Target.weight(f)})
		}
	}
	if len(source.Inputs) == 0 && r.table.State.Archiving == nil {
		return nil, nil
	}
	return source, nil
}

// archiveSlice writes the slice that a table's state names, if any, and returns the state that follows.
func (w *Worker) archiveSlice(ctx context.Context, source *archive.Source, table schema.Table, goal int64) (state schema.State, events int, err error) {
	state, slice := table.State, table.State.Archiving
	if slice == nil {
		state.Archiving, err = source.First(ctx, versionsToArchive(table, goal))
		return state, 0, err
	}
	if events, err = source.Write(ctx, w.config.Archive, slice); err != nil {
		return state, 0, err
	}
	if state.Archiving, err = source.Next(ctx, slice); state.Archiving == nil {
		state.Archived = slice.LastVersion
	}
	return state, events, err
}

// Archive returns once the archive has all the events that a table has had so far.
func (w *Worker) Archive(ctx context.Context, tenant string, table int64) error {
	head, err := w.storage.Catalog.Head(ctx, tenant)
	if err != nil {
		return err
	}
	return w.finish(ctx, w.archiving(), tenant, table, &head)
}

// ArchiveDropped archives the events that a table got between Archive and the version that dropped it, if that did.
// The snapshot is from before that version, and keeps them from collection. No other worker can now commit a slice of it.
func (w *Worker) ArchiveDropped(ctx context.Context, earlier *catalog.Snapshot, table, version int64) error {
	log, last, r := w.storage.Catalog, version-1, &round{Snapshot: earlier}
	isIt := func(t catalog.Table) bool { return t.ID == table }
	after, err := log.Tables(ctx, r.Tenant, version)
	if err != nil || slices.ContainsFunc(after, isIt) {
		return err
	} else if r.tables, err = log.Tables(ctx, r.Tenant, last); err != nil || !slices.ContainsFunc(r.tables, isIt) {
		return err
	}
	for r.table = r.tables[slices.IndexFunc(r.tables, isIt)]; ; {
		source, err := w.unarchived(r, last, func(table catalog.Table, versions schema.Range) ([]*catalog.Fragment, error) {
			return log.FragmentsSince(ctx, r.Tenant, table.ID, last, versions.Low)
		})
		if source == nil {
			return err
		}
		events := 0
		err = w.inTurn(ctx, func() (err error) {
			r.table.State, events, err = w.archiveSlice(ctx, source, r.table.Table, last)
			return err
		})
		if w.Stats.Archived.Add(int64(events)); err != nil {
			w.config.Log.Error("the last events of a dropped table were not archived", "table", r.table.Name, "error", err)
			return err
		}
	}
}

// ArchiveOf returns a reader of a table's archive. The table need not exist.
func (w *Worker) ArchiveOf(tenant, table string) *archive.Reader {
	return &archive.Reader{Store: w.config.Archive, Tenant: tenant, Table: table}
}

// awaitsArchive reports whether a fragment has events that the archive is yet to get, and so must stay as it is.
func (r *round) awaitsArchive(f *catalog.Fragment) bool { return AwaitsArchive(r.tables, r.table, f) }

// AwaitsArchive reports whether a fragment of one of some tables has events that the archive is yet to get.
func AwaitsArchive(tables []catalog.Table, table catalog.Table, f *catalog.Fragment) bool {
	if name, ok := table.ExcludedFrom(); ok {
		table, _ = catalog.Find(tables, name, 0)
	}
	return table.Archive && f.Versions.High > table.State.Archived
}
