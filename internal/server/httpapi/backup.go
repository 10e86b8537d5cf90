package httpapi

import (
	"cmp"
	"context"
	"net/http"
	"strconv"
	"time"

	"github.com/varve-db/varve/internal/access"
	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/catalog/checkpoint"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/maintain/backup"
)

const (
	// CheckpointType is the content type of a checkpoint's parts, one after another.
	CheckpointType = "application/vnd.varve.checkpoint"
	// MaxFragmentRead is the most bytes of a fragment that one request gives.
	MaxFragmentRead = 4 << 20

	maxBackups       = 4
	maxFragmentReads = 8 // more wait
	// The catalog cannot give space back while it is exported, nor the store while a version is pinned.
	maxExportTime = 30 * time.Minute
	maxBackupTime = 24 * time.Hour
)

type backups struct {
	*API
	running, reads *access.Pool
}

func (a *API) backupRoutes() map[string]route {
	b := backups{a, access.NewPool(maxBackups, nil), access.NewPool(maxFragmentReads, nil)}
	return map[string]route{"GET /api/v1/backup": b.checkpoint, "GET /api/v1/backup/roll": b.roll, "GET /api/v1/backup/fragments/{file}": b.fragment}
}

// backedUp returns the tenant that a request is about. Only an operator may name another than its own.
func backedUp(r *http.Request) (string, error) {
	caller := access.From(r.Context())
	tenant := cmp.Or(r.URL.Query().Get("tenant"), caller.Tenant)
	if caller.Scopes.Allow(access.Operator) {
		return tenant, access.CheckName("tenant", tenant)
	}
	return tenant, caller.CheckTenant(tenant, "the tenant")
}

// roll says what the caller's backup holds: for an operator who names no tenant, all of them and their tokens.
func (b backups) roll(w http.ResponseWriter, r *http.Request) error {
	tenant, err := backedUp(r)
	if err != nil {
		return err
	} else if r.URL.Query().Get("tenant") == "" && access.From(r.Context()).Scopes.Allow(access.Operator) {
		return answer(w)(backup.RollOf(r.Context(), b.Storage.Catalog))
	}
	return answer(w)(backup.Roll{Tenants: []string{tenant}}, b.Access.CheckTenant(r.Context(), tenant))
}

// checkpoint sends one, and then keeps its fragments from collection until the client hangs up. So
// a client that dies holds nothing back, and any node can serve the fragments, with no session to look up.
func (b backups) checkpoint(w http.ResponseWriter, r *http.Request) error {
	tenant, err := backedUp(r)
	if err != nil {
		return err
	}
	caller := access.From(r.Context())
	if !b.running.TryAcquire(caller, 1) {
		return fault.Unavailable.New("busy", "%d backups are being taken already", b.running.Used())
	}
	defer b.running.Release(caller, 1)
	ctx, cancel := context.WithTimeout(r.Context(), maxBackupTime)
	defer cancel()
	snap, err := b.Storage.Snapshots.Pin(ctx, tenant)
	if err != nil {
		return err
	}
	defer snap.Release()

	begun := false
	put := func(data []byte) error {
		w.Header().Set("Content-Type", CheckpointType)
		begun = true
		if err := write(w, data); err != nil {
			return err
		}
		return http.NewResponseController(w).Flush()
	}
	exporting, stop := context.WithTimeout(ctx, maxExportTime)
	defer stop()
	if _, err := checkpoint.Encode(b.Storage.Catalog.Export(exporting, snap.Tenant), put); err != nil && !begun {
		return err
	} else if err != nil {
		_ = b.logged(r, err) // the client sees a checkpoint without its last part
		panic(http.ErrAbortHandler)
	}
	// A line feed now and then keeps proxies from closing the connection, and finds a client that has vanished.
	beat := time.NewTicker(patience / 4)
	defer beat.Stop()
	for alive := r.Method == http.MethodGet; alive; {
		select {
		case <-beat.C:
			alive = put([]byte("\n")) == nil
		case <-ctx.Done():
			alive = false
		}
	}
	return nil
}

// fragment sends a range of one of the tenant's stored fragments.
func (b backups) fragment(w http.ResponseWriter, r *http.Request) error {
	tenant, err := backedUp(r)
	if err != nil {
		return err
	}
	file := r.PathValue("file")
	offset, badOffset := strconv.ParseUint(r.URL.Query().Get("offset"), 10, 62)
	length, badLength := strconv.ParseUint(r.URL.Query().Get("length"), 10, 62)
	if badOffset != nil || badLength != nil || length < 1 || length > MaxFragmentRead {
		return fault.Invalid.New("invalid_option", "give an offset, and a length from 1 to %d", MaxFragmentRead)
	}
	// Only a name that the catalog has reaches the store.
	name := tenant + "/" + file
	if unknown, err := b.Storage.Catalog.Unknown(r.Context(), []string{name}); err != nil {
		return err
	} else if _, ours := catalog.EpochOf(name); !ours || len(unknown) > 0 {
		return fault.NotFound.New("unknown_fragment", "no fragment %s; if a backup has lost its connection or has run for %v, run it again", fault.Quote(file), maxBackupTime)
	}
	caller := access.From(r.Context())
	if err := b.reads.Acquire(r.Context(), caller, 1); err != nil {
		return err
	}
	defer b.reads.Release(caller, 1)
	data := make([]byte, length)
	if err := b.Storage.Store.ReadAt(r.Context(), name, data, int64(offset)); err != nil {
		return err
	}
	send(w, http.StatusOK, "application/octet-stream", data)
	return nil
}
