package pgwire_test

import (
	"context"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/varve-db/varve/internal/access"
	"github.com/varve-db/varve/internal/node/nodetest"
)

func logIn(t *testing.T, s *nodetest.Server, database string) (*pgx.Conn, error) {
	conn, err := pgx.Connect(t.Context(), "postgresql://tester:"+s.Token+"@"+s.Postgres+"/"+database+"?sslmode=disable")
	if err == nil {
		t.Cleanup(func() { _ = conn.Close(context.Background()) })
	}
	return conn, err
}

func TestTheTokenIsThePasswordAndTheTenantTheDatabase(t *testing.T) {
	s := start(t)
	admin, guesser := s.As("shop", access.Admin), *s
	guesser.Token = "hunter2"
	for _, c := range []struct {
		what           string
		holder         *nodetest.Server
		database, want string
	}{
		{"its own tenant", admin, "shop", "<nil>"},
		{"another tenant", s.As("stranger", access.Admin), "shop", "28000"},
		{"a tenant that there is not", admin, "nobody", "28000"},
		{"no token", s, "default", "28P01"},
		{"a password", &guesser, "shop", "28P01"},
		{"a token for metrics", s.As("shop", access.Monitor), "shop", "42501"},
	} {
		_, err := logIn(t, c.holder, c.database)
		equal(t, c.what, state(err), c.want)
	}
}

func TestScopesHoldInEveryKindOfMessage(t *testing.T) {
	s := start(t)
	admin := s.As("shop", access.Admin)
	admin.Query("CREATE TABLE t (n int); INSERT INTO t VALUES (1)")
	for scope, refused := range map[access.Scope][]string{
		access.Read:  {"insert", "insert with a parameter", "copy in", "delete"},
		access.Write: {"select", "describe", "copy out", "delete"},
	} {
		conn, err := logIn(t, s.As("shop", scope), "shop")
		check(t, err)
		ctx, raw := t.Context(), conn.PgConn()
		failures := map[string]error{}
		_, failures["select"] = conn.Exec(ctx, "SELECT * FROM t")
		_, failures["describe"] = raw.Prepare(ctx, "", "SELECT * FROM t", nil)
		_, failures["copy out"] = raw.CopyTo(ctx, new(strings.Builder), "COPY t TO STDOUT")
		_, failures["insert"] = raw.ExecParams(ctx, "INSERT INTO t VALUES (10)", nil, nil, nil, nil).Close()
		_, failures["insert with a parameter"] = conn.Exec(ctx, "INSERT INTO t VALUES ($1)", 100)
		_, failures["copy in"] = raw.CopyFrom(ctx, strings.NewReader("1000\n"), "COPY t FROM STDIN")
		_, failures["delete"] = conn.Exec(ctx, "DELETE FROM t")
		for _, what := range refused {
			equal(t, what+" with "+string(scope), state(failures[what]), "42501")
			delete(failures, what)
		}
		for what, err := range failures {
			equal(t, what+" with "+string(scope), err, nil)
		}
	}
	admin.Expect("SELECT sum(n) FROM t", "[1111]")
}

func TestARevocationEndsSessionsAndTheirTransactions(t *testing.T) {
	s := start(t)
	admin, holder := s.As("shop", access.Admin), s.As("shop", access.Read, access.Write)
	admin.Query("CREATE TABLE t (n int)")
	idle, err := logIn(t, holder, "shop")
	check(t, err)
	_, err = idle.Exec(t.Context(), "BEGIN; INSERT INTO t VALUES (1)")
	check(t, err)
	busy, err := logIn(t, holder, "shop")
	check(t, err)
	ended := make(chan error)
	go func() {
		_, err := busy.Exec(t.Context(), endless)
		ended <- err
	}()
	eventually(t, "the query runs", func() bool { return admin.Query("SELECT count(*) FROM varve.queries").Lines() == "[2]" })
	check(t, s.Access.RevokeToken(s.Operator(), holder.Token))
	equal(t, "the query has failed", <-ended != nil, true)
	_, err = idle.Exec(t.Context(), "COMMIT")
	equal(t, "the commit has failed", err != nil, true)
	admin.Expect("SELECT count(*) FROM t", "[0]")
	eventually(t, "the sessions end", func() bool { return admin.Query("SELECT count(*) FROM pg_stat_activity").Lines() == "[1]" })
}

func TestATenantsLimitOnConnections(t *testing.T) {
	s := start(t)
	shop, stranger := s.As("shop", access.Read), s.As("stranger", access.Read)
	var settings access.TenantSettings
	settings.Limits.Connections = new(1)
	_, err := s.Access.SetTenant(s.Operator(), "shop", settings)
	check(t, err)
	for _, want := range []string{"<nil>", "53300"} {
		_, err = logIn(t, shop, "shop")
		equal(t, "the limited tenant", state(err), want)
		_, err = logIn(t, stranger, "stranger")
		check(t, err)
	}
}
