package query

import (
	"bytes"
	"context"
	"encoding/gob"
	"log/slog"
	"slices"
	"sync"

	"github.com/varve-db/varve/internal/access"
	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/cluster"
	"github.com/varve-db/varve/internal/exec"
	"github.com/varve-db/varve/internal/fault"
)

// DefaultPool is that of the readers for a caller that names none.
const DefaultPool = "default"

// maxFailures is how many readers may fail at a fragment before the root reads it itself.
const maxFailures = 2

// Peers are the other nodes, to which a root gives shares of its scans.
type Peers struct {
	*cluster.Cluster
	// SpreadRows is the fewest rows of a scan for which readers are called.
	SpreadRows int
	Log        *slog.Logger
}

// A request is a share of a scan, as gob carries it to a reader. A change to what it means needs a new cluster.Protocol.
type request struct {
	Caller    *access.Caller
	UseCache  bool
	Work      []byte
	Fragments []*catalog.Fragment
}

// fanout implements exec.Readers for one query.
type fanout struct {
	*Peers
	snap     *catalog.Snapshot
	caller   *access.Caller
	useCache bool

	mu sync.Mutex
	// failed get no more of this query's work. answered have sent something.
	failed, answered []string
}

func (f *fanout) Wants(rows int) bool { return rows >= f.SpreadRows }

func (f *fanout) pool() string {
	if f.caller.Pool == "" {
		return DefaultPool
	}
	return f.caller.Pool
}

func (f *fanout) Place(ctx context.Context) exec.Placement {
	place := f.place(ctx)
	if place == nil && !f.Self().Reads(f.pool()) {
		f.Stats.LastResorts.Add(1)
	}
	return place
}

func (f *fanout) place(ctx context.Context) exec.Placement {
	var size int64
	tables, _ := f.snap.Tables(ctx) // the scan has read them already, and the size only says how many readers to use
	for _, table := range tables {
		size += table.Size
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	placement := f.Cluster.Place(f.snap.Tenant, f.pool(), size, f.failed)
	if placement == nil {
		return nil
	}
	return placement.Choose
}

func (f *fanout) Retry(ctx context.Context, failures int, err error) (place exec.Placement) {
	f.Stats.Retries.Add(1)
	// What was too much for one reader would be for the next. The root may have more memory, and otherwise gives the error.
	if failures < maxFailures && !fault.Is(err, fault.Exhausted) {
		place = f.place(ctx)
	}
	if place == nil {
		f.Stats.LastResorts.Add(1)
	}
	return place
}

func (f *fanout) Call(ctx context.Context, reader string, work []byte, fragments []*catalog.Fragment, receive func([]byte) error) error {
	var body bytes.Buffer
	if err := gob.NewEncoder(&body).Encode(request{f.caller, f.useCache, work, fragments}); err != nil {
		return err
	}
	var own error
	answers := sync.OnceFunc(func() { f.note(&f.answered, reader) })
	err := f.Cluster.Call(ctx, reader, shareProcedure, body.Bytes(), func(parcel []byte) error {
		answers()
		own = receive(parcel)
		return own
	})
	if err != nil && own == nil && ctx.Err() == nil && !fault.Is(err, fault.Invalid) && !fault.Is(err, fault.Exhausted) {
		f.note(&f.failed, reader)
		f.Log.Debug("a reader failed, and its work goes elsewhere", "node", reader, "tenant", f.snap.Tenant, "error", err)
	}
	return err
}

func (f *fanout) note(list *[]string, reader string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !slices.Contains(*list, reader) {
		*list = append(*list, reader)
	}
}

// readers returns how many other nodes have taken part. It follows the query's end.
func (f *fanout) readers() int64 {
	if f == nil {
		return 0
	}
	return int64(len(f.answered))
}
