package nodetest

import (
	"context"

	"github.com/varve-db/varve/internal/access"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/schema"
)

// Operator returns a context in which tenants and tokens can be changed.
func (s *Server) Operator() context.Context {
	return access.With(s.t.Context(), access.Unlimited(schema.DefaultTenant))
}

// As returns the server as the holder of a new token sees it. The tenant is created if need be.
func (s *Server) As(tenant string, scopes ...access.Scope) *Server {
	s.t.Helper()
	if _, err := s.Access.CreateTenant(s.Operator(), tenant, access.TenantSettings{}); err != nil && !fault.Is(err, fault.Conflict) {
		s.t.Fatal(err)
	}
	token, err := s.Access.CreateToken(s.Operator(), access.TokenRequest{Tenant: tenant, Scopes: scopes})
	if err != nil {
		s.t.Fatal(err)
	}
	holder := *s
	holder.Token = token.Secret
	return &holder
}
