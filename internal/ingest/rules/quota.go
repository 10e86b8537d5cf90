package rules

import (
	"maps"
	"sync"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/schema"
)

// The catalog has what a table has used of its quota, but not what is on its way to a commit. So each write first
// claims its share in a ledger, which has both. That makes a quota exact on one node, with no conflicts between writes.
// Between nodes the commit decides: one that would pass the quota is a conflict, and its write claims again.

// A Ledger has, for each table and day, the use that has been committed or claimed. The zero value is empty.
type Ledger struct {
	mu     sync.Mutex
	uses   map[ledgerKey]*catalog.Use
	latest int64 // day
}

type ledgerKey struct {
	tenant     string
	table, day int64
}

// A Claim is a share of a quota.
type Claim struct {
	catalog.Use
	ledger *Ledger
	total  *catalog.Use
}

// Cancel gives a claim back. It may be nil, or have been given back already.
func (c *Claim) Cancel() {
	if c == nil {
		return
	}
	c.ledger.mu.Lock()
	defer c.ledger.mu.Unlock()
	c.total.Events, c.total.Bytes, c.Use = c.total.Events-c.Events, c.total.Bytes-c.Bytes, catalog.Use{}
}

// claim takes as many events, from the first on, as the quota has room for.
func (l *Ledger) claim(tenant string, table *catalog.Table, day int64, sizes []int64) *Claim {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.uses == nil {
		l.uses = map[ledgerKey]*catalog.Use{}
	} else if day > l.latest { // a write that began yesterday may yet come
		maps.DeleteFunc(l.uses, func(key ledgerKey, _ *catalog.Use) bool { return key.day < day-1 })
	}
	key := ledgerKey{tenant, table.ID, day}
	if l.latest = max(l.latest, day); l.uses[key] == nil {
		l.uses[key] = new(catalog.Use)
	}
	c, committed := &Claim{Use: catalog.Use{Day: day}, ledger: l, total: l.uses[key]}, table.Used.On(day)
	total := catalog.Use{Events: max(c.total.Events, committed.Events), Bytes: max(c.total.Bytes, committed.Bytes)}
	room := table.Quota.Limit() - total.Of(table.Quota)
	for _, size := range sizes {
		with := catalog.Use{Day: day, Events: c.Events + 1, Bytes: c.Bytes + size}
		if with.Of(table.Quota) > room {
			break
		}
		c.Use = with
	}
	c.total.Events, c.total.Bytes = total.Events+c.Events, total.Bytes+c.Bytes
	return c
}

// ration drops the rows that a table's quota has no room for.
func (s *sieve) ration(place uint32) {
	o, ledger := s.Outlets[place], &s.ledger
	if !o.reached || !o.Table.Quota.IsSet() {
		return
	} else if o.Table.ID < 0 {
		ledger = s.Uncommitted
	}
	rows, sizes := make([]uint32, 0, len(s.to)), sizesOf(s.Events)
	for row, to := range s.to {
		if to == place {
			rows, sizes[len(rows)] = append(rows, uint32(row)), sizes[row]
		}
	}
	o.Claim = ledger.claim(s.Tenant, &o.Table, catalog.DayOf(s.Now), sizes[:len(rows)])
	over := rows[o.Claim.Events:]
	o.count(catalog.Count{Rule: schema.QuotaID, Matched: int64(len(over))})
	s.drop(place, schema.QuotaID, schema.ByQuota, over)
}

// sizesOf returns the bytes of each event's names and values, which do not depend on how it was sent or is stored.
func sizesOf(e *column.Events) []int64 {
	const word = 8
	sizes, common := make([]int64, len(e.Times)), int64(len(column.TimeName)+word)
	for _, c := range e.Columns {
		name, offsets := int64(len(c.Name)), c.Values.Offsets
		switch isWord, full := c.Values.Type.IsWord(), len(c.Rows) == len(sizes); {
		case isWord && full:
			common += name + word
		case isWord:
			for _, row := range c.Rows {
				sizes[row] += name + word
			}
		case full:
			common += name
			for row, end := range offsets[1:][:len(sizes)] {
				sizes[row] += int64(end - offsets[row])
			}
		default:
			for i, row := range c.Rows {
				sizes[row] += name + int64(offsets[i+1]-offsets[i])
			}
		}
	}
	for row := range sizes {
		sizes[row] += common
	}
	for i, row := range e.Loose.Rows {
		value := e.Loose.Value(i)
		sizes[row] += int64(len(e.Loose.Name(i))+len(value.Bytes)) + word*column.Bit(value.Type.IsWord())
	}
	return sizes
}
