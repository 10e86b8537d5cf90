package ingest

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/varve-db/varve/internal/access"
	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/ingest/dedupe"
	"github.com/varve-db/varve/internal/ingest/rules"
	"github.com/varve-db/varve/internal/ingest/shard"
	"github.com/varve-db/varve/internal/intake"
	"github.com/varve-db/varve/internal/schema"
)

const (
	// A buffered write waits this long for the catalog. After a failure, none asks it for catalogRest.
	catalogPatience, catalogRest = time.Second, 5 * time.Second
	// parcelHead is room for what a parcel has besides its events.
	parcelHead      = 256
	bufferedWarning = "the events are in Kafka, and queries will see them a little later; duplicates and what rules drop are not counted here"
)

// A Buffer keeps parcels durably, until they come back in a Delivery.
type Buffer interface {
	// Ready reports whether it could be reached when that was last tried.
	Ready() bool
	Placement(ctx context.Context, tenant string) (*shard.Placement, error)
	// MaxParcel is the size of the largest that it takes.
	MaxParcel() int
	// Put returns once all the parcels are durable. After an error any of them may be.
	Put(ctx context.Context, tenant string, parcels []Parcel) error
}

// A Parcel is some events of a request, for one partition.
type Parcel struct {
	Partition int32
	Data      []byte
}

type buffering struct {
	Buffer
	tables    sync.Map     // by tenant, as they were last seen
	restUntil atomic.Int64 // the catalog is not asked
}

// UseBuffer makes Write acknowledge events once a buffer has them. It must be called before the first.
func (w *Writer) UseBuffer(b Buffer) { w.buffering = &buffering{Buffer: b} }

// Buffers reports whether there is a buffer that takes events, so that writes need no catalog.
func (w *Writer) Buffers() bool { return w.buffering != nil && w.buffering.Ready() }

// knownTables returns a tenant's tables as they are; or as they were, if at all, while the catalog does not answer.
func (w *Writer) knownTables(ctx context.Context, tenant string) []catalog.Table {
	b := w.buffering
	if w.config.Now().UnixNano() >= b.restUntil.Load() {
		asking, cancel := context.WithTimeout(ctx, catalogPatience)
		defer cancel()
		if snap, tables, err := w.latest(asking, tenant); err == nil {
			snap.Release()
			b.tables.Store(tenant, tables)
			return tables
		} else if ctx.Err() == nil {
			b.restUntil.Store(w.config.Now().Add(catalogRest).UnixNano())
		}
	}
	known, _ := b.tables.Load(tenant)
	tables, _ := known.([]catalog.Table)
	return tables
}

// buffer parses a request and hands it to the buffer. It returns no reply for one that must be committed at once: a load needs its
// receipts, a declared table is strict and atomic, and a parcel cannot hold an event that is larger than itself.
func (w *Writer) buffer(ctx context.Context, req Request, data []byte) (*Reply, error) {
	if w.buffering == nil || strings.HasPrefix(req.Key, LoadKeyPrefix) {
		return nil, nil
	}
	tables := w.knownTables(ctx, req.Tenant)
	if table, _ := catalog.Find(tables, req.Table, 0); req.Decode == nil && table.Kind() != schema.Events {
		return nil, nil
	}
	placement, err := w.buffering.Placement(ctx, req.Tenant)
	if err != nil {
		return nil, err
	}
	p := &packing{placement: placement, limit: w.buffering.MaxParcel(), now: w.config.Now(), hash: rand.Uint64()}
	if req.Key != "" {
		digest := sha256.Sum256(data)
		digest = sha256.Sum256(append(digest[:], req.Table+"/"+req.Key...))
		p.key, p.hash = fmt.Sprintf("varve-buffer:%x:", digest[:16]), xxh3.HashString(req.Key)
	}
	reply, err := w.pack(ctx, p, tables, req, data)
	if reply == nil {
		return nil, err
	} else if err := w.buffering.Put(ctx, req.Tenant, p.parcels); err != nil {
		return nil, err
	}
	w.Stats.Malformed.Add(int64(reply.Malformed))
	w.countDropped(reply.Dropped, 0)
	reply.Warnings, reply.intended = append(reply.Warnings, bufferedWarning), 1
	return reply, nil
}

func (w *Writer) pack(ctx context.Context, p *packing, tables []catalog.Table, req Request, data []byte) (*Reply, error) {
	permit, err := w.admission.work(ctx, access.From(ctx), data)
	if err != nil {
		return nil, err
	}
	defer permit.release()
	batches, err := w.parse(ctx, permit, req, data, p.now)
	if err != nil {
		return nil, err
	}
	reply, report := &Reply{Warnings: []string{}, Buffered: true}, rules.Report{}
	for _, batch := range batches {
		defer batch.Release()
		name := cmp.Or(batch.Table, req.Table)
		table, found := catalog.Find(tables, name, 0)
		// Which events a rule redacts is not known yet, so no warning may quote any.
		report.Redacts = report.Redacts || len(table.Rules) > 0 || !found && tables == nil
		if reply.add(batch); len(batch.Times) > 0 && (table.Kind() != schema.Events || !p.add(name, table.Dedupe.Key, batch)) {
			return nil, nil
		}
	}
	reply.report(&report)
	return reply, nil
}

// A packing makes the parcels of one request.
type packing struct {
	placement *shard.Placement
	limit     int
	now       time.Time
	hash      uint64 // for the events that have no id
	key       string // starts the parcels' keys, if the request has one
	parcels   []Parcel
	rows      int // in them
}

// add packs a batch, and reports whether it fits. An event with an id goes where that and its time say.
// The others stay together, and so do all under a key, whose retry must be cut into the same parcels.
func (p *packing) add(table string, key schema.FieldName, batch *intake.Batch) bool {
	var ids []dedupe.ID
	if p.key == "" {
		ids = dedupe.IDsOf(&batch.Events, key)
	}
	sizes, names := parcelSizes(&batch.Events)
	to, usual, room := make([]uint32, len(sizes)), p.placement.PartitionOf(p.now.UnixNano(), p.hash), p.limit-parcelHead-names
	var partitions []int32 // of each part
	var filled []int
	open := map[int32]uint32{}
	for row, size := range sizes {
		partition := usual
		if size > room {
			return false
		} else if ids != nil && ids[row] != (dedupe.ID{}) {
			partition = p.placement.PartitionOf(batch.Times[row], ids[row].High)
		}
		part, found := open[partition]
		if !found || filled[part]+size > room {
			part, partitions, filled = uint32(len(filled)), append(partitions, partition), append(filled, 0)
			open[partition] = part
		}
		to[row], filled[part] = part, filled[part]+size
	}
	for part, events := range batch.Deal(to, len(filled)) {
		key := ""
		if p.key != "" { // it names the rows, so a retry that is cut otherwise can repeat some but lose none
			key = fmt.Sprintf("%s%d+%d", p.key, p.rows, len(events.Times))
		}
		p.rows += len(events.Times)
		p.parcels = append(p.parcels, Parcel{partitions[part], appendParcel(make([]byte, 0, filled[part]+names+parcelHead), table, key, events)})
	}
	return true
}
