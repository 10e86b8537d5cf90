package rules_test

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/varve-db/varve/internal/node/nodetest"
)

func start(t *testing.T, setup string) *nodetest.Server {
	t.Helper()
	s := nodetest.Start(t, t.TempDir(), nodetest.Config(t))
	s.Query("CREATE TABLE logs (); " + setup)
	return s
}

func equal(t *testing.T, got any, want string) {
	t.Helper()
	if fmt.Sprint(got) != want {
		t.Errorf("got  %v\nwant %s", got, want)
	}
}

func tally(r nodetest.Reply) []int { return []int{r.Accepted, r.Dropped, r.Malformed} }

func numbered(n int, format string) string {
	var lines strings.Builder
	for i := range n {
		fmt.Fprintf(&lines, format+"\n", i)
	}
	return lines.String()
}

func TestTheFirstRuleDecides(t *testing.T) {
	s := start(t, `CREATE RULE noise ON logs WHERE level = 'debug' OR _error IS NOT NULL DO EXCLUDE;
		CREATE RULE vip ON logs WHERE user.id = 7 DO KEEP BEFORE noise;
		CREATE RULE audit ON logs WHERE search('login') DO ROUTE TO audit;
		CREATE RULE odd ON logs WHERE 10 / n > 100 DO EXCLUDE;
		CREATE RULE mail ON logs DO REDACT email;
		CREATE RULE tests ON audit WHERE email LIKE '%@test' DO EXCLUDE`)
	s.Expect(`SELECT count(*), max(_rule) FROM logs$excluded`, `[0,null]`)
	reply := s.Send("logs", `{"id":1,"level":"debug","user":{"id":7}}
		{"id":2,"level":"debug","email":"a@b.c","_rule":"mine"}
		{"id":3,"what":"Login","email":"x@real"}
		{"id":4,"what":"login","email":"x@test"}
		{"id":5,"n":0}
		{"id":6,`)
	equal(t, tally(reply), "[3 3 0]")
	equal(t, strings.Join(reply.Warnings[1:], "\n"), `the rule odd on logs failed on 1 event, and so did not apply: division by zero
dropped 2 events by the rule noise on logs; see logs$excluded within 15 minutes
dropped 1 event by the rule tests on audit; see audit$excluded within 15 minutes`)
	s.Expect(`SELECT id, _version = `+fmt.Sprint(reply.Version)+` FROM logs ORDER BY 1`, "[1,true]\n[5,true]")
	s.Expect(`SELECT id, email, _version = `+fmt.Sprint(reply.Version)+` FROM audit`, `[3,"[REDACTED]",true]`)
	s.Expect(`SELECT id, email, _rule, __rule, n FROM logs$excluded ORDER BY 1`, `[2,"[REDACTED]","noise","mine",null]`+"\n"+`[null,null,"noise",null,null]`)
	s.Expect(`SELECT id, email, _rule FROM public."audit$excluded"`, `[4,"[REDACTED]","tests"]`)
	s.Expect(`SELECT string_agg(concat_ws(' ', position, name, matched, dropped, redacted, errors), ', ' ORDER BY position) FROM varve.rules WHERE table_name = 'logs'`,
		`["1 vip 1 0 0 0, 2 noise 2 2 0 0, 3 audit 2 0 0 0, 4 odd 0 0 0 1, 5 mail 6 0 3 0"]`)
	s.Expect(`SELECT definition FROM varve.rules WHERE name = 'vip'`, `["CREATE RULE \"vip\" ON \"logs\" WHERE user.id = 7 DO KEEP"]`)
	for _, want := range []string{`varve_rule_dropped_total{rule="noise",table="logs",tenant="default"} 2`, "varve_ingest_dropped_total 3"} {
		if !strings.Contains(string(s.Do("GET", "/metrics", nil).Body), want) {
			t.Errorf("the metrics lack %s", want)
		}
	}

	s.Query(`CREATE OR REPLACE RULE noise ON logs WHERE level = 'trace' DO EXCLUDE; DROP RULE vip ON logs; DROP RULE IF EXISTS vip ON logs`)
	equal(t, tally(s.Send("logs", `{"level":"debug"} {"level":"trace","user":{"id":7}}`)), "[1 1 0]")
	s.Expect(`SELECT name, matched FROM varve.rules WHERE table_name = 'logs' AND position = 1`, `["noise",1]`)
	s.Expect(`SELECT count(*) FROM pg_class WHERE relname LIKE '%$%'`, `[0]`)
	equal(t, strings.Contains(string(s.Do("GET", "/api/v1/tables", nil).Body), "$"), "false")
	s.Query(`DROP TABLE audit, logs; CREATE TABLE logs ()`)
	s.Expect(`SELECT (SELECT count(*) FROM logs$excluded), (SELECT count(*) FROM varve.fragments)`, `[0,0]`)
}

