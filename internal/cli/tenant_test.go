package cli_test

import (
	"encoding/json"
	"regexp"
	"strings"
	"testing"

	"github.com/varve-db/varve/internal/access"
	"github.com/varve-db/varve/internal/node/nodetest"
)

func secretOf(o outcome) string {
	o.t.Helper()
	secret := strings.TrimSuffix(o.out, "\n")
	if _, ok := access.IDOf(secret); !ok || strings.Contains(o.err, secret) {
		o.t.Fatalf("status %d, output\n%s%s", o.status, o.out, o.err)
	}
	return secret
}

func (o outcome) matches(pattern string) {
	o.t.Helper()
	if o.status != 0 || !regexp.MustCompile(pattern).MatchString(o.out) {
		o.t.Errorf("status %d, output\n%s%s\nwant\n%s", o.status, o.out, o.err, pattern)
	}
}

func TestTenantsAndTokensThroughAServer(t *testing.T) {
	url := server(t)
	first := run(t, "token", "create", url, "--scopes=operator")
	first.says(0, "From now on every request needs a token")
	run(t, "sql", url, "SELECT 1").says(1, "VARVE_TOKEN")
	t.Setenv("VARVE_TOKEN", secretOf(first))
	t.Setenv("VARVE_MEMORY", "1GiB") // a node's, and not a tenant's
	run(t, "tenant", "create", url, "shop", "--priority=low", "--ingest-rate=2MiB").says(0, "created the tenant shop")
	run(t, "tenant", "set", url, "shop", "--cores=0.5", "--ingest-rate=0").matches(`shop +low +- +- +- +0.5 +- `)
	run(t, "tenant", "set", url, "shop").says(2, "what to change")
	run(t, "tenant", "list", url).matches(`(?s)default +normal .*shop +low`)
	secret := secretOf(run(t, "token", "create", url, "--tenant=shop", "--scopes=read,write", "--name=till 1", "--expires=90d"))
	shop := "--token=" + secret
	run(t, "load", url, shop, "t", file(t, "events", "{}")).says(0, "loaded 1 event")
	run(t, "sql", url, shop, "--format=csv", "SELECT count(*) FROM t").prints("count\n1\n")
	run(t, "sql", url, shop, "--tenant=default", "SELECT 1").says(1, "the token is for the tenant shop")
	run(t, "sql", url, shop, "DROP TABLE t").says(1, "admin scope")
	run(t, "sql", url, "SELECT * FROM t").says(1, "no table")
	run(t, "tenant", "delete", url, "shop").says(1, "still has tables")

	var listed []access.Token
	if o := run(t, "token", "list", url, "--tenant=shop", "--format=json"); json.Unmarshal([]byte(o.out), &listed) != nil || len(listed) != 1 ||
		listed[0].Name != "till 1" || listed[0].Expires.IsZero() || strings.Contains(o.out, "sha256") {
		t.Fatalf("listed %s%s", o.out, o.err)
	}
	run(t, "token", "set", url, listed[0].ID, "--expires=never", "--pool=monitors").matches(`read,write +monitors .* never`)
	run(t, "token", "set", url, listed[0].ID, "--expires=soon").says(2, "soon")
	run(t, "token", "revoke", url, secret).says(0, "revoked the token "+secret[:19]+"…")
	run(t, "sql", url, shop, "SELECT 1").says(1, "revoked")
	run(t, "sql", url, "--tokn="+secret, secret, secret).says(2, "--tokn")
}

func TestWhoeverHasTheFolderNeedsNoToken(t *testing.T) {
	dir := t.TempDir()
	data := "--data=" + dir
	run(t, "token", "list", "--data="+dir+"/missing").says(1, "not a data folder")
	run(t, "tenant", "create", data, "shop").says(0, "")
	secretOf(run(t, "token", "create", data, "--scopes=read"))
	run(t, "load", data, "--tenant=shop", "t", file(t, "events", "{}")).says(0, "loaded 1 event")
	run(t, "sql", data, "--tenant=shpo", "SELECT 1").says(1, "no tenant")

	s := nodetest.Start(t, dir, nodetest.Config(t))
	s.Token = secretOf(run(t, "token", "create", data, "--tenant=shop", "--scopes=read")) // beside the server
	s.Expect("SELECT count(*) FROM t", "[1]")
}

func TestTokensLetOtherMachinesIn(t *testing.T) {
	data := "--data=" + t.TempDir()
	// There is no such port, so nothing listens whether or not the address is let through.
	for _, flag := range []string{"--pg-listen", "--otlp-grpc-listen", "--syslog-listen"} {
		run(t, "serve", data, "--listen=", "--pg-listen=", flag+"=:99999").says(2, "not a loopback address")
	}
	secretOf(run(t, "token", "create", data, "--scopes=read"))
	o := run(t, "serve", data, "--pg-listen=", "--listen=:99999")
	o.says(1, "cannot serve HTTP")
	o.says(1, "unencrypted")
	run(t, "serve", data, "--tls-cert=cert.pem").says(2, "both")
	run(t, "serve", data, "--tls-cert", file(t, "cert.pem", "x"), "--tls-key", file(t, "key.pem", "x")).says(2, "cannot use --tls-cert")
}

func TestACatalogsPasswordIsInNoError(t *testing.T) {
	for _, url := range []string{"postgres://varve:hunter2@127.0.0.1:x/varve", "postgres://varve@127.0.0.1/varve?password=hunter2&sslmode=maybe", "postgres://varve:hunter2%@127.0.0.1/varve"} {
		if o := run(t, "token", "list", "--catalog", url); o.status == 0 || strings.Contains(o.err, "hunter2") {
			t.Errorf("status %d: %s", o.status, o.err)
		}
	}
}
