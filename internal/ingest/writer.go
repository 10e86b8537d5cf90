// Package ingest is the writer: it turns requests into fragments, and commits them.
//
// A request is acknowledged only after the commit that holds all its events, and with them its
// receipt. Before that commit its fragments are durable, in the store or in the same transaction.
package ingest

import (
	"cmp"
	"context"
	"crypto/sha256"
	"io"
	"sync/atomic"
	"time"

	"github.com/varve-db/varve/internal/access"
	"github.com/varve-db/varve/internal/budget"
	"github.com/varve-db/varve/internal/budget/turns"
	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/fragment"
	"github.com/varve-db/varve/internal/ingest/dedupe"
	"github.com/varve-db/varve/internal/ingest/rules"
	"github.com/varve-db/varve/internal/intake"
	"github.com/varve-db/varve/internal/intake/event"
	"github.com/varve-db/varve/internal/rollup"
	"github.com/varve-db/varve/internal/schema"
)

// A commit conflicts only if another node used the same key or ids, the table was redefined, or the upload took very long.
const maxAttempts = 4

// Config sets up a Writer.
type Config struct {
	Limits budget.Limits
	Memory budget.Size // for requests in progress
	// InlineSize is the largest fragment that is kept in the catalog.
	InlineSize budget.Size
	// SpillFolder takes the ids that deduplication has no memory for.
	SpillFolder string
	// SQLOnly is set on a node that is no writer. It refuses requests, and still commits what SQL statements write.
	SQLOnly bool
	Now     func() time.Time
	// These hold each tenant to its terms, and count what it writes. Any may be nil.
	Access *access.Directory
	Turns  *turns.Scheduler
	Ledger *access.Ledger
}

// Stats count what a Writer has done.
type Stats struct{ Events, Malformed, Dropped, Duplicates, Bytes, Commits, Written atomic.Int64 }

// A Writer is safe for concurrent use.
type Writer struct {
	Stats Stats

	config    Config
	storage   *catalog.Storage
	parser    intake.Parser
	rules     rules.Engine
	deriver   rollup.Deriver
	admission *admission
	ids       *dedupe.Keeper
	keys      keyLocks
	inline    inlineCaps
	encoders  budget.Spares[fragment.Writer]
	queue     queue
	rates     access.Rates
	buffering *buffering // or nil
}

// New starts a Writer. It runs until Close.
func New(storage *catalog.Storage, config Config) *Writer {
	w := &Writer{
		config: config, storage: storage, parser: intake.Parser{Limits: config.Limits},
		admission: newAdmission(config.Memory, storage.Store.Remote()), inline: newInlineCaps(),
		ids:   dedupe.New(storage, dedupe.Config{Memory: int64(config.Memory / 4), Folder: config.SpillFolder, MaxIDs: config.Limits.MaxRequestEvents, Now: config.Now}),
		rules: rules.Engine{MaxGrowth: int(config.Limits.MaxRequestSize)},
	}
	w.queue.start(w.flush)
	return w
}

// Close finishes the writes that are waiting for a commit, and refuses further ones.
func (w *Writer) Close() {
	w.queue.stop()
	w.ids.Close()
}

// Waiting returns how many writes are waiting for the next flush.
func (w *Writer) Waiting() (n int64) {
	w.queue.locked(func() { n = int64(len(w.queue.waiting)) })
	return n
}

// A Request is some events for one table, or for those that its protocol names.
type Request struct {
	Tenant, Table string
	Body          io.Reader // as sent, perhaps compressed
	Size          int64     // of the body; 0 or less if unknown
	Coding        string    // as in Content-Encoding; gzip and zstd need not be named
	Options       intake.Options
	Key           string // makes a retry safe; optional
	// Decode reads the body, if it is in a shipper's protocol and not in a format.
	Decode event.Decoder
}

