package rules_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

func TestRedaction(t *testing.T) {
	s := start(t, "")
	for i, c := range []struct{ action, sent, want string }{
		{`REDACT user, "Pin"`, `{"User":{"id":7,"tags":["a"]},"users":1,"Pin":true,"pin":1}`, `{"Pin":"X","User.id":"X","User.tags":"X","pin":1,"users":1}`},
		{`REDACT a WITH NULL`, `{"a":{"b":1},"c":2}`, `{"c":2}`},
		{`REDACT items.card`, `{"items":[{"card":{"n":1},"k":"]"},[{"card":5}],"card"]}`, `{"items":[{"card":"X","k":"]"},[{"card":"X"}],"card"]}`},
		{`REDACT card MATCHING '\d{12}(\d{4})' WITH '*\1'`, `{"card":4111111111111234,"message":"paid by 4111111111111234"}`, `{"card":"*1234","message":"paid by *1234"}`},
		{`REDACT * MATCHING '\y\w+@\w+\y'`, `{"a":"to a@b, é c@d","b":[{"c":"x\ne@f"},5],"n":1}`, `{"a":"to X, é X","b":[{"c":"x\nX"},5],"n":1}`},
		{`REDACT * MATCHING '^\d+$'`, `{"a":"12","b":"a 12","c":12,"d":["1","a1",2]}`, `{"a":"X","b":"a 12","c":12,"d":["X","a1",2]}`},
		{`REDACT ip`, `{"ip":"10.0.0.1","ip_extracted":"x","message":"10.0.0.1 and 10.0.0.12"}`, `{"ip":"X","ip_extracted":"X","message":"X and 10.0.0.12"}`},
		{`REDACT pw`, `{"message":"a=1 pw=x,y pw=\"a \\\" b\" my_pw=1 PW: z pw="}`, `{"message":"a=1 pw=X pw=\"X\" my_pw=1 PW: X pw="}`},
		{`REDACT user.id`, `{"message":"id=1 {\"user\": {\"id\": 5}} id=2 user.id=3"}`, `{"message":"id=1 {\"user\": {\"id\": \"X\"}} id=2 user.id=X"}`},
		{`REDACT user`, `{"message":"{\"user\":{\"a\":\"}\"},\"log\":\"{\\\"user\\\":\\\"b\\\"}\"} user.name=c"}`, `{"message":"{\"user\":\"X\",\"log\":\"{\\\"user\\\":\\\"X\\\"}\"} user.name=X"}`},
		{`REDACT pw`, `{"message":"{\"a\":\"pw=x\\\"y\",\"b\":1}"}`, `{"message":"{\"a\":\"pw=X\",\"b\":1}"}`},
		{`REDACT pw`, `{"message":"{1} pw=x\",y z"}`, `{"message":"{1} pw=X z"}`},
		{`REDACT pw`, `{"message":"[I] pw=a\"b {\"a\":\"pw=\",\"b\":\"pw=x\"}"}`, `{"message":"[I] pw=X {\"a\":\"pw=\",\"b\":\"pw=X\"}"}`},
		{`REDACT pw`, `{"pw":"hunter`, `"message":"{\"pw\":\"X"`}, // one field of a malformed event
	} {
		table := fmt.Sprint("t", i)
		s.Query(fmt.Sprintf(`CREATE TABLE %s (); CREATE RULE r ON %[1]s WHERE spare IS NULL DO %s`, table, c.action))
		s.Send(table+"?format=ndjson", c.sent+"\n"+`{"spare":1,"a":"a@b","pw":"x"}`)
		got := s.Query(`SELECT _event - 'timestamp' FROM ` + table + ` WHERE spare IS NULL`).Lines()
		got = strings.ReplaceAll(got, "[REDACTED]", "X")
		if whole := json.Valid([]byte(c.want)); whole && !sameJSON(got, "["+c.want+"]") || !whole && !strings.Contains(got, c.want) {
			t.Errorf("%s\n got %s\nwant [%s]", c.action, got, c.want)
		}
		s.Expect(`SELECT a, pw, (SELECT redacted FROM varve.rules WHERE table_name = '`+table+`') FROM `+table+` WHERE spare = 1`, `["a@b","x",1]`)
	}
}

