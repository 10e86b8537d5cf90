package sqlite

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/schema"
)

// Counts implements catalog.Catalog.
func (c *Catalog) Counts(ctx context.Context, tenant string, table int64) ([]catalog.Count, error) {
	return readCounts(ctx, c.reader, tableKey{tenant, table})
}

func readCounts(ctx context.Context, db *database, table tableKey) (counts []catalog.Count, err error) {
	var data []byte
	err = db.row(ctx, `SELECT counts FROM counts WHERE tenant = $1 AND table_id = $2`, table.tenant, table.id).Scan(&data)
	if errors.Is(err, sql.ErrNoRows) {
		return nil, nil
	} else if err != nil {
		return nil, unavailable(err)
	} else if err := json.Unmarshal(data, &counts); err != nil {
		return nil, fault.Corruption("the counts of a table's rules are damaged: %v", err)
	}
	return counts, nil
}

// count records a change's counts and uses, and forgets the counts of the rules that it takes away.
func (p *pending) count(table int64, change *catalog.Change) {
	today := catalog.DayOf(time.Unix(0, p.now))
	var used catalog.Use
	for _, u := range change.Used {
		used.Events, used.Bytes = used.Events+u.On(today).Events, used.Bytes+u.On(today).Bytes
	}
	if used.Events > 0 {
		p.exec(`UPDATE tables SET used_events = $1 + CASE used_day WHEN $3 THEN used_events ELSE 0 END,
			used_bytes = $2 + CASE used_day WHEN $3 THEN used_bytes ELSE 0 END, used_day = $3 WHERE tenant = $4 AND id = $5`,
			used.Events, used.Bytes, today, p.tenant, table)
	}
	if p.err != nil || len(change.Counts) == 0 && change.Define == nil {
		return
	}
	var counts []catalog.Count
	counts, p.err = readCounts(p.ctx, p.writer, tableKey{p.tenant, table})
	for _, c := range change.Counts {
		if c.Matched > 0 {
			c.Last = p.now
		}
		counts = catalog.AddCounts(counts, c)
	}
	if counts == nil {
		return
	} else if change.Define != nil {
		counts = slices.DeleteFunc(counts, func(c catalog.Count) bool {
			return c.Rule > 0 && !slices.ContainsFunc(change.Define.Rules, func(r schema.Rule) bool { return r.ID == c.Rule })
		})
	}
	p.exec(`INSERT INTO counts VALUES ($1, $2, $3) ON CONFLICT (tenant, table_id) DO UPDATE SET counts = $3`, p.tenant, table, string(p.marshal(counts)))
}
