package backup_test

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/catalog/checkpoint"
	"github.com/varve-db/varve/internal/client"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/maintain/backup"
	"github.com/varve-db/varve/internal/node"
	"github.com/varve-db/varve/internal/node/nodetest"
	"github.com/varve-db/varve/internal/schema"
	"github.com/varve-db/varve/internal/store"
	"github.com/varve-db/varve/internal/store/storetest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const tenant = schema.DefaultTenant

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// start serves a folder in which the fragments of many are stored, and those of one event are inline.
func start(t *testing.T, dir string) *nodetest.Server {
	config := nodetest.Config(t)
	config.InlineSize = 512
	return nodetest.Start(t, dir, config)
}

func many(batch int) string {
	var text strings.Builder
	for i := range uint64(100) {
		fmt.Fprintf(&text, `{"batch":%d,"i":%d,"id":"%016x"}`+"\n", batch, i, (i+uint64(batch)<<8)*0x9e3779b97f4a7c15)
	}
	return text.String()
}

func openDest(t *testing.T) (dest store.Store, dir string) {
	dir = t.TempDir()
	dest = must(node.OpenBackups(t.Context(), dir, node.ToWrite))
	t.Cleanup(func() { _ = dest.Close() })
	return dest, dir
}

// take backs a server up over HTTP.
func take(t *testing.T, s *nodetest.Server, dest store.Store, options backup.Options) (*backup.Result, error) {
	c := &client.Client{URL: s.URL, Token: s.Token, HTTP: &http.Client{Transport: new(http.Transport)}}
	defer c.HTTP.CloseIdleConnections()
	return backup.Take(t.Context(), dest, must(c.Roll(t.Context(), "")), c, options)
}

func restore(t *testing.T, source store.Store, number int64, dir string, options backup.Options) (*backup.Result, error) {
	m, err := backup.Choose(t.Context(), source, number)
	if err != nil {
		return nil, err
	}
	return node.Restore(t.Context(), source, m, dir, node.Location{}, options)
}

func restored(t *testing.T, source store.Store, number int64) *nodetest.Server {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "data")
	if _, err := restore(t, source, number, dir, backup.Options{}); err != nil {
		t.Fatal(err)
	}
	return start(t, dir)
}

// contents returns the rows of every table, with their versions.
func contents(s *nodetest.Server) string {
	var text strings.Builder
	for name := range strings.FieldsSeq(s.Query("SELECT name FROM varve.tables WHERE kind <> 'view' ORDER BY 1").Lines()) {
		fmt.Fprintln(&text, name, s.Query("SELECT _version, _event::text FROM "+strings.Trim(name, "[]")+" ORDER BY 1, 2").Lines())
	}
	return text.String()
}

func TestARestoreHasEverything(t *testing.T) {
	s := start(t, t.TempDir())
	keyed := func(s *nodetest.Server) nodetest.Reply {
		return s.Do("POST", "/api/v1/tables/t/events", []byte(many(1)), "Idempotency-Key", "k")
	}
	first := keyed(s)
	s.Query(`VACUUM; CREATE TABLE d (n int DEFAULT 7, m numeric(9,2)) WITH (retention = '3 days'); INSERT INTO d (m) VALUES (1.5);
		CREATE VIEW v AS SELECT sum(m) FROM d; ALTER TABLE t ALTER i TYPE text; CREATE TABLE gone (); DROP TABLE gone; VACUUM d`)
	s.Send("t", many(2))
	s.Send("t", `{"rare":true}`)
	dest, _ := openDest(t)
	done := must(take(t, s, dest, backup.Options{}))

	r := restored(t, dest, 0)
	for _, sql := range []string{"SELECT * FROM varve.tables", "SELECT * FROM varve.fragments ORDER BY 1, 2", "SELECT * FROM varve.retention", "SELECT * FROM v", "SELECT * FROM t ORDER BY id"} {
		if got, want := r.Query(sql), s.Query(sql); got.Lines() != want.Lines() || got.Version != done.Tenants[0].Version || want.Lines() == "" {
			t.Errorf("%s at version %d:\n%s\nwant:\n%s", sql, got.Version, got.Lines(), want.Lines())
		}
	}
	if again := keyed(r); again.Version != first.Version || contents(r) != contents(s) {
		t.Errorf("a repeated key gave %s", again.Body)
	}
	r.Expect("INSERT INTO d (m) VALUES (2); VACUUM; SELECT max(n), (SELECT count(*) FROM t) FROM d", "[7,201]")
}

