package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/alecthomas/kong"

	"github.com/varve-db/varve/internal/access"
	"github.com/varve-db/varve/internal/budget"
)

type tenantCommand struct {
	Create tenantCreate `cmd:"" help:"Add a tenant."`
	List   tenantList   `cmd:"" help:"List the tenants, with their limits."`
	Set    tenantSet    `cmd:"" help:"Change a tenant's priority, pool or limits."`
	Delete tenantDelete `cmd:"" help:"Remove a tenant that has no tables, and revoke its tokens."`
}

// tenantFlags are read from the command line alone: a node's variables and keys of these names mean other things.
type tenantFlags struct {
	Priority    *access.Priority `env:"-" help:"Its share of the cores when others want them too: low, normal or high (default: normal)."`
	Pool        *string          `env:"-" help:"The pool of readers for those of its tokens that name none."`
	IngestRate  *budget.Size     `env:"-" placeholder:"SIZE" help:"Bytes a second that it may write to each node; 0 for no limit."`
	Queries     *int             `env:"-" placeholder:"N" help:"Queries that it may run at once on each node; 0 for no limit."`
	Cores       *float64         `env:"-" placeholder:"N" help:"Cores that its queries may use on each node, such as 0.5; 0 for no limit."`
	Memory      *budget.Size     `env:"-" placeholder:"SIZE" help:"Memory for its queries on each node; 0 for no limit."`
	Tails       *int             `env:"-" placeholder:"N" help:"Live tails that it may have on each node; 0 for no limit."`
	Connections *int             `env:"-" placeholder:"N" help:"PostgreSQL connections that it may have to each node; 0 for no limit."`
}

func (f tenantFlags) settings() access.TenantSettings {
	s := access.TenantSettings{Priority: f.Priority, Pool: f.Pool}
	l := &s.Limits
	l.IngestRate, l.Queries, l.Cores, l.Memory, l.Tails, l.Connections = f.IngestRate, f.Queries, f.Cores, f.Memory, f.Tails, f.Connections
	return s
}

type tenantCreate struct {
	Name        string `arg:"" help:"Up to 63 lower-case letters, digits, _ and -."`
	tenantFlags `embed:""`
	registry    `embed:""`
}

func (c *tenantCreate) Run(ctx context.Context, streams Streams) error {
	return c.use(ctx, streams, true, func(ctx context.Context, m manager) error {
		_, err := m.CreateTenant(ctx, c.Name, c.settings())
		if err == nil {
			streams.say("created the tenant %s; give it a token with: varve token create --tenant %[1]s --scopes admin", c.Name)
		}
		return err
	})
}

type tenantSet tenantCreate

func (c *tenantSet) Validate(parsed *kong.Context) error {
	if c.tenantFlags == (tenantFlags{}) {
		return errors.New("give a flag that says what to change")
	}
	return c.registry.Validate(parsed)
}

func (c *tenantSet) Run(ctx context.Context, streams Streams) error {
	return c.use(ctx, streams, false, func(ctx context.Context, m manager) error {
		tenant, err := m.SetTenant(ctx, c.Name, c.settings())
		if err != nil {
			return err
		}
		return printTenants(streams, "table", []access.Tenant{tenant})
	})
}

type tenantList struct {
	listing  `embed:""`
	registry `embed:""`
}

func (c *tenantList) Run(ctx context.Context, streams Streams) error {
	return c.use(ctx, streams, false, func(ctx context.Context, m manager) error {
		tenants, err := m.Tenants(ctx)
		if err != nil {
			return err
		}
		return printTenants(streams, c.Format, tenants)
	})
}

func limit[T comparable](value T) string {
	if value == *new(T) {
		return ""
	}
	return fmt.Sprint(value)
}

func printTenants(streams Streams, format string, tenants []access.Tenant) error {
	headings := []string{"name", "priority", "pool", "ingest rate", "queries", "cores", "memory", "tails", "connections"}
	return printList(streams, format, tenants, headings, func(t access.Tenant) []string {
		l := t.Limits
		return []string{t.Name, string(t.Priority), t.Pool, limit(l.IngestRate), limit(l.Queries), limit(l.Cores), limit(l.Memory), limit(l.Tails), limit(l.Connections)}
	})
}

type tenantDelete struct {
	Name     string `arg:"" help:"The tenant."`
	registry `embed:""`
}

func (c *tenantDelete) Run(ctx context.Context, streams Streams) error {
	return c.use(ctx, streams, false, func(ctx context.Context, m manager) error {
		err := m.DeleteTenant(ctx, c.Name)
		if err == nil {
			streams.say("deleted the tenant %s, and revoked its tokens", c.Name)
		}
		return err
	})
}
