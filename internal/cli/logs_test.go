package cli_test

import "testing"

func TestLoadingLogs(t *testing.T) {
	data := "--data=" + t.TempDir()
	log := file(t, "app.log", "Jan 31 15:04:05 web1 shop[7]: paid\nJan 31 15:04:06 web1 cron: ran\n")
	run(t, "load", data, "--year=2019", "--batch-size=1", "old", log).says(0, "syslog")
	run(t, "sql", data, "--format=csv", "SELECT max(timestamp), sum(pid) FROM old").prints("max,sum\n2019-01-31T15:04:06Z,7\n")
	run(t, "sql", "--file", log, `--pattern=(?<who>\w+)\S*: `, "--format=csv", "SELECT who FROM t ORDER BY 1").prints("who\ncron\nshop\n")
	run(t, "load", data, "--pattern=(x)", "old", log).says(2, "named group")
}

func TestLogsInDeclaredTables(t *testing.T) {
	data := "--data=" + t.TempDir()
	run(t, "sql", data, "CREATE TABLE l (timestamp timestamptz, level text, message text, price numeric, code text)").says(0, "")
	run(t, "load", data, "l", file(t, "a.log", "2026-01-31 15:04:05 WARN slow\n\tat pay\n")).says(0, "loaded 1 event")
	run(t, "load", data, "l", file(t, "b.log", "timestamp=2026-02-01 level=info price=0.10000000000000001 code=1.50 message=\"a b\"\n")).says(0, "loaded 1 event")
	run(t, "sql", data, "--format=csv", "SELECT * FROM l ORDER BY level").
		prints("timestamp,level,message,price,code\n2026-01-31T15:04:05Z,WARN,\"slow\n\tat pay\",,\n2026-02-01T00:00:00Z,info,a b,0.10000000000000001,1.50\n")
	run(t, "load", data, "l", file(t, "c.log", "2026-01-31 15:04:05 INFO a\n2026-01-31 15:04:05 [8] INFO b\n")).says(1, `line 2: l has no column "pid"`)
}

func TestSyslogFlags(t *testing.T) {
	for flag, want := range map[string]string{
		"--syslog-listen=0.0.0.0:99999": "loopback", "--syslog-tls-listen=127.0.0.1:0": "--tls-cert", "--tls-key=key.pem": "--tls-cert",
		"--syslog-timezone=Mars": "no time zone", "--max-syslog-size=1GiB": "--max-syslog-size",
	} {
		run(t, "serve", "--data", t.TempDir(), "--listen=", "--pg-listen=", flag).says(2, want)
	}
}
