package system

import (
	"time"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/maintain"
	"github.com/varve-db/varve/internal/schema"
)

func readDamage(c *Catalog, add func(row)) error {
	return maintain.EachDamaged(c.Context, c.Snapshot, func(t catalog.Table, f *catalog.Fragment, d schema.Damage) {
		add(present(row{
			"table_name": t.Name, "fragment": f.Name, "set_aside": d.Aside, "problem": d.Problem, "found": time.Unix(0, d.Found),
			"rows": f.Rows, "bytes": f.Size, "min_time": time.Unix(0, f.Times.Low), "max_time": time.Unix(0, f.Times.High),
		}))
	})
}

func readScrubs(c *Catalog, add func(row)) error {
	tables, err := c.Snapshot.Tables(c.Context)
	for _, t := range tables {
		if at := t.State.Scrub; at != (schema.Scrub{}) {
			add(row{"table_name": t.Name, "running": at.After != "", "last_ended": when(at.Ended != 0, time.Unix(0, at.Ended))})
		}
	}
	return err
}
