package httpapi

import (
	"cmp"
	"encoding/base64"
	"net/http"
	"net/netip"
	"net/url"
	"strings"

	"github.com/varve-db/varve/internal/access"
	"github.com/varve-db/varve/internal/fault"
)

// TenantHeader names the tenant that a request means. Like the other protocols' headers for that, it is only checked against the token.
const TenantHeader = "X-Varve-Tenant"

// tenantHeaders are ours, and those of Loki and Mimir, Thanos and Jaeger.
var tenantHeaders = []string{TenantHeader, "X-Scope-Orgid", "Thanos-Tenant", "X-Tenant"}

// What a route may need, besides a scope.
const (
	public   access.Scope = "public"    // nothing: it shows and changes nothing
	anyToken access.Scope = "any token" // of whatever scope
	anyData  access.Scope = "read or write"
)

// A section is some routes, what they need, and how they spell a refusal. No route is served except as part of one.
type section struct {
	needs   access.Scope
	dialect dialect // nil for Varve's own
	routes  map[string]route
}

// guarded returns one of a section's routes, which runs with its caller in the context, and only while the token is valid.
func (a *API) guarded(s section, serve route) route {
	return func(w http.ResponseWriter, r *http.Request) error {
		if s.needs == public {
			if err := a.checkOrigin(r); err != nil {
				return err
			}
			return serve(w, r)
		}
		grant, err := a.admit(r, s.needs)
		if err == nil {
			ctx, release := grant.Bind(r.Context())
			defer release()
			if err = serve(w, r.WithContext(ctx)); !fault.Is(err, fault.Canceled) || grant.Err() == nil {
				return err
			}
			err = grant.Err()
		}
		if s.dialect != nil {
			return spokenError{err, s.dialect}
		}
		return err
	}
}

func (a *API) admit(r *http.Request, needs access.Scope) (*access.Grant, error) {
	if a.Owner != nil {
		return a.Owner, nil
	} else if err := a.checkRoom(r); err != nil {
		return nil, err
	}
	grant, err := a.Access.Authenticate(r.Context(), secretOf(r))
	if err = cmp.Or(err, a.checkOrigin(r)); err != nil {
		return nil, err
	}
	c, headers := grant.Caller(), tenantHeaders
	if c.Token == "" { // many shippers send a tenant whether or not there are any
		headers = headers[:1]
	}
	for _, header := range headers {
		for _, named := range r.Header[header] {
			if err := c.CheckTenant(named, "the header "+header); err != nil && named != "" {
				return nil, err
			}
		}
	}
	switch needs {
	case anyToken:
		return grant, nil
	case anyData:
		return grant, c.NeedData("this route")
	}
	return grant, c.Need(needs, "this route")
}

// secretOf finds the token wherever one of the protocols puts it, or returns "".
func secretOf(r *http.Request) string {
	scheme, given, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	switch given = strings.TrimSpace(given); strings.ToLower(scheme) {
	case "bearer", "splunk":
		return given
	case "basic", "apikey": // a user or an id, a colon and a password or a key; Elasticsearch's clients can also be given it ready
		decoded, err := base64.StdEncoding.DecodeString(given)
		if err != nil {
			return given
		}
		user, password, _ := strings.Cut(string(decoded), ":")
		return cmp.Or(password, user)
	}
	secret := cmp.Or(r.Header.Get("Dd-Api-Key"), r.PathValue("key"))
	if secret == "" && strings.Contains(r.URL.RawQuery, "dd-api-key") {
		secret = r.URL.Query().Get("dd-api-key")
	}
	return cmp.Or(secret, scheme)
}

// IsLoopback reports whether a host name or address can only mean this machine.
func IsLoopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return err == nil && address.IsLoopback() || strings.EqualFold(host, "localhost")
}

// checkOrigin keeps out web pages. A browser names the page's site in Origin; and if that site's name has been pointed
// at this machine, it shows in Host. Neither matters with a bearer token, which a page would have to know, and a proxy may change both.
func (a *API) checkOrigin(r *http.Request) error {
	origin, host := r.Header.Get("Origin"), (&url.URL{Host: r.Host}).Hostname()
	switch required := a.Access.Required(); {
	case !required && !IsLoopback(host):
		return fault.Forbidden.New("forbidden_host", "with no tokens defined, this server answers only to localhost and loopback addresses, not %s", fault.Quote(host))
	case origin == "" || strings.EqualFold(origin, "http://"+r.Host) || strings.EqualFold(origin, "https://"+r.Host):
	case required && (r.Header.Get("Authorization") == "" || strings.HasPrefix(r.Header.Get("Authorization"), "Bearer ")):
	default:
		return fault.Forbidden.New("forbidden_origin", "a page from %s may not use this server", fault.Quote(origin))
	}
	return nil
}

// tenantOf returns the tenant that a request acts for. A public route has none, and must not ask.
func tenantOf(r *http.Request) string { return access.From(r.Context()).Tenant }
