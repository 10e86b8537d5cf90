//go:build integration

package integration

import (
	"flag"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/varve-db/varve/internal/maintain/backup"
	"github.com/varve-db/varve/internal/node"
	"github.com/varve-db/varve/internal/node/nodetest"
	"github.com/varve-db/varve/internal/node/nodetest/stored"
)

var writeFormat = flag.Bool("write-format", false, "write the cluster of the latest format in cmd/varve/testdata, if it has none")

// TestStoredData loads the catalog of each format into PostgreSQL, and serves it. See cmd/varve/testdata/README.md.
func TestStoredData(t *testing.T) {
	t.Parallel()
	formats := stored.Formats("../cmd/varve/testdata")
	latest := formats[len(formats)-1]
	if _, err := os.Stat(latest.Path("cluster")); err != nil && *writeFormat {
		writeCluster(t, latest)
	}
	for _, f := range formats {
		t.Run(filepath.Base(f.Path()), func(t *testing.T) {
			config := nodetest.Config(t)
			config.Catalog, config.Store = startPostgres(t).URL(), f.CopyWithFragments(t, "cluster", "store")
			output(t, "", ".tools/postgres/bin/psql", "--no-psqlrc", "--set=ON_ERROR_STOP=1", "--file", f.Path("cluster", "catalog.sql"), config.Catalog)
			f.Check(t, t.TempDir(), config)
		})
	}
}

// dumpNoise is the comments and empty lines of a dump, and the lines that only some releases of psql and PostgreSQL take.
var dumpNoise = regexp.MustCompile(`(?m)^(--.*|\\(un)?restrict .*|SET transaction_timeout.*|)\n`)

// writeCluster restores the format's backup, and makes a few commits that leave its answers as they are.
func writeCluster(t *testing.T, f stored.Format) {
	config := nodetest.Config(t)
	config.Catalog, config.Store = startPostgres(t).URL(), t.TempDir()
	source, err := node.OpenBackups(t.Context(), f.CopyWithFragments(t, "backups"), node.ToRead)
	stored.Must(t, err)
	defer source.Close() //nolint:errcheck // it is only read
	m, err := backup.Choose(t.Context(), source, 0)
	stored.Must(t, err)
	_, err = node.RestoreCluster(t.Context(), source, m, config.Location, backup.Options{})
	stored.Must(t, err)
	s := nodetest.Start(t, t.TempDir(), config)
	s.Token = f.Tokens(t).Operator
	s.Send("gone", "x")
	s.Query("DROP TABLE gone")
	s.Stop()

	f.KeepWithoutFragments(t, config.Store, "cluster", "store")
	dump := dumpNoise.ReplaceAllString(output(t, "", ".tools/postgres/bin/pg_dump", "--no-owner", "--no-privileges", config.Catalog), "")
	stored.Must(t, os.WriteFile(f.Path("cluster", "catalog.sql"), []byte(strings.ReplaceAll(dump, config.Store, "/srv/varve/store")), 0o600))
}
