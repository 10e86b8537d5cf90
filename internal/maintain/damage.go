package maintain

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/fragment"
	"github.com/varve-db/varve/internal/schema"
)

// What is known of damage is in each table's state. So every job leaves a damaged fragment
// alone, on every node and after a restart, and a query sees the records of its own snapshot.

// A ledger is a table's records of damage, while they are being changed.
type ledger struct {
	*round
	fragments map[string]*catalog.Fragment // those on record or in question, if the table has them
	records   map[string]schema.Damage
	scrub     schema.Scrub
	remove    []string
}

// amend commits what an edit, about the fragments with some names, makes of a table's ledger. It needs no lease,
// since a job may hold that while it finds damage. After a conflict it edits the new state.
func (w *Worker) amend(ctx context.Context, tenant string, table int64, names []string, edit func(*ledger) error) error {
	for {
		r, err := w.begin(ctx, tenant, table)
		if err != nil {
			return err
		} else if r.table.ID == table {
			err = w.amendOnce(ctx, r, names, edit)
		}
		if r.Release(); !fault.Is(err, fault.Conflict) {
			return err
		}
	}
}

func (w *Worker) amendOnce(ctx context.Context, r *round, names []string, edit func(*ledger) error) error {
	fragments, err := r.Named(ctx, r.table, append(onRecord(r.table), names...))
	if err != nil {
		return err
	}
	old := r.table.State
	l := &ledger{round: r, fragments: map[string]*catalog.Fragment{}, records: map[string]schema.Damage{}, scrub: old.Scrub}
	for _, f := range fragments {
		if d, found := old.DamageOf(f.Name); found {
			l.records[f.Name] = d
		}
		l.fragments[f.Name] = f
	}
	if err := edit(l); err != nil {
		return err
	}
	state := old
	state.Scrub = l.scrub
	state.Damaged = slices.SortedFunc(maps.Values(l.records), func(a, b schema.Damage) int { return cmp.Compare(a.Fragment, b.Fragment) })
	if state.Scrub == old.Scrub && slices.Equal(state.Damaged, old.Damaged) {
		return nil
	}
	if slices.ContainsFunc(old.Damaged, func(d schema.Damage) bool { return l.fragments[d.Fragment] != nil && !state.IsDamaged(d.Fragment) }) {
		state.Aged = nil // the policies have passed over a fragment that is now back
	}
	change := catalog.Change{TableID: r.table.ID, Defined: r.table.Defined, Stated: r.table.Stated, State: &state, Remove: l.remove}
	var others []catalog.Change
	for _, name := range l.remove { // of which there is at most one
		if others, err = w.followLoss(ctx, r, l.fragments[name], &change); err != nil {
			return err
		}
	}
	if _, err := w.storage.Commit(ctx, &catalog.Commit{Tenant: r.Tenant, Changes: append(others, change)}); err != nil {
		return err
	}
	for _, d := range state.Damaged {
		if before, _ := old.DamageOf(d.Fragment); d.Problem != "" && before.Problem == "" {
			w.config.Log.Error("a fragment is damaged; see varve.damage", "tenant", r.Tenant, "table", r.table.Name,
				"fragment", d.Fragment, "holds", l.fragments[d.Fragment].Extent(), "problem", d.Problem)
		}
	}
	return nil
}

func onRecord(table catalog.Table) (names []string) {
	for _, d := range table.State.Damaged {
		names = append(names, d.Fragment)
	}
	return names
}

// note records how a check of a fragment went. It reports whether the fragment is now on record.
func (l *ledger) note(name string, damage *fragment.Damage, aside bool) bool {
	d, known := l.records[name]
	if d.Fragment, d.Problem, d.Aside = name, problemOf(damage), d.Aside || aside; !known {
		d.Found = l.Now.UnixNano()
	}
	if l.fragments[name] == nil || d.Problem == "" && !d.Aside || !known && len(l.records) >= schema.MaxDamaged {
		delete(l.records, name)
		return false
	}
	l.records[name] = d
	return true
}

func problemOf(damage *fragment.Damage) string {
	if damage == nil {
		return ""
	} else if damage.Column != "" {
		return fmt.Sprintf("column %s: %.200v", fault.Quote(damage.Column), damage.Err)
	}
	return fmt.Sprintf("%.200v", damage.Err)
}

