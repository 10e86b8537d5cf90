package ingest

import (
	"context"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/rollup"
	"github.com/varve-db/varve/internal/schema"
)

// Each commit of rows to a table also has what they add to its rollups. Creating or dropping
// one redefines the table, so a write that was made for another list of them cannot commit.

// derive returns what some rows add to the rollups of their table, which is as a snapshot has it.
func (w *Writer) derive(ctx context.Context, snap *catalog.Snapshot, table schema.Table, events *column.Events) ([]rollup.Rows, error) {
	if len(table.Rollups) == 0 || events == nil {
		return nil, nil
	}
	tables, err := snap.Tables(ctx)
	source, found := catalog.Find(tables, table.Name, table.ID)
	if err != nil {
		return nil, err
	} else if !found {
		return nil, fault.Conflict.New("conflict", "the table %s has been dropped meanwhile; nothing was stored", table.Name)
	}
	derived, err := w.deriver.Derive(ctx, snap, source, events)
	for i := 0; i < len(derived) && err == nil; i++ {
		err = w.checkBacklog(derived[i].Table)
	}
	return derived, err
}

// addRollups adds to a write of events the changes for the rollups of its tables.
func (w *Writer) addRollups(ctx context.Context, item *write) error {
	for i, table := range item.tables {
		for _, events := range item.events[i] {
			derived, err := w.derive(ctx, item.snap, table, events)
			if err != nil {
				return err
			}
			for _, rows := range derived {
				t := rows.Table
				item.changes = append(item.changes, catalog.Change{TableID: t.ID, TableName: t.Name, Defined: t.Defined, Fields: rows.Fields})
				item.tables, item.events = append(item.tables, t.Table), append(item.events, []*column.Events{rows.Events})
			}
		}
	}
	return nil
}

// bufferRollups follows the buffering of some rows.
func (t *Transaction) bufferRollups(ctx context.Context, table schema.Table, events *column.Events) error {
	derived, err := t.w.derive(ctx, t.view, table, events)
	for i := 0; i < len(derived) && err == nil; i++ {
		err = t.bufferAs(ctx, &part{table: derived[i].Table.Table, fields: derived[i].Fields, indirect: true}, derived[i].Events)
	}
	return err
}
