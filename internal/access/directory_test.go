package access_test

import (
	"context"
	"log/slog"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/varve-db/varve/internal/access"
	"github.com/varve-db/varve/internal/budget"
	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/catalog/sqlite"
	"github.com/varve-db/varve/internal/fault"
)

// A rig is a catalog that can be made to fail, and a clock that can be moved.
type rig struct {
	catalog.Catalog
	t *testing.T
	// While it is mute, a change is stored and its reply is lost.
	away, mute atomic.Bool
	ahead      atomic.Int64
	operator   context.Context
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	r := &rig{t: t, operator: access.With(t.Context(), access.Unlimited("default"))}
	r.Catalog = must(sqlite.Open(t.Context(), filepath.Join(t.TempDir(), "catalog.db"), r.now))
	t.Cleanup(func() { _ = r.Close() })
	return r
}

func (r *rig) now() time.Time {
	return time.Date(2026, 6, 15, 12, 0, 0, 0, time.UTC).Add(time.Duration(r.ahead.Load()))
}

func errAway() error { return fault.Unavailable.New("catalog_unavailable", "the catalog is away") }

func (r *rig) Registered(ctx context.Context, kind, prefix string) ([]catalog.Registration, error) {
	if r.away.Load() {
		return nil, errAway()
	}
	return r.Catalog.Registered(ctx, kind, prefix)
}

func (r *rig) Register(ctx context.Context, record catalog.Registration, term time.Duration) (int64, error) {
	revision, err := r.Catalog.Register(ctx, record, term)
	if r.mute.Load() {
		return 0, errAway()
	}
	return revision, err
}

// node returns another node's directory.
func (r *rig) node() *access.Directory {
	d := access.Open(r, r.now, slog.New(slog.DiscardHandler))
	r.t.Cleanup(d.Close)
	return d
}

func (r *rig) token(d *access.Directory, tenant string, scopes ...access.Scope) access.NewToken {
	return must(d.CreateToken(r.operator, access.TokenRequest{Tenant: tenant, Scopes: scopes}))
}

// code returns that of an error, or "".
func code[T any](_ T, err error) string {
	if err == nil {
		return ""
	}
	return fault.From(err).Code
}

func (r *rig) expect(what, got, want string) {
	r.t.Helper()
	if got != want {
		r.t.Errorf("%s: got %q, want %q", what, got, want)
	}
}

func (r *rig) awaitEnd(g *access.Grant, want string) {
	r.t.Helper()
	ended := make(chan error, 1)
	g.OnEnd(func(why error) { ended <- why })
	select {
	case why := <-ended:
		if !strings.Contains(why.Error(), want) {
			r.t.Errorf("the grant ended with %q, want %q", why, want)
		}
	case <-time.After(time.Minute):
		r.t.Fatalf("the grant never ended with %q", want)
	}
}

func TestATokenWorksAtOnceOnEveryNodeUntilItIsRevoked(t *testing.T) {
	r := newRig(t)
	a, b, ctx := r.node(), r.node(), t.Context()
	open := must(b.Authenticate(ctx, "any password"))
	r.expect("without tokens", open.Caller().Tenant, "default")
	token := r.token(a, "", access.Read)
	grant := must(b.Authenticate(ctx, token.Secret))
	r.awaitEnd(open, "needs a token")
	r.expect("a wrong secret", code(b.Authenticate(ctx, token.Secret[:access.SecretSize-1]+"0")), access.InvalidToken)
	for _, record := range must(r.Registered(ctx, "token", "")) {
		if strings.Contains(string(record.Value), token.Secret[access.SecretSize-20:]) {
			t.Errorf("the catalog has the secret: %s", record.Value)
		}
	}
	r.expect("revoking", code(0, a.RevokeToken(r.operator, token.Secret)), "")
	r.awaitEnd(grant, "revoked")
	r.expect("with the last token gone", code(r.node().Authenticate(ctx, "")), access.MissingToken)
}

func TestATokenExpires(t *testing.T) {
	r := newRig(t)
	d := r.node()
	token := r.token(d, "", access.Read)
	grant := must(d.Known(token.Secret))
	r.expect("a time that is past", code(d.SetToken(r.operator, token.ID, access.TokenSettings{Expires: new("2026-06-15T11:00:00Z")})), "invalid_option")
	must(d.SetToken(r.operator, token.ID, access.TokenSettings{Expires: new("2026-06-15T13:00:00Z")}))
	r.ahead.Add(int64(time.Hour))
	r.expect("at its time", code(d.Known(token.Secret)), access.InvalidToken)
	r.awaitEnd(grant, "expired")
	must(d.SetToken(r.operator, token.ID, access.TokenSettings{Expires: new(access.Never)}))
	r.expect("renewed", code(0, must(d.Known(token.Secret)).Err()), "")
}

func TestAnOutageLocksNoOneOutAndLetsNoOneIn(t *testing.T) {
	r := newRig(t)
	d, ctx := r.node(), t.Context()
	token := r.token(d, "", access.Write)
	r.away.Store(true)
	r.expect("a known token", code(d.Authenticate(ctx, token.Secret)), "")
	r.expect("no token", code(d.Authenticate(ctx, "")), access.MissingToken)
	r.expect("an unknown token, which may be new", code(d.Authenticate(ctx, "varve_aaaaaaaaaaaa_"+strings.Repeat("a", 26))), "busy")
	r.expect("no token at a node that has never read them", code(r.node().Authenticate(ctx, "")), "busy")
}

