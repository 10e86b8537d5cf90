package node_test

import (
	"context"
	"net/http"
	"path/filepath"
	"sync"
	"sync/atomic"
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

// A tripwire fails the nth call after it is set, once that has had its effect. TestEachCallMayFail
// has the calls that move data; those here are the ones that look things up, lease, fence and collect.
type tripwire struct {
	left    atomic.Int64
	tripped *sync.Map // the names of the calls that have failed
}

func (w *tripwire) after(call string, err error) error {
	if w.left.Add(-1) != 0 {
		return err
	}
	w.tripped.Store(call, nil)
	return fault.Unavailable.New("busy", "injected")
}

// giving is after for a call that has a result, of which a failure leaves nothing.
func giving[T any](w *tripwire, call string) func(T, error) (T, error) {
	return func(result T, err error) (none T, _ error) {
		if err = w.after(call, err); err != nil {
			return none, err
		}
		return result, nil
	}
}

type wiredStore struct {
	store.Store
	*tripwire
}

func (s wiredStore) List(ctx context.Context, folder string, visit func(string) error) error {
	if err := s.after("List", nil); err != nil { // first, so that nothing is visited
		return err
	}
	return s.Store.List(ctx, folder, visit)
}

type wiredCatalog struct {
	catalog.Catalog
	w *tripwire
}

func (c wiredCatalog) Head(ctx context.Context, tenant string) (catalog.Head, error) {
	return giving[catalog.Head](c.w, "Head")(c.Catalog.Head(ctx, tenant))
}

func (c wiredCatalog) Tables(ctx context.Context, tenant string, version int64) ([]catalog.Table, error) {
	return giving[[]catalog.Table](c.w, "Tables")(c.Catalog.Tables(ctx, tenant, version))
}

func (c wiredCatalog) Fields(ctx context.Context, tenant string, table int64) (*schema.Fields, error) {
	return giving[*schema.Fields](c.w, "Fields")(c.Catalog.Fields(ctx, tenant, table))
}

func (c wiredCatalog) Fragments(ctx context.Context, tenant string, table, version int64, times schema.Range) ([]*catalog.Fragment, error) {
	return giving[[]*catalog.Fragment](c.w, "Fragments")(c.Catalog.Fragments(ctx, tenant, table, version, times))
}

func (c wiredCatalog) Difference(ctx context.Context, tenant string, table, from, to int64) (*catalog.Difference, error) {
	return giving[*catalog.Difference](c.w, "Difference")(c.Catalog.Difference(ctx, tenant, table, from, to))
}

func (c wiredCatalog) Unsettled(ctx context.Context, tenant string, table, version int64, limit int) ([]*catalog.Fragment, error) {
	return giving[[]*catalog.Fragment](c.w, "Unsettled")(c.Catalog.Unsettled(ctx, tenant, table, version, limit))
}

func (c wiredCatalog) Receipt(ctx context.Context, tenant, table, key string) (*catalog.Receipt, error) {
	return giving[*catalog.Receipt](c.w, "Receipt")(c.Catalog.Receipt(ctx, tenant, table, key))
}

// Acquire fails before it takes the lease, which would otherwise stand for its whole term.
func (c wiredCatalog) Acquire(ctx context.Context, lease catalog.Lease, term time.Duration) (bool, error) {
	if err := c.w.after("Acquire", nil); err != nil {
		return false, err
	}
	return c.Catalog.Acquire(ctx, lease, term)
}

func (c wiredCatalog) Release(ctx context.Context, lease catalog.Lease) error {
	return c.w.after("Release", c.Catalog.Release(ctx, lease))
}

func (c wiredCatalog) NextEpoch(ctx context.Context, tenant string) error {
	return c.w.after("NextEpoch", c.Catalog.NextEpoch(ctx, tenant))
}

func (c wiredCatalog) Fence(ctx context.Context, tenant string, epoch int64) error {
	return c.w.after("Fence", c.Catalog.Fence(ctx, tenant, epoch))
}

func (c wiredCatalog) Unknown(ctx context.Context, names []string) ([]string, error) {
	return giving[[]string](c.w, "Unknown")(c.Catalog.Unknown(ctx, names))
}

func (c wiredCatalog) Collect(ctx context.Context, tenant string, oldest int64) ([]string, error) {
	return giving[[]string](c.w, "Collect")(c.Catalog.Collect(ctx, tenant, oldest))
}

func startWired(t *testing.T, w *tripwire) *nodetest.Server {
	dir, config := t.TempDir(), nodetest.Config(t)
	log, err := sqlite.Open(t.Context(), filepath.Join(dir, node.CatalogFile), time.Now)
	if err != nil {
		t.Fatal(err)
	}
	own, err := folder.Open(filepath.Join(dir, node.StoreFolder))
	if err != nil {
		t.Fatal(err)
	}
	config.InlineSize, config.ArchiveStore = 0, store.Within(own, "_archive")
	return nodetest.Serve(t, node.New(catalog.NewStorage(wiredCatalog{log, w}, wiredStore{own, w}), config))
}

// One node goes through all the rounds, so each also starts from what the last failure left.
func TestEachLookUpMayFail(t *testing.T) {
	t.Parallel()
	w := &tripwire{tripped: new(sync.Map)}
	server := startWired(t, w)
	for n, reached := int64(1), true; reached; n++ {
		server.Query("DROP TABLE IF EXISTS t")
		w.left.Store(n)
		for _, body := range []string{`{"n":1} {"n":2}`, `{"n":4}`} {
			if reply := post(server, body, "Idempotency-Key", body); reply.Status != http.StatusOK {
				if again := post(server, body, "Idempotency-Key", body); reply.Status != http.StatusServiceUnavailable || again.Status != http.StatusOK {
					t.Fatalf("with call %d failing, a write gave %s, and then %s", n, reply.Body, again.Body)
				}
			}
		}
		if reply := server.Ask("VACUUM; SELECT sum(n) FROM t"); reply.Status != http.StatusServiceUnavailable && reply.Lines() != "[7]" {
			t.Fatalf("with call %d failing: %s", n, reply.Body)
		}
		reached = w.left.Swap(0) <= 0
		server.Query("VACUUM")
		if expect(t, server, "SELECT count(*), sum(n) FROM t", "[3,7]"); len(objects(t, server)) != 1 || t.Failed() {
			t.Fatalf("with call %d failing, the store holds %v", n, objects(t, server))
		}
	}
	for _, call := range []string{"Head", "Tables", "Receipt", "Acquire", "Fence", "Collect", "List"} {
		if _, failed := w.tripped.Load(call); !failed {
			t.Errorf("%s never failed", call)
		}
	}
}
