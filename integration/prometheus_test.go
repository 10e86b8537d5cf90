//go:build integration

package integration

import (
	"bytes"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"
)

// The interval is also a scrape's time limit, and the test needs every scrape to succeed.
const prometheusConfig = `
global: {scrape_interval: 1s, external_labels: {cluster: test}}
scrape_configs:
  - job_name: shop
    static_configs: [{targets: ["%s"]}]
remote_write:
  - url: http://%s/api/v1/write
    queue_config: {batch_send_deadline: 100ms}
    metadata_config: {send_interval: 500ms}
`

func TestPrometheus(t *testing.T) {
	s, dir := startVarve(t), t.TempDir()
	var scrapes atomic.Int64
	target := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		n := scrapes.Add(1)
		page := fmt.Sprintf("# TYPE orders_total counter\norders_total{name=\"café\"} %d\nratio NaN\n", n)
		if n <= 2 {
			page += "brief 7\n"
		}
		_, _ = w.Write([]byte(page))
	}))
	defer target.Close()
	config := filepath.Join(dir, "prometheus.yml")
	if err := os.WriteFile(config, fmt.Appendf(nil, prometheusConfig, target.Listener.Addr(), s.HTTP), 0o644); err != nil {
		t.Fatal(err)
	}
	var log bytes.Buffer
	cmd := exec.Command(tool(t, ".tools/prometheus/bin/prometheus"), "--config.file", config, "--storage.tsdb.path", dir, "--web.listen-address", "127.0.0.1:0")
	cmd.Stderr = &log
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	defer func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait() // it reports the kill
		if t.Failed() || bytes.Contains(log.Bytes(), []byte("non-recoverable")) {
			t.Errorf("Prometheus logged:\n%s", &log)
		}
	}()

	// Prometheus takes five seconds to begin scraping.
	for _, c := range [][2]string{
		{`SELECT value, stale FROM metrics WHERE name = 'brief' ORDER BY timestamp`, "7 f; 7 f;  t"},
		{`SELECT value, job, cluster, attributes.name FROM metrics WHERE name = 'orders_total' ORDER BY timestamp LIMIT 1`, "1 shop test café"},
		{`SELECT count(*) >= 6, count(*) = max(value), count(DISTINCT series_id) FROM metrics WHERE name = 'orders_total'`, "t t 1"},
		{`SELECT value, stale FROM metrics WHERE name = 'ratio' ORDER BY timestamp LIMIT 1`, "NaN f"},
	} {
		for deadline := time.Now().Add(time.Minute); s.answer(t, c[0]) != c[1]; time.Sleep(200 * time.Millisecond) {
			if time.Now().After(deadline) {
				t.Fatalf("%s\n got %s\nwant %s", c[0], s.answer(t, c[0]), c[1])
			}
		}
	}
}
