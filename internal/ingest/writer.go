// Package ingest is the writer: it turns requests into fragments, and commits them.
//
// A request is acknowledged only after the commit that holds all its events, and with them its
// receipt. Before that commit its fragments are durable, in the store or in the same transaction.
package ingest

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"sync"
	"sync/atomic"
	"time"
	"unicode/utf8"

	"golang.org/x/time/rate"

	"github.com/varve-db/varve/internal/budget"
	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/fragment"
	"github.com/varve-db/varve/internal/intake"
	"github.com/varve-db/varve/internal/schema"
)

const (
	maxKeySize = 255
	keepKey    = 24 * time.Hour
	// LoadKeyPrefix starts the keys of a file's batches, which are kept longer, so that a load can be resumed late.
	LoadKeyPrefix = "varve-load:"
	keepLoadKey   = 400 * 24 * time.Hour
	// A commit conflicts only if another node used the same key, or the upload took very long.
	maxAttempts = 3
)

// Config sets up a Writer.
type Config struct {
	Limits budget.Limits
	Memory budget.Size // for requests in progress
	// InlineSize is the largest fragment that is kept in the catalog.
	InlineSize budget.Size
	Now        func() time.Time
}

// Stats count what a Writer has done.
type Stats struct{ Events, Malformed, Bytes, Commits, Written atomic.Int64 }

// A Writer is safe for concurrent use.
type Writer struct {
	Stats Stats

	config     Config
	storage    *catalog.Storage
	parser     intake.Parser
	admission  *admission
	keys       keyLocks
	inlineRate *rate.Limiter
	encoders   budget.Spares[fragment.Writer]
	queue      queue
}

// New starts a Writer. It runs until Close.
func New(storage *catalog.Storage, config Config) *Writer {
	w := &Writer{
		config: config, storage: storage, parser: intake.Parser{Limits: config.Limits},
		admission: newAdmission(config.Memory), inlineRate: rate.NewLimiter(inlineRate, inlineBurst),
	}
	w.queue.start(w.flush)
	return w
}

// Close finishes the writes that are waiting for a commit, and refuses further ones.
func (w *Writer) Close() { w.queue.stop() }

// Waiting returns how many writes are waiting for the next flush.
func (w *Writer) Waiting() (n int64) {
	w.queue.locked(func() { n = int64(len(w.queue.waiting)) })
	return n
}

// A Request is some events for one table.
type Request struct {
	Tenant, Table string
	Body          io.Reader // as sent, perhaps compressed
	Size          int64     // of the body; 0 or less if unknown
	Options       intake.Options
	Key           string // makes a retry safe; optional
}

// A Reply says what became of a request.
type Reply struct {
	Accepted  int      `json:"accepted"`
	Malformed int      `json:"malformed"`
	Dropped   int      `json:"dropped"`
	Version   int64    `json:"version"`
	Warnings  []string `json:"warnings"`
	Format    string   `json:"format,omitempty"`
	TimeField string   `json:"time_field,omitempty"`
	DateOrder string   `json:"date_order,omitempty"`
	// Replayed says that this is the reply to an earlier request with the same key.
	Replayed bool `json:"-"`
}

// Write stores the events of a request, all or none, and returns once they are durable and visible.
func (w *Writer) Write(ctx context.Context, req Request) (reply *Reply, err error) {
	defer fault.Recover(&err)
	if err := schema.CheckTableName(req.Table); err != nil {
		return nil, err
	}
	if len(req.Key) > maxKeySize || !utf8.ValidString(req.Key) {
		return nil, fault.Invalid.New("invalid_key", "an idempotency key is at most %d bytes of UTF-8", maxKeySize)
	}
	body, err := w.admission.read(ctx, req, w.config.Limits.MaxRequestSize)
	if err != nil {
		return nil, err
	}
	defer body.release()
	if req.Key != "" {
		unlock, err := w.keys.lock(ctx, [3]string{req.Tenant, req.Table, req.Key})
		if err != nil {
			return nil, err
		}
		defer unlock()
	}
	for range maxAttempts {
		if reply, err = w.attempt(ctx, req, body.data); !fault.Is(err, fault.Conflict) {
			return reply, err
		}
	}
	return nil, fault.Unavailable.New("busy", "the write could not be committed: %v", err)
}

