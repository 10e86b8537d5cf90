package kafka_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/ingest"
	"github.com/varve-db/varve/internal/ingest/shard"
	"github.com/varve-db/varve/internal/intake"
	"github.com/varve-db/varve/internal/node"
	"github.com/varve-db/varve/internal/node/nodetest"
	"github.com/varve-db/varve/internal/schema"
)

const maxParcel = 64 << 10

// A held is a node whose buffer is in memory, and is stored only when the test says.
type held struct {
	*nodetest.Server
	t       *testing.T
	parcels chan ingest.Parcel
}

func startHeld(t *testing.T) held {
	n, err := node.Open(t.Context(), t.TempDir(), nodetest.Config(t))
	if err != nil {
		t.Fatal(err)
	}
	h := held{t: t, parcels: make(chan ingest.Parcel, 1000)}
	n.Writer.UseBuffer(h)
	h.Server = nodetest.Serve(t, n)
	return h
}

func (held) Ready() bool    { return true }
func (held) MaxParcel() int { return maxParcel }

func (held) Placement(context.Context, string) (*shard.Placement, error) {
	return &shard.Placement{Spans: []shard.Span{{Partitions: []int32{0, 1, 2}}}}, nil
}

func (h held) Put(_ context.Context, _ string, parcels []ingest.Parcel) error {
	for _, p := range parcels {
		if h.parcels <- p; len(p.Data) > maxParcel {
			h.t.Errorf("a parcel has %d bytes", len(p.Data))
		}
	}
	return nil
}

func (h held) take() (messages []intake.Message) {
	for len(h.parcels) > 0 {
		p := <-h.parcels
		messages = append(messages, intake.Message{Data: p.Data, Partition: p.Partition})
	}
	return messages
}

func (h held) deliver(messages ...intake.Message) error {
	_, err := h.Writer.Deliver(h.t.Context(), ingest.Delivery{Tenant: schema.DefaultTenant, Messages: messages})
	return err
}

func (h held) store() {
	h.t.Helper()
	if err := h.deliver(h.take()...); err != nil {
		h.t.Fatal(err)
	}
}

// varied returns events with values of every type, and with more names than get columns.
func varied(seed uint64, count int) string {
	random, values := rand.New(rand.NewPCG(seed, 1)), []string{"1", "-2.5", "true", `"text"`, `""`, `[1,{"a":2}]`, `{"in":"é"}`}
	var text strings.Builder
	for id := range count {
		fmt.Fprintf(&text, `{"id":"%d-%d","timestamp":%q`, seed, id, produced.Add(time.Duration(id)).Format(time.RFC3339Nano))
		fmt.Fprintf(&text, `,"common":%s,"rare%d":%s}`+"\n", values[random.IntN(len(values))], random.IntN(20*count), values[random.IntN(len(values))])
	}
	return text.String()
}

func TestBufferedEventsAreStoredAsOthersAre(t *testing.T) {
	t.Parallel()
	buffered, direct := startHeld(t), nodetest.Start(t, t.TempDir(), nodetest.Config(t))
	for _, s := range []*nodetest.Server{buffered.Server, direct} {
		s.Query("CREATE TABLE t () WITH (dedupe_key = id)")
		for seed, count := range []int{1, 3000, 40} {
			if reply := s.Send("t", varied(uint64(seed), count)); reply.Accepted != count {
				t.Errorf("the reply is %s", reply.Body)
			}
		}
		s.Send("t", varied(2, 50))
	}
	buffered.Expect("SELECT count(*) FROM t", "[0]")
	buffered.store()
	const sql = "SELECT timestamp, _event FROM t ORDER BY id"
	if got, want := buffered.Query(sql), direct.Query(sql); got.Lines() != want.Lines() || len(want.Rows) != 3051 {
		t.Errorf("%d buffered events differ from the %d others", len(got.Rows), len(want.Rows))
	}
}

func TestAnIDAlwaysGoesToOnePartition(t *testing.T) {
	t.Parallel()
	h := startHeld(t)
	h.Query("CREATE TABLE t () WITH (dedupe_key = id)")
	used := map[int32]bool{}
	for id := range 20 {
		h.Send("t", fmt.Sprintf(`{"id":%d}`, id))
		h.Send("t", fmt.Sprintf(`{"id":"%d","retry":true}`, id))
		both := h.take()
		if used[both[0].Partition] = true; both[0].Partition != both[1].Partition {
			t.Errorf("the id %d went to the partitions %d and %d", id, both[0].Partition, both[1].Partition)
		}
	}
	if len(used) != 3 {
		t.Errorf("the ids went only to %v", used)
	}
}

func TestABufferedRequestWithAKeyIsStoredOnce(t *testing.T) {
	t.Parallel()
	h := startHeld(t)
	send := func(table string) {
		h.Do(http.MethodPost, "/api/v1/tables/"+table+"/events", []byte(varied(1, 1500)), "Idempotency-Key", "k")
	}
	send("t")
	if parcels := h.take(); len(parcels) < 2 {
		t.Fatalf("the request went into %d parcels, and the test needs several", len(parcels))
	} else if err := h.deliver(parcels[0]); err != nil { // as when Kafka took only a part
		t.Fatal(err)
	}
	send("t")
	send("t")
	send("u")
	h.store()
	h.Expect("SELECT count(*), count(DISTINCT id), (SELECT count(*) FROM u) FROM t", "[1500,1500,1500]")
}

func TestWhatIsNotBuffered(t *testing.T) {
	t.Parallel()
	h := startHeld(t)
	h.Query("CREATE TABLE declared (n bigint)")
	for table, events := range map[string]string{"declared": `{"n":1}`, "large": `{"message":"` + strings.Repeat("x", maxParcel) + `"}`} {
		if reply := h.Send(table, events); reply.Version == 0 || len(h.parcels) > 0 {
			t.Errorf("%s: the reply is %s", table, reply.Body)
		}
		h.Expect("SELECT count(*) FROM "+table, "[1]")
	}
}

func TestBufferedEventsOutliveTheirTable(t *testing.T) {
	t.Parallel()
	h := startHeld(t)
	for _, table := range []string{"a", "b"} {
		h.Do(http.MethodPost, "/api/v1/tables/"+table+"/events", []byte(`{"n":1}`), "Idempotency-Key", "k")
		h.Query("CREATE TABLE " + table + " (other text)")
	}
	h.store()
	h.Expect("SELECT sum(n), count(DISTINCT _error) FROM kafka_errors", "[2,2]")
}

func TestDamagedParcels(t *testing.T) {
	t.Parallel()
	h := startHeld(t)
	h.Send("t", varied(1, 2))
	whole := h.take()[0].Data
	for length := range whole {
		if err := h.deliver(intake.Message{Data: whole[:length]}); !fault.Is(err, fault.Invalid) {
			t.Errorf("the first %d bytes give %v", length, err)
		}
	}
	newer := slices.Clone(whole)
	if newer[4]++; !fault.Is(h.deliver(intake.Message{Data: newer}), fault.Unavailable) {
		t.Error("a parcel of a later release is not waited for")
	}
}
