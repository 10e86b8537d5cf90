// Package stored holds a node to the data that releases have stored. cmd/varve/testdata has that, and its README says what is in it.
package stored

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/ingest"
	"github.com/varve-db/varve/internal/intake"
	"github.com/varve-db/varve/internal/node"
	"github.com/varve-db/varve/internal/node/nodetest"
	"github.com/varve-db/varve/internal/schema"
)

// Latest is the number of the last folder.
const Latest = 1

// OtherTenant has one table, t, whose one event has n = 7. It may write 1 MiB a second.
const OtherTenant = "red"

// A Format is the path of the folder for one format.
type Format string

// Formats lists those in a testdata folder, oldest first.
func Formats(testdata string) (all []Format) {
	for number := 1; number <= Latest; number++ {
		all = append(all, Format(filepath.Join(testdata, fmt.Sprint("format", number))))
	}
	return all
}

// Path returns that of something in the folder.
func (f Format) Path(name ...string) string { return filepath.Join(string(f), filepath.Join(name...)) }

// Must ends a test at an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Copy returns a copy of a part of the folder, which the test may change.
func (f Format) Copy(t testing.TB, name ...string) string {
	dir := t.TempDir()
	Must(t, os.CopyFS(dir, os.DirFS(f.Path(name...))))
	return dir
}

// CopyWithFragments is Copy for a store that KeepWithoutFragments has been given.
func (f Format) CopyWithFragments(t testing.TB, name ...string) string {
	dir := f.Copy(t, name...)
	Must(t, os.CopyFS(filepath.Join(dir, schema.DefaultTenant), os.DirFS(f.Path("folder", node.StoreFolder, schema.DefaultTenant))))
	return dir
}

// KeepWithoutFragments adds a store to the folder, less the fragments, which its data folder has.
func (f Format) KeepWithoutFragments(t testing.TB, store string, name ...string) {
	Must(t, os.CopyFS(f.Path(name...), os.DirFS(store)))
	Must(t, os.RemoveAll(filepath.Join(f.Path(name...), schema.DefaultTenant)))
}

// Tokens are the secrets of an operator, of a reader of OtherTenant, and of a token that has been revoked.
type Tokens struct{ Operator, Reader, Revoked string }

// Tokens reads them.
func (f Format) Tokens(t testing.TB) (tokens Tokens) {
	text, err := os.ReadFile(f.Path("tokens.json"))
	Must(t, err)
	Must(t, json.Unmarshal(text, &tokens))
	return tokens
}

// SendKeyed sends an event to the table logs, always under the same idempotency key.
func SendKeyed(t testing.TB, s *nodetest.Server) {
	if reply := s.Do(http.MethodPost, "/api/v1/tables/logs/events", []byte(`{"timestamp":1770000000,"message":"keyed"}`), "Idempotency-Key", "stored"); reply.Accepted != 1 {
		t.Errorf("the request with a key gave %s", reply.Body)
	}
}

// Deliver stores the parcel at an offset of a partition. It fails unless the catalog has that offset as the next, or for 0 has none.
func Deliver(t testing.TB, s *nodetest.Server, offset int64, parcel []byte) {
	advance := catalog.Advance{Offset: catalog.Offset{Partition: catalog.Partition{Group: "varve", Topic: "buffer", TopicID: "id", Number: 3}, Next: offset + 1}, From: offset}
	if offset == 0 {
		advance.From = catalog.NoOffset
	}
	_, err := s.Writer.Deliver(t.Context(), ingest.Delivery{Tenant: schema.DefaultTenant, Messages: []intake.Message{{Data: parcel}}, Offsets: []catalog.Advance{advance}})
	Must(t, err)
}

// Resume does what comes between the reads and the writes: it repeats the request with a key, and delivers the folder's parcel.
func (f Format) Resume(t testing.TB, s *nodetest.Server) {
	parcel, err := os.ReadFile(f.Path("parcel"))
	Must(t, err)
	SendKeyed(t, s)
	Deliver(t, s, 1, parcel)
}

var faultFound = regexp.MustCompile(`"(damaged|missing|unreadable)"`)

// Check starts a node on a folder, with the format's archive. It must give the stored answers, before and after
// compaction, take further writes as the stored definitions say, and find nothing wrong with any of it.
func (f Format) Check(t *testing.T, dir string, config node.Config) {
	config.Archive = f.Copy(t, "folder", node.ArchiveFolder)
	s, tokens := nodetest.Start(t, dir, config), f.Tokens(t)
	for _, s.Token = range []string{"", tokens.Revoked} {
		if reply := s.Ask("SELECT 1"); reply.Status != http.StatusUnauthorized {
			t.Errorf("the token %q gave %s", s.Token, reply.Body)
		}
	}
	s.Token = tokens.Reader
	if s.Expect("SELECT n FROM t", "[7]"); s.Ask("DROP TABLE t").Status != http.StatusForbidden {
		t.Error("a reader may drop a table")
	}
	if tenants, err := s.Access.Tenants(s.Operator()); err != nil || len(tenants) != 2 || tenants[1].Name != OtherTenant || tenants[1].Limits.IngestRate != 1<<20 {
		t.Errorf("the tenants are %+v: %v", tenants, err)
	}
	s.Token = tokens.Operator
	verify := func() {
		if found := s.Query("CALL varve.verify()").Lines(); faultFound.MatchString(found) {
			t.Errorf("verification found\n%s", found)
		}
	}
	f.replay(t, s, "reads.txt")
	verify()
	s.Query("VACUUM")
	f.replay(t, s, "reads.txt")
	f.Resume(t, s)
	f.replay(t, s, "writes.txt")
	s.Query("VACUUM")
	s.Expect("SELECT sum(backlog) FROM varve.tables", "[0]")
	verify()
}