// Write stores the events of a request, all or none, and returns once they are durable and visible. After UseBuffer they may only be durable.
func (w *Writer) Write(ctx context.Context, req Request) (reply *Reply, err error) {
	defer fault.Recover(&err)
	if w.config.SQLOnly {
		return nil, fault.Unavailable.New("not_a_writer", "this node takes no events; send them to one whose --roles has writer")
	} else if err := schema.CheckTableName(req.Table); err != nil {
		return nil, err
	}
	if err := checkKey(req.Key); err != nil {
		return nil, err
	}
	ctx, caller := w.onBehalfOf(ctx, req.Tenant)
	body, err := w.receive(ctx, caller, req)
	if err != nil {
		return nil, err
	}
	defer body.release()
	if req.Decode == nil && req.Options.IsParquet(body.data) {
		if err := body.unparquet(ctx, w.config.Limits.MaxRequestSize); err != nil {
			return nil, err
		}
		req.Options = req.Options.ForParquetRows()
		defer func() {
			if reply != nil {
				reply.Format = intake.Parquet
			}
		}()
	}
	if reply, err := w.buffer(ctx, req, body.data); reply != nil || err != nil {
		return reply, err
	}
	if req.Key != "" {
		unlock, err := w.keys.lock(ctx, [3]string{req.Tenant, req.Table, req.Key})
		if err != nil {
			return nil, err
		}
		defer unlock()
	}
	var receipt *catalog.Receipt
	if req.Key != "" {
		digest := sha256.Sum256(body.data)
		receipt = &catalog.Receipt{Key: req.Key, Digest: digest[:]}
	}
	first := true
	return w.retrying(req.Tenant, func(ids *dedupe.Write) (*Reply, error) {
		if receipt != nil {
			if reply, err := w.replay(ctx, req.Tenant, req.Table, receipt); reply != nil || err != nil {
				return reply, err
			}
		}
		if first {
			first = false
			if reply, done, err := w.attemptRecent(ctx, req, body.data, receipt, ids); done {
				return reply, err
			}
			ids.Cancel()
		}
		return w.attempt(ctx, req, body.data, receipt, ids)
	})
}

// retrying makes attempts at a write until one meets no conflict that another might not.
func (w *Writer) retrying(tenant string, attempt func(*dedupe.Write) (*Reply, error)) (reply *Reply, err error) {
	ids := w.ids.Begin(tenant)
	defer ids.Close()
	for range maxAttempts {
		if reply, err = attempt(ids); !fault.Is(err, fault.Conflict) || fault.From(err).Code == catalog.OffsetMoved {
			return reply, err
		}
		ids.Cancel()
	}
	return nil, fault.Unavailable.New("busy", "the write could not be committed: %v", err)
}

// latest pins a tenant's latest version, and lists its tables. Unless it fails, the caller releases the snapshot.
func (w *Writer) latest(ctx context.Context, tenant string) (*catalog.Snapshot, []catalog.Table, error) {
	snap, err := w.storage.Snapshots.Pin(ctx, tenant)
	if err != nil {
		return nil, nil, err
	}
	tables, err := snap.Tables(ctx)
	if err != nil {
		snap.Release()
		return nil, nil, err
	}
	return snap, tables, nil
}

func (w *Writer) attempt(ctx context.Context, req Request, data []byte, receipt *catalog.Receipt, ids *dedupe.Write) (*Reply, error) {
	snap, tables, err := w.latest(ctx, req.Tenant)
	if err != nil {
		return nil, err
	}
	defer snap.Release()
	if table, _ := catalog.Find(tables, req.Table, 0); req.Decode == nil {
		if err := w.checkWritable(table); err != nil {
			return nil, err
		} else if table.Kind() == schema.Declared {
			return w.writeDeclared(ctx, snap, table.Table, req.Options, data, receipt)
		}
	}
	return w.writeEvents(ctx, snap, tables, req, data, receipt, ids)
}

// checkWritable refuses rows for a view, or for a table whose compaction is far behind.
func (w *Writer) checkWritable(table catalog.Table) error {
	if table.Kind() == schema.View || table.Rollup != nil {
		return fault.Invalid.New("wrong_object_type", "%s is a view or an index, and cannot be written to; write to the table that it reads", table.Name)
	}
	return cmp.Or(w.storage.Regions.Writable(), w.checkBacklog(table))
}

func (w *Writer) checkBacklog(table catalog.Table) error {
	if table.Backlog >= w.config.Limits.MaxBacklog {
		return fault.Unavailable.New("busy", "%d fragments of %s await compaction (--max-backlog); try again", table.Backlog, table.Name)
	}
	return nil
}

func (w *Writer) count(tenant string, events, bytes int) {
	w.Stats.Events.Add(int64(events))
	w.Stats.Bytes.Add(int64(bytes))
	w.config.Ledger.Add(tenant, access.Usage{EventsWritten: int64(events), BytesWritten: int64(bytes)})
}