// Writes, compaction and collection go on throughout. Rows that a DELETE takes are gone from earlier
// versions too, so each backup is held to the batches that were acknowledged and deleted by its version.
func TestABackupUnderLoadEqualsItsVersion(t *testing.T) {
	s := start(t, t.TempDir())
	dest, _ := openDest(t)
	type write struct{ version, deleted int64 }
	var writes sync.Map
	var batches atomic.Int64
	send := func(table string) {
		batch := int(batches.Add(1))
		body := many(batch)
		if batch%3 == 0 {
			body = fmt.Sprintf(`{"batch":%d,"i":1}`, batch)
		}
		w := write{version: s.Send(table, body).Version, deleted: 1 << 62}
		if batch%4 == 0 {
			w.deleted = s.Query(fmt.Sprintf("DELETE FROM %s WHERE batch = %d AND i < 50", table, batch)).Version
		}
		writes.Store([2]any{table, batch}, w)
	}
	send("a")
	send("b")
	loading, stop := context.WithCancel(t.Context())
	var load sync.WaitGroup
	for _, work := range []func(){func() { send("a") }, func() { send("b") }, func() { s.Query("VACUUM") }} {
		load.Go(func() {
			for loading.Err() == nil && batches.Load() < 300 {
				work()
			}
		})
	}
	// Before the first fragment of each backup is fetched, all of them have been replaced and are due for collection.
	var backups []*backup.Result
	for range 3 {
		send("a")
		var once sync.Once
		backups = append(backups, must(take(t, s, storetest.Faulty{Store: dest, Around: func(operation string, call func() error) error {
			if operation == "put" {
				once.Do(func() { send("a"); send("b"); s.Query("VACUUM") })
			}
			return call()
		}}, backup.Options{})))
	}
	stop()
	load.Wait()

	for _, b := range backups {
		r := restored(t, dest, b.Number)
		for _, table := range []string{"a", "b"} {
			var want []string
			for batch := 1; batch <= int(batches.Load()); batch++ {
				found, _ := writes.Load([2]any{table, batch})
				w, ok := found.(write)
				rows := []int{1, 100, 100}[batch%3]
				if w.deleted <= b.Tenants[0].Version {
					rows /= 2
				}
				if ok && w.version <= b.Tenants[0].Version && rows > 0 {
					want = append(want, fmt.Sprintf("[%d,%d,%d]", batch, w.version, rows))
				}
			}
			r.Expect("SELECT batch, _version, count(*) FROM "+table+" GROUP BY 1, 2 ORDER BY 1", strings.Join(want, "\n"))
			// The rows that no DELETE touches are still in the source as they were.
			sql := "SELECT _version, _event::text FROM " + table + " WHERE batch % 4 <> 0 OR i >= 50 ORDER BY 1, 2"
			if got := r.Query(sql); got.Version != b.Tenants[0].Version || got.Lines() != s.Query(sql, "version", b.Tenants[0].Version).Lines() {
				t.Errorf("backup %d of version %d has other rows in %s", b.Number, b.Tenants[0].Version, table)
			}
		}
		r.Stop()
	}
}

func TestLaterBackupsCopyOnlyWhatIsNew(t *testing.T) {
	s := start(t, t.TempDir())
	plain, _ := openDest(t)
	var puts atomic.Int64
	dest := storetest.Faulty{Store: plain, Around: func(operation string, call func() error) error {
		if operation == "put" {
			puts.Add(1)
		}
		return call()
	}}
	var versions []string
	for i, copied := range []int64{3, 1, 0, 1} {
		if i == 3 {
			s.Query("VACUUM")
		}
		for batch := 0; i < 3 && batch < int(copied); batch++ {
			s.Send("t", many(batch))
		}
		if done := must(take(t, s, dest, backup.Options{})); done.Copied != copied || puts.Swap(0) != copied+2 || done.Number != int64(i+1) {
			t.Errorf("backup %d copied %d fragments, want %d", done.Number, done.Copied, copied)
		}
		versions = append(versions, contents(s))
	}
	for _, step := range []struct {
		keep int
		want backup.Pruned
	}{{9, backup.Pruned{}}, {2, backup.Pruned{Backups: 2}}, {1, backup.Pruned{Backups: 1, Fragments: 4}}} {
		oldest := max(len(versions)-step.keep, 0)
		if got := must(backup.Prune(t.Context(), dest, step.keep)); got != step.want || contents(restored(t, dest, int64(oldest+1))) != versions[oldest] {
			t.Errorf("keeping %d deleted %+v", step.keep, got)
		}
	}
	if _, err := take(t, start(t, t.TempDir()), dest, backup.Options{}); err == nil || !strings.Contains(err.Error(), "another database") {
		t.Errorf("a backup of another database gave %v", err)
	} else if done := must(take(t, restored(t, dest, 0), dest, backup.Options{})); done.Copied != 0 {
		t.Errorf("a backup of the restored one copied %d", done.Copied)
	}
}

