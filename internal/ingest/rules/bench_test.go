//go:build unix

package rules_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/varve-db/varve/internal/node/nodetest"
)

// tenRules takes a table, and the conditions that say how much is excluded and how much is sampled.
const tenRules = `
	CREATE RULE errors ON %[1]s WHERE level IN ('error', 'fatal') OR http.status >= 500 DO KEEP;
	CREATE RULE slow ON %[1]s WHERE duration_ms > 2000 DO KEEP;
	CREATE RULE audit ON %[1]s WHERE service = 'audit' DO ROUTE TO %[1]s_audit;
	CREATE RULE probes ON %[1]s WHERE http.route LIKE '%%/status' AND http.method = 'GET' AND %[2]s DO EXCLUDE;
	CREATE RULE debug ON %[1]s WHERE level = 'debug' AND %[2]s DO EXCLUDE;
	CREATE RULE chatter ON %[1]s WHERE search(message, 'connection broken') OR message ~ 'heartbeat \d+ missed' DO EXCLUDE;
	CREATE RULE gateway ON %[1]s WHERE %[3]s AND http.status < 400 DO SAMPLE 1/10;
	CREATE RULE keys ON %[1]s DO REDACT password, http.headers.authorization, attrs.cache_key, attrs.session_key;
	CREATE RULE emails ON %[1]s DO REDACT * MATCHING '[\w.+-]+@[\w-]+\.[\w.]+';
	CREATE RULE cards ON %[1]s DO REDACT message MATCHING '\y\d{4}[ -]\d{4}[ -]\d{4}[ -](\d{4})\y' WITH '****\1';
	ALTER TABLE %[1]s SET (daily_quota = '100 TB')`

// fleetLogs returns events of the shape that bench/genlogs makes; or its own, from the file that VARVE_BENCH_LOGS names.
func fleetLogs(b *testing.B, n int) []string {
	if path := os.Getenv("VARVE_BENCH_LOGS"); path != "" {
		data, err := os.ReadFile(path)
		if err != nil {
			b.Fatal(err)
		}
		return slices.Collect(strings.Lines(string(data)))[:n]
	}
	r := rand.New(rand.NewPCG(1, 2))
	skewed := func(n int) int { return int(float64(n) * r.Float64() * r.Float64() * r.Float64()) }
	messages := []string{
		"Received block blk_%d of size %d from /10.251.%d.14", "Finished task %d.0 in stage %d.0 (TID %d). 2087 bytes result sent to driver",
		"Accepted socket connection from /10.10.%[3]d.11:%[2]d for session 0x%[1]x", "Served order %d from the cache in %d ms, with %d items left to reserve in the warehouse",
	}
	lines := make([]string, n)
	for i := range lines {
		number := skewed(40)
		service := map[int]string{0: "gateway", 24: "audit"}[number]
		if service == "" {
			service = fmt.Sprint("service", number)
		}
		message := fmt.Sprintf(messages[r.IntN(len(messages))], r.Int64N(1e12), r.IntN(1e5), r.IntN(250))
		if r.IntN(100) == 0 {
			message += []string{" for ann@example.com", " with 4111 1111 1111 1234", ": connection broken"}[r.IntN(3)]
		}
		level := []string{"debug", "warn", "error", "info"}[len(slices.DeleteFunc([]int{12, 19, 22}, func(share int) bool { return share > i*37%100 }))]
		attribute := func(k int) int { return 7*number + 3*k + r.IntN(3) }
		lines[i] = fmt.Sprintf(`{"timestamp":"%s","service":"%s","host":"%[2]s-%x","region":"eu-west-%d","level":"%s","message":"%s","trace_id":"%032x",`+
			`"http":{"method":"%s","route":"/api/v1/items%d%s","status":%d},"duration_ms":%.3f,"bytes":%d,"user_id":%d,"attrs":{"n%d":%d,"s%d":"v%d","%s":"v%d"}}`+"\n",
			time.Date(2026, 12, 1, 0, 0, 0, i*1e6, time.UTC).Format("2006-01-02T15:04:05.000000Z"), service, 1e9+r.IntN(10), r.IntN(3), level, message, uint64(i/5+1)*0x9e3779b97f4a7c15,
			[]string{"GET", "POST", "PUT"}[skewed(4)%3], r.IntN(20), []string{"", "/:id", "/search", "/batch", "/export", "/count", "/recent", "/:id/status"}[r.IntN(8)],
			[]int{200, 201, 304, 404, 500}[skewed(5)], 40*r.ExpFloat64(), r.IntN(1e4), r.IntN(1e6), attribute(0), r.IntN(1000), attribute(1), r.IntN(50),
			[]string{fmt.Sprint("k", attribute(2)), "cache_key"}[skewed(2)*r.IntN(2)], r.IntN(1e5))
	}
	return lines
}

func processorTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		b.Fatal(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// BenchmarkRules sends the same requests, in turn, to a table without rules and to one with ten and a quota.
// It gives the speed of the second as a share of the first's, by the clock and by the processor time that they take.
func BenchmarkRules(b *testing.B) {
	for _, events := range []int{1000, 20000} {
		body := strings.Join(fleetLogs(b, events), "")
		for _, variant := range []struct{ name, noisy, sampled string }{
			{"most-kept", `service = 'audit' OR user_id % 20 = 0`, `service = 'gateway' AND http.method = 'PUT'`},
			{"third-excluded", `region <> 'test'`, `service = 'gateway' AND user_id % 4 > 0`},
		} {
			b.Run(fmt.Sprint(variant.name, "/", events), func(b *testing.B) {
				config := nodetest.Config(b)
				config.MaxBacklog = 1 << 30
				s := nodetest.Start(b, b.TempDir(), config)
				s.Query(`CREATE TABLE plain (); CREATE TABLE ruled ();` + fmt.Sprintf(tenRules, "ruled", "("+variant.noisy+")", variant.sampled))
				var times [2][]time.Duration
				var used [2]time.Duration
				var dropped int
				for b.Loop() {
					for i, table := range []string{"plain", "ruled"} {
						started, before := time.Now(), processorTime(b)
						dropped = s.Send(table, body).Dropped
						times[i], used[i] = append(times[i], time.Since(started)), used[i]+processorTime(b)-before
					}
				}
				median := func(all []time.Duration) float64 { return slices.Sorted(slices.Values(all))[len(all)/2].Seconds() }
				b.ReportMetric(float64(events)/median(times[1]), "events/s")
				b.ReportMetric(100*median(times[0])/median(times[1]), "speed%")
				b.ReportMetric(100*used[0].Seconds()/used[1].Seconds(), "cpu-speed%")
				b.ReportMetric(100*float64(dropped)/float64(events), "dropped%")
			})
		}
	}
}
