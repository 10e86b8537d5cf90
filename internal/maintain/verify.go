package maintain

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/fragment"
	"github.com/varve-db/varve/internal/schema"
	"github.com/varve-db/varve/internal/store"
)

// A Status is the verdict on one thing.
type Status string

// The statuses.
const (
	Sound      Status = "ok"
	Damaged    Status = "damaged"
	Missing    Status = "missing"
	Unreadable Status = "unreadable" // for a reason that may pass
	Repaired   Status = "repaired"   // sound, and still set aside
	Mended     Status = "mended"     // a bad copy that has been replaced
	Behind     Status = "behind"     // a region that is yet to get some fragments
	Outdated   Status = "outdated"   // a view whose source's field has changed its type
	Skipped    Status = "skipped"
	Orphaned   Status = "orphaned"
	Running    Status = "running"
)

// IsFault reports whether data is damaged, or may be.
func (s Status) IsFault() bool { return s == Damaged || s == Missing || s == Unreadable }

// A Finding is one row of a verification's result.
type Finding struct {
	Kind           string // catalog, fragment, copy, table, region, rollup, file or progress
	Status         Status
	Table, Name    string
	Times          *schema.Range
	Rows, Bytes    int64
	Aside          bool
	Detail, Advice string
}

// A Verification is what is asked for.
type Verification struct {
	Tenant string
	Tables []int64 // nil for all
	// ReadOnly leaves the catalog as it is. SetAside sets aside the fragments that are damaged or missing.
	ReadOnly, SetAside bool
	// Progress asks for a finding of that kind now and then.
	Progress bool
	Report   func(Finding) error
}

const (
	// verifyTurn is how many bytes are checked before jobs have their turn, and minCharge the least that a fragment counts for.
	verifyTurn, minCharge = 32 << 20, 64 << 10
	progressPeriod        = 500 * time.Millisecond
	restoreAdvice         = "restore the data folder from a backup"
)

// A verifier stops at its first error, which is never a fault in the data.
type verifier struct {
	*Worker
	Verification
	r           *round
	flaws       []catalog.Flaw
	done, total int64 // bytes
	shown       time.Time
	stored      int64            // fragments that have been checked, and are not inline
	tallies     map[string]tally // by region
	copies      []Finding        // that wait to be reported, which is not done in turn
	logged      sync.Once
	err         error
}

func (v *verifier) report(f Finding) {
	if v.err == nil {
		v.err = v.Report(f)
	}
}

// unreadable returns a finding's detail for an error. What a tenant may not see of that is logged, once.
func (v *verifier) unreadable(err error) string {
	detail := shown(err)
	if detail != err.Error() {
		v.logged.Do(func() {
			v.config.Log.Warn("a verification could not read everything", "tenant", v.Tenant, "error", err)
		})
	}
	return fmt.Sprintf("%.300s", detail)
}

// statusOf returns the verdict that an error stands for.
func statusOf(err error) Status {
	switch {
	case err == nil:
		return Sound
	case errors.Is(err, store.ErrAbsent):
		return Missing
	case fault.Is(err, fault.Corrupt):
		return Damaged
	}
	return Unreadable
}

// Verify checks the catalog, then each table as of one snapshot, and then the files that belong to none.
func (w *Worker) Verify(ctx context.Context, asked Verification) (err error) {
	if !asked.ReadOnly {
		_ = w.storage.Catalog.NextEpoch(ctx, asked.Tenant) // without it, recent orphans pass for uploads
	}
	v := &verifier{Worker: w, Verification: asked, tallies: map[string]tally{}}
	if v.r, err = w.begin(ctx, v.Tenant, 0); err != nil {
		return err
	}
	defer v.r.Release()
	tables := slices.DeleteFunc(slices.Clone(v.r.tables), func(t catalog.Table) bool {
		return t.Kind() == schema.View || v.Tables != nil && !slices.Contains(v.Tables, t.ID) && !v.hasOwnerOf(t)
	})
	for _, table := range tables {
		v.total += table.Size
	}
	v.checkCatalog(ctx)
	for i := 0; i < len(tables) && v.err == nil; i++ {
		v.checkTable(ctx, tables[i])
		v.checkRollup(ctx, tables[i])
	}
	v.checkRegions()
	if v.r.Release(); v.err == nil {
		v.checkFiles(ctx)
	}
	return cmp.Or(ctx.Err(), v.err)
}

func (v *verifier) checkCatalog(ctx context.Context) {
	var err error
	v.flaws, err = v.storage.Catalog.Check(ctx, v.Tenant)
	sound := err == nil
	if v.err = ctx.Err(); !sound {
		v.report(Finding{Kind: "catalog", Status: statusOf(err), Detail: v.unreadable(err), Advice: "see to the cause, and verify again"})
	}
	for _, flaw := range v.flaws {
		if flaw.Table == 0 {
			sound = false
			v.report(Finding{Kind: "catalog", Status: Damaged, Detail: flaw.Problem, Advice: restoreAdvice})
		}
	}
	if sound {
		v.report(Finding{Kind: "catalog", Status: Sound})
	}
}

