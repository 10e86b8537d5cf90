package access

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/fault"
)

const (
	// maxTokens is for each tenant, whose admin could otherwise fill every node's memory.
	maxTokens    = 1000
	maxTokenName = 200
)

// A Token is what may be shown of one.
type Token struct {
	ID     string `json:"id"`
	Tenant string `json:"tenant"`
	Name   string `json:"name,omitempty"`
	Scopes Scopes `json:"scopes"`
	// Pool and Priority are "" where they are the tenant's.
	Pool     string    `json:"pool,omitempty"`
	Priority Priority  `json:"priority,omitempty"`
	Created  time.Time `json:"created"`
	Expires  time.Time `json:"expires,omitzero"`
}

func (t *Token) hasExpired(now time.Time) bool { return !t.Expires.IsZero() && !now.Before(t.Expires) }

// TokenSettings change a token. What is nil stays as it is.
type TokenSettings struct {
	Name     *string   `json:"name,omitempty"`
	Pool     *string   `json:"pool,omitempty"`
	Priority *Priority `json:"priority,omitempty"`
	// Expires is a time in RFC 3339, or "never".
	Expires *string `json:"expires,omitempty"`
}

// Never is the expiry of a token that has none.
const Never = "never"

// A TokenRequest asks for a token. Its tenant, if it is "", is the caller's.
type TokenRequest struct {
	Tenant string `json:"tenant,omitempty"`
	Scopes Scopes `json:"scopes"`
	TokenSettings
}

// A NewToken has the secret, which is kept nowhere.
type NewToken struct {
	Token
	Secret string `json:"secret"`
	// First says that requests needed no token until now.
	First bool `json:"first,omitempty"`
}

func (s TokenSettings) apply(t *Token, tenant *knownTenant, by *Caller, now time.Time) (err error) {
	set(&t.Name, s.Name)
	set(&t.Pool, s.Pool)
	set(&t.Priority, s.Priority)
	if s.Expires != nil && *s.Expires == Never {
		t.Expires = time.Time{}
	} else if s.Expires != nil {
		if t.Expires, err = time.Parse(time.RFC3339, *s.Expires); err != nil || !t.Expires.After(now) {
			return fault.Invalid.New("invalid_option", "a token expires at a time to come, in RFC 3339, or never; not %s. The flag also takes a date, or a length such as 12h or 90d", fault.Quote(*s.Expires))
		}
		t.Expires = t.Expires.UTC()
	}
	switch err := checkTerms(t.Priority, t.Pool); {
	case err != nil:
		return err
	case len(t.Name) > maxTokenName || !utf8.ValidString(t.Name) || strings.ContainsFunc(t.Name, unicode.IsControl) || Mask(t.Name) != t.Name:
		return fault.Invalid.New("invalid_name", "a token's name is one line of up to %d bytes, with no secret in it", maxTokenName)
	case s.Priority != nil && t.Priority != "" && t.Priority.Weight() > tenant.Priority.Weight():
		return fault.Invalid.New("invalid_option", "a token's priority cannot be above its tenant's, which is %s", tenant.Priority)
	case s.Pool != nil && !slices.Contains([]string{"", by.Pool, tenant.Pool}, t.Pool): // or a tenant could move in on readers that are kept for another
		return by.Need(Operator, "choosing a pool other than the tenant's or this token's")
	}
	return nil
}

// manages reports whether a caller may see and change a token. An admin has no say over an operator who shares its tenant.
func (c *Caller) manages(t *Token) bool {
	return c.Scopes.Allow(Operator) || c.Tenant == t.Tenant && !slices.ContainsFunc(t.Scopes, func(s Scope) bool { return !c.Scopes.Allow(s) })
}

func (v *view) tenantFor(c *Caller, name string) (*knownTenant, error) {
	if !c.Scopes.Allow(Operator) {
		if err := c.CheckTenant(name, "the tenant"); err != nil {
			return nil, err
		}
	}
	return v.tenant(name)
}

// token takes an id, or a whole secret that has been found somewhere.
func (v *view) token(c *Caller, id string) (*knownToken, error) {
	if within, ok := IDOf(id); ok {
		id = within
	}
	if t := v.tokens[id]; t != nil && c.manages(&t.Token) {
		return t, nil
	}
	return nil, fault.NotFound.New("unknown_token", "no token has that id; varve token list shows them")
}