// A breaking store fails its nth call, and as a process that is killed would, all that follow. A Put that fails leaves half of its object.
type breaking struct {
	store.Store
	left atomic.Int64
}

func breakAt(s store.Store, n int64) *breaking {
	b := &breaking{Store: s}
	b.left.Store(n)
	return b
}

func (b *breaking) unless(call func() error) error {
	if b.left.Add(-1) <= 0 {
		return fault.Unavailable.New("busy", "injected")
	}
	return call()
}

func (b *breaking) Put(ctx context.Context, name string, data []byte) error {
	if b.left.Load() == 1 {
		_ = b.Store.Put(ctx, name, data[:len(data)/2])
	}
	return b.unless(func() error { return b.Store.Put(ctx, name, data) })
}

func (b *breaking) ReadAt(ctx context.Context, name string, dst []byte, offset int64) error {
	return b.unless(func() error { return b.Store.ReadAt(ctx, name, dst, offset) })
}

func (b *breaking) ReadWhole(ctx context.Context, name string, dst []byte) error {
	return b.unless(func() error { return b.Store.ReadWhole(ctx, name, dst) })
}

func (b *breaking) Size(ctx context.Context, name string) (int64, error) {
	size, err := b.Store.Size(ctx, name)
	return size, b.unless(func() error { return err })
}

func (b *breaking) Publish(ctx context.Context, name string, data []byte) error {
	return b.unless(func() error { return b.Store.Publish(ctx, name, data) })
}

func (b *breaking) Delete(ctx context.Context, name string) error {
	return b.unless(func() error { return b.Store.Delete(ctx, name) })
}

func (b *breaking) List(ctx context.Context, folder string, visit func(string) error) error {
	return b.unless(func() error { return b.Store.List(ctx, folder, visit) })
}

// direct is a database that nothing changes while it is backed up.
type direct struct {
	backup.Source
	catalog.Catalog
}

func (d direct) Backup(ctx context.Context, tenant string, use func(catalog.Records) error) error {
	return use(d.Export(ctx, tenant))
}

// checkWhole holds every backup that counts to the source's own bytes.
func checkWhole(t *testing.T, dest store.Store, files map[string][]byte) (whole int) {
	t.Helper()
	all := must(checkpoint.List(t.Context(), dest, tenant))
	err := backup.List(t.Context(), dest, func(m *backup.Manifest, err error) {
		if whole++; err != nil || !slices.ContainsFunc(all.Whole, func(c *checkpoint.Stored) bool { return c.Number == m.Tenants[0].Checkpoint }) {
			t.Errorf("a backup lacks its checkpoint: %v", err)
		}
	})
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range all.Whole {
		if err := c.Fragments(t.Context(), func(f *catalog.FragmentRecord) error {
			data := make([]byte, f.Size)
			if err := dest.ReadAt(t.Context(), f.Name, data, 0); err != nil || !slices.Equal(data, files[f.Name]) {
				return fmt.Errorf("%s differs: %w", f.Name, err)
			}
			return nil
		}); err != nil {
			t.Fatal(err)
		}
	}
	return whole
}