func (w *Writer) attempt(ctx context.Context, req Request, data []byte) (*Reply, error) {
	var receipt *catalog.Receipt
	if req.Key != "" {
		receipt = newReceipt(req.Key, data)
		if reply, err := w.replay(ctx, req, receipt); reply != nil || err != nil {
			return reply, err
		}
	}
	snap, err := w.storage.Snapshots.Pin(ctx, req.Tenant)
	if err != nil {
		return nil, err
	}
	defer snap.Release()
	if err := w.checkBacklog(ctx, snap, req.Table); err != nil {
		return nil, err
	}
	release, err := w.admission.work(ctx, data)
	if err != nil {
		return nil, err
	}
	defer release()

	small := len(data) < ownFragmentSize
	if small {
		defer w.queue.announce()()
	}
	batch, err := w.parser.Parse(data, req.Options, w.config.Now())
	if err != nil {
		return nil, err
	}
	defer batch.Release()
	reply := &Reply{
		Accepted: len(batch.Times), Malformed: batch.Malformed, Version: snap.Version, Warnings: append([]string{}, batch.Warnings...),
		Format: batch.Format, TimeField: batch.TimeField, DateOrder: batch.DateOrder,
	}
	if reply.Accepted == 0 {
		return reply, nil
	}
	item := &write{snap: snap, change: catalog.Change{TableName: req.Table}}
	if receipt != nil {
		if receipt.Reply, err = json.Marshal(reply); err != nil {
			return nil, err
		}
		item.change.Receipts = []catalog.Receipt{*receipt}
	}
	if small {
		item.events = &batch.Events
	} else if err := w.prepare(ctx, snap, &item.change, []*column.Events{&batch.Events}); err != nil {
		return nil, err
	}
	if reply.Version, err = w.queue.submit(item); err != nil {
		return nil, err
	}
	w.Stats.Events.Add(int64(reply.Accepted))
	w.Stats.Malformed.Add(int64(reply.Malformed))
	w.Stats.Bytes.Add(int64(len(data)))
	return reply, nil
}

func newReceipt(key string, body []byte) *catalog.Receipt {
	digest := sha256.Sum256(body)
	receipt := &catalog.Receipt{Key: key, Digest: digest[:], Keep: keepKey}
	if strings.HasPrefix(key, LoadKeyPrefix) {
		receipt.Keep = keepLoadKey
	}
	return receipt
}

// replay returns the reply that the request's key already has, or nil.
func (w *Writer) replay(ctx context.Context, req Request, receipt *catalog.Receipt) (*Reply, error) {
	earlier, err := w.storage.Catalog.Receipt(ctx, req.Tenant, req.Table, req.Key)
	if earlier == nil {
		return nil, err
	}
	if !bytes.Equal(earlier.Digest, receipt.Digest) {
		return nil, fault.Mismatch.New("key_reused", "the idempotency key %s was used for another body; nothing was stored", fault.Quote(req.Key))
	}
	reply := new(Reply)
	if err := json.Unmarshal(earlier.Reply, reply); err != nil {
		return nil, fmt.Errorf("read a receipt: %w", err)
	}
	reply.Version, reply.Replayed = earlier.Version, true
	return reply, nil
}

func (w *Writer) checkBacklog(ctx context.Context, snap *catalog.Snapshot, name string) error {
	tables, err := snap.Tables(ctx)
	if table, _ := catalog.Find(tables, name, 0); table.Backlog >= w.config.Limits.MaxBacklog {
		return fault.Unavailable.New("busy", "%d fragments of %s await compaction (--max-backlog); try again", table.Backlog, name)
	}
	return err
}

// keyLocks makes requests with one key take turns, so that the later finds the receipt of the earlier.
type keyLocks struct{ held sync.Map }

func (k *keyLocks) lock(ctx context.Context, key any) (unlock func(), err error) {
	for mine := make(chan struct{}); ; {
		other, taken := k.held.LoadOrStore(key, mine)
		if !taken {
			return func() { k.held.Delete(key); close(mine) }, nil
		}
		select {
		case <-other.(chan struct{}):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}
