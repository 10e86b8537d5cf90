//go:build integration

package integration

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"testing"

	"github.com/varve-db/varve/internal/schema"
)

// PostgreSQL counts the pages that are read of a long table's fragments, so any statement that passes over them all shows.
func TestALongTableIsReadByItsIndexes(t *testing.T) {
	t.Parallel()
	const fragments = 100_000
	pg := startPrimary(t)
	node := shareOn(t, pg.URL()).start("writer,reader,worker", "--scrub-rate", "0")
	node.send(t, "t", `{"service":"api"}`)
	node.Stop()
	fill, err := os.ReadFile(tool(t, "bench/fill_catalog.sql"))
	if err != nil {
		t.Fatal(err)
	}
	conn := pg.connect(t)
	if _, err := conn.Exec(t.Context(), fmt.Sprintf("SET statement_timeout = 0; SET fill.count = %d; ALTER TABLE fragments SET (autovacuum_enabled = off); %s", fragments, fill)); err != nil || conn.Close(t.Context()) != nil {
		t.Fatal(err)
	}
	number := func(query string) int {
		n, _ := strconv.Atoi(pg.sql(query))
		return n
	}
	// A session reports its counts as it ends.
	pagesRead := func() int {
		await(t, "the other sessions end", func() error {
			if number(`SELECT count(*)::text FROM pg_stat_activity WHERE backend_type = 'client backend'`) > 1 {
				return errors.New("some are left")
			}
			return nil
		})
		return number(`SELECT (heap_blks_read + heap_blks_hit + idx_blks_read + idx_blks_hit)::text FROM pg_statio_user_tables WHERE relname = 'fragments'`)
	}
	smallest := number(`SELECT (pg_relation_size('fragments_by_version') / 8192)::text`) // of the indexes that have every fragment
	within := func(what string, work func()) {
		before := pagesRead()
		work()
		read := pagesRead() - before
		if t.Logf("%s: %d pages", what, read); read == 0 || read >= smallest {
			t.Errorf("%s read %d pages, and a whole index has %d", what, read, smallest)
		}
	}

	within("queries and system tables", func() {
		node.Restart()
		for _, sql := range []string{
			`SELECT count(*) FROM t WHERE service = 'absent' AND timestamp > now() - interval '15 minutes'`,
			`SELECT count(*) FROM t WHERE service = 'absent' AND timestamp BETWEEN now() - interval '20 days 15 minutes' AND now() - interval '20 days'`,
			`SELECT * FROM varve.tables`, `SELECT * FROM varve.regions`, `SELECT * FROM varve.damage`, `SELECT * FROM varve.usage`,
		} {
			node.ask(t, sql)
		}
		node.catalogMetric(t, "up")
		node.Stop()
	})
	within("a write and the worker's passes", func() {
		node.Restart()
		node.send(t, "t", `{"service":"api"}`)
		node.awaitAnswer(t, `SELECT count(*) FROM varve.jobs WHERE job IN ('compact', 'collect') AND steps > 0`, "[[2]]")
		node.Stop()
	})
	within("a tail and the scrub", func() {
		log := openCatalog(t, pg.URL(), patient)
		since, err1 := log.FragmentsSince(t.Context(), schema.DefaultTenant, 1, 2*fragments, fragments)
		page, last, err2 := log.Page(t.Context(), schema.DefaultTenant, 1, 2*fragments, "default/0-c", 50)
		named, err3 := log.Named(t.Context(), schema.DefaultTenant, 1, 2*fragments, []string{last})
		if err := errors.Join(err1, err2, err3, log.Close()); err != nil || len(since) < 2 || len(page) == 0 || len(named) != 1 {
			t.Error(len(since), len(page), len(named), err)
		}
	})
}
