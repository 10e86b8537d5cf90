package ingest

import (
	"context"
	"slices"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/ingest/dedupe"
	"github.com/varve-db/varve/internal/schema"
)

// attemptRecent is attempt on the tables as this node last read them, which spares a cluster's catalog two calls for each request.
// If it is not done, the request was not stored, and may fare better on the tables as they are.
func (w *Writer) attemptRecent(ctx context.Context, req Request, data []byte, receipt *catalog.Receipt, ids *dedupe.Write) (reply *Reply, done bool, err error) {
	snap := w.storage.Snapshots.PinRecent(req.Tenant, func(tables []catalog.Table, reused int) bool {
		target, _ := catalog.Find(tables, req.Table, 0)
		return target.Kind() == schema.Events && !slices.ContainsFunc(tables, func(t catalog.Table) bool { return w.needsLatest(t, reused) })
	})
	if snap == nil {
		return nil, false, nil
	}
	defer snap.Release()
	tables, err := snap.Tables(ctx)
	if err == nil {
		reply, err = w.writeEvents(ctx, snap, tables, req, data, receipt, ids)
	}
	return reply, !fault.Is(err, fault.Conflict) && !fault.Is(err, fault.Invalid), err
}

// needsLatest reports whether a write to a table depends on more than its definition, which the commit checks. Each reuse
// may have added to its backlog, as may other writers, so the latest is read ever more often as that nears its limit.
func (w *Writer) needsLatest(t catalog.Table, reused int) bool {
	const margin = 16
	_, ids := t.IDsOf()
	return ids || t.Quota.IsSet() || len(t.Rollups) > 0 || t.Backlog+margin*reused >= w.config.Limits.MaxBacklog
}
