package relational

import (
	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/fault"
)

// check applies a change's Check, if it has one.
func (p *pending) check(table *tableRow, c *catalog.Check) error {
	if c == nil {
		return nil
	}
	other := table.authors.OtherThan(c.Author)
	if other > c.Through || p.peek(into(new(int)), `SELECT 1 FROM leases WHERE tenant = $1 AND job = $2 AND holder <> $3 AND expires > $4`,
		p.tenant, catalog.TurnJob(table.name), c.Author, p.now) {
		return fault.Conflict.New(catalog.Unchecked, "another writer is adding to %s", table.name)
	}
	table.authors = catalog.Authors{Last: c.Author, Version: p.version, Other: other}
	return nil
}
