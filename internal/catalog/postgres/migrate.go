package postgres

import (
	"context"
	"fmt"
	"strings"

	"github.com/varve-db/varve/internal/catalog/relational"
	"github.com/varve-db/varve/internal/fault"
)

const migrationLock = 0x56415256 // "VARV"

// migrate applies the migrations that the database lacks, in one transaction. Nodes that start together take turns.
func (db *database) migrate(ctx context.Context) error {
	migrations := relational.Migrations()
	types := strings.NewReplacer(" TEXT", ` TEXT COLLATE "C"`, " BLOB", " BYTEA")
	return db.withConnection(ctx, longTimeout, func(ctx context.Context, s *session) error {
		var found int
		_, err := s.conn.Exec(ctx, fmt.Sprintf(`BEGIN; SET LOCAL lock_timeout = 0; SELECT pg_advisory_xact_lock(%d);
			CREATE TABLE IF NOT EXISTS migrations (number BIGINT PRIMARY KEY, applied TIMESTAMPTZ NOT NULL DEFAULT now())`, migrationLock))
		if err == nil {
			err = s.conn.QueryRow(ctx, `SELECT coalesce(max(number), 0), 'varve_' || 'migrations'::regclass::oid FROM migrations`).Scan(&found, &db.channel)
		}
		if encoding := s.conn.PgConn().ParameterStatus("server_encoding"); err == nil && encoding != "UTF8" {
			return fault.Invalid.New("invalid_setting", "the database's encoding is %s, and must be UTF8", encoding)
		} else if found > len(migrations) {
			return fault.Newer("it", found, len(migrations))
		}
		for ; err == nil && found < len(migrations); found++ {
			_, err = s.conn.Exec(ctx, fmt.Sprintf("%s;\nINSERT INTO migrations VALUES (%d)", types.Replace(relational.ForDialect("postgres", migrations[found])), found+1))
		}
		if err == nil {
			_, err = s.conn.Exec(ctx, `COMMIT`)
		}
		if refusal := serverError(err); refusal != nil && (refusal.Code[:2] == "42" || refusal.Code[:2] == "3F") {
			return fault.Invalid.New("invalid_setting", "%s; the catalog needs PostgreSQL 14 or later, and a schema of its own in which it may create tables", refusal.Message)
		}
		return err
	})
}
