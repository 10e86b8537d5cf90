package syslog_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/ingest"
	"github.com/varve-db/varve/internal/node"
	"github.com/varve-db/varve/internal/node/nodetest"
	"github.com/varve-db/varve/internal/server/syslog"
)

// A rig is a listener in front of a node, whose writer can be made busy.
type rig struct {
	*nodetest.Server
	t        *testing.T
	busy     atomic.Bool
	sockets  syslog.Sockets
	registry *prometheus.Registry
	stop     func()
}

func (r *rig) Write(ctx context.Context, req ingest.Request) (*ingest.Reply, error) {
	if r.busy.Load() {
		return nil, fault.Unavailable.New("busy", "try again")
	}
	return r.Writer.Write(ctx, req)
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func start(t *testing.T, grace time.Duration, change func(*syslog.Settings, *node.Config)) *rig {
	settings := syslog.Settings{SyslogTable: "logs", SyslogTimezone: "+02:00", MaxSyslogSize: 256 << 10, MaxSyslogConnections: 8}
	config := nodetest.Config(t)
	config.Now = func() time.Time { return time.Date(2026, 2, 1, 0, 0, 0, 0, time.UTC) }
	if change != nil {
		change(&settings, &config)
	}
	r := &rig{Server: nodetest.Start(t, t.TempDir(), config), t: t, registry: prometheus.NewRegistry()}
	r.sockets = syslog.Sockets{Streams: must(net.Listen("tcp", "127.0.0.1:0")), Packets: must(net.ListenPacket("udp", "127.0.0.1:0"))}
	must(r.Access.Refresh(t.Context())) // as serve does, since a datagram does not wait for that
	server := syslog.New(r.sockets, settings, r, r.Access, config.Log, config.Now)
	r.registry.MustRegister(server)
	ctx, cancel := context.WithCancel(context.Background())
	served := make(chan error, 1)
	go func() { served <- server.Serve(ctx, grace) }()
	r.stop = sync.OnceFunc(func() {
		if cancel(); <-served != nil {
			t.Error("the listener failed")
		}
	})
	t.Cleanup(r.stop)
	return r
}

func (r *rig) send(network, text string) net.Conn {
	address := r.sockets.Streams.Addr()
	if network == "udp" {
		address = r.sockets.Packets.LocalAddr()
	}
	conn := must(net.Dial(network, address.String()))
	r.t.Cleanup(func() { _ = conn.Close() })
	must(io.WriteString(conn, text))
	return conn
}

// metric adds up the values under a name.
func (r *rig) metric(name string) (sum int) {
	for _, family := range must(r.registry.Gather()) {
		for _, m := range family.GetMetric() {
			if family.GetName() == "varve_syslog_"+name {
				sum += int(m.GetCounter().GetValue() + m.GetGauge().GetValue())
			}
		}
	}
	return sum
}

func (r *rig) await(name string, least int) {
	for r.metric(name) < least {
		time.Sleep(time.Millisecond)
	}
}

func TestWhatWasSentIsStoredAtShutdown(t *testing.T) {
	r := start(t, time.Minute, nil)
	r.send("udp", "<11>Jan 31 15:04:05 web1 shop[7]: a caf\xe9\n")
	r.send("tcp", "<14>shop: b\n44 <14>1 2026-01-31T15:04:05Z web2 db - - - c\nd"+"e is not syslog\n<14>f is unfini")
	r.stop()
	r.Expect("SELECT message, timestamp, host, service, level, _error IS NOT NULL FROM logs ORDER BY 1", `["a café","2026-01-31T13:04:05Z","web1","shop","error",false]
["b","2026-02-01T00:00:00Z","127.0.0.1","shop","info",false]
["c\nd","2026-01-31T15:04:05Z","web2","db","info",false]
["e is not syslog","2026-02-01T00:00:00Z","127.0.0.1",null,null,true]
["f is unfini","2026-02-01T00:00:00Z","127.0.0.1",null,"info",true]`)
}

func TestABusyWriterHoldsUpStreamsAndDropsDatagrams(t *testing.T) {
	const n = 100 // of 100 kB: more than two batches
	r := start(t, time.Minute, nil)
	r.busy.Store(true)
	conn, sent := r.send("tcp", "<14>first\n"), make(chan error)
	r.await("retries_total", 1)
	go func() {
		_, err := io.WriteString(conn, strings.Repeat("<14>"+strings.Repeat("x", 100_000)+"\n", n))
		sent <- err
	}()
	r.await("messages_total", 44) // the first, a full batch, and one that waits for room
	r.send("udp", "<14>datagram")
	r.await("dropped_total", 1)
	if got := r.metric("messages_total"); got != 45 {
		t.Errorf("%d messages were read while there was room for 43", got)
	}
	r.busy.Store(false)
	if err := <-sent; err != nil {
		t.Fatal(err)
	}
	r.await("messages_total", n+2)
	r.stop()
	r.Expect("SELECT count(*), sum(length(message)) FROM logs", fmt.Sprintf("[%d,%d]", n+1, n*100_000+len("first")))
}

func TestShutdownCountsWhatItCannotStore(t *testing.T) {
	r := start(t, 10*time.Millisecond, nil)
	r.busy.Store(true)
	r.send("tcp", "<14>a\n<14>b\n")
	r.await("messages_total", 2)
	if r.stop(); r.metric("dropped_total") != 2 {
		t.Errorf("%d were counted as dropped, want 2", r.metric("dropped_total"))
	}
}

func TestOneMessageOverALimitTakesNoOtherWithIt(t *testing.T) {
	r := start(t, time.Minute, func(s *syslog.Settings, c *node.Config) { s.MaxSyslogSize, c.MaxEventSize = 50, 40 })
	r.send("tcp", "<14>a\n<14>b\n<14>"+strings.Repeat("x", 100)+"\n<14>c\n")
	r.await("messages_total", 4)
	r.stop()
	r.Expect("SELECT count(*), max(message) FROM logs", `[3,"c"]`)
	if cut, dropped := r.metric("cut_messages_total"), r.metric("dropped_total"); cut != 1 || dropped != 1 {
		t.Errorf("%d were cut and %d dropped, want 1 and 1", cut, dropped)
	}
}

func TestRefusedConnections(t *testing.T) {
	r := start(t, time.Minute, func(s *syslog.Settings, _ *node.Config) { s.MaxSyslogConnections = 1 })
	closed := func(conn net.Conn) { _, _ = io.Copy(io.Discard, conn) }
	closed(r.send("tcp", "POST / HTTP/1.1\r\nHost: a\r\n\r\n<14>forged\n"))
	closed(r.send("tcp", "\x16\x03\x01\x02\x00\x01"))
	r.send("tcp", "<14>kept\n")
	r.await("messages_total", 1)
	closed(r.send("tcp", ""))
	r.stop()
	r.Expect("SELECT message FROM logs", `["kept"]`)
	if got := r.metric("refused_connections_total"); got != 3 {
		t.Errorf("%d were refused, want 3", got)
	}
}

func TestRulesApply(t *testing.T) {
	r := start(t, time.Minute, nil)
	r.Query(`CREATE TABLE logs (); CREATE RULE quiet ON logs WHERE level = 'debug' DO EXCLUDE;
		CREATE RULE audit ON logs WHERE service = 'sshd' DO ROUTE TO audit; CREATE RULE secrets ON logs DO REDACT password`)
	r.send("udp", "<15>shop: a password=hunter2")
	r.send("tcp", "<14>shop: b password=hunter2\n<14>sshd: c\n")
	r.await("messages_total", 3)
	r.stop()
	r.Expect("SELECT message FROM logs", `["b password=[REDACTED]"]`)
	r.Expect("SELECT message, _rule FROM logs$excluded", `["a password=[REDACTED]","quiet"]`)
	r.Expect("SELECT message FROM audit", `["c"]`)
}