func (v *verifier) checkTable(ctx context.Context, table catalog.Table) {
	summary := Finding{Kind: "table", Status: Sound, Table: table.Name}
	fail := func(status Status, detail, advice string) {
		if summary.Status != Damaged {
			summary.Status = status
		}
		if summary.Advice = cmp.Or(summary.Advice, advice); detail != "" {
			summary.Detail += "; " + detail
		}
	}
	var noted []*catalog.Fragment // those that have an outcome
	outcomes, total := map[string]error{}, 0
	pages := v.walk(v.r.Snapshot, table, schema.Everything())
	pages.uncached = true
	err := pages.each(ctx, func(fragments []*catalog.Fragment) error {
		v.checkFragments(ctx, table, fragments, outcomes)
		for _, f := range fragments {
			total, summary.Rows, summary.Bytes = total+1, summary.Rows+int64(f.Rows), summary.Bytes+f.Size
			if _, has := outcomes[f.Name]; has {
				noted = append(noted, f)
			}
		}
		return v.err
	})
	if v.err != nil {
		return
	} else if err == nil && table.Kind() == schema.Events {
		_, err = v.storage.Catalog.Fields(ctx, v.Tenant, table.ID)
	}
	if status := statusOf(err); status == Unreadable {
		fail(status, v.unreadable(err), "see to the cause, and verify again")
	} else if err != nil {
		fail(status, err.Error(), restoreAdvice)
	}
	for _, flaw := range v.flaws {
		if flaw.Table == table.ID {
			fail(Damaged, flaw.Problem, restoreAdvice+", or copy the rows to a new table")
		}
	}
	aside, err := v.record(ctx, table, outcomes)
	if err != nil {
		fail(Unreadable, "the findings were not recorded: "+v.unreadable(err), "see to the cause, and verify again")
	}
	faults := 0
	for _, f := range noted {
		if err := outcomes[f.Name]; err != nil || aside[f.Name] {
			finding := v.findingOf(table, f, err, aside[f.Name])
			if v.report(finding); finding.Status == Unreadable {
				fail(Unreadable, "", "")
			} else if err != nil {
				fail(Damaged, "", "")
			}
			if err != nil {
				faults++
			}
		}
	}
	summary.Detail = fmt.Sprintf("%d of %d fragments sound%s", total-faults, total, summary.Detail)
	v.report(summary)
}

// checkFragments adds the outcome for each fragment that fails, or is on record.
func (v *verifier) checkFragments(ctx context.Context, table catalog.Table, left []*catalog.Fragment, outcomes map[string]error) {
	for len(left) > 0 && v.err == nil {
		if v.Progress && time.Since(v.shown) >= progressPeriod {
			v.shown = time.Now()
			v.report(Finding{Kind: "progress", Status: Running, Table: table.Name, Bytes: v.done, Detail: fmt.Sprintf("%d%%", min(100*v.done/max(v.total, 1), 100))})
		}
		v.err = cmp.Or(v.err, v.inTurn(ctx, func() error {
			for charged := int64(0); len(left) > 0 && charged < verifyTurn && ctx.Err() == nil; left = left[1:] {
				f := left[0]
				if err := v.compare(ctx, table, f); err != nil || table.State.IsDamaged(f.Name) {
					outcomes[f.Name] = err
				}
				if !f.Inline {
					v.stored++
				}
				charged, v.done = charged+chargeFor(f), v.done+f.Size
			}
			return ctx.Err()
		}))
		for _, found := range v.copies {
			v.report(found)
		}
		v.copies = nil
	}
}

// chargeFor returns what checking a fragment counts as, in bytes. One that is tiny, or packed very tight, is more work than its size says.
func chargeFor(f *catalog.Fragment) int64 { return max(f.Size, f.RawSize/16, minCharge) }

// record commits outcomes, and says which of their fragments are then set aside.
func (v *verifier) record(ctx context.Context, table catalog.Table, outcomes map[string]error) (aside map[string]bool, err error) {
	aside = map[string]bool{}
	if len(outcomes) > 0 && !v.ReadOnly {
		err = v.amend(ctx, v.Tenant, table.ID, slices.Collect(maps.Keys(outcomes)), func(l *ledger) error {
			for name, err := range outcomes {
				if statusOf(err) != Unreadable {
					l.note(name, fragment.DamageIn(err), v.SetAside && err != nil)
				}
				aside[name] = l.records[name].Aside
			}
			return nil
		})
	}
	if err != nil || v.ReadOnly {
		for name := range outcomes {
			aside[name] = table.State.IsAside(name)
		}
	}
	return aside, err
}

func (v *verifier) findingOf(table catalog.Table, f *catalog.Fragment, err error, aside bool) Finding {
	found := Finding{
		Kind: "fragment", Status: statusOf(err), Table: table.Name, Name: f.Name, Times: &f.Times,
		Rows: int64(f.Rows), Bytes: f.Size, Aside: aside, Detail: problemOf(fragment.DamageIn(err)),
	}
	repair := "copy its file back from a backup"
	if f.Inline {
		repair = "it is kept in the catalog, so " + restoreAdvice
	}
	switch {
	case err == nil:
		found.Status, found.Advice = Repaired, fmt.Sprintf("CALL varve.put_back('%s')", f.Name)
	case found.Status == Unreadable:
		found.Detail, found.Advice = v.unreadable(err), "see to the cause, and verify again"
	case aside:
		found.Advice = fmt.Sprintf("%s and CALL varve.put_back('%s'), or lose its rows for good: CALL varve.give_up('%[2]s')", repair, f.Name)
	default:
		found.Advice = fmt.Sprintf("%s and verify again, or go on without its rows: CALL varve.set_aside('%s')", repair, f.Name)
	}
	return found
}
