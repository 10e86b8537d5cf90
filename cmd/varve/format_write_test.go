package main

import (
	"context"
	"crypto/md5"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/varve-db/varve/internal/access"
	"github.com/varve-db/varve/internal/ingest"
	"github.com/varve-db/varve/internal/ingest/shard"
	"github.com/varve-db/varve/internal/node"
	"github.com/varve-db/varve/internal/node/nodetest"
	"github.com/varve-db/varve/internal/node/nodetest/stored"
	"github.com/varve-db/varve/internal/schema"
)

// This file writes the folder of the latest format, with -write-format. See testdata/README.md.

// storedBatches are the events of the stored folders. They bring out every layout, type and encoding.
func storedBatches() (batches []string) {
	var body strings.Builder
	words := strings.Fields("alpha bravo charlie delta echo foxtrot golf hotel india juliett kilo")
	for i := range uint64(9000) {
		noise := i * 0x9e3779b97f4a7c15
		noise ^= noise >> 29
		fmt.Fprintf(&body, `{"timestamp":%d,"n":%d,"service":"s%d","status":%d,"ms":%d.%d,"cents":%d,"hour":%d,"message":"%s"`,
			1_770_000_000_000+i*40+noise%7, i, i%2, []int{200, 404, 200, 50000}[noise%4], noise%500, noise%10, noise%64*100, i/500*7919%97,
			fmt.Sprintf([]string{"request %d was served by the worker 0x%x", "the job %d has failed with the code %d"}[i%2], noise%1000, noise%37))
		if i%20 == 0 {
			fmt.Fprintf(&body, `,"trace_id":"%x","id":"%016x","ratio":%v,"ok":%v,"tags":[%d],"note":"%s\n%s %d"`, md5.Sum(fmt.Append(nil, i)), noise, math.Sqrt(float64(i)), i%3 == 0, i, words[noise%11], words[i%11], i)
		}
		if i < 2200 {
			fmt.Fprintf(&body, `,"rare%d":%d`, i%1100, i)
		}
		body.WriteString("}\n")
	}
	all := strings.SplitAfter(body.String(), "\n")
	return []string{
		strings.Join(all[:4000], ""), strings.Join(all[4000:8000], ""), strings.Join(all[8000:8990], ""),
		strings.Join(all[8990:], "") + `{"timestamp":0,"n":-1,"status":"none"}`,
	}
}

// storedDefinitions make a declared table with every type and a dropped column, a view, a pinned field, and a sketch on each kind of scale.
const storedDefinitions = `
	CREATE TABLE d (timestamp timestamptz, gone text, b boolean, s smallint NOT NULL DEFAULT 7, i integer, n bigint, r real, f double precision, m numeric(12,3),
		v varchar(9) DEFAULT 'it''s', j jsonb, day date, wall timestamp(3), made timestamptz DEFAULT now(), span interval, lat sketch) WITH (sort_by = 'v');
	INSERT INTO d SELECT timestamp, 'x', ok, n, -n, n << 40, ms, ratio, ms, service, tags, timestamp, timestamp, timestamp, n * interval '1 mon 1 day 1 ms',
		sketch(ms - 250) OVER (ORDER BY n) FROM t WHERE n BETWEEN 0 AND 40;
	ALTER TABLE d DROP gone, ADD gone text; ALTER TABLE d RENAME i TO negative;
	CREATE VIEW v (key) AS SELECT v, sum(m) FROM d GROUP BY 1;
	CREATE TABLE e (); ALTER TABLE e ALTER code TYPE bigint;
	INSERT INTO e (ts, code, lat) VALUES (1770000000, '7'::text, '{"$ddsketch":{"zeros":0.5,"scales":[{"gamma":1.1,"offset":2,"interpolation":"cubic","positive":{"9":2}}]}}'::jsonb)`

// storedAggregates make an aggregate table with each function and kind of key, versions within its history, an index, and views.
const storedAggregates = `
	CREATE TABLE a (day date, k text, x numeric, n bigint, m numeric(9,2), low float8, note text, users hll, PRIMARY KEY (day, k, x))
		WITH (aggregate = 'sum(n), sum(m), min(low), last(note), hll_merge(users)', history = '50 years');
	CREATE INDEX i ON a (x); CREATE MATERIALIZED VIEW by_key AS SELECT k, sum(n) FROM a GROUP BY 1;
	CREATE MATERIALIZED VIEW hourly AS SELECT status, time_bucket('1 hour', timestamp) AS hour, avg(cents), approx_count_distinct(n), approx_percentile(ms, 0.5) FROM t GROUP BY 1, 2;
	CREATE MATERIALIZED VIEW latency AS SELECT service, sketch(ms) AS ms FROM t GROUP BY 1`

const storedUpdate = "INSERT INTO a SELECT timestamp, service, n % 40 - 20.5, n, ms, ms, 'round ' || $1, n + $1::int FROM t WHERE n BETWEEN 0 AND 99"

