package ingest

import (
	"context"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/column"
)

// Restore adds to an event table, as they are, the events that read gives. They have been through its parser and rules once.
func (t *Transaction) Restore(ctx context.Context, snap *catalog.Snapshot, table catalog.Table, read func(add func(*column.Events) error) error) error {
	if err := t.w.checkWritable(table); err != nil {
		return err
	}
	t.view = snap
	return read(func(events *column.Events) error { return t.buffer(ctx, table.Table, events) })
}