func TestWrongStatements(t *testing.T) {
	s := start(t, `CREATE TABLE typed (a int); CREATE RULE on_to ON logs WHERE a DO ROUTE TO b; CREATE RULE on_to ON b DO ROUTE TO c; CREATE VIEW v AS SELECT * FROM c$excluded`)
	for marked, code := range map[string]string{
		`CREATE RULE ^ON logs DO KEEP`:                                               "syntax_error",
		`CREATE RULE "é" ON logs WHERE a = ^DO KEEP`:                                 "syntax_error",
		`CREATE RULE "é" ON logs WHERE a = ^= 'é' DO KEEP`:                           "syntax_error",
		`CREATE RULE r ON logs WHERE ^DO KEEP`:                                       "syntax_error",
		`CREATE RULE r ON logs WHERE a^`:                                             "syntax_error",
		`CREATE RULE r ON logs WHERE a ^LIMIT 1 DO KEEP`:                             "syntax_error",
		`CREATE RULE r ^AS ON INSERT TO logs DO NOTHING`:                             "syntax_error",
		`CREATE RULE r ON logs DO ^DROP`:                                             "syntax_error",
		`CREATE RULE r ON logs DO KEEP ^now`:                                         "syntax_error",
		`CREATE RULE r ON logs DO REDACT * ^WITH 'x'`:                                "syntax_error",
		`CREATE RULE r ON logs DO REDACT a MATCHING 'x' WITH ^NULL`:                  "syntax_error",
		`CREATE RULE r ON logs DO REDACT a MATCHING ^''`:                             "invalid_pattern",
		`CREATE RULE r ON logs DO REDACT a MATCHING ^'x' WITH '\1'`:                  "invalid_pattern",
		`CREATE RULE r ON logs DO REDACT a, ^timestamp`:                              "invalid_definition",
		`CREATE RULE r ON logs DO SAMPLE ^0.1`:                                       "syntax_error",
		`CREATE RULE r ON logs DO SAMPLE 1/^0`:                                       "invalid_value",
		`CREATE RULE r ON logs DO KEEP BEFORE ^nope`:                                 "unknown_rule",
		`CREATE RULE r ON logs WHERE ^count(*) > 1 DO KEEP`:                          "misplaced_function",
		`CREATE RULE r ON logs WHERE a = ^(SELECT 1) DO KEEP`:                        "unsupported",
		`CREATE RULE ^quota ON logs DO KEEP`:                                         "invalid_definition",
		`CREATE RULE ^on_to ON logs DO KEEP`:                                         "rule_exists",
		`CREATE RULE r ON ^nope DO KEEP`:                                             "unknown_table",
		`CREATE RULE r ON ^typed DO KEEP`:                                            "wrong_object_type",
		`CREATE RULE r ON logs DO ROUTE TO ^typed`:                                   "wrong_object_type",
		`CREATE RULE r ON logs DO ROUTE TO ^logs`:                                    "invalid_definition",
		`CREATE RULE r ON c DO ROUTE TO ^logs`:                                       "invalid_definition",
		`CREATE RULE r ON logs DO ROUTE TO ^b$excluded`:                              "wrong_object_type",
		`DROP RULE IF EXISTS "é" ON logs; SELECT 1 ^1`:                               "syntax_error",
		`DROP RULE ^r ON logs`:                                                       "unknown_rule",
		`^DROP TABLE b`:                                                              "dependent_objects",
		`^DROP TABLE logs, b, c`:                                                     "dependent_objects",
		`DROP TABLE ^logs$excluded`:                                                  "wrong_object_type",
		`DELETE FROM ^logs$excluded`:                                                 "wrong_object_type",
		`INSERT INTO ^logs$excluded (a) VALUES (1)`:                                  "wrong_object_type",
		`ALTER TABLE ^logs$excluded SET (retention = '1 day')`:                       "wrong_object_type",
		`SELECT * FROM ^typed$excluded`:                                              "unknown_table",
		`ALTER TABLE logs SET (^daily_quota = 100)`:                                  "invalid_value",
		`ALTER TABLE typed SET (^daily_quota = '1 GB')`:                              "unsupported",
		`CREATE RULE r ON logs DO REDACT a WITH ^'` + strings.Repeat("x", 257) + `'`: "invalid_value",
	} {
		before, after, _ := strings.Cut(marked, "^")
		if e := s.Ask(before + after).Error; e.Code != code || e.Position != len([]rune(before))+1 {
			t.Errorf("%s: %+v, want %s", marked, e, code)
		}
	}
	for i, last := range []string{"c", "t0", "t1", "t2", "t3", "t4", "t5"} {
		equal(t, s.Ask(fmt.Sprintf(`CREATE RULE r ON %s DO ROUTE TO t%d`, last, i)).Status == 200, fmt.Sprint(i < 6))
	}
	s.Send("logs", `{"a":true} {"level":"info"}`)
	s.Expect(`SELECT a FROM t5`, `[true]`)
	equal(t, s.Query(`CREATE RULE r ON logs WHERE levl = 'x' DO KEEP`).Warnings, `[logs has no field "levl" yet; did you mean "level"?]`)
}

