package maintain_test

import (
	"context"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/catalog/sqlite"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/node"
	"github.com/varve-db/varve/internal/node/nodetest"
	"github.com/varve-db/varve/internal/schema"
	"github.com/varve-db/varve/internal/store"
	"github.com/varve-db/varve/internal/store/folder"
)

const fewListed = 6

// A shortCatalog refuses to list more than fewListed fragments of its first table, as any does with catalog.MaxListing.
type shortCatalog struct{ catalog.Catalog }

func (c shortCatalog) Fragments(ctx context.Context, tenant string, table, version int64, times schema.Range) ([]*catalog.Fragment, error) {
	fragments, err := c.Catalog.Fragments(ctx, tenant, table, version, times)
	if table == 1 && len(fragments) > fewListed {
		return nil, fault.Exhausted.New("memory_limit", "too many fragments")
	}
	return fragments, err
}

func TestJobsOnATableThatCannotBeListed(t *testing.T) {
	dir, config, clock := t.TempDir(), nodetest.Config(t), new(nodetest.Clock)
	log, err := sqlite.Open(t.Context(), filepath.Join(dir, node.CatalogFile), clock.Now)
	check(t, err)
	files, err := folder.Open(filepath.Join(dir, node.StoreFolder))
	check(t, err)
	config.FragmentRows, config.Now, config.ArchiveStore = 10, clock.Now, store.Within(files, "_archive")
	s := nodetest.Serve(t, node.New(catalog.NewStorage(shortCatalog{log}, files), config))
	s.Worker.SetMaxListing(fewListed)
	const hours = 30
	for hour := range hours {
		var events strings.Builder
		for i := range 10 {
			fmt.Fprintf(&events, `{"timestamp":%d,"hour":%d}`+"\n", clock.Now().Add(time.Duration(hour-hours)*time.Hour).Unix()+int64(i), hour)
		}
		s.Send("t", events.String())
	}
	equal(t, s.Ask("SELECT sum(hour) FROM t").Error.Code, "memory_limit")

	s.Query("VACUUM")
	tables, err := log.Tables(t.Context(), schema.DefaultTenant, s.Query("SELECT 1").Version)
	check(t, err)
	equal(t, fmt.Sprint(tables[0].Fragments, tables[0].Backlog), "30 0")

	s.Query("CREATE MATERIALIZED VIEW v AS SELECT hour % 2 AS odd, count(*) AS n, sum(hour) AS total FROM t GROUP BY 1")
	s.Expect("SELECT * FROM v ORDER BY 1", "[0,150,2100]\n[1,150,2250]")
	contains(t, s.Query("CALL varve.verify()").Body, "30 of 30 fragments sound", "agrees with t")

	s.Query("ALTER TABLE t SET (retention_size = '" + strconv.FormatInt(tables[0].Size/6, 10) + "B'); VACUUM")
	s.Expect("SELECT count(*), min(hour) FROM t", "[40,26]")
}
