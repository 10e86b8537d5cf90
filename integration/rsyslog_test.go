//go:build integration

package integration

import (
	"bytes"
	"fmt"
	"log/syslog"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/varve-db/varve/internal/node/tenanttest"
)

// rsyslogConfig has a socket of its own for each way of sending, and gives what comes through it that name as its host.
const rsyslogConfig = `
global(workDirectory="{dir}" defaultNetstreamDriverCAFile="{dir}/cert.pem" maxMessageSize="64k")
module(load="imuxsock" SysSock.Use="off")
module(load="omelasticsearch")
input(type="imuxsock" Socket="{dir}/udp" HostName="udp" ruleset="udp")
input(type="imuxsock" Socket="{dir}/tcp" HostName="tcp" ruleset="tcp")
input(type="imuxsock" Socket="{dir}/counted" HostName="counted" ruleset="counted")
input(type="imuxsock" Socket="{dir}/tls" HostName="tls" ruleset="tls")
input(type="imuxsock" Socket="{dir}/bulk" HostName="bulk" ruleset="bulk")
ruleset(name="udp") { action(type="omfwd" target="127.0.0.1" port="{syslog}" protocol="udp") }
ruleset(name="tcp") { action(type="omfwd" target="127.0.0.1" port="{syslog}" protocol="tcp") }
ruleset(name="counted") {
  action(type="omfwd" target="127.0.0.1" port="{syslog}" protocol="tcp" TCP_Framing="octet-counted" template="RSYSLOG_SyslogProtocol23Format"
         queue.type="LinkedList" queue.filename="varve" queue.maxDiskSpace="1g" queue.saveOnShutdown="on" action.resumeRetryCount="-1")
}
ruleset(name="tls") {
  action(type="omfwd" target="127.0.0.1" port="{syslog_tls}" protocol="tcp" TCP_Framing="octet-counted" template="RSYSLOG_SyslogProtocol23Format"
         StreamDriver="ossl" StreamDriverMode="1" StreamDriverAuthMode="x509/name" StreamDriverPermittedPeers="localhost")
}
ruleset(name="bulk") { action(type="omelasticsearch" server="127.0.0.1" serverport="{http}" searchIndex="logs" bulkmode="on") }
syslog.* action(type="omfile" file="{dir}/own.log")
`

// startRsyslog runs the unpacked rsyslogd, in a time zone, until the test ends.
func startRsyslog(t *testing.T, dir string, s server, config, zone string) {
	config = strings.ReplaceAll(config, "{dir}", dir)
	for _, name := range []string{"http", "syslog", "syslog_tls"} {
		_, port, _ := net.SplitHostPort(s.address(name))
		config = strings.ReplaceAll(config, "{"+name+"}", port)
	}
	writeFile(t, filepath.Join(dir, "rsyslog.conf"), []byte(config))
	modules, _ := filepath.Glob(filepath.Join(tool(t, ".tools/rsyslog"), "usr/lib/*/rsyslog"))
	if len(modules) != 1 {
		t.Fatalf("rsyslog's modules are in %q; run make test-integration", modules)
	}
	libraries := filepath.Dir(modules[0])
	cmd := exec.Command(tool(t, ".tools/rsyslog/usr/sbin/rsyslogd"), "-n", "-iNONE", "-M", modules[0], "-f", filepath.Join(dir, "rsyslog.conf"))
	cmd.Env = append(os.Environ(), "TZ="+zone, "LD_LIBRARY_PATH="+libraries+":"+strings.Replace(libraries, "/usr/lib/", "/lib/", 1))
	var output bytes.Buffer
	cmd.Stdout, cmd.Stderr = &output, &output
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = cmd.Process.Signal(syscall.SIGTERM) // Wait says so if it had ended already
		if err := cmd.Wait(); err != nil || t.Failed() {
			own, _ := os.ReadFile(filepath.Join(dir, "own.log"))
			t.Errorf("rsyslogd: %v\n%s%s", err, &output, own)
		}
	})
}

func TestRsyslog(t *testing.T) {
	const orders = 50
	dir := t.TempDir()
	chain, key := tenanttest.WriteCertificate(t, dir)
	s := startVarve(t, "--syslog-listen=127.0.0.1:0", "--syslog-tls-listen=127.0.0.1:0", "--syslog-timezone=+05:30", "--without-tls=http,postgresql",
		"--tls-cert", chain, "--tls-key", key)
	startRsyslog(t, dir, s, rsyslogConfig, "IST-5:30")
	started := time.Now().Truncate(time.Second)
	ways := []string{"udp", "tcp", "counted", "tls", "bulk"}
	for _, way := range ways {
		var log *syslog.Writer
		await(t, "rsyslog listens", func() (err error) {
			log, err = syslog.Dial("unixgram", filepath.Join(dir, way), syslog.LOG_LOCAL3|syslog.LOG_ERR, "shop")
			return err
		})
		messages := []string{"payment déclined", strings.Repeat("x", 20_000)}
		for i := range orders {
			messages = append(messages, fmt.Sprintf("order=%d paid=true", i+1))
		}
		for _, message := range messages {
			if _, err := log.Write([]byte(message)); err != nil {
				t.Fatal(err)
			}
		}
		_ = log.Close()
	}

	conn := s.connect(t)
	await(t, "the messages arrive", func() error {
		var n int
		if err := conn.QueryRow(t.Context(), "SELECT count(*) FROM logs").Scan(&n); err != nil || n < len(ways)*(orders+2) {
			return fmt.Errorf("%d events have arrived: %w", n, err)
		}
		return nil
	})
	for _, way := range ways {
		var got string
		var first, last time.Time
		err := conn.QueryRow(t.Context(), `
			SELECT concat_ws(' ', count(*), sum("order"), max(length(trim(message))), count(*) FILTER (WHERE trim(message) = 'payment déclined'),
			                 count(field('_error')), min(facility), min(level), min(service), min(pid)), min(timestamp), max(timestamp)
			FROM logs WHERE host = $1`, way).Scan(&got, &first, &last)
		want := fmt.Sprintf("%d %d 20000 1 0 local3 error shop %d", orders+2, orders*(orders+1)/2, os.Getpid())
		if way == "bulk" { // its document has the name that rsyslog gives the level, and the tag in one piece
			want = fmt.Sprintf("%d %d 20000 1 0 local3 err", orders+2, orders*(orders+1)/2)
		}
		if err != nil || got != want || first.Before(started) || last.After(time.Now()) {
			t.Errorf("%s: got %q from %v to %v (%v), want %q", way, got, first, last, err, want)
		}
	}
}
