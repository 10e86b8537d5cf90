//go:build integration

package integration

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"log/syslog"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/elastic/go-elasticsearch/v7"

	"github.com/varve-db/varve/internal/node/tenanttest"
)

func TestTenantsAreKeptApartOnEveryNodeOfACluster(t *testing.T) {
	t.Parallel()
	c := startCluster(t)
	flags := []string{"--inline-size=0", "--spread-rows=0"}
	writer, reader := c.Start("writer,worker", flags...), c.Start("reader", flags...)
	response, err := patientClient.Get("http://" + writer.HTTP + "/api/v1/openapi.json") // which a test holds to the router
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close() //nolint:errcheck // it is only read
	var description struct{ Paths map[string]map[string]any }
	if err := json.NewDecoder(response.Body).Decode(&description); err != nil {
		t.Fatal(err)
	}
	var routes []string
	for path, methods := range description.Paths {
		for method := range methods {
			routes = append(routes, strings.ToUpper(method)+" "+path)
		}
	}
	tenanttest.Walk(t, routes, "http://"+writer.HTTP, "http://"+reader.HTTP)

	secret := lastLines(runClient(t, "", tool(t, "bin/varve"), "token", "create", "--catalog", c.Catalog, "--scopes=read"), 1)
	runClient(t, "", tool(t, "bin/varve"), "sql", "--url=http://"+reader.HTTP, "--token", secret, "SELECT 1")
}

// tokenConfig is docs/syslog.md's.
const tokenConfig = `
global(workDirectory="{dir}" defaultNetstreamDriverCAFile="{dir}/cert.pem")
module(load="imuxsock" SysSock.Use="off")
input(type="imuxsock" Socket="{dir}/tls" ruleset="tls")
template(name="varve" type="string"
         string="{token} <%PRI%>1 %TIMESTAMP:::date-rfc3339% %HOSTNAME% %APP-NAME% %PROCID% %MSGID% %STRUCTURED-DATA% %msg%\n")
ruleset(name="tls") {
  action(type="omfwd" target="127.0.0.1" port="{syslog_tls}" protocol="tcp" TCP_Framing="octet-counted" template="varve"
         StreamDriver="ossl" StreamDriverMode="1" StreamDriverAuthMode="x509/name" StreamDriverPermittedPeers="localhost")
}
`

func TestRealClientsShowTokensOverTLS(t *testing.T) {
	dir, data, varve := t.TempDir(), t.TempDir(), tool(t, "bin/varve")
	chain, key := tenanttest.WriteCertificate(t, dir)
	runClient(t, "", varve, "tenant", "create", "shop", "--data", data)
	token := strings.TrimSpace(lastLines(runClient(t, "", varve, "token", "create", "--tenant=shop", "--scopes=read,write", "--data", data), 1))
	s := startProcess(t, "--data", data, "--tls-cert", chain, "--tls-key", key, "--otlp-grpc-listen=127.0.0.1:0", "--syslog-tls-listen=127.0.0.1:0")
	run := func(program string, args ...string) string {
		cmd := exec.CommandContext(t.Context(), program, args...)
		cmd.Env = append(cleanEnv(), "LC_ALL=C", "HOME="+dir)
		out, _ := cmd.CombinedOutput() // what it says is checked
		return strings.TrimSpace(string(out))
	}
	psql := func(password, database, mode, sql string) string {
		address := fmt.Sprintf("postgresql://tester:%s@%s/%s?sslmode=%s&sslrootcert=%s", password, s.Postgres, database, mode, chain)
		return run(tool(t, ".tools/postgres/bin/psql"), "-XAtw", address, "-c", sql)
	}
	sql := func(flags ...string) string {
		return run(varve, append([]string{"sql", "--format=csv", "SELECT current_database()"}, flags...)...)
	}
	for _, c := range [][2]string{
		{psql(token, "shop", "verify-full", "SELECT 'in ' || current_database()"), "in shop"},
		{psql(token, "shop", "disable", "SELECT 1"), "only connections with TLS"},
		{psql(token, "default", "verify-full", "SELECT 1"), "the token is for the tenant shop"},
		{psql("hunter2", "shop", "verify-full", "SELECT 1"), "is not one of Varve's"},
		{sql("--url=https://"+s.HTTP, "--ca-cert", chain, "--token", token), "current_database\nshop"},
		{sql("--url=https://"+s.HTTP, "--ca-cert", chain), "needs a token"},
		{sql("--url=https://"+s.HTTP, "--token", token), "cannot be trusted"},
		{sql("--url=http://"+s.HTTP, "--token", token), "https://"},
	} {
		if !strings.Contains(c[0], c[1]) {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}

	for transport, address := range map[string]string{"http": s.HTTP, "grpc": s.address("otlp_grpc")} {
		configureSDK(t, address, "gzip")
		t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", "https://"+address)
		t.Setenv("OTEL_EXPORTER_OTLP_CERTIFICATE", chain)
		t.Setenv("OTEL_EXPORTER_OTLP_HEADERS", "Authorization=Bearer%20"+token)
		instrument(t, transport)
	}

	trusted := x509.NewCertPool()
	pem, _ := os.ReadFile(chain) // the client fails without it
	trusted.AppendCertsFromPEM(pem)
	client, err := elasticsearch.NewClient(elasticsearch.Config{
		Addresses: []string{"https://" + s.HTTP}, Username: "elastic", Password: token,
		Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: trusted}, DisableKeepAlives: true},
	})
	if err != nil {
		t.Fatal(err)
	} else if reply, err := client.Index("logs", strings.NewReader(`{"service":"search"}`)); err != nil || reply.IsError() || reply.Body.Close() != nil {
		t.Fatal(reply, err)
	}

	startRsyslog(t, dir, s.server, strings.ReplaceAll(tokenConfig, "{token}", token), "UTC")
	await(t, "rsyslog listens", func() error {
		log, err := syslog.Dial("unixgram", filepath.Join(dir, "tls"), syslog.LOG_INFO, "till")
		if err != nil {
			return err
		}
		return errors.Join(log.Info("paid"), log.Close())
	})
	await(t, "the message arrives", func() error {
		if got := psql(token, "shop", "verify-full", "SELECT service, count(*) FROM logs GROUP BY 1 ORDER BY 1"); got != "search|1\nshop|2\ntill|1" {
			return errors.New("the tenant has " + got)
		}
		return nil
	})
	if s.Stop(); strings.Contains(s.Log(), token[len(token)-26:]) {
		t.Errorf("the log has the secret:\n%s", s.Log())
	}
}
