package kafka_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/varve-db/varve/internal/access"
	"github.com/varve-db/varve/internal/budget"
	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/node/nodetest"
	"github.com/varve-db/varve/internal/server/kafka"
)

func settingsFor(topics ...string) kafka.Settings {
	return kafka.Settings{
		Brokers: []string{"broker.invalid:9092"}, Topics: topics, // no test here makes a client
		Group: "varve", SessionTimeout: time.Minute, BufferPartitions: 1, MaxRecordSize: 1 << 20, PartitionRate: 1 << 20, PlacementWindow: time.Minute,
	}
}

func configFor(t *testing.T, s *nodetest.Server, topic string) kafka.Config {
	return kafka.Config{
		Settings: settingsFor(topic), Writer: s.Writer, Catalog: s.Storage.Catalog, Access: s.Access,
		Memory: 256 << 10, Log: slog.New(slog.NewTextHandler(t.Output(), nil)), Now: time.Now, // a commit has some 75 records
	}
}

func consumer(t *testing.T, s *nodetest.Server, topic string) *kafka.Server {
	t.Helper()
	server, err := kafka.New(t.Context(), configFor(t, s, topic))
	if err != nil {
		t.Fatal(err)
	}
	return server
}

var produced = time.Date(2026, 3, 1, 10, 0, 0, 0, time.UTC)

func logsOf(partitions int, values ...string) [][]*kgo.Record {
	logs := make([][]*kgo.Record, partitions)
	for i, value := range values {
		log := &logs[i%partitions]
		*log = append(*log, &kgo.Record{Value: []byte(value), Offset: int64(len(*log)), Timestamp: produced})
	}
	return logs
}

func numbered(count int, format string) (values []string) {
	for n := range count {
		values = append(values, fmt.Sprintf(format, n))
	}
	return values
}

func read(t *testing.T, server *kafka.Server, logs [][]*kgo.Record, fetched func() int) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	if err := server.Read(ctx, "topic", logs, fetched); err != nil {
		t.Error(err)
	}
}

func all() int { return 1 << 30 }

// Three writers each believe that all partitions are theirs, while commits fail before and after they are applied.
func TestZombiesAndFailuresStoreEachRecordOnce(t *testing.T) {
	t.Parallel()
	for name, create := range map[string]string{
		"events": "CREATE TABLE t ()", "deduplicated": "CREATE TABLE t () WITH (dedupe_key = n)", "declared": "CREATE TABLE t (n bigint)",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var failing atomic.Bool
			var commits atomic.Int64
			s := nodetest.StartApart(t, t.TempDir(), nodetest.Config(t), time.Now, func(operation string, call func() error) error {
				if operation != "commit" || !failing.Load() {
					return call()
				}
				// The writer repeats a commit three times, so it takes more in a row to fail one.
				switch broken := fault.Unavailable.New("busy", "the catalog is away"); commits.Add(1) / 4 % 6 {
				case 1:
					return broken
				case 4:
					return errors.Join(call(), broken)
				}
				return call()
			})
			s.Query(create)
			const count = 1500
			logs := logsOf(3, numbered(count, `{"n":%d}`)...)
			read(t, consumer(t, s, "topic=t"), make([][]*kgo.Record, len(logs)), all)
			failing.Store(true)
			var writers sync.WaitGroup
			for seed := range uint64(3) {
				random, server := rand.New(rand.NewPCG(seed, 1)), consumer(t, s, "topic=t")
				writers.Go(func() { read(t, server, logs, func() int { return random.IntN(60) }) })
			}
			writers.Wait()
			s.Expect("SELECT count(*), count(DISTINCT n), max(n) FROM t", fmt.Sprintf("[%d,%[1]d,%d]", count, count-1))
			if commits.Load() < 20 {
				t.Errorf("%d commits are too few to meet both kinds of failure", commits.Load())
			}
		})
	}
}