// storedPolicies make a table with every setting and kind of rule, and one that has lost rows to retention and to DELETE.
const storedPolicies = `
	CREATE TABLE logs () WITH (dedupe_key = id, dedupe_window = '1 year', archive = on, daily_quota = '1000 events',
		retention = '95 years', retention_size = '1 GB', downsample = '1/10 after 90 years');
	ALTER TABLE logs ALTER COLUMN message SET (retention = '90 years');
	CREATE RULE vip ON logs WHERE who = 'vip' DO KEEP; CREATE RULE noise ON logs WHERE level = 'debug' DO EXCLUDE;
	CREATE RULE thin ON logs WHERE level = 'trace' DO SAMPLE 1/2 BY id; CREATE RULE audit ON logs WHERE search(message, 'login') DO ROUTE TO audit;
	CREATE RULE cards ON logs DO REDACT card MATCHING '\d+(\d{4})' WITH '*\1'; CREATE RULE secrets ON logs DO REDACT password WITH NULL;
	CREATE TABLE old (); INSERT INTO old (timestamp, n) VALUES ('1990-01-01', 1), ('2020-01-01', 2), ('2021-01-01', 3);
	ALTER TABLE old SET (retention = '95 years'); DELETE FROM old WHERE n = 2`

// storedLogs meets each rule, with the ids from a number on.
const storedLogs = `INSERT INTO logs (timestamp, id, who, level, message, card, password) SELECT to_timestamp(1770000000 + i), i, CASE WHEN i %% 8 = 1 THEN 'vip' END, ` +
	`(ARRAY['info', 'debug', 'trace', 'trace'])[1 + i %% 4], CASE WHEN i %% 8 = 0 THEN 'login' ELSE 'line ' || i END, '41112222', 'x' FROM generate_series(%d, %[1]d + 15) i`

// storedBatch is the statement that has a receipt.
const storedBatch = "SET varve.batch_id = 'stored'; INSERT INTO d (timestamp, made, m) VALUES ('2026-01-01', NULL, 1.5)"

// storedHours rounds what comes of a power, whose last digit may depend on the processor.
const storedHours = "SELECT status, hour, avg, approx_count_distinct, round(1000 * approx_percentile) FROM hourly ORDER BY 1, 2"

var storedReads = []string{
	"SELECT name, kind FROM varve.tables ORDER BY 1", "SELECT * FROM gone",
	"SELECT _event FROM t ORDER BY n", "SELECT * FROM t WHERE n = 20", "SELECT count(*) FROM t WHERE _version = 1",
	"SELECT count(*) FROM t WHERE search(message, 'FAILED')", "SELECT n FROM t WHERE search(note, 'kilo') AND n < 900 ORDER BY 1",
	"SELECT n FROM t WHERE trace_id = md5('40')", "SELECT sum(rare1099), max(status) FROM t WHERE service = 's1'",
	"SELECT * FROM d ORDER BY 1", "SELECT * FROM v ORDER BY 1", "SELECT code + 1, lat, round(1000 * sketch_percentile(lat, 0.5)) FROM e",
	"SELECT * FROM a ORDER BY 1, 2, 3", "SET varve.version = 'early'; SELECT sum(n), sum(m), min(note), max(note) FROM a",
	"SELECT n, note FROM i WHERE x = -0.5", "SELECT * FROM by_key ORDER BY 1", storedHours,
	"SELECT service, sketch_count(ms), round(1000 * sketch_percentile(ms, 0.9)) FROM latency ORDER BY 1",
	"SELECT hll_count(hll_merge(users)) FROM (SELECT users FROM a UNION ALL SELECT 7::hll) more",
	"SELECT _event FROM logs ORDER BY timestamp, message", "SELECT id, _rule, card FROM logs$excluded ORDER BY 1", "SELECT _event FROM audit ORDER BY id", "SELECT n FROM old",
	"SELECT name, matched, dropped, redacted, definition FROM varve.rules WHERE table_name = 'logs' ORDER BY position, name",
	"SELECT table_name, policy, column_name, setting FROM varve.retention ORDER BY 1, 2, 3", "SELECT _event FROM buffered ORDER BY n",
}

var storedWrites = []string{
	"COPY back FROM ARCHIVE logs; SELECT count(*), md5(string_agg(_event::text, '' ORDER BY timestamp, message)) FROM back",
	"SELECT _event FROM buffered ORDER BY n", storedBatch + "; SELECT count(*) FROM d",
	fmt.Sprintf(storedLogs, 8) + "; SELECT id, message, card, field('password'), _weight FROM logs ORDER BY 1", "SELECT id FROM audit ORDER BY 1",
	"INSERT INTO d (m) VALUES (-1); SELECT s, m, v, made = timestamp FROM d WHERE m < 0",
	"INSERT INTO a VALUES ('2026-02-02', 's0', -0.5, 1000, 0.25, -1, 'later', 1); SELECT n, m, low, note FROM i WHERE x = -0.5", "SELECT * FROM by_key ORDER BY 1",
	"INSERT INTO t (timestamp, n, service, status, cents, ms) VALUES (to_timestamp(1770000000), 5, 's0', 200, 7, 1e6); " + storedHours,
}

