package ingest

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/ingest/rules"
	"github.com/varve-db/varve/internal/schema"
)

const (
	maxKeySize = 255
	keepKey    = 24 * time.Hour
	// LoadKeyPrefix starts the keys of a file's batches.
	LoadKeyPrefix = "varve-load:"
	// Those keys are kept longer, so that a load can be resumed late, and so are all of a declared table's.
	keepLong = 400 * 24 * time.Hour
)

func checkKey(key string) error {
	if len(key) > maxKeySize || !utf8.ValidString(key) {
		return fault.Invalid.New("invalid_key", "an idempotency key or batch id is at most %d bytes of UTF-8", maxKeySize)
	}
	return nil
}

// kept returns a receipt with the time for which a table keeps it.
func kept(receipt catalog.Receipt, table schema.Table) catalog.Receipt {
	if receipt.Keep = keepKey; strings.HasPrefix(receipt.Key, LoadKeyPrefix) || table.Kind() == schema.Declared {
		receipt.Keep = keepLong
	}
	if match := followedKey.FindStringSubmatch(receipt.Key); match != nil {
		receipt.Series = match[1]
	}
	return receipt
}

// followedKey matches a key of load --follow: the file, the run, an offset and a digest. Only a file's last one says where to go on.
var followedKey = regexp.MustCompile(`^(` + LoadKeyPrefix + `[^:]+:)\d+:\d+:[^:]+$`)

// stored returns a reply as its receipt has it. That quotes no value, since neither DELETE nor retention reaches a receipt.
func (r *Reply) stored() ([]byte, error) {
	discreet := *r
	discreet.Warnings = slices.Clone(r.Warnings)
	for i, warning := range r.Warnings {
		discreet.Warnings[i] = rules.WithoutQuotations(warning)
	}
	return json.Marshal(discreet)
}

// replay returns the reply that a receipt's key already has, or nil.
func (w *Writer) replay(ctx context.Context, tenant, table string, receipt *catalog.Receipt) (*Reply, error) {
	earlier, err := w.storage.Catalog.Receipt(ctx, tenant, table, receipt.Key)
	if earlier == nil {
		return nil, err
	}
	if !bytes.Equal(earlier.Digest, receipt.Digest) {
		return nil, fault.Mismatch.New("key_reused", "the idempotency key %s was used for another body or statement; nothing was stored", fault.Quote(receipt.Key))
	}
	reply := new(Reply)
	if err := json.Unmarshal(earlier.Reply, reply); err != nil {
		return nil, fmt.Errorf("read a receipt: %w", err)
	}
	reply.Version, reply.Replayed = earlier.Version, true
	return reply, nil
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