func TestSamplesKeepTracesAndNest(t *testing.T) {
	s := start(t, `CREATE TABLE thin (); CREATE RULE s ON logs DO SAMPLE 1/4; CREATE RULE s ON thin WHERE n IS NULL DO SAMPLE 1/20 BY Trace;
		CREATE RULE rest ON thin DO SAMPLE 1/2`)
	s.Send("logs", numbered(2000, `{"trace_id":"%d","_sampled":"mine"}`))
	s.Send("logs", numbered(2000, `{"trace_id":%d,"_weight":2.5}`))
	s.Send("thin", numbered(2000, `{"trace":"%d","_weight":3}`)+numbered(1000, `{"n":%d}`))
	s.Expect(`SELECT DISTINCT count(*), sum(_weight), sum(_sampled), max(__sampled) FROM logs GROUP BY trace_id::text`, `[2,14,8,"mine"]`)
	s.Expect(`SELECT count(*) BETWEEN 900 AND 1100, count(*) + (SELECT count(*) FROM logs$excluded) FROM logs`, `[true,4000]`)
	s.Expect(`SELECT count(*) BETWEEN 70 AND 130, min(_weight), bool_and(trace IN (SELECT trace_id::text FROM logs)) FROM thin WHERE n IS NULL`, `[true,60,true]`)
	s.Expect(`SELECT count(*) BETWEEN 400 AND 600, max(_weight) FROM thin WHERE n IS NOT NULL`, `[true,2]`)
}

func TestKeysWhenNothingIsKept(t *testing.T) {
	s := start(t, `CREATE RULE away ON logs WHERE a = 1 DO ROUTE TO other; CREATE RULE none ON logs DO EXCLUDE`)
	for range 2 {
		for key, want := range map[string]string{"1": "[1 0 0]", "2": "[0 1 0]"} {
			equal(t, tally(s.Do("POST", "/api/v1/tables/logs/events", []byte(`{"a":`+key+`}`), "Idempotency-Key", key)), want)
			s.Query(`SET varve.batch_id = 'b` + key + `'; INSERT INTO logs (a) VALUES (` + key + `)`)
		}
	}
	s.Query(`SET varve.batch_id = 'b1'; INSERT INTO other (a) VALUES (5)`)
	s.Expect(`SELECT (SELECT count(*) FROM other), (SELECT count(*) FROM logs$excluded), sum(matched) FROM varve.rules`, `[3,2,4]`)
}

func TestRulesInTransactions(t *testing.T) {
	s := start(t, `ALTER TABLE logs SET (daily_quota = '3 events')`)
	const body = `CREATE TABLE t () WITH (daily_quota = '1 event'); CREATE RULE r ON logs WHERE a > 10 DO ROUTE TO t;
		INSERT INTO logs (a) VALUES (1), (11); SAVEPOINT s; INSERT INTO logs (a) VALUES (2), (3); ROLLBACK TO s;
		INSERT INTO logs (a) VALUES (4), (12), (5), (6);`
	const all = `SELECT (SELECT sum(a) FROM logs), (SELECT sum(a) FROM logs$excluded), (SELECT sum(a) FROM t), (SELECT sum(a) FROM t$excluded)`
	s.Query(`BEGIN; ` + body + ` ROLLBACK`)
	s.Query(`BEGIN; ` + body + ` CREATE TABLE seen (a, b, c, d) AS ` + all + `; COMMIT`)
	s.Expect(all+` UNION SELECT * FROM seen`, `[10,6,11,12]`)
	equal(t, s.Query(`INSERT INTO t (a) VALUES (1)`).Warnings, "[dropped 1 event over the daily quota of t; see t$excluded within 15 minutes]")
}

