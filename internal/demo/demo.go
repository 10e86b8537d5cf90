// Package demo fills two tables with the generated logs and spans of an online shop, with an incident to find in them.
package demo

import (
	"bytes"
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"time"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/ingest"
	"github.com/varve-db/varve/internal/schema"
)

// The demo's tables.
const (
	Table     = "logs"
	SpanTable = "spans"
)

// keyPrefix starts the keys of the history's batches, which mark the tables as the demo's own.
const keyPrefix = ingest.LoadKeyPrefix + "demo:"

// A Step is one query of the tour.
type Step struct{ Question, SQL string }

// Tour returns queries that lead to the cause of the incident.
func Tour() []Step {
	return []Step{
		{"When did errors spike?",
			"SELECT time_bucket('30 minutes', timestamp) AS time, count(*) AS errors FROM logs WHERE level = 'error' GROUP BY 1 ORDER BY 2 DESC LIMIT 5"},
		{"Where?",
			"SELECT service, region, version, count(*) AS errors FROM logs WHERE level = 'error' GROUP BY 1, 2, 3 ORDER BY 4 DESC LIMIT 5"},
		{"Why?",
			"SELECT timestamp, message FROM logs WHERE version = '" + badVersion + "' AND search(message, 'pool') ORDER BY 1 LIMIT 5"},
	}
}

// A Demo writes to one node.
type Demo struct {
	writer *ingest.Writer
	now    func() time.Time
	shop   shop
	until  time.Time
}

// Start writes a day of history, unless an earlier demo has. It refuses a table that holds other data.
func Start(ctx context.Context, storage *catalog.Storage, writer *ingest.Writer, now func() time.Time) (*Demo, error) {
	d := &Demo{writer: writer, now: now, until: now()}
	d.shop = shop{rand.New(rand.NewPCG(uint64(d.until.UnixNano()), 0)), d.until.Add(-incidentAgo).Truncate(time.Second)}
	if last, err := storage.Catalog.LastKey(ctx, schema.DefaultTenant, Table, keyPrefix); err != nil || last != "" {
		return d, err
	}
	tables, err := storage.Catalog.Tables(ctx, schema.DefaultTenant, math.MaxInt64)
	for _, name := range []string{Table, SpanTable} {
		if _, exists := catalog.Find(tables, name, 0); exists {
			return nil, fault.Invalid.New("table_exists", "the folder has a table %s, which the demo would add to; run the demo without --data", name)
		}
	}
	for hours := 24; hours > 0 && err == nil; hours-- {
		from := d.until.Add(-time.Duration(hours) * time.Hour)
		err = d.write(ctx, from, from.Add(time.Hour), fmt.Sprint(keyPrefix, hours))
	}
	return d, err
}

// Trickle writes the logs and spans of each second as it passes, until ctx ends or a write fails for good.
func (d *Demo) Trickle(ctx context.Context) error {
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(time.Second):
		}
		from := d.until
		d.until = d.now()
		if err := d.write(ctx, from, d.until, ""); err != nil && ctx.Err() == nil && !fault.Is(err, fault.Unavailable) {
			return err
		}
	}
}

func (d *Demo) write(ctx context.Context, from, to time.Time, key string) error {
	written := d.shop.between(from, to)
	if err := d.send(ctx, Table, ndjson(written.logs), key); err != nil {
		return err
	}
	return d.send(ctx, SpanTable, ndjson(written.spans), key)
}

func (d *Demo) send(ctx context.Context, table string, data []byte, key string) error {
	_, err := d.writer.Write(ctx, ingest.Request{Tenant: schema.DefaultTenant, Table: table, Body: bytes.NewReader(data), Size: int64(len(data)), Key: key})
	return err
}
