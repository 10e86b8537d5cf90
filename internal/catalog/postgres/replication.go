package postgres

import (
	"context"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/fault"
)

// When the wait for a synchronous standby is canceled, as it is when a call times out, PostgreSQL shows the transaction to
// all and reports success, with only a warning. A failover would lose it. So that warning is an error, and whatever is
// acknowledged from what the catalog shows, and not by a commit of its own, first waits for the standbys.

const unreplicatedKey = "unreplicated"

// noteUnreplicated goes by the source file, since the message may be translated and its code is that of any warning.
func noteUnreplicated(conn *pgconn.PgConn, notice *pgconn.Notice) {
	if notice.File == "syncrep.c" {
		conn.CustomData()[unreplicatedKey] = true
	}
}

func (s *session) checkReplicated() error {
	noted := s.conn.PgConn().CustomData()
	if noted[unreplicatedKey] == nil {
		return nil
	}
	delete(noted, unreplicatedKey)
	s.db.stats.unreplicated.Add(1)
	return fault.Unavailable.New("catalog_unavailable", "the catalog's wait for a synchronous standby was canceled; try again")
}

// Confirm implements catalog.Catalog. A standby that has a later write has all before it.
func (c *Catalog) Confirm(ctx context.Context, generation int64) error {
	if err := c.Touch(ctx); err != nil || c.Generation() == generation {
		return err
	}
	return fault.Unavailable.New("catalog_unavailable", "the catalog's server has been restarted or replaced meanwhile; try again")
}

// Receipt implements catalog.Catalog.
func (c *Catalog) Receipt(ctx context.Context, tenant, table, key string) (*catalog.Receipt, error) {
	return confirmed(ctx, c, func() (*catalog.Receipt, error) { return c.Catalog.Receipt(ctx, tenant, table, key) })
}

// LastKey implements catalog.Catalog.
func (c *Catalog) LastKey(ctx context.Context, tenant, table, prefix string) (string, error) {
	return confirmed(ctx, c, func() (string, error) { return c.Catalog.LastKey(ctx, tenant, table, prefix) })
}

// confirmed returns what a read finds, if anything, once no failover can lose that.
func confirmed[T comparable](ctx context.Context, c *Catalog, read func() (T, error)) (none T, _ error) {
	generation := c.Generation()
	found, err := read()
	if err == nil && found != none {
		err = c.Confirm(ctx, generation)
	}
	if err != nil {
		return none, err
	}
	return found, nil
}