func TestEveryShipperMeetsTheRules(t *testing.T) {
	s := start(t, `CREATE RULE r ON logs WHERE search('noise') DO EXCLUDE`)
	const otlp = `{"resourceLogs":[{"scopeLogs":[{"logRecords":[{"body":{"stringValue":"noise"}},{"body":{"stringValue":"news"}}]}]}]}`
	equal(t, string(s.Do("POST", "/v1/logs?table=logs", []byte(otlp), "Content-Type", "application/json").Body), "{}\n")
	for path, body := range map[string]string{
		"/_bulk":                    `{"index":{}}` + "\n" + `{"m":"noise"}` + "\n",
		"/loki/api/v1/push":         `{"streams":[{"stream":{"a":"b"},"values":[["1700000000000000000","noise"]]}]}`,
		"/services/collector/event": `{"event":"noise"}`,
		"/api/v2/logs":              `[{"message":"noise"}]`,
	} {
		if reply := s.Do("POST", path, []byte(body), "Content-Type", "application/json"); reply.Status/100 != 2 {
			t.Errorf("%s: %d %s", path, reply.Status, reply.Body)
		}
	}
	s.Expect(`SELECT count(*), (SELECT count(*) FROM logs) FROM logs$excluded`, `[5,1]`)
	s.Query(`ALTER TABLE logs SET (daily_quota = '1 B')`)
	equal(t, string(s.Do("POST", "/v1/logs?table=logs", []byte(otlp), "Content-Type", "application/json").Body),
		`{"partialSuccess":{"errorMessage":"dropped 1 event over the daily quota of logs; see logs$excluded within 15 minutes","rejectedLogRecords":"1"}}`+"\n")
}

func withSkews(t *testing.T, test func(t *testing.T, clock *nodetest.Clock, open func(nodetest.Around) *nodetest.Server)) {
	for _, skew := range []time.Duration{-24 * time.Hour, 24 * time.Hour} {
		clock, dir, config := new(nodetest.Clock), t.TempDir(), nodetest.Config(t)
		config.Now = func() time.Time { return clock.Now().Add(skew) }
		test(t, clock, func(around nodetest.Around) *nodetest.Server {
			return nodetest.StartApart(t, dir, config, clock.Now, around)
		})
	}
}

func TestQuota(t *testing.T) {
	withSkews(t, func(t *testing.T, clock *nodetest.Clock, open func(nodetest.Around) *nodetest.Server) {
		var broken atomic.Bool
		s := open(func(_ string, call func() error) error {
			if broken.Load() {
				return errors.New("broken")
			}
			return call()
		})
		s.Query(`CREATE TABLE logs () WITH (daily_quota = '100 events')`)
		broken.Store(true)
		equal(t, s.Do("POST", "/api/v1/tables/logs/events", []byte(numbered(90, `{"n":%d}`))).Status == 200, "false")
		broken.Store(false)
		var senders sync.WaitGroup
		for range 20 {
			senders.Go(func() { s.Send("logs", numbered(7, `{"n":%d}`)) })
		}
		senders.Wait()
		s.Expect(`SELECT (SELECT count(*) FROM logs), (SELECT count(*) FROM logs$excluded WHERE _rule = 'quota'), used_today, dropped FROM varve.rules`, `[100,40,100,40]`)
		s.Stop()

		s = open(nil)
		clock.Advance(12*time.Hour - time.Second)
		equal(t, tally(s.Send("logs", `{"n":1}`)), "[0 1 0]")
		clock.Advance(time.Second)
		s.Expect(`SELECT used_today FROM varve.rules`, `[0]`)
		s.Query(`ALTER TABLE logs SET (daily_quota = '100 B')`)
		equal(t, tally(s.Send("logs", numbered(5, `{"n":%d,"ab":"cd"}`))), "[3 2 0]")
		s.Expect(`SELECT used_today, action FROM varve.rules`, `[90,"100 B"]`)
		clock.Advance(16 * time.Minute)
		s.Tend()
		s.Expect(`SELECT count(*) FROM logs$excluded`, `[0]`)
	})
}

func TestEventsPastRetention(t *testing.T) {
	withSkews(t, func(t *testing.T, _ *nodetest.Clock, open func(nodetest.Around) *nodetest.Server) {
		s := open(nil)
		s.Query(`CREATE TABLE logs () WITH (retention = '1 hour'); CREATE RULE r ON logs WHERE audit DO ROUTE TO audit;
			CREATE TABLE typed (timestamp timestamptz, a int) WITH (retention = '1 hour')`)
		const events = `{"timestamp":"2026-06-15T10:59:59Z","a":1} {"timestamp":"2026-06-15T11:00:00Z","a":2}`
		equal(t, tally(s.Send("logs", events+`{"timestamp":"2020-01-01T00:00:00Z","audit":true}`)), "[2 1 0]")
		reply := s.Send("typed", events)
		equal(t, []any{tally(reply), reply.Warnings}, "[[1 1 0] [dropped 1 event already past the retention of typed]]")
		for _, table := range []string{"logs", "typed"} {
			equal(t, len(s.Query(`INSERT INTO `+table+` (timestamp, a) VALUES ('2020-01-01', 4)`).Warnings), "1")
			s.Query(`INSERT INTO ` + table + ` (a) VALUES (8)`)
			s.Expect(`SELECT sum(a), (SELECT dropped FROM varve.rules WHERE name = 'retention' AND table_name = '`+table+`') FROM `+table, `[10,2]`)
		}
		s.Expect(`SELECT sum(a), min(_rule) FROM logs$excluded`, `[5,"retention"]`)
	})
}
