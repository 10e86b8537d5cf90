package relational

import (
	"context"
	"time"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/store/regions"
)

// storedFragments is the condition of the index fragments_by_regions.
const storedFragments = `removed IS NULL AND NOT inline`

// Holders implements catalog.Copies. It steps through the index from one set to the next.
func (c *Catalog) Holders(ctx context.Context) ([]regions.Set, error) {
	return list(ctx, c.db, func(row Row) (regions.Set, error) {
		var held int64
		err := row.Scan(&held)
		return regions.Set(held), err
	}, do(`WITH RECURSIVE sets(held) AS (
			SELECT CAST(0 AS BIGINT)
			UNION ALL
			SELECT (SELECT regions FROM fragments WHERE `+storedFragments+` AND regions > held ORDER BY regions LIMIT 1) FROM sets WHERE held IS NOT NULL)
		SELECT held FROM sets WHERE held > 0`))
}

// HeldBy implements catalog.Copies.
func (c *Catalog) HeldBy(ctx context.Context, held regions.Set, after string, limit int) ([]*catalog.Fragment, error) {
	return list(ctx, c.db, readStored, do(`SELECT `+fragmentColumns+` FROM fragments WHERE `+storedFragments+`
		AND regions = $1 AND name > $2 ORDER BY name LIMIT $3`, int64(held), after, int64(limit)))
}

// Stored implements catalog.Copies.
func (c *Catalog) Stored(ctx context.Context, name string) (*catalog.Fragment, error) {
	found, err := list(ctx, c.db, readStored, do(`SELECT `+fragmentColumns+` FROM fragments WHERE name = $1 AND `+storedFragments, name))
	if len(found) == 0 {
		return nil, err
	}
	return found[0], err
}

func readStored(row Row) (*catalog.Fragment, error) {
	f, err := readFragment(row)
	return &f.Fragment, err
}

// Holding implements catalog.Copies. A fragment's name begins with its tenant's and a slash, which 0 follows.
func (c *Catalog) Holding(ctx context.Context, tenant string, held regions.Set) (h catalog.Holding, err error) {
	query, args := `SELECT count(*), CAST(coalesce(sum(size), 0) AS BIGINT), coalesce(clock($2) - min(added_at), 0)
		FROM fragments WHERE `+storedFragments+` AND regions = $1`, []any{int64(held), c.db.Clock()}
	if tenant != "" {
		query, args = query+` AND name > $3 AND name < $4`, append(args, tenant+"/", tenant+"0")
	}
	var age int64
	err = c.db.Run(ctx, do(query, args...).each(func(row Row) error { return row.Scan(&h.Fragments, &h.Size, &age) }))
	h.Age = time.Duration(age)
	return h, err
}

// AddCopies implements catalog.Copies. It waits for no row, so it cannot deadlock with a commit.
func (c *Catalog) AddCopies(ctx context.Context, names []string, reached regions.Set) error {
	return c.db.Transact(ctx, Write, func(context.Context, Runner) ([]Statement, error) {
		return []Statement{do(`UPDATE fragments SET regions = regions | $2
			WHERE name IN (SELECT name FROM fragments WHERE name = ANY($1) /*postgres FOR UPDATE SKIP LOCKED*/)`, names, int64(reached))}, nil
	})
}
