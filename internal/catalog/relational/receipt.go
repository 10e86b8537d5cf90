package relational

import (
	"context"

	"github.com/varve-db/varve/internal/catalog"
)

// sign stores receipts, none of whose keys may have one.
func (p *pending) sign(table string, receipts []catalog.Receipt) error {
	for _, r := range receipts {
		if p.changes(`INSERT INTO receipts VALUES ($1, $2, $3, $4, $5, $6, $7) ON CONFLICT (tenant, table_name, key)
			DO UPDATE SET digest = $4, reply = $5, version = $6, expires = $7 WHERE receipts.expires <= $8`,
			p.tenant, table, []byte(r.Key), notNull(r.Digest), notNull(r.Reply), p.version, p.now+int64(r.Keep), p.now) == 0 {
			return conflict("the key %q has been used", r.Key)
		} else if r.Series != "" {
			p.exec(`UPDATE receipts SET expires = CASE WHEN expires < $1 THEN expires ELSE $1 END WHERE tenant = $2 AND table_name = $3
				AND key = (SELECT key FROM receipts WHERE tenant = $2 AND table_name = $3 AND key >= $4 AND key < $5 ORDER BY key DESC LIMIT 1)`,
				p.now+int64(catalog.SupersededTime), p.tenant, table, []byte(r.Series), []byte(r.Key))
		}
	}
	return nil
}

// Receipt implements catalog.Catalog.
func (c *Catalog) Receipt(ctx context.Context, tenant, table, key string) (found *catalog.Receipt, err error) {
	err = c.db.Run(ctx, do(`SELECT digest, reply, version FROM receipts WHERE tenant = $1 AND table_name = $2 AND key = $3 AND expires + 0 > clock($4)`,
		tenant, table, []byte(key), c.db.Clock()).each(func(row Row) error {
		found = &catalog.Receipt{Key: key}
		return row.Scan(&found.Digest, &found.Reply, &found.Version)
	}))
	if err != nil {
		return nil, err
	}
	return found, nil
}

// LastKey implements catalog.Catalog.
func (c *Catalog) LastKey(ctx context.Context, tenant, table, prefix string) (string, error) {
	var key []byte
	query := `SELECT key FROM receipts WHERE tenant = $1 AND table_name = $2 AND key < $3 AND expires + 0 > clock($4)`
	args := []any{tenant, table, []byte(prefix + lastRune), c.db.Clock()}
	if prefix != "" {
		query, args = query+` AND key >= $5`, append(args, []byte(prefix))
	}
	err := c.db.Run(ctx, do(query+` ORDER BY key DESC LIMIT 1`, args...).into(&key))
	return string(key), err
}

// lastRune sorts after any other, so a prefix and it bound the texts that have the prefix.
const lastRune = "\U0010ffff"