func sameJSON(a, b string) bool {
	var x, y any
	return json.Unmarshal([]byte(a), &x) == nil && json.Unmarshal([]byte(b), &y) == nil && fmt.Sprintf("%#v", x) == fmt.Sprintf("%#v", y)
}

func TestNoCopyOfASecretIsKept(t *testing.T) {
	s := start(t, `CREATE RULE r ON logs DO REDACT token, time`)
	wide := "{" + strings.ReplaceAll(numbered(2100, `"f%d":1,`), "\n", "") + `"token":"s3cret","message":"got s3cret"}`
	for range 2 {
		reply := s.Do("POST", "/api/v1/tables/logs/events", []byte(wide+"\n"+`{"time":"s3cret"}`+"\n"+`{"token":s3cret}`), "Idempotency-Key", "k")
		if reply.Accepted != 3 || len(reply.Warnings) != 2 || strings.Contains(string(reply.Body), "s3cret") {
			t.Errorf("the reply is %s", reply.Body)
		}
	}
	s.Do("POST", "/loki/api/v1/push", []byte(`{"streams":[{"stream":{"token":"s3cret1"},"values":[["1700000000000000000","a=1 token=s3cret2",{"token":"s3cret4"}],
		["1700000000000000000","{\"token\":\"s3cret3\"}"]]}]}`), "Content-Type", "application/json")
	s.Expect(`SELECT count(*), count(*) FILTER (WHERE _event::text LIKE '%s3cret%') FROM logs`, `[5,0]`)
}

// Rules must part events as the same conditions do in a query, and change none of them.
func TestRulesAgreeWithQueries(t *testing.T) {
	const first, second = `a > 5 OR b LIKE 'x%'`, `search('yy') AND c IS NULL`
	s := start(t, `CREATE RULE one ON logs WHERE `+first+` DO EXCLUDE; CREATE RULE two ON logs WHERE `+second+` DO ROUTE TO other`)
	r, id := rand.New(rand.NewPCG(1, 2)), 0
	for _, n := range []int{1, 2, 7, 300, 9000} {
		var lines strings.Builder
		for range n {
			fmt.Fprintf(&lines, `{"timestamp":%d,"id":"e%d"`, 1700000000+id, id)
			for _, name := range []string{"a", "b", "c", fmt.Sprint("rare", r.IntN(3000))} {
				if values := []string{"1", "9", "2.5", `"x yy"`, `"yy"`, `""`, `[1,"yy"]`, "true", "null"}; r.IntN(4) > 0 {
					fmt.Fprintf(&lines, `,%q:%s`, name, values[r.IntN(len(values))])
				}
			}
			lines.WriteString("}\n")
			id++
		}
		s.Send("logs", lines.String())
		s.Send("plain", lines.String())
	}
	for table, where := range map[string]string{
		"logs$excluded": first, "other": `(` + first + `) IS NOT TRUE AND ` + second, "logs": `(` + first + `) IS NOT TRUE AND (` + second + `) IS NOT TRUE`,
	} {
		const digest = `SELECT count(*), md5(string_agg((_event - '_rule')::text, '' ORDER BY id)) FROM `
		s.Expect(digest+table, s.Query(digest+`plain WHERE `+where).Lines())
	}
}

func TestARedactionWhoseConditionFailsIsApplied(t *testing.T) {
	s := start(t, `CREATE RULE odd ON logs WHERE 1 / i = 5 DO EXCLUDE; CREATE RULE hide ON logs WHERE 6 / (i % 3) = 3 DO REDACT secret`)
	reply := s.Send("logs", numbered(6, `{"i":%d,"secret":"s"}`))
	equal(t, reply.Warnings[1], "the condition of the rule hide on logs failed on 2 events, which it redacted to be safe: division by zero")
	s.Expect(`SELECT array_agg(i ORDER BY i) FROM logs WHERE secret = 's'`, "[[1,4]]")
	s.Expect(`SELECT matched, redacted, errors FROM varve.rules WHERE name = 'hide'`, "[4,4,2]")
}
