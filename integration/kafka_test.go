//go:build integration

package integration

import (
	"flag"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

var kafkaRecords = flag.Int("kafka-records", 1_000_000, "how many numbered records go through the faults")

// A kafkaRig is a broker and a cluster's services, in which one test has a catalog, a store and a consumer group of its own.
type kafkaRig struct {
	*broker
	services       *cluster
	catalog, store string
}

// TestKafka has subtests so that they share the servers. Those that break one run alone.
func TestKafka(t *testing.T) {
	t.Parallel()
	b, services := startBroker(t), startCluster(t)
	run := func(name string, alone bool, test func(*testing.T, kafkaRig)) {
		t.Run(name, func(t *testing.T) {
			rig := kafkaRig{b, services, services.ToCatalog.Via(newSchema(t, services.Postgres)), t.TempDir()}
			if !alone {
				t.Parallel()
			}
			test(t, rig)
		})
	}
	run("exactly_once", true, testExactlyOnce)
	run("outages", true, testBufferedOutages)
	run("router", false, testRouter)
	run("tenants", false, testBufferedTenants)
	run("incidents", false, testIncidents)
	run("records", false, testRecords)
	run("secure", false, testSecureBrokers)
	run("same_ids", false, testSameIDs)
}

func (r kafkaRig) node(t *testing.T, flags ...string) *process {
	t.Helper()
	return startProcess(t, append([]string{"--catalog", r.catalog, "--store", r.store, "--memory", "512MiB"}, flags...)...)
}

func groupOf(t *testing.T) string { return strings.ReplaceAll(t.Name(), "/", ".") }

func (r kafkaRig) writer(t *testing.T, flags ...string) *process {
	t.Helper()
	return r.node(t, append([]string{"--kafka-brokers", r.Address, "--kafka-group", groupOf(t), "--kafka-session-timeout", "2s"}, flags...)...)
}

func (s server) awaitMetric(t *testing.T, start string) {
	t.Helper()
	await(t, "the metric "+start, func() error {
		if _, metrics, err := s.get("/metrics"); err != nil || strings.Contains(metrics, "\n"+start) {
			return err
		}
		return fmt.Errorf("%s does not show it", s.HTTP)
	})
}

// awaitNoLag waits until the group's own offsets, which lag tools read, are at the ends of a topic.
func (r kafkaRig) awaitNoLag(t *testing.T, topic string) {
	t.Helper()
	await(t, "the group has no lag", func() error {
		ends, err := r.admin.ListEndOffsets(t.Context(), topic)
		if err != nil {
			return err
		}
		mirrored, err := r.admin.FetchOffsets(t.Context(), groupOf(t))
		ends.Each(func(end kadm.ListedOffset) {
			if at, _ := mirrored.Lookup(topic, end.Partition); err == nil && at.At != end.Offset {
				err = fmt.Errorf("it is at %d of %d in partition %d", at.At, end.Offset, end.Partition)
			}
		})
		return err
	})
}

func testExactlyOnce(t *testing.T, r kafkaRig) {
	const partitions = 6
	r.createTopic(t, "numbers", partitions)
	r.createTopic(t, "idle", 1) // with two topics, a writer that is behind pauses partitions
	start := func() *process {
		return r.writer(t, "--kafka-topic", "numbers=t", "--kafka-topic", "idle=t", "--roles", "writer")
	}
	asked := r.node(t, "--roles", "reader,worker")
	asked.ask(t, "CREATE TABLE t (); CREATE MATERIALIZED VIEW total AS SELECT kind, count(*) AS events FROM t GROUP BY 1")
	first, second, third := start(), start(), (*process)(nil)
	consuming := func(writers ...*process) {
		for _, w := range writers {
			w.awaitMetric(t, "varve_kafka_lag{")
		}
	}
	// Each fault strikes while records are flowing. All of those must then be stored before it is mended.
	faults := []struct {
		name         string
		strike, mend func()
	}{
		{"kill -9", first.Kill, func() { first.Restart(); consuming(first, second) }},
		{"SIGSTOP", second.Freeze, second.Thaw},
		{"a writer is added", func() { third = start() }, func() { consuming(first, second, third) }},
		{"a writer is removed", first.Stop, func() {}},
		{"the broker restarts", func() { r.stop(syscall.SIGTERM); r.start() }, func() {}},
		{"kill -9 of all writers", func() { second.Kill(); third.Kill(); first.Restart() }, func() {}},
	}
	consuming(first, second)
	for i, fault := range faults {
		from, to := i**kafkaRecords/len(faults), (i+1)**kafkaRecords/len(faults)
		struck := make(chan struct{})
		var producing sync.WaitGroup
		producing.Go(func() {
			for n := from; n < to && t.Context().Err() == nil; n++ {
				if n%1000 == 0 { // at a pace that leaves some for after the fault
					select {
					case <-struck:
					case <-time.After(time.Duration(5+100*(n-from)/(to-from)) * time.Millisecond):
					}
				}
				record := &kgo.Record{Topic: "numbers", Partition: int32(n % partitions), Value: fmt.Appendf(nil, `{"n":%d,"kind":"k%d"}`, n, n%3)}
				r.client.Produce(t.Context(), record, nil) // the count shows one that fails
			}
		})
		asked.awaitAnswer(t, fmt.Sprintf("SELECT count(*) > %d FROM t", from), "[[true]]")
		close(struck)
		fault.strike()
		producing.Wait()
		took := asked.awaitAnswer(t, fmt.Sprintf("SELECT count(*) >= %d FROM t", to), "[[true]]")
		t.Logf("%s: all stored after %v", fault.name, took.Round(10*time.Millisecond))
		fault.mend()
	}
	r.awaitNoLag(t, "numbers")
	n := *kafkaRecords
	for sql, want := range map[string]string{
		"SELECT count(n), count(DISTINCT n), min(n), max(n), count(*) FROM t":                             fmt.Sprint([][]int{{n, n, 0, n - 1, n}}),
		"SELECT sum(events) FROM total":                                                                   fmt.Sprint([][]int{{n}}),
		"SELECT count(*), sum(next_offset), sum(lag) FROM varve.kafka_partitions WHERE topic = 'numbers'": fmt.Sprint([][]int{{partitions, n, 0}}),
		"SELECT count(*) FROM information_schema.tables WHERE table_name = 'kafka_errors'":                "[[0]]",
	} {
		if err := expect(asked.server, sql, want); err != nil {
			t.Error(err)
		}
	}
}

func testRecords(t *testing.T, r kafkaRig) {
	for _, topic := range []string{"mixed", "pairs", "strict"} {
		r.createTopic(t, topic, 1)
	}
	setUp := r.node(t)
	setUp.ask(t, "CREATE TABLE declared (n bigint NOT NULL)")
	setUp.Stop()
	r.produce(t, "mixed", `{"n":1}`, `{"n":`, "", `[{"n":2},{"n":3}]`, strings.Repeat(`{"a":`, 200))
	r.produce(t, "pairs", "n=1 level=warn")
	r.produce(t, "strict", `{"n":1}`, `{"n":"many"}`, `{"n":2}`)
	w := r.writer(t, "--kafka-topic", "mixed=t", "--kafka-topic", "pairs=pairs?format=logfmt", "--kafka-topic", "strict=declared", "--kafka-topic", "late=late")

	transactional := r.connect(t, kgo.TransactionalID("records"))
	for _, outcome := range []kgo.TransactionEndTry{kgo.TryAbort, kgo.TryCommit, kgo.TryAbort} {
		if err := transactional.BeginTransaction(); err != nil {
			t.Fatal(err)
		}
		produceWith(t, transactional, "mixed", fmt.Sprintf(`{"n":4,"committed":%t}`, outcome))
		if err := transactional.EndTransaction(t.Context(), outcome); err != nil {
			t.Fatal(err)
		}
	}
	r.createTopic(t, "late", 1)
	r.produce(t, "late", `{"n":1}`)
	r.awaitNoLag(t, "mixed")
	w.awaitAnswer(t, "SELECT n, committed FROM t WHERE n > 0 ORDER BY n", "[[1 <nil>] [2 <nil>] [3 <nil>] [4 true]]")
	w.awaitAnswer(t, "SELECT _record, length(message) FROM t WHERE _error IS NOT NULL ORDER BY 1", "[[mixed/0/1 5] [mixed/0/4 1000]]")
	w.awaitAnswer(t, "SELECT n, level FROM pairs", "[[1 warn]]")
	w.awaitAnswer(t, "SELECT n FROM declared ORDER BY n", "[[1] [2]]")
	w.awaitAnswer(t, "SELECT kind, _record, message FROM kafka_errors", `[[unreadable strict/0/1 {"n":"many"}]]`)
	w.awaitAnswer(t, "SELECT n FROM late", "[[1]]")
	w.awaitMetric(t, `varve_kafka_unreadable_total{topic="mixed"} 2`)
}

func testIncidents(t *testing.T, r kafkaRig) {
	const topic, numbers = "fragile", "SELECT n FROM t ORDER BY n"
	r.createTopic(t, topic, 1)
	r.produce(t, topic, `{"n":0}`)
	w := r.writer(t, "--kafka-topic", topic+"=t")
	w.awaitAnswer(t, numbers, "[[0]]")
	w.Stop()

	r.produce(t, topic, `{"n":1}`, `{"n":2}`, `{"n":3}`)
	if _, err := r.admin.DeleteRecords(t.Context(), kadm.Offsets{topic: {0: {Topic: topic, At: 3}}}); err != nil {
		t.Fatal(err)
	}
	w.Restart()
	w.awaitAnswer(t, numbers, "[[0] [3]]")
	w.awaitMetric(t, `varve_kafka_lost_offsets_total{topic="fragile"} 2`)

	// The new topic is the longer, so the old offset would be valid in it.
	if _, err := r.admin.DeleteTopic(t.Context(), topic); err != nil {
		t.Fatal(err)
	}
	r.createTopic(t, topic, 1)
	r.produce(t, topic, `{"n":10}`, `{"n":11}`, `{"n":12}`, `{"n":13}`, `{"n":14}`)
	w.awaitAnswer(t, numbers, "[[0] [3] [10] [11] [12] [13] [14]]")
	w.awaitAnswer(t, "SELECT kind, topic FROM kafka_errors ORDER BY timestamp", "[[offsets_dropped fragile] [topic_recreated fragile]]")
	w.awaitMetric(t, `varve_kafka_incidents_total{kind="topic_recreated",topic="fragile"} 1`)
	for _, line := range []string{`level=ERROR msg="Kafka dropped the offsets from 1 to 2`, `level=ERROR msg="the topic was deleted and created again`} {
		if !strings.Contains(w.Log(), line) {
			t.Errorf("the log lacks %s", line)
		}
	}
}

func testSecureBrokers(t *testing.T, r kafkaRig) {
	r.createTopic(t, "guarded", 1)
	start := func(mechanism, password string) *process {
		return r.node(t, "--kafka-brokers", r.Secure, "--kafka-group", groupOf(t), "--kafka-topic", "guarded=t",
			"--kafka-tls-ca", r.file("cert.pem"), "--kafka-tls-cert", r.file("cert.pem"), "--kafka-tls-key", r.file("key.pem"),
			"--kafka-sasl", mechanism, "--kafka-user", kafkaUser, "--kafka-password", password)
	}
	for i, mechanism := range []string{"plain", "scram-sha-256", "scram-sha-512"} {
		r.produce(t, "guarded", "{}")
		w := start(mechanism, kafkaPassword)
		w.awaitAnswer(t, "SELECT count(*) FROM t", fmt.Sprintf("[[%d]]", i+1))
		w.Stop()
	}
	w := start("plain", "mistyped-password")
	await(t, "a wrong password is reported", func() error {
		if !strings.Contains(w.Log(), "SASL_AUTHENTICATION_FAILED") {
			return fmt.Errorf("the log has only %s", w.Log())
		}
		return nil
	})
	if status, _, err := w.get("/readyz"); status != http.StatusOK || strings.Contains(w.Log(), "mistyped-password") {
		t.Errorf("the node is not ready (%d %v), or has logged the password", status, err)
	}
}