func TestRecordsAfterALongLineOfFullCommitsAreStored(t *testing.T) {
	t.Parallel()
	s := nodetest.StartApart(t, t.TempDir(), nodetest.Config(t), time.Now, func(_ string, call func() error) error {
		time.Sleep(60 * time.Millisecond) // so that the line outlasts its lingering, and never ends
		return call()
	})
	read(t, consumer(t, s, "topic=t"), logsOf(1, numbered(1001, `{"n":%d}`)...), all)
	s.Expect("SELECT count(*) FROM t", "[1001]")
}

// unconfirmed is a catalog whose commits are shown, and might be lost.
type unconfirmed struct{ catalog.Catalog }

func (unconfirmed) Confirm(context.Context, int64) error {
	return fault.Unavailable.New("catalog_unavailable", "no standby answers")
}

func TestRecordsAreNotSkippedForACommitThatMayBeLost(t *testing.T) {
	t.Parallel()
	s := nodetest.Start(t, t.TempDir(), nodetest.Config(t))
	config, logs := configFor(t, s, "topic=t"), logsOf(1, "{}")
	config.Catalog = unconfirmed{config.Catalog}
	late, err := kafka.New(t.Context(), config)
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	err = late.Read(ctx, "topic", logs, func() int {
		read(t, consumer(t, s, "topic=t"), logs, all)
		time.AfterFunc(300*time.Millisecond, cancel)
		return 1
	})
	if !errors.Is(err, context.Canceled) {
		t.Errorf("it has passed the record, with %v", err)
	}
}

func TestTheFirstRecordWithAnIDWins(t *testing.T) {
	t.Parallel()
	s := nodetest.Start(t, t.TempDir(), nodetest.Config(t))
	s.Query("CREATE TABLE t () WITH (dedupe_key = id)")
	read(t, consumer(t, s, "topic=t"), logsOf(1, append(numbered(100, `{"id":%d,"first":true}`), numbered(300, `{"id":%d}`)...)...), all)
	s.Expect("SELECT count(*), count(first) FROM t", "[300,100]")
}

func TestFormatsAndUnreadableRecords(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		create, options, sql, want string
		values                     []string
	}{
		{values: []string{`{"n":1}`, `{"n":2,"time":"2026-01-01T00:00:00Z"}`},
			sql: "SELECT timestamp FROM t ORDER BY n", want: `["2026-03-01T10:00:00Z"]` + "\n" + `["2026-01-01T00:00:00Z"]`},
		{options: "?columns=a,b&header=none", values: []string{"1,x", "2,y\n3,z"}, sql: "SELECT sum(a), max(b) FROM t", want: `[6,"z"]`},
		{options: "?columns=a,b", values: []string{"x,failed; retrying", "y,a|b"}, sql: "SELECT max(a), max(b) FROM t", want: `["y","failed; retrying"]`},
		{options: "?format=tsv&columns=a,b", values: []string{"x,1\ty,2"}, sql: "SELECT a, b FROM t", want: `["x,1","y,2"]`},
		{options: "?format=text", values: []string{"one", "two"}, sql: "SELECT max(message), count(*) FROM t", want: `["two",2]`},
		{options: "?format=otlp_logs", values: []string{"\xff\xfe\xfd"}, sql: "SELECT message, _record FROM t", want: `["//79","topic/0/0"]`},
		{values: []string{"\x1f\x8b\x08 cut short", `{"n":1}`}, sql: "SELECT count(_error), count(n) FROM t", want: "[1,1]"},
		{create: "CREATE TABLE t (n bigint)", values: append(numbered(200, `{"n":%d}`), `{"m":1}`, `{"n":200}`),
			sql: "SELECT (SELECT count(*) FROM t), _record, message FROM kafka_errors", want: `[201,"topic/0/200","{\"m\":1}"]`},
	} {
		s := nodetest.Start(t, t.TempDir(), nodetest.Config(t))
		if c.create != "" {
			s.Query(c.create)
		}
		read(t, consumer(t, s, "topic=t"+c.options), logsOf(1, c.values...), all)
		s.Expect(c.sql, c.want)
	}
}

