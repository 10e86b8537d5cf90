package archive_test

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

// The same events go to a table without rules, which then has them as they were sent.
func TestExcludedAndSampledEvents(t *testing.T) {
	r := start(t, day)
	r.Query(`CREATE TABLE t () WITH (archive = on, retention = '1 day', daily_quota = '100 events'); CREATE TABLE plain ();
		CREATE RULE quiet ON t WHERE level = 'debug' DO EXCLUDE; CREATE RULE thin ON t WHERE level = 'info' DO SAMPLE 1/4 BY i;
		CREATE RULE secrets ON t DO REDACT password; CREATE RULE secrets ON plain DO REDACT password`)
	var text strings.Builder
	for i := range 300 {
		more := []string{"", `,"_weight":3`, `,"_weight":2.5`, `,"_rule":"mine","__rule":1`, `,"_sampled":7`}[i%5]
		fmt.Fprintf(&text, "{\"timestamp\":%d,\"i\":%d,\"password\":\"hunter2\",\"level\":%q%s}\n",
			r.Now().Add(-time.Duration(i)*5*time.Minute).UnixNano()+1, i, []string{"debug", "info", "error"}[i%3], more)
	}
	r.Send("t", text.String())
	r.Send("plain", text.String())
	r.Expect("SELECT array_agg(DISTINCT _rule ORDER BY _rule) FROM t$excluded", `[["quiet","quota","retention","thin"]]`)
	r.Advance(time.Hour)
	r.Query("VACUUM")
	r.Expect("SELECT count(*) FROM t$excluded", "[0]")

	r.Query("CREATE TABLE back (); CREATE RULE nothing ON back DO EXCLUDE; COPY back FROM ARCHIVE t; COPY part FROM ARCHIVE t WHERE _rule = 'quiet'")
	r.Expect("SELECT _event FROM back ORDER BY i", r.Query("SELECT _event FROM plain ORDER BY i").Lines())
	r.Expect("SELECT count(*), max(level) FROM part", `[100,"debug"]`)
}
