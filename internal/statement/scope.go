package statement

import (
	"context"
	"strings"

	"github.com/varve-db/varve/internal/access"
	"github.com/varve-db/varve/internal/sql"
)

// authorize returns who a statement runs for, if that one may run it. Without a caller in the context it is the process itself.
func (s *Session) authorize(ctx context.Context, statement *sql.Statement) (*access.Caller, error) {
	c := access.From(ctx)
	if c == nil {
		return &access.Caller{Tenant: s.Tenant, Scopes: access.Scopes{access.Admin}}, nil
	} else if err := c.CheckTenant(s.Tenant, "the session's tenant"); err != nil || c.Scopes.Allow(access.Admin) {
		return c, err
	}
	switch needs, verb := statement.Needs(), strings.ToUpper(statement.Verb()); {
	case needs.Administers:
		return c, c.Need(access.Admin, "this "+verb)
	case needs.Inserts && !c.Scopes.Allow(access.Write):
		return c, c.Need(access.Write, "this "+verb)
	case needs.Reads:
		return c, c.Need(access.Read, "a query")
	}
	return c, nil
}