func TestALogThatIsCutBackIsReported(t *testing.T) {
	t.Parallel()
	s := nodetest.Start(t, t.TempDir(), nodetest.Config(t))
	for _, length := range []int{5, 3, 4} {
		read(t, consumer(t, s, "topic=t"), logsOf(1, numbered(length, `{"n":%d}`)...), all)
	}
	s.Expect("SELECT kind, (SELECT count(*) FROM t) FROM kafka_errors", `["log_truncated",6]`)
}

func TestATopicIsHeldToItsTenant(t *testing.T) {
	t.Parallel()
	s := nodetest.Start(t, t.TempDir(), nodetest.Config(t))
	const topic = "topic=t?tenant=shop"
	if _, err := kafka.New(t.Context(), configFor(t, s, topic)); err == nil || !strings.Contains(err.Error(), `no tenant "shop"`) {
		t.Errorf("a tenant that does not exist gives %v", err)
	}
	var limited access.TenantSettings
	limited.Limits.IngestRate = new(budget.Size(1))
	if _, err := s.Access.CreateTenant(s.Operator(), "shop", limited); err != nil {
		t.Fatal(err)
	}
	values := numbered(2, `{"n":%d,"message":"`+strings.Repeat("x", 1000)+`"}`)
	read(t, consumer(t, s, topic), logsOf(1, values[0]), all)
	ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
	defer cancel()
	if err := consumer(t, s, topic).Read(ctx, "topic", logsOf(1, values...), all); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("a record that is over the rate gives %v", err)
	}
	s.As("shop", access.Read).Expect("SELECT n FROM t", "[0]")
}

func TestRecordsOfADeletedTenantWait(t *testing.T) {
	t.Parallel()
	s := nodetest.Start(t, t.TempDir(), nodetest.Config(t))
	shop := s.As("shop", access.Admin)
	server, logs := consumer(t, s, "topic=t?tenant=shop"), logsOf(1, `{"n":0}`, `{"n":1}`)
	read(t, server, [][]*kgo.Record{logs[0][:1]}, all)
	shop.Query("DROP TABLE t")
	if err := s.Access.DeleteTenant(s.Operator(), "shop"); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
	defer cancel()
	if err := server.Read(ctx, "topic", logs, all); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("a record of a tenant that is gone gives %v", err)
	}
}

func TestSettings(t *testing.T) {
	t.Parallel()
	topics := func(topics ...string) func(*kafka.Settings) { return func(s *kafka.Settings) { s.Topics = topics } }
	for want, change := range map[string]func(*kafka.Settings){
		"need --kafka-brokers":         func(s *kafka.Settings) { s.Brokers = nil },
		"such as localhost:9092":       func(s *kafka.Settings) { s.Brokers = []string{"broker.invalid"} },
		"needs a --kafka-topic":        topics(),
		"write TOPIC=TABLE":            topics("logs"),
		"is named twice":               topics("logs=a", "logs=b"),
		`no format "avro"`:             topics("logs=t?format=avro"),
		"strict does not apply":        topics("logs=t?strict=true"),
		"cannot name a tenant":         topics("logs=t?tenant=A"),
		"go together":                  func(s *kafka.Settings) { s.SASL, s.User = "plain", "u" },
		"is plain, scram-sha-256":      func(s *kafka.Settings) { s.SASL, s.User, s.Password = "gssapi", "u", "p" },
		"has no certificate":           func(s *kafka.Settings) { s.CA = "settings.go" },
		"--kafka-session-timeout must": func(s *kafka.Settings) { s.SessionTimeout = 0 },
	} {
		settings := settingsFor("logs=t")
		if change(&settings); !strings.Contains(fmt.Sprint(settings.Validate()), want) {
			t.Errorf("got %v, want %s", settings.Validate(), want)
		}
	}
}
