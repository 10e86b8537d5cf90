package sqlite

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/catalog/catalogtest"
	"github.com/varve-db/varve/internal/catalog/relational"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/schema"
)

func openFor(t *testing.T, path string, now func() time.Time) *Catalog {
	c, err := Open(t.Context(), path, now)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = c.Close() })
	return c
}

func textsOf(t *testing.T, c *Catalog, query string) (all []string) {
	err := c.reader.Run(t.Context(), relational.Statement{SQL: query, Each: func(row relational.Row) error {
		all = append(all, "")
		return row.Scan(&all[len(all)-1])
	}})
	if err != nil {
		t.Fatal(err)
	}
	return all
}

func TestContract(t *testing.T) {
	catalogtest.Run(t, func(t *testing.T, now func() time.Time) catalog.Catalog {
		return openFor(t, filepath.Join(t.TempDir(), "odd ?#% name.db"), now)
	})
}

func TestCommitsAreSynced(t *testing.T) {
	c := openFor(t, filepath.Join(t.TempDir(), "c.db"), time.Now)
	var level int
	var mode string
	err := c.writer.row(t.Context(), `SELECT synchronous, journal_mode FROM pragma_synchronous, pragma_journal_mode`).Scan(&level, &mode)
	if err != nil || level != 2 || mode != "wal" {
		t.Errorf("synchronous is %d and the journal %q: %v", level, mode, err)
	}
}

func TestRefusesANewerFormat(t *testing.T) {
	path := filepath.Join(t.TempDir(), "c.db")
	c := openFor(t, path, time.Now)
	if _, err := c.writer.Exec(`PRAGMA user_version = 999`); err != nil {
		t.Fatal(err)
	}
	if _, err := Open(t.Context(), path, time.Now); !fault.Is(err, fault.Invalid) || !strings.Contains(err.Error(), "format 999") {
		t.Errorf("got %v", err)
	}
	var format int
	if err := c.writer.row(t.Context(), `PRAGMA user_version`).Scan(&format); err != nil || format != 999 {
		t.Errorf("its format is now %d: %v", format, err)
	}
}

func TestNothingIsMadeOfWhatALaterReleaseWrote(t *testing.T) {
	for update, refused := range map[string]bool{
		`UPDATE commits SET entry = '{"format":2,"changes":{"of":"another form"}}'`: false,
		`UPDATE definitions SET definition = '{"unheard_of":1}'`:                    true,
		`UPDATE states SET state = '{"archiving":{"unheard_of":1}}'`:                true,
	} {
		c := openFor(t, filepath.Join(t.TempDir(), "c.db"), time.Now)
		change := catalog.Change{TableName: "t", Define: new(schema.Definition), State: new(schema.State)}
		if _, err := c.Commit(t.Context(), &catalog.Commit{ID: "1", Tenant: "a", Changes: []catalog.Change{change}}); err != nil {
			t.Fatal(err)
		} else if _, err := c.writer.Exec(update); err != nil {
			t.Fatal(err)
		}
		if _, err := c.Tables(t.Context(), "a", 1); refused != strings.Contains(fmt.Sprint(err), "needs a newer release") {
			t.Errorf("after %s the tables give %v", update, err)
		} else if d, err := c.Difference(t.Context(), "a", 1, 0, 1); err != nil || refused != (d != nil) {
			t.Errorf("after %s the log gives %v, %v", update, d, err)
		}
	}
}

func TestSpaceAndLogAreGivenBack(t *testing.T) {
	path, now := filepath.Join(t.TempDir(), "c.db"), time.Now()
	c := openFor(t, path, func() time.Time { return now })
	f := &catalog.Fragment{Name: catalog.NewName("a", 0), Inline: true, Data: make([]byte, 4<<20)}
	f.Size = 4 << 20
	for _, change := range []catalog.Change{{TableName: "t", Add: []*catalog.Fragment{f}}, {TableID: 1, Drop: true}} {
		if _, err := c.Commit(t.Context(), &catalog.Commit{ID: catalog.NewID(), Tenant: "a", Changes: []catalog.Change{change}}); err != nil {
			t.Fatal(err)
		}
	}
	now = now.Add(2 * catalog.LogRetention)
	if _, err := c.Collect(t.Context(), "a", 2); err != nil || c.Shrink(t.Context()) != nil {
		t.Fatal(err)
	}
	if entries := textsOf(t, c, `SELECT entry FROM commits`); len(entries) != 1 {
		t.Errorf("the log has %q", entries)
	}
	for _, suffix := range []string{"", "-wal"} {
		if info, err := os.Stat(path + suffix); err != nil || info.Size() > 256<<10 {
			t.Errorf("c.db%s is still large: %v", suffix, err)
		}
	}
}
