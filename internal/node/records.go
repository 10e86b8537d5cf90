package node

import (
	"context"
	"time"

	"github.com/varve-db/varve/internal/access"
	"github.com/varve-db/varve/internal/maintain/backup"
)

// Tenants' settings and tokens are in no tenant's log, and so in no checkpoint. A store that has checkpoints
// has a copy of them too, or a node whose catalog was restored from it would let everyone in.

// keepRecords keeps that copy up to date until the context ends.
func (n *Node) keepRecords(ctx context.Context) {
	for failing := false; n.config.CheckpointInterval > 0; {
		err := n.copyRecords(ctx)
		if err != nil && !failing && ctx.Err() == nil {
			n.config.Log.Warn("the store's copy of the tenants and tokens cannot be brought up to date", "error", err)
		}
		failing = err != nil
		select {
		case <-time.After(n.config.CheckpointInterval):
		case <-ctx.Done():
			return
		}
	}
}

func (n *Node) copyRecords(ctx context.Context) error {
	if n.config.CheckpointInterval == 0 {
		return nil
	}
	records, err := access.Export(ctx, n.Storage.Catalog)
	if err != nil {
		return err
	}
	return backup.KeepRecords(ctx, n.Storage.Store, records)
}
