package archive_test

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"
)

func TestWhatComesBackIsWhatWasSent(t *testing.T) {
	r := start(t, 0)
	r.Query("CREATE TABLE t () WITH (archive = on)")
	var wide []string
	for i := range 2500 {
		wide = append(wide, fmt.Sprintf(`"w%d":%d`, i, i))
	}
	for _, events := range []string{
		`{"timestamp":"2026-06-14T23:59:59.999999999Z","mixed":1,"n":9007199254740993,"level":"a","Level":"b","date":"today","":"empty name","e":""}
		{"timestamp":"2026-06-15T00:00:00.000000001Z","mixed":"1","n":0.5,"_rest":{"x":1},"_event":2,"_version":"v","_weight":2.5,"nul\u0000":"\u0000\n\"é\ud83d\ude00"}
		{"timestamp":"1969-12-31T23:59:59.5Z","mixed":true,"n":-0.0,"list":[1,{"a":"<&>"},null],"object":{},"big":123456789012345678901234567890,"f":1e300}
		{"timestamp":"2262-04-11T00:00:00Z","mixed":[1.10],"n":3,"f":5e-324,"list":"text","time":"kept","odd":{"$ddsketch":"no"}}
		{"timestamp":"1678-01-01T00:00:00Z","mixed":2.5,"sketch":{"$ddsketch":{"count":2,"sum":3,"min":1,"max":2,"scales":[{"gamma":1.02,"positive":{"1":1,"36":1}}]}}}
		{"twice":1,"twice":2,"timestamp":"never"}
		not JSON`,
		"{" + strings.Join(wide, ",") + "}",
	} {
		r.Send("t", events)
	}
	reply := r.Do("POST", "/v1/logs", []byte(`{"resourceLogs":[{"scopeLogs":[{"logRecords":[{"attributes":[
		{"key":"f","value":{"doubleValue":"NaN"}},{"key":"g","value":{"doubleValue":"-Infinity"}}]}]}]}]}`), "Content-Type", "application/json")
	if reply.Status != 200 {
		t.Fatalf("%s", reply.Body)
	}
	r.Query("ALTER TABLE logs SET (archive = on)")
	for _, table := range []string{"t", "logs"} {
		const events, fields = "SELECT _event FROM %s ORDER BY _event::text", "SELECT column_name, data_type FROM information_schema.columns WHERE table_name = '%s' ORDER BY 1"
		r.Query("COPY back FROM ARCHIVE " + table)
		for _, prefix := range []string{"", "VACUUM; "} {
			r.Expect(prefix+fmt.Sprintf(events, "back"), r.Query(fmt.Sprintf(events, table)).Lines())
		}
		r.Expect(fmt.Sprintf(fields, "back"), r.Query(fmt.Sprintf(fields, table)).Lines())
		r.Query("DROP TABLE back")
	}
}

func TestCopyReadsOnlyItsDates(t *testing.T) {
	r := start(t, 0)
	r.Query("CREATE TABLE t () WITH (archive = on)")
	r.fill(72, time.Hour) // from 06-12 13:00
	r.Query("DROP TABLE t")
	broken := r.files()[3]
	if err := os.Truncate(r.path(broken), 100); err != nil || !strings.Contains(broken, "06-15") {
		t.Fatal(broken, err)
	}
	r.Query("COPY a FROM ARCHIVE t WHERE timestamp >= '2026-06-13 22:00' AND timestamp < now() - interval '34 hours' AND k <> 'k0'")
	r.Expect("SELECT i FROM a ORDER BY i", "[35]\n[36]")
	r.Query("SET TimeZone = 'Asia/Tokyo'; copy public.b from archive public.t where t.timestamp = $1 and i > $2", "params", []any{"2026-06-14 07:00", 1})
	r.Expect("SELECT i FROM b", "[34]")
	r.warns("COPY a FROM ARCHIVE t WHERE timestamp < '2026-06-14' AND kk = 'k0'", `has a field "kk"`)

	r.fails("COPY a FROM ARCHIVE t", broken)
	r.fails("COPY a FROM ARCHIVE t WHERE timestamp < '2026-06-14' AND 1 / (i - 30) = 0", "division by zero")
	r.fails("COPY c FROM ARCHIVE nothing", "no events")
	r.Expect("SELECT name, rows FROM varve.tables", `["a",2]`+"\n"+`["b",1]`)

	r.Query("CREATE TABLE brief () WITH (retention = '1 day')")
	r.warns("COPY brief FROM ARCHIVE t WHERE timestamp < '2026-06-15'", "47 events were left out")
	r.Expect("SELECT count(*) FROM brief", "[12]")
}

func TestEventsThatCameBackAreNotArchivedAgain(t *testing.T) {
	r := start(t, 0)
	r.Query("CREATE TABLE t () WITH (archive = on)")
	r.fill(30, time.Hour)
	r.Query("DROP TABLE t; COPY t FROM ARCHIVE t WHERE i <= 20")
	r.fill(5, time.Hour)
	r.Query("VACUUM; ALTER TABLE t SET (archive = on); COPY t FROM ARCHIVE t WHERE i BETWEEN 21 AND 30; VACUUM")
	r.Expect("SELECT count(*), count(DISTINCT i), count(*) FILTER (WHERE search('1')) FROM t", "[35,35,1]")
	r.hasEachOnce()
}

func TestRefusals(t *testing.T) {
	r := start(t, 0)
	r.Query("CREATE TABLE t () WITH (archive = true); CREATE TABLE d (a int); CREATE TABLE archive (); INSERT INTO archive (i) VALUES (1)")
	for sql, want := range map[string]string{
		"ALTER TABLE t SET (archive = 'soon')":              "on, off",
		"ALTER TABLE d SET (archive = on)":                  "declared table",
		"COPY d FROM ARCHIVE t":                             "event table",
		`COPY u FROM ARCHIVE "../t"`:                        "cannot name a table",
		"COPY u FROM ARCHIVE t WITH (FORMAT csv)":           "options",
		"COPY u (i) FROM ARCHIVE t":                         "syntax error",
		"COPY u FROM ARCHIVE":                               "syntax error",
		"COPY u FROM ARCHIVE t WHERE i IN (SELECT 1)":       "subquery",
		"COPY u FROM ARCHIVE t WHERE timestamp > 'someday'": "someday",
		"BEGIN READ ONLY; COPY u FROM ARCHIVE t":            "read-only",
	} {
		r.fails(sql, want)
	}
	r.Expect("SELECT a.i FROM archive a", "[1]")
}
