//go:build integration

package integration

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

func TestDuckDBCountsTheArchive(t *testing.T) {
	dir := t.TempDir()
	server := startVarve(t, "--archive", dir, "--fragment-rows=2000")
	sql := func(text string) string {
		return output(t, dir, "bin/varve", "sql", "--url=http://"+server.HTTP, "--format=csv", text)
	}
	sql(`CREATE TABLE logs () WITH (archive = on); CREATE RULE quiet ON logs WHERE level = 'debug' DO EXCLUDE;
		CREATE RULE thin ON logs WHERE level = 'info' DO SAMPLE 1/10; CREATE RULE secrets ON logs DO REDACT password`)
	// Three days of 3,000 events. The later requests have further fields, and a status that is not a number.
	for request, more := range []string{`"http":{"status":200}`, `"http":{"status":"none"},"date":"mine"`, `"http":{"status":500},"tags":["a"],"Level":1`} {
		var events strings.Builder
		for i := 3000 * request; i < 3000*(request+1); i++ {
			at := time.Date(2026, 6, 14+i%3, 0, 0, i, 1000, time.UTC)
			fmt.Fprintf(&events, "{\"timestamp\":%q,\"i\":%d,\"level\":%q,\"password\":\"hunter2\",%s}\n", at.Format(time.RFC3339Nano), i, []string{"debug", "info", "error"}[i/3%3], more)
		}
		if server.send(t, "logs", events.String()); request < 2 {
			sql("VACUUM")
		}
	}
	stored := strings.Fields(sql("SELECT count(*) FROM logs"))[1]
	sql("DROP TABLE logs")

	got := duckDB(t, dir, `CREATE VIEW a AS FROM read_parquet('default/logs/*/*.parquet', hive_partitioning = true, union_by_name = true);
		SELECT count(*), count(DISTINCT i), sum(i), count(*) FILTER (_rule IS NULL), count(*) FILTER (_rule = 'quiet'), count(_weight), max(password) FROM a;
		SELECT date, count(*), bool_and(timestamp::date = date) FROM a GROUP BY 1 ORDER BY 1;
		SELECT count(*) FILTER (level = 'info'), count(*) FILTER ("http.status" = '500'), count(_rest ->> 'date'), count(tags ->> 0), min(timestamp) FROM a`)
	want := "9000|9000|40495500|" + stored + "|3000|0|[REDACTED]\n2026-06-14|3000|true\n2026-06-15|3000|true\n2026-06-16|3000|true\n" +
		"3000|3000|3000|3000|2026-06-14 00:00:00.000001+00\n"
	if got != want {
		t.Errorf("DuckDB has\n%swant\n%s", got, want)
	}
}
