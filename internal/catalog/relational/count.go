package relational

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/schema"
)

const countsQuery = `SELECT counts FROM counts WHERE tenant = $1 AND table_id = $2`

// Counts implements catalog.Catalog.
func (c *Catalog) Counts(ctx context.Context, tenant string, table int64) ([]catalog.Count, error) {
	var data []byte
	if err := c.db.Run(ctx, do(countsQuery, tenant, table).into(&data)); err != nil || data == nil {
		return nil, err
	}
	return decodeCounts(data)
}

func decodeCounts(data []byte) (counts []catalog.Count, err error) {
	if err := json.Unmarshal(data, &counts); err != nil {
		return nil, fault.Corruption("the counts of a table's rules are damaged: %v", err)
	}
	return counts, nil
}

// use records a change's uses. A node knows only its own claims on a quota, so here it is held across nodes.
func (p *pending) use(table *tableRow, change *catalog.Change) error {
	today := catalog.DayOf(time.Unix(0, p.now))
	for _, u := range change.Used {
		if u = u.On(today); u.Events == 0 {
			continue
		}
		before := table.used.On(today)
		table.used = catalog.Use{Day: today, Events: before.Events + u.Events, Bytes: before.Bytes + u.Bytes}
		if q := change.Quota; q.IsSet() && table.used.Of(q) > q.Limit() {
			return conflict("the rest of the daily quota of %s has been used meanwhile; nothing was stored, so try again", table.name)
		}
	}
	return nil
}

// count records a change's counts, and forgets those of the rules that it takes away.
func (p *pending) count(table *tableRow, change *catalog.Change) {
	if len(change.Counts) == 0 && change.Define == nil {
		return
	}
	var counts []catalog.Count
	var data []byte
	if p.peek(into(&data), countsQuery, p.tenant, table.id) {
		counts, p.err = decodeCounts(data)
	}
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
	p.exec(`INSERT INTO counts VALUES ($1, $2, $3) ON CONFLICT (tenant, table_id) DO UPDATE SET counts = $3`, p.tenant, table.id, string(p.marshal(counts)))
}
