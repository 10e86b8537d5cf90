package backup_test

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/varve-db/varve/internal/access"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/maintain/backup"
	"github.com/varve-db/varve/internal/node"
	"github.com/varve-db/varve/internal/node/nodetest"
	"github.com/varve-db/varve/internal/store/storetest"
)

// shared is a server with two tenants that have data, one that has only settings, and a token that has been revoked.
type shared struct {
	*nodetest.Server // as its operator
	red, blue        *nodetest.Server
	revoked          string
}

func startShared(t *testing.T, dir string) shared {
	s := start(t, dir)
	all := shared{Server: s.As(tenant, access.Operator), red: s.As("red", access.Admin), blue: s.As("blue", access.Admin), revoked: s.As("red", access.Read).Token}
	must(s.Access.CreateTenant(s.Operator(), "idle", access.TenantSettings{Priority: new(access.Low)}))
	if err := s.Access.RevokeToken(s.Operator(), all.revoked); err != nil {
		t.Fatal(err)
	}
	all.red.Send("t", many(1))
	all.blue.Send("t", many(2))
	all.blue.Send("u", "{}")
	return all
}

func withToken(s *nodetest.Server, token string) *nodetest.Server {
	holder := *s
	holder.Token = token
	return &holder
}

// check holds a restored server to what the first had.
func (s shared) check(t *testing.T, r *nodetest.Server) {
	t.Helper()
	withToken(r, s.red.Token).Expect("SELECT count(*), max(batch), (SELECT count(*) FROM varve.tables) FROM t", "[100,1,1]")
	withToken(r, s.blue.Token).Expect("SELECT count(*), max(batch), (SELECT count(*) FROM u) FROM t", "[100,2,1]")
	for _, token := range []string{"", s.revoked} {
		if reply := withToken(r, token).Ask("SELECT 1"); reply.Status != http.StatusUnauthorized {
			t.Errorf("the token %q gives %d", token, reply.Status)
		}
	}
	if list := withToken(r, s.Token).Do("GET", "/api/v1/tenants", nil).Body; !strings.Contains(string(list), `"name":"idle","priority":"low"`) {
		t.Errorf("the tenants are %s", list)
	}
}

func TestAnOperatorBacksUpEveryTenantAndToken(t *testing.T) {
	s := startShared(t, t.TempDir())
	dest, dir := openDest(t)
	must(take(t, s.Server, dest, backup.Options{}))
	s.check(t, restored(t, dest, 0))
	if manifest := must(os.ReadFile(filepath.Join(dir, "_backups", "1.manifest"))); strings.Contains(string(manifest), s.red.Token[len(s.red.Token)-16:]) {
		t.Error("the backup has a secret")
	}
	if _, err := take(t, s.red, dest, backup.Options{}); err == nil || !strings.Contains(err.Error(), "of all tenants") {
		t.Errorf("one tenant's backup among those of all gave %v", err)
	}

	s.red.Query("DROP TABLE t")
	must(take(t, s.Server, dest, backup.Options{}))
	if pruned := must(backup.Prune(t.Context(), dest, 1)); pruned != (backup.Pruned{Backups: 1, Fragments: 1}) || len(storetest.Names(t, dest, "blue")) != 1 {
		t.Errorf("keeping one deleted %+v", pruned)
	}
	flip(t, filepath.Join(dir, "_backups", "2.manifest"))
	if _, err := backup.Choose(t.Context(), dest, 0); !fault.Is(err, fault.Corrupt) {
		t.Errorf("a damaged manifest gave %v", err)
	}
}

func TestAnAdminBacksUpItsOwnTenantAlone(t *testing.T) {
	s := startShared(t, t.TempDir())
	dest, _ := openDest(t)
	if done := must(take(t, s.red, dest, backup.Options{})); done.Whole || len(done.Records) > 0 || len(done.Tenants) != 1 || done.Tenants[0].Name != "red" {
		t.Errorf("it has %+v", done.Manifest)
	} else if _, err := take(t, s.blue, dest, backup.Options{}); err == nil || !strings.Contains(err.Error(), "another database") {
		t.Errorf("another tenant's backup in the same place gave %v", err)
	}
	fragment := "/api/v1/backup/fragments/" + filepath.Base(storetest.Names(t, s.Storage.Store, "blue")[0]) + "?offset=0&length=7"
	for path, want := range map[string]int{"/api/v1/backup?tenant=blue": 403, "/api/v1/backup/roll?tenant=blue": 403, fragment + "&tenant=blue": 403, fragment: 404} {
		if reply := s.red.Do("GET", path, nil); reply.Status != want {
			t.Errorf("%s gave %d %s", path, reply.Status, reply.Body)
		}
	}
	for path, want := range map[string]int{"/api/v1/backup/roll?tenant=nobody": 404, fragment + "&tenant=red/../blue": 400, fragment + "&tenant=blue": 200} {
		if reply := s.Do("GET", path, nil); reply.Status != want {
			t.Errorf("for an operator, %s gave %d %s", path, reply.Status, reply.Body)
		}
	}
}

func TestALostCatalogComesBackWithEveryTenantAndToken(t *testing.T) {
	dir := t.TempDir()
	s := startShared(t, dir)
	s.Checkpoint(t.Context())
	s.As("late", access.Write).Send("t", many(3))
	s.Stop()
	if err := os.Remove(filepath.Join(dir, node.CatalogFile)); err != nil {
		t.Fatal(err)
	}
	done := must(node.RestoreInPlace(t.Context(), dir, backup.Options{}))
	if kept, _ := filepath.Glob(filepath.Join(dir, node.StoreFolder, "late.unrestored-*", "*.frag")); len(kept) != 1 || len(done.Unrestored) != 1 {
		t.Errorf("it kept %v, and says %v", kept, done.Unrestored)
	}
	s.check(t, start(t, dir))
}

// A cluster's catalog keeps the tenants that an attempt has restored, unlike that of a new folder.
func TestARestoreOfSeveralTenantsGoesOn(t *testing.T) {
	s := startShared(t, t.TempDir())
	source, _ := openDest(t)
	m, r := must(take(t, s.Server, source, backup.Options{})).Manifest, start(t, t.TempDir())
	to, halfway := backup.Target{Store: r.Storage.Store, Catalog: r.Storage.Catalog, Resume: true}, false
	for n := int64(1); ; n++ {
		if _, err := backup.Restore(t.Context(), m, breakAt(source, n), to, backup.Options{}); err == nil {
			break
		} else if !strings.Contains(err.Error(), "injected") {
			t.Fatalf("with call %d failing: %v", n, err)
		} else if len(must(to.Catalog.Tenants(t.Context()))) == 1 {
			halfway = true
		}
	}
	if s.check(t, r); !halfway || !fault.Is(backup.CheckFree(t.Context(), m, to.Catalog), fault.Conflict) {
		t.Errorf("an attempt ended halfway: %v; or the catalog still seems free", halfway)
	}

	written := start(t, t.TempDir())
	written.As("red", access.Write).Send("t", "{}")
	to.Store, to.Catalog = written.Storage.Store, written.Storage.Catalog
	if _, err := backup.Restore(t.Context(), m, source, to, backup.Options{}); !fault.Is(err, fault.Conflict) {
		t.Errorf("a tenant that a write has made was taken for a restored one: %v", err)
	}
}