func TestATenantsTermsReachItsTokens(t *testing.T) {
	r := newRig(t)
	d := r.node()
	settings := access.TenantSettings{Pool: new("cheap")}
	must(d.CreateTenant(r.operator, "shop", settings))
	token := r.token(d, "shop", access.Admin)
	grant := must(d.Known(token.Secret))
	admin := access.With(t.Context(), grant.Caller())
	r.expect("a priority above the tenant's", code(d.SetToken(admin, token.ID, access.TokenSettings{Priority: new(access.High)})), "invalid_option")
	r.expect("another pool", code(d.SetToken(admin, token.ID, access.TokenSettings{Pool: new("monitors")})), "insufficient_scope")
	r.expect("its own limits", code(d.SetTenant(admin, "shop", settings)), "insufficient_scope")
	r.expect("revoking an operator in its tenant", code(0, d.RevokeToken(admin, r.token(d, "shop", access.Operator).ID)), "unknown_token")

	must(d.SetToken(admin, token.ID, access.TokenSettings{Priority: new(access.Normal)}))
	settings.Priority, settings.Limits.Queries = new(access.Low), new(3)
	must(d.SetTenant(r.operator, "shop", settings))
	if c := grant.Caller(); c.Priority != access.Low || c.Pool != "cheap" || c.Limits.Queries != 3 || !c.Shared {
		t.Errorf("the token's terms are %+v", c)
	}

	r.expect("deleting", code(0, d.DeleteTenant(r.operator, "shop")), "")
	must(d.CreateTenant(r.operator, "shop", settings))
	r.expect("the token of an earlier tenant of that name", code(d.Known(token.Secret)), access.InvalidToken)
}

func TestBadTenantsAndTokensAreRefused(t *testing.T) {
	r := newRig(t)
	d := r.node()
	secret := r.token(d, "", access.Read).Secret
	for _, name := range []string{"", "Shop", "a.checkpoints", "../a", "a/b", "-a", strings.Repeat("a", 64), secret} {
		r.expect("the name "+name, code(d.CreateTenant(r.operator, name, access.TenantSettings{})), "invalid_name")
	}
	r.expect("the default", code(d.CreateTenant(r.operator, "default", access.TenantSettings{})), "tenant_exists")
	r.expect("deleting it", code(0, d.DeleteTenant(r.operator, "default")), "invalid_name")
	var bad [4]access.TenantSettings
	bad[0].Priority, bad[1].Limits.Queries, bad[2].Limits.Cores, bad[3].Limits.Memory = new(access.Priority("top")), new(-1), new(0.001), new(budget.Size(5))
	for _, settings := range bad {
		r.expect("a setting", code(d.CreateTenant(r.operator, "shop", settings)), "invalid_option")
	}
	r.expect("no scope", code(d.CreateToken(r.operator, access.TokenRequest{})), "invalid_option")
	r.expect("an unknown scope", code(d.CreateToken(r.operator, access.TokenRequest{Scopes: access.Scopes{"root"}})), "invalid_option")
	r.expect("an unknown tenant", code(d.CreateToken(r.operator, access.TokenRequest{Tenant: "shop", Scopes: access.Scopes{access.Read}})), "unknown_tenant")
	r.expect("a secret as a name", code(d.SetToken(r.operator, secret, access.TokenSettings{Name: &secret})), "invalid_name")
	r.expect("no caller", code(d.Tokens(t.Context(), "")), access.MissingToken)
}

// The records are spelled out, so that a change to their format fails here.
func TestStoredRecordsAreRead(t *testing.T) {
	r := newRig(t)
	for _, record := range [][3]string{
		{"tenant", "shop", `{"name":"shop","priority":"high","pool":"p","limits":{"ingest_rate":1,"queries":2,"cores":0.5,"memory":4,"tails":5,"connections":6},"created":"2026-01-01T00:00:00Z","life":"x"}`},
		{"tenant", "damaged", `{"name":`},
		{"token", "aaaaaaaaaaaa", `{"id":"aaaaaaaaaaaa","tenant":"shop","scopes":["read"],"priority":"low","created":"2026-01-01T00:00:00Z","life":"x","sha256":"OxPtKXRG56kSXoqyXhzTaSpiP5HjaTQ1Lvtn+GK+YaU="}`},
	} {
		must(r.Register(t.Context(), catalog.Registration{Kind: record[0], Name: record[1], Value: []byte(record[2])}, 0))
	}
	c := must(r.node().Authenticate(t.Context(), "varve_aaaaaaaaaaaa_"+strings.Repeat("b", 26))).Caller()
	want := access.Limits{IngestRate: 1, Queries: 2, Cores: 0.5, Memory: 4, Tails: 5, Connections: 6}
	if c.Tenant != "shop" || c.Scopes.String() != "read" || c.Pool != "p" || c.Priority != access.Low || c.Limits != want {
		t.Errorf("got %+v", c)
	}
}

func TestMask(t *testing.T) {
	const secret = "varve_abcdefghijkl_mnopqrstuvwxyz234567abcdef"
	for _, text := range []string{secret, strings.ToUpper(secret), secret[:25]} {
		if got, want := access.Mask("no table "+text+"."), "no table "+text[:19]+"…."; got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