func TestEachCallOfABackupMayFail(t *testing.T) {
	dir, files := t.TempDir(), map[string][]byte{}
	s := start(t, dir)
	send := func(table string) {
		s.Send(table, many(1))
		for _, name := range storetest.Names(t, s.Storage.Store, tenant) {
			files[name] = must(os.ReadFile(filepath.Join(dir, node.StoreFolder, name)))
		}
	}
	send("kept")
	send("dropped")
	first, firstDir := openDest(t)
	must(take(t, s, first, backup.Options{}))
	s.Query("DROP TABLE dropped")
	send("new")
	run := func(dest, source store.Store) error {
		_, err := backup.Take(t.Context(), dest, must(backup.RollOf(t.Context(), s.Storage.Catalog)), direct{source, s.Storage.Catalog}, backup.Options{})
		if err == nil {
			_, err = backup.Prune(t.Context(), dest, 1)
		}
		return err
	}
	for n, failed := int64(1), true; failed; n++ {
		dest, destDir := openDest(t)
		if err := os.Remove(filepath.Join(destDir, backup.Marker)); err != nil || os.CopyFS(destDir, os.DirFS(firstDir)) != nil {
			t.Fatal(err)
		}
		if run(dest, breakAt(s.Storage.Store, 1)) == nil {
			t.Fatal("a backup did without its source")
		}
		broken := breakAt(dest, n)
		if failed = run(broken, s.Storage.Store) != nil; failed != (broken.left.Load() <= 0) || checkWhole(t, dest, files) == 0 || !failed && n < 15 {
			t.Fatalf("with call %d failing, the backup failed: %v", n, failed)
		}
		if err := run(dest, s.Storage.Store); err != nil || checkWhole(t, dest, files) != 1 ||
			len(storetest.Names(t, dest, tenant)) != 2 || len(storetest.Names(t, dest, checkpoint.Folder(tenant))) != 2 {
			t.Fatalf("after call %d failed, the next backup gave %v and left %v", n, err, storetest.Names(t, dest, tenant))
		}
	}
}

func TestEachCallOfARestoreMayFail(t *testing.T) {
	s := start(t, t.TempDir())
	s.Send("t", many(1))
	s.Send("t", many(2))
	s.Send("u", "{}")
	source, _ := openDest(t)
	must(take(t, s, source, backup.Options{}))
	want, dir := contents(s), t.TempDir()
	// Each attempt goes on in the folder that the last one left.
	for n := int64(1); ; n++ {
		if _, err := restore(t, breakAt(source, n), 0, dir, backup.Options{}); err == nil && n > 8 {
			break
		} else if err == nil || !strings.Contains(err.Error(), "injected") {
			t.Fatalf("with call %d failing: %v", n, err)
		} else if len(must(os.ReadDir(dir))) == 0 {
			continue // the folder has not been touched
		} else if _, err := node.Open(t.Context(), dir, nodetest.Config(t)); err == nil || !strings.Contains(err.Error(), "cut short") {
			t.Fatalf("with call %d failing, opening the folder gave %v", n, err)
		}
	}
	if contents(start(t, dir)) != want {
		t.Error("the restore has other rows")
	}
	// Whichever call to the new store fails, that is reported, and what it tore is not relied on.
	m := must(backup.Choose(t.Context(), source, 0))
	for n, failed := int64(1), true; failed; n++ {
		first, second := nodetest.StartApart(t, t.TempDir(), nodetest.Config(t), time.Now, nil), start(t, t.TempDir())
		broken := breakAt(second.Storage.Store, n)
		_, err := backup.Restore(t.Context(), m, source, backup.Target{Store: broken, Catalog: first.Storage.Catalog, Checkpoint: true}, backup.Options{})
		if failed = err != nil; failed != (broken.left.Load() <= 0) {
			t.Fatalf("with call %d failing: %v", n, err)
		} else if must(backup.Restore(t.Context(), m, source, backup.Target{Store: second.Storage.Store, Catalog: second.Storage.Catalog, Checkpoint: true}, backup.Options{})); contents(second) != want {
			t.Fatalf("after call %d failed, the restore has other rows", n)
		}
		first.Stop()
		second.Stop()
	}
}

func flip(t *testing.T, pattern string) (name string) {
	path := must(filepath.Glob(pattern))[0]
	data := must(os.ReadFile(path))
	data[len(data)/2] ^= 1
	if err := os.WriteFile(path, data, 0o600); err != nil {
		t.Fatal(err)
	}
	return filepath.Base(path)
}

