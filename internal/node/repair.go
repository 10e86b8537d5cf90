package node

import (
	"context"
	"sync/atomic"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/store"
)

// repairStats count the bad copies of fragments for which a sound one was found.
type repairStats struct{ mended, failed atomic.Int64 }

// arrangeRepairs tells the storage where the backups are, and has it log what it replaces.
func (n *Node) arrangeRepairs() {
	log := n.config.Log
	if address := n.config.RepairFrom; address != "" {
		n.Storage.Repairs.Backup = func(ctx context.Context) (store.Store, error) {
			backups, err := OpenBackups(ctx, address, ToRead)
			if err != nil {
				log.Warn("the backups of --repair-from cannot be opened", "error", err)
			}
			return backups, err
		}
	}
	n.Storage.Repairs.Tried = func(f *catalog.Fragment, bad catalog.Copy) {
		if bad.From == "" {
			n.repairs.failed.Add(1)
			log.Warn("a bad copy of a fragment could not be replaced", "fragment", f.Name, "region", bad.Region, "problem", bad.Err)
		} else {
			n.repairs.mended.Add(1)
			log.Warn("a bad copy of a fragment has been replaced", "fragment", f.Name, "region", bad.Region, "from", bad.From, "problem", bad.Err)
		}
	}
}
