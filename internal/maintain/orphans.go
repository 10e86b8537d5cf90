package maintain

import (
	"context"
	"path"
	"slices"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/fault"
)

// maxOrphans is how many a verification names.
const maxOrphans = 10_000

// checkFiles reports the fragments in the tenant's folder that the catalog does not know, and that no upload can be about to commit.
func (v *verifier) checkFiles(ctx context.Context) {
	var orphans []string
	find := func(ctx context.Context) (err error) {
		orphans, err = v.orphans(ctx, v.Tenant)
		return err
	}
	// Collection has the catalog forget a fragment before it deletes the file, so what seems an orphan is looked at again under its lease.
	err := find(ctx)
	for again := err == nil && len(orphans) > 0; again; again = fault.Is(err, fault.Conflict) && pause(ctx, retryPause) == nil {
		err = v.inTurn(ctx, func() error {
			return v.leased(ctx, v.Tenant, collectLease, func(ctx context.Context, _ *catalog.Lease) error { return find(ctx) })
		})
	}
	if v.err = ctx.Err(); err != nil {
		v.report(Finding{Kind: "file", Status: Unreadable, Detail: "the store was not listed: " + v.unreadable(err), Advice: "see to the cause, and verify again"})
		return
	}
	for _, name := range orphans[:min(len(orphans), maxOrphans)] {
		advice := "no data is at fault; VACUUM deletes it, as does the next sweep"
		if epoch, ours := catalog.EpochOf(name); !ours || epoch > v.r.Epoch {
			advice = "no data is at fault; it came from elsewhere, so move it out of the store"
		}
		v.report(Finding{Kind: "file", Status: Orphaned, Name: name, Detail: "no table has it", Advice: advice})
	}
}

func (w *Worker) orphans(ctx context.Context, tenant string) (orphans []string, err error) {
	oldest, err := w.storage.Snapshots.Oldest(ctx, tenant)
	if err != nil {
		return nil, err
	}
	var listed []string
	err = w.storage.Store.List(ctx, tenant, func(name string) error {
		if path.Ext(name) == ".frag" {
			listed = append(listed, name)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	head, err := w.storage.Catalog.Head(ctx, tenant)
	listed = slices.DeleteFunc(listed, func(name string) bool {
		epoch, ours := catalog.EpochOf(name)
		return ours && epoch >= oldest.Epoch && epoch <= head.Epoch
	})
	for names := range slices.Chunk(listed, 1000) {
		if err == nil {
			names, err = w.storage.Catalog.Unknown(ctx, names)
			orphans = append(orphans, names...)
		}
	}
	slices.Sort(orphans)
	return orphans, err
}