func TestDamageIsNeverCopied(t *testing.T) {
	dir := t.TempDir()
	s := start(t, dir)
	s.Send("t", many(1))
	s.Send("u", "{}")
	dest, destDir := openDest(t)
	must(take(t, s, dest, backup.Options{}))
	fails := func(want string, _ *backup.Result, err error) {
		t.Helper()
		if !fault.Is(err, fault.Corrupt) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}

	name, to := flip(t, filepath.Join(destDir, tenant, "*")), t.TempDir()
	done, err := restore(t, dest, 0, to, backup.Options{})
	fails(name, done, err)
	if done := must(restore(t, dest, 0, to, backup.Options{SkipDamaged: true})); done.Skipped != 1 {
		t.Errorf("skipped %d", done.Skipped)
	} else if r := start(t, to); r.Query("SELECT count(*) FROM u").Lines() != "[1]" || !strings.Contains(r.Ask("SELECT max(id) FROM t").Error.Message, name) {
		t.Error("the fragment that was skipped is not missed")
	}
	if done := must(take(t, s, dest, backup.Options{Recheck: true})); done.Copied != 1 || contents(restored(t, dest, 1)) != contents(s) {
		t.Errorf("checking again copied %d", done.Copied)
	}

	flip(t, filepath.Join(destDir, checkpoint.Folder(tenant), "2-*.part"))
	done, err = restore(t, dest, 0, t.TempDir(), backup.Options{})
	fails("checkpoint 2: part 0 fails its checksum", done, err)
	must(take(t, s, dest, backup.Options{}))
	if _, err := backup.Prune(t.Context(), dest, 2); err == nil || contents(restored(t, dest, 1)) != contents(s) {
		t.Error("a sound backup gave way to a damaged one")
	}

	flip(t, filepath.Join(dir, node.StoreFolder, tenant, "*"))
	other, _ := openDest(t)
	done, err = take(t, s, other, backup.Options{})
	if fails(name, done, err); storetest.Names(t, other, tenant) != nil || must(checkpoint.List(t.Context(), other, tenant)).Latest() != nil {
		t.Error("the damage was backed up")
	}
	s.Query("CALL varve.set_aside('" + tenant + "/" + name + "')")
	if done := must(take(t, s, other, backup.Options{})); done.Skipped != 1 || len(restored(t, other, 0).Query("SELECT max(id) FROM t").Warnings) != 1 {
		t.Errorf("with the fragment set aside, %d were skipped", done.Skipped)
	}
}

func TestTheFragmentRouteGivesOnlyFragments(t *testing.T) {
	s := start(t, t.TempDir())
	s.Send("t", many(1))
	file := filepath.Base(storetest.Names(t, s.Storage.Store, tenant)[0])
	for path, want := range map[string]int{
		file + "?offset=0&length=7": 200, file + "?offset=-1&length=7": 400, file + "?offset=0&length=99999999": 400, file: 400,
		"0-abc.frag?offset=0&length=7": 404, "..%2F..%2Fcatalog.db?offset=0&length=7": 404, "..%2Fdefault%2F" + file + "?offset=0&length=7": 404,
	} {
		if reply := s.Do("GET", "/api/v1/backup/fragments/"+path, nil); reply.Status != want || want == 200 && string(reply.Body) != "VARVEFR" {
			t.Errorf("%s gave %d %s", path, reply.Status, reply.Body)
		}
	}
}

func TestARestoredAggregateTableHasItsHistory(t *testing.T) {
	s := start(t, t.TempDir())
	s.Query(`CREATE TABLE a (k int, j int, n int, PRIMARY KEY (k, j)) WITH (aggregate = 'sum(n)', history = '1 day');
		CREATE MATERIALIZED VIEW v AS SELECT j, sum(n) FROM a GROUP BY 1`)
	const add = "INSERT INTO a SELECT k, k % 2, 1 FROM generate_series(1, 100) k"
	var versions []int64
	for i := range 4 {
		if versions = append(versions, s.Query(add).Version); i == 2 {
			s.Query("VACUUM")
		}
	}
	dest, _ := openDest(t)
	must(take(t, s, dest, backup.Options{}))
	r := restored(t, dest, 0)
	for _, then := range []string{add, add + "; VACUUM"} {
		r.Query(then)
		for i, version := range versions {
			got := r.Query("SELECT (SELECT sum(n) FROM a), (SELECT sum FROM v WHERE j = 1)", "version", version).Lines()
			if want := fmt.Sprintf("[%d,%d]", 100*(i+1), 50*(i+1)); got != want {
				t.Errorf("version %d has %s, want %s", version, got, want)
			}
		}
	}
	r.Expect("SELECT (SELECT sum(n) FROM a), (SELECT sum FROM v WHERE j = 1)", "[600,300]")
}
