package client

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"

	"github.com/varve-db/varve/internal/access"
	"github.com/varve-db/varve/internal/server/httpapi"
)

// change sends a request, unless it is nil, as JSON, and returns the reply.
func change[Reply any](ctx context.Context, c *Client, method, path string, request any) (result Reply, err error) {
	var body []byte
	if request != nil {
		if body, err = json.Marshal(request); err != nil {
			return result, err
		}
	}
	reply, err := c.call(ctx, method, path, http.Header{"Content-Type": {"application/json"}}, body)
	if err == nil {
		err = c.decode(ctx, reply, &result)
	}
	return result, err
}

// Tenants lists them.
func (c *Client) Tenants(ctx context.Context) ([]access.Tenant, error) {
	var list struct{ Tenants []access.Tenant }
	err := c.get(ctx, "tenants", &list)
	return list.Tenants, err
}

// CreateTenant adds one.
func (c *Client) CreateTenant(ctx context.Context, name string, settings access.TenantSettings) (access.Tenant, error) {
	return change[access.Tenant](ctx, c, http.MethodPost, "tenants", httpapi.TenantRequest{Name: name, TenantSettings: settings})
}

// SetTenant changes one.
func (c *Client) SetTenant(ctx context.Context, name string, settings access.TenantSettings) (access.Tenant, error) {
	return change[access.Tenant](ctx, c, http.MethodPatch, "tenants/"+url.PathEscape(name), settings)
}

// DeleteTenant removes one.
func (c *Client) DeleteTenant(ctx context.Context, name string) error {
	_, err := change[struct{}](ctx, c, http.MethodDelete, "tenants/"+url.PathEscape(name), nil)
	return err
}

// Tokens lists those of a tenant, or of all for "".
func (c *Client) Tokens(ctx context.Context, tenant string) ([]access.Token, error) {
	var list struct{ Tokens []access.Token }
	err := c.get(ctx, "tokens?tenant="+url.QueryEscape(tenant), &list)
	return list.Tokens, err
}

// CreateToken makes one.
func (c *Client) CreateToken(ctx context.Context, req access.TokenRequest) (access.NewToken, error) {
	return change[access.NewToken](ctx, c, http.MethodPost, "tokens", req)
}

// tokenPath keeps a secret that is given for an id out of the URL, which proxies log.
func tokenPath(id string) string {
	if within, ok := access.IDOf(id); ok {
		id = within
	}
	return "tokens/" + url.PathEscape(id)
}

// SetToken changes one.
func (c *Client) SetToken(ctx context.Context, id string, settings access.TokenSettings) (access.Token, error) {
	return change[access.Token](ctx, c, http.MethodPatch, tokenPath(id), settings)
}

// RevokeToken ends one.
func (c *Client) RevokeToken(ctx context.Context, id string) error {
	_, err := change[struct{}](ctx, c, http.MethodDelete, tokenPath(id), nil)
	return err
}
