package archive_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/varve-db/varve/internal/node/nodetest"
	"github.com/varve-db/varve/internal/schema"
)

func BenchmarkArchive(b *testing.B) {
	const events = 100_000
	var text strings.Builder
	for i := range events {
		fmt.Fprintf(&text, `{"timestamp":%d,"service":"s%d","level":"info","http":{"status":%d},"duration_ms":%d.5,"trace_id":"%032x","message":"served order %d"}`+"\n",
			1781524800000+i, i%12, 200+i%3, i%900, i*2654435761, i)
	}
	var writing, copying time.Duration
	for b.Loop() {
		server := nodetest.Start(b, b.TempDir(), nodetest.Config(b))
		server.Send("t", text.String())
		server.Query("ALTER TABLE t SET (archive = on)")
		started := time.Now()
		if err := server.Worker.Archive(b.Context(), schema.DefaultTenant, 1); err != nil {
			b.Fatal(err)
		}
		writing, started = writing+time.Since(started), time.Now()
		server.Query("COPY back FROM ARCHIVE t")
		copying += time.Since(started)
		server.Stop()
	}
	b.ReportMetric(float64(events*b.N)/writing.Seconds(), "archived/s")
	b.ReportMetric(float64(events*b.N)/copying.Seconds(), "copied/s")
}
