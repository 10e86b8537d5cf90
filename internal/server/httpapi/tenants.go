package httpapi

import (
	"encoding/json"
	"io"
	"net/http"
	"strings"

	"github.com/varve-db/varve/internal/access"
	"github.com/varve-db/varve/internal/fault"
)

// maxSettingsSize is far above any request about a tenant or a token.
const maxSettingsSize = 64 << 10

// Identity is the reply that says who a request is taken for.
type Identity struct {
	Tenant string `json:"tenant"`
	Token  string `json:"token,omitempty"` // its id
	Name   string `json:"name,omitempty"`
	// Scopes has those that the token's own include.
	Scopes         access.Scopes   `json:"scopes"`
	Pool           string          `json:"pool,omitempty"`
	Priority       access.Priority `json:"priority"`
	Limits         access.Limits   `json:"limits"`
	TokensRequired bool            `json:"tokens_required"`
}

func (a *API) whoami(w http.ResponseWriter, r *http.Request) error {
	c := access.From(r.Context())
	return answer(w)(Identity{c.Tenant, c.Token, a.Access.NameOf(c.Token), c.Scopes.Implied(), c.Pool, c.Priority, c.Limits, c.Token != ""}, nil)
}

// A TenantRequest asks for a tenant.
type TenantRequest struct {
	Name string `json:"name"`
	access.TenantSettings
}

func (a *API) tenantRoutes() map[string]route {
	return map[string]route{
		"GET /api/v1/tenants": func(w http.ResponseWriter, r *http.Request) error {
			tenants, err := a.Access.Tenants(r.Context())
			return answer(w)(map[string]any{"tenants": tenants}, err)
		},
		"POST /api/v1/tenants": taking(func(w http.ResponseWriter, r *http.Request, given TenantRequest) error {
			return answer(w)(a.Access.CreateTenant(r.Context(), given.Name, given.TenantSettings))
		}),
		"PATCH /api/v1/tenants/{tenant}": taking(func(w http.ResponseWriter, r *http.Request, given access.TenantSettings) error {
			return answer(w)(a.Access.SetTenant(r.Context(), r.PathValue("tenant"), given))
		}),
		"DELETE /api/v1/tenants/{tenant}": func(w http.ResponseWriter, r *http.Request) error {
			return answer(w)(struct{}{}, a.Access.DeleteTenant(r.Context(), r.PathValue("tenant")))
		},
	}
}

func (a *API) tokenRoutes() map[string]route {
	return map[string]route{
		"GET /api/v1/tokens": func(w http.ResponseWriter, r *http.Request) error {
			tokens, err := a.Access.Tokens(r.Context(), r.URL.Query().Get("tenant"))
			return answer(w)(map[string]any{"tokens": tokens}, err)
		},
		"POST /api/v1/tokens": taking(func(w http.ResponseWriter, r *http.Request, given access.TokenRequest) error {
			return answer(w)(a.Access.CreateToken(r.Context(), given))
		}),
		"PATCH /api/v1/tokens/{id}": taking(func(w http.ResponseWriter, r *http.Request, given access.TokenSettings) error {
			return answer(w)(a.Access.SetToken(r.Context(), r.PathValue("id"), given))
		}),
		"DELETE /api/v1/tokens/{id}": func(w http.ResponseWriter, r *http.Request) error {
			return answer(w)(struct{}{}, a.Access.RevokeToken(r.Context(), r.PathValue("id")))
		},
	}
}

// taking returns a route whose body is an object of some type. A misspelled limit must not pass for none.
func taking[T any](serve func(http.ResponseWriter, *http.Request, T) error) route {
	return func(w http.ResponseWriter, r *http.Request) error {
		var given T
		decoder := json.NewDecoder(io.LimitReader(bodyOf(w, r), maxSettingsSize))
		decoder.DisallowUnknownFields()
		if err := decoder.Decode(&given); isStalled(err) {
			return err
		} else if err != nil {
			return fault.Invalid.New("malformed", "the body must be a JSON object of up to 64 KiB, as /api/v1/openapi.json describes: %.200s", strings.TrimPrefix(err.Error(), "json: "))
		} else if decoder.More() {
			return fault.Invalid.New("malformed", "the body has more after its object")
		}
		return serve(w, r, given)
	}
}

// answer returns what sends a result that no cache may keep, unless there is an error.
func answer(w http.ResponseWriter) func(any, error) error {
	return func(result any, err error) error {
		if err != nil {
			return err
		}
		w.Header().Set("Cache-Control", "no-store")
		return sendJSON(w, result)
	}
}
