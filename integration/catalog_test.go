//go:build integration

package integration

import (
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/catalog/catalogtest"
	"github.com/varve-db/varve/internal/catalog/postgres"
	"github.com/varve-db/varve/internal/fault"
)

// newSchema returns the URL of an empty schema, for one catalog.
func newSchema(t *testing.T, pg server) string {
	name, conn := "s"+catalog.NewID(), pg.connect(t)
	if _, err := conn.Exec(t.Context(), "CREATE SCHEMA "+name); err != nil || conn.Close(t.Context()) != nil {
		t.Fatal(err)
	}
	return pg.URL() + "?search_path=" + name
}

func openCatalog(t *testing.T, url string, options postgres.Options) *postgres.Catalog {
	t.Helper()
	c, err := postgres.Open(t.Context(), url, options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = c.Close() })
	return c
}

// patient is for tests that are not about deadlines.
var patient = postgres.Options{Timeout: time.Minute}

func TestCatalog(t *testing.T) {
	t.Parallel()
	pg := startPostgres(t)
	t.Run("contract", func(t *testing.T) {
		catalogtest.Run(t, func(t *testing.T, now func() time.Time) catalog.Catalog {
			return openCatalog(t, newSchema(t, pg), postgres.Options{Now: now, Timeout: patient.Timeout})
		})
	})
	t.Run("migrations", func(t *testing.T) { testMigrations(t, pg) })
}

func testMigrations(t *testing.T, pg server) {
	url := newSchema(t, pg)
	var starting sync.WaitGroup
	for range 4 {
		starting.Go(func() {
			if c, err := postgres.Open(t.Context(), url, patient); err != nil || c.Close() != nil {
				t.Error(err)
			}
		})
	}
	starting.Wait()
	_, schema, _ := strings.Cut(url, "search_path=")
	if _, err := pg.connect(t).Exec(t.Context(), "INSERT INTO "+schema+".migrations VALUES (999)"); err != nil {
		t.Fatal(err)
	}
	if _, err := postgres.Open(t.Context(), url, patient); !fault.Is(err, fault.Invalid) || !strings.Contains(err.Error(), "format 999") {
		t.Errorf("a newer format gives %v", err)
	}
}