// Tokens lists, by tenant and age, those that the context's caller manages. The tenant may be "" for all.
func (d *Directory) Tokens(ctx context.Context, tenant string) ([]Token, error) {
	v, err := d.manage(ctx, Admin, "listing tokens")
	if err == nil && tenant != "" {
		_, err = v.tenantFor(From(ctx), tenant)
	}
	if err != nil {
		return nil, err
	}
	list := []Token{}
	for _, t := range v.tokens {
		if From(ctx).manages(&t.Token) && (tenant == "" || t.Tenant == tenant) {
			list = append(list, t.Token)
		}
	}
	slices.SortFunc(list, func(a, b Token) int {
		return cmp.Or(strings.Compare(a.Tenant, b.Tenant), a.Created.Compare(b.Created), strings.Compare(a.ID, b.ID))
	})
	return list, nil
}

// NameOf returns the name of the token with an id, or "".
func (d *Directory) NameOf(id string) string {
	if v := d.view.Load(); v != nil && v.tokens[id] != nil {
		return v.tokens[id].Name
	}
	return ""
}

func checkScopes(scopes Scopes, by *Caller) error {
	for _, scope := range scopes {
		if !slices.Contains(AllScopes(), scope) {
			return fault.Invalid.New("invalid_option", "no scope %s; there are %s", fault.Quote(string(scope)), AllScopes())
		} else if err := by.Need(scope, "giving that scope"); err != nil {
			return err
		}
	}
	if len(scopes) == 0 {
		return fault.Invalid.New("invalid_option", "a token needs a scope; there are %s", AllScopes())
	}
	return nil
}

// CreateToken makes one, with no scope that the context's caller lacks.
func (d *Directory) CreateToken(ctx context.Context, req TokenRequest) (NewToken, error) {
	v, err := d.manage(ctx, Admin, "creating a token")
	if err != nil {
		return NewToken{}, err
	}
	by := From(ctx)
	tenant, err := v.tenantFor(by, cmp.Or(req.Tenant, by.Tenant))
	if err != nil {
		return NewToken{}, err
	}
	id, secret := newSecret()
	t := Token{ID: id, Tenant: tenant.Name, Created: d.now().UTC().Truncate(time.Second)}
	t.Scopes = slices.DeleteFunc(AllScopes(), func(s Scope) bool { return !slices.Contains(req.Scopes, s) })
	if err := cmp.Or(checkScopes(req.Scopes, by), req.apply(&t, tenant, by, d.now())); err != nil {
		return NewToken{}, err
	}
	held := 0
	for _, other := range v.tokens {
		if other.Tenant == t.Tenant {
			held++
		}
	}
	if held >= maxTokens {
		return NewToken{}, fault.Invalid.New("too_many_tokens", "a tenant can have %d tokens; revoke some", maxTokens)
	}
	err = d.store(ctx, tokenKind, id, 0, tokenRecord{t, tenant.Life, hashOf(secret)})
	return NewToken{t, secret, !v.required}, d.record(ctx, "created a token", tokenKind, id, err)
}

// SetToken changes one. Its tenant and scopes cannot be changed.
func (d *Directory) SetToken(ctx context.Context, id string, settings TokenSettings) (Token, error) {
	v, err := d.manage(ctx, Admin, "changing a token")
	if err != nil {
		return Token{}, err
	}
	was, err := v.token(From(ctx), id)
	if err != nil {
		return Token{}, err
	}
	t := was.tokenRecord
	if err := settings.apply(&t.Token, v.tenants[t.Tenant], From(ctx), d.now()); err != nil {
		return Token{}, err
	}
	return t.Token, d.record(ctx, "changed a token", tokenKind, t.ID, d.store(ctx, tokenKind, t.ID, was.revision, t))
}

// RevokeToken ends one for good, and with it whatever runs under it.
func (d *Directory) RevokeToken(ctx context.Context, id string) error {
	v, err := d.manage(ctx, Admin, "revoking a token")
	if err != nil {
		return err
	}
	t, err := v.token(From(ctx), id)
	if err != nil {
		return err
	}
	return d.record(ctx, "revoked a token", tokenKind, t.ID, d.revoke(ctx, t.ID))
}

func (d *Directory) revoke(ctx context.Context, id string) error {
	if err := d.store(ctx, markKind, requiredMark, catalog.AnyRevision, struct{}{}); err != nil {
		return err
	}
	return d.catalog.Unregister(ctx, tokenKind, id)
}
