// Package access says who may do what, and how much: tenants, tokens, scopes and limits. docs/tenants.md describes them.
package access

import (
	"context"
	"slices"
	"strings"

	"github.com/varve-db/varve/internal/budget/turns"
	"github.com/varve-db/varve/internal/fault"
)

// A Caller is who a request acts for, and on what terms. It is never changed once made. It goes between nodes as JSON.
type Caller struct {
	Tenant string `json:"tenant"`
	// Token is the id of the token, or "" if none was needed.
	Token  string `json:"token,omitempty"`
	Scopes Scopes `json:"scopes"`
	// Pool names the readers that run its queries. It is "" for the default pool.
	Pool     string   `json:"pool,omitempty"`
	Priority Priority `json:"priority"`
	Limits   Limits   `json:"limits"`
	// Shared says that there are other tenants, for whom some of everything must be left.
	Shared bool `json:"shared,omitempty"`
}

// Unlimited returns a caller that may do anything for a tenant: the process itself, or anyone at a server without tokens.
func Unlimited(tenant string) *Caller {
	return &Caller{Tenant: tenant, Scopes: AllScopes(), Priority: Normal}
}

type contextKey struct{}

// With returns a context that carries a caller.
func With(ctx context.Context, c *Caller) context.Context {
	return context.WithValue(ctx, contextKey{}, c)
}

// From returns the caller that a context carries, or nil.
func From(ctx context.Context) *Caller {
	c, _ := ctx.Value(contextKey{}).(*Caller)
	return c
}

// For returns the caller whose terms apply to some work for a tenant. Work that no request asked for has no limits.
func For(ctx context.Context, tenant string) *Caller {
	if c := From(ctx); c != nil && c.Tenant == tenant {
		return c
	}
	return Unlimited(tenant)
}

// Need refuses a caller that lacks a scope. what is the subject of the refusal.
func (c *Caller) Need(scope Scope, what string) error {
	if c.Scopes.Allow(scope) {
		return nil
	}
	return fault.Forbidden.New("insufficient_scope", "%s needs a token with the %s scope, and this one has only %s", what, scope, c.Scopes)
}

// NeedData refuses a caller that may neither read nor write.
func (c *Caller) NeedData(what string) error {
	if c.Scopes.Allow(Write) {
		return nil
	}
	return c.Need(Read, what)
}

// CheckTenant refuses a request that names another tenant than the caller's. where says what named it.
// The answer is the same whether or not there is such a tenant.
func (c *Caller) CheckTenant(named, where string) error {
	if named == c.Tenant {
		return nil
	} else if c.Token == "" {
		return fault.Forbidden.New("wrong_tenant", "%s is %s, and without tokens everything belongs to the tenant %s", where, fault.Quote(named), c.Tenant)
	}
	return fault.Forbidden.New("wrong_tenant", "%s is %s, and the token is for the tenant %s", where, fault.Quote(named), c.Tenant)
}

// Claim returns the caller's claim to the cores, for a write or a job.
func (c *Caller) Claim() turns.Claim {
	return turns.Claim{Tenant: c.Tenant, Weight: c.Priority.Weight()}
}

// A Scope is something that a token may do. The names are stored.
type Scope string

// The scopes. The first three are within the token's tenant, and the others are over all tenants.
const (
	Read     Scope = "read"     // query
	Write    Scope = "write"    // add rows
	Admin    Scope = "admin"    // both, and define, delete, back up, and manage the tenant's tokens
	Monitor  Scope = "monitor"  // read the process's metrics
	Operator Scope = "operator" // everything, and manage tenants
)

// Scopes is a set of them.
type Scopes []Scope

// AllScopes returns every scope, weakest first.
func AllScopes() Scopes { return Scopes{Read, Write, Admin, Monitor, Operator} }

// Implied returns every scope that the set allows.
func (s Scopes) Implied() Scopes {
	return slices.DeleteFunc(AllScopes(), func(scope Scope) bool { return !s.Allow(scope) })
}

// Allow reports whether the set has a scope, or one that includes it.
func (s Scopes) Allow(scope Scope) bool {
	return slices.Contains(s, scope) || slices.Contains(s, Operator) || (scope == Read || scope == Write) && slices.Contains(s, Admin)
}

func (s Scopes) String() string {
	names := make([]string, len(s))
	for i, scope := range s {
		names[i] = string(scope)
	}
	return strings.Join(names, ",")
}

// A Priority is a share of the cores and of the queue for queries, when others want them too. The names are stored.
type Priority string

// The priorities.
const (
	Low    Priority = "low"
	Normal Priority = "normal"
	High   Priority = "high"
)

// Weight returns the priority's share.
func (p Priority) Weight() int {
	switch p {
	case Low:
		return 1
	case High:
		return 16
	}
	return 4
}