func startIn2100(t *testing.T, dir string) *nodetest.Server {
	config := nodetest.Config(t)
	config.InlineSize, config.FragmentRows = 4<<10, 10_000
	config.Now = func() time.Time { return time.Date(2100, 1, 1, 0, 0, 0, 0, time.UTC) }
	return nodetest.Start(t, dir, config)
}

// A keptBuffer keeps the last parcel that it is given.
type keptBuffer struct{ parcel []byte }

func (*keptBuffer) Ready() bool    { return true }
func (*keptBuffer) MaxParcel() int { return 1 << 20 }

func (*keptBuffer) Placement(context.Context, string) (*shard.Placement, error) {
	return &shard.Placement{Spans: []shard.Span{{Partitions: []int32{0}}}}, nil
}

func (b *keptBuffer) Put(_ context.Context, _ string, parcels []ingest.Parcel) error {
	b.parcel = parcels[0].Data
	return nil
}

// parcelOf returns a parcel with a key and every type of value, whose events are numbered from n.
func parcelOf(t *testing.T, n int) []byte {
	s, buffer := startIn2100(t, t.TempDir()), new(keptBuffer)
	s.Writer.UseBuffer(buffer)
	events := fmt.Sprintf(`{"timestamp":1770000000,"n":%d,"text":"é","ok":true,"ms":0.5}
		{"timestamp":1770000001,"n":%d,"list":[1,{"a":2}],"lat":{"$ddsketch":{"scales":[{"gamma":1.1,"positive":{"9":2}}]}}}`, n, n+1)
	_, err := s.Writer.Write(t.Context(), ingest.Request{Tenant: schema.DefaultTenant, Table: "buffered", Body: strings.NewReader(events), Key: "k"})
	stored.Must(t, err)
	return buffer.parcel
}

// fill leaves fresh fragments, inline and stored, and with compact also compacted ones and an archive.
func fill(t *testing.T, dir string, compact bool) *nodetest.Server {
	s := startIn2100(t, dir)
	vacuum := func(table string) {
		if compact {
			s.Query("VACUUM " + table)
		}
	}
	for i, batch := range storedBatches() {
		if s.Send("t", batch); i == 1 {
			vacuum("t")
		}
	}
	s.Query(storedDefinitions)
	vacuum("d")
	s.Query(storedBatch)
	s.Query(storedAggregates)
	for round := range 4 {
		if s.Query(storedUpdate, "params", []int{round}); round == 1 {
			s.Query("CREATE VERSION early")
		} else if round == 2 {
			vacuum("a")
		}
	}
	s.Query(storedPolicies)
	s.Query(fmt.Sprintf(storedLogs, 0))
	vacuum("logs")
	stored.SendKeyed(t, s)
	stored.Deliver(t, s, 0, parcelOf(t, 1))
	s.Send("gone", "x")
	s.Query("DROP TABLE gone")

	var settings access.TenantSettings
	stored.Must(t, json.Unmarshal([]byte(`{"limits":{"ingest_rate":"1MiB"}}`), &settings))
	_, err := s.Access.CreateTenant(s.Operator(), stored.OtherTenant, settings)
	stored.Must(t, err)
	s.As(stored.OtherTenant, access.Admin).Send("t", `{"n":7}`)
	return s.As(schema.DefaultTenant, access.Operator)
}

func writeStored(t *testing.T, f stored.Format) {
	dir, backups := t.TempDir(), t.TempDir()
	s := fill(t, dir, true)
	revoked, err := s.Access.CreateToken(s.Operator(), access.TokenRequest{Tenant: schema.DefaultTenant, Scopes: access.Scopes{access.Admin}})
	stored.Must(t, err)
	stored.Must(t, s.Access.RevokeToken(s.Operator(), revoked.ID))
	tokens, _ := json.MarshalIndent(stored.Tokens{Operator: s.Token, Reader: s.As(stored.OtherTenant, access.Read).Token, Revoked: revoked.Secret}, "", "  ")
	run(t, "backup", backups, "--url", s.URL, "--token", s.Token)
	s.Checkpoint(t.Context())
	stored.Must(t, s.Storage.Catalog.Shrink(t.Context()))
	s.Stop()
	for _, empty := range []string{node.ReserveFile, "lock"} {
		stored.Must(t, os.Remove(filepath.Join(dir, empty)))
	}
	stored.Must(t, os.CopyFS(f.Path("folder"), os.DirFS(dir)))
	f.KeepWithoutFragments(t, backups, "backups")
	stored.Must(t, os.WriteFile(f.Path("tokens.json"), append(tokens, '\n'), 0o600))
	stored.Must(t, os.WriteFile(f.Path("parcel"), parcelOf(t, 3), 0o600))

	reference := fill(t, t.TempDir(), false)
	f.Record(t, reference, "reads.txt", storedReads)
	f.Resume(t, reference)
	f.Record(t, reference, "writes.txt", storedWrites)
}