// diagnose finds the damaged fragments behind a step's failure, and records them.
// It reports whether there are any, in which case the job can go on at once without them.
func (w *Worker) diagnose(ctx context.Context, r *round, failure error) (found bool) {
	if !fault.Is(failure, fault.Corrupt) || r.table.ID == 0 {
		return false
	}
	named, damaged := fragment.DamageIn(failure), map[string]*fragment.Damage{}
	for _, f := range r.suspects.list {
		// A job that fails on one that is on record cannot go on without it, and would be tried again without end.
		if named != nil && named.Name != f.Name || r.table.State.IsDamaged(f.Name) {
			continue
		} else if d := fragment.DamageIn(w.storage.Verify(ctx, f)); d != nil {
			damaged[d.Name] = d
		}
	}
	if len(damaged) == 0 {
		return false
	}
	err := w.amend(ctx, r.Tenant, r.table.ID, slices.Collect(maps.Keys(damaged)), func(l *ledger) error {
		for _, d := range damaged {
			found = l.note(d.Name, d, false) || found
		}
		return nil
	})
	for i := 0; i < len(r.suspects.list) && found && err == nil; i++ {
		w.failed.Delete(r.suspects.list[i].Name)
	}
	return found && err == nil
}

// A Remedy is what a user does about a fragment.
type Remedy func(w *Worker, ctx context.Context, l *ledger, f *catalog.Fragment) error

// SetAside lets queries answer without a fragment.
func SetAside(w *Worker, ctx context.Context, l *ledger, f *catalog.Fragment) error {
	if !l.note(f.Name, fragment.DamageIn(w.storage.Verify(ctx, f)), true) {
		return fault.Exhausted.New("damage_limit", "%s has %d fragments on record already; repair some, or give them up", l.table.Name, schema.MaxDamaged)
	}
	return nil
}

// PutBack undoes SetAside, if the fragment is sound.
func PutBack(w *Worker, ctx context.Context, l *ledger, f *catalog.Fragment) error {
	err := w.storage.Verify(ctx, f)
	if d := fragment.DamageIn(err); d != nil {
		return fault.Invalid.New("still_damaged", "the fragment %s is still damaged, so nothing was put back: %s", f.Name, problemOf(d))
	}
	delete(l.records, f.Name)
	return err
}

// GiveUp takes a fragment that is set aside out of its table for good.
func GiveUp(_ *Worker, _ context.Context, l *ledger, f *catalog.Fragment) error {
	if !l.records[f.Name].Aside {
		return fault.Invalid.New("not_set_aside", "the fragment %s is not set aside, and only such a one can be given up", f.Name)
	}
	delete(l.records, f.Name)
	l.remove = append(l.remove, f.Name)
	return nil
}

// Apply applies a remedy to a fragment of a snapshot, between the steps of jobs. It returns the fragment and its table.
func (w *Worker) Apply(ctx context.Context, snap *catalog.Snapshot, name string, remedy Remedy) (catalog.Table, *catalog.Fragment, error) {
	unknown := fault.NotFound.New("unknown_object", "no table has a fragment %s; varve.damage and varve.fragments list them", fault.Quote(name))
	tables, err := snap.Tables(ctx)
	for _, table := range tables {
		fragments, err := snap.Named(ctx, table, []string{name})
		if err != nil {
			return table, nil, err
		}
		if len(fragments) > 0 {
			return table, fragments[0], w.inTurn(ctx, func() error {
				return w.amend(ctx, snap.Tenant, table.ID, []string{name}, func(l *ledger) error {
					if l.fragments[name] == nil {
						return unknown
					}
					return remedy(w, ctx, l, l.fragments[name])
				})
			})
		}
	}
	return catalog.Table{}, nil, cmp.Or[error](err, unknown)
}

// EachDamaged visits the fragments of a snapshot that are on record.
func EachDamaged(ctx context.Context, snap *catalog.Snapshot, visit func(catalog.Table, *catalog.Fragment, schema.Damage)) error {
	tables, err := snap.Tables(ctx)
	for _, table := range tables {
		fragments, err := snap.Named(ctx, table, onRecord(table))
		if err != nil {
			return err
		}
		for _, f := range fragments {
			if d, found := table.State.DamageOf(f.Name); found {
				visit(table, f, d)
			}
		}
	}
	return err
}
