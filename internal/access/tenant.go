package access

import (
	"cmp"
	"context"
	"maps"
	"math"
	"regexp"
	"slices"
	"time"

	"github.com/varve-db/varve/internal/budget"
	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/schema"
)

// maxTenants bounds what every node holds and reads.
const maxTenants = 100_000

// A Tenant owns tables and tokens. The default one always exists.
type Tenant struct {
	Name string `json:"name"`
	// Priority is that of its writes and jobs, and the highest that its tokens have.
	Priority Priority `json:"priority"`
	// Pool is for those of its tokens that name none.
	Pool    string    `json:"pool,omitempty"`
	Limits  Limits    `json:"limits"`
	Created time.Time `json:"created,omitzero"`
}

// TenantSettings change a tenant. What is nil stays as it is.
type TenantSettings struct {
	Priority *Priority `json:"priority,omitempty"`
	Pool     *string   `json:"pool,omitempty"`
	Limits   struct {
		IngestRate  *budget.Size `json:"ingest_rate,omitempty"`
		Queries     *int         `json:"queries,omitempty"`
		Cores       *float64     `json:"cores,omitempty"`
		Memory      *budget.Size `json:"memory,omitempty"`
		Tails       *int         `json:"tails,omitempty"`
		Connections *int         `json:"connections,omitempty"`
	} `json:"limits,omitzero"`
}

func set[T any](into, value *T) {
	if value != nil {
		*into = *value
	}
}

// A tenant's name is also that of a folder, so it has no upper case, and no dot: TENANT.checkpoints is another folder.
var plainName = regexp.MustCompile(`^[a-z0-9][a-z0-9_-]{0,62}$`)

// CheckName refuses what cannot be the name of a tenant or a pool. what says which.
func CheckName(what, name string) error {
	if !plainName.MatchString(name) || Mask(name) != name {
		return fault.Invalid.New("invalid_name", "%s cannot name a %s: use up to 63 lower-case letters, digits, _ and -, with a letter or digit first", fault.Quote(name), what)
	}
	return nil
}

func checkTerms(priority Priority, pool string) error {
	if !slices.Contains([]Priority{"", Low, Normal, High}, priority) {
		return fault.Invalid.New("invalid_option", "no priority %s; there are low, normal and high", fault.Quote(string(priority)))
	} else if pool != "" {
		return CheckName("pool", pool)
	}
	return nil
}

func (s TenantSettings) apply(t *Tenant) error {
	const leastMemory, leastCores, mostCores = 1 << 20, 0.01, 1 << 16
	l := &t.Limits
	set(&t.Priority, s.Priority)
	set(&t.Pool, s.Pool)
	set(&l.IngestRate, s.Limits.IngestRate)
	set(&l.Queries, s.Limits.Queries)
	set(&l.Cores, s.Limits.Cores)
	set(&l.Memory, s.Limits.Memory)
	set(&l.Tails, s.Limits.Tails)
	set(&l.Connections, s.Limits.Connections)
	switch t.Priority = cmp.Or(t.Priority, Normal); {
	case min(l.IngestRate, l.Memory) < 0 || min(l.Queries, l.Tails, l.Connections) < 0:
		return fault.Invalid.New("invalid_option", "a limit cannot be negative; 0 means none")
	case l.Cores != 0 && !(l.Cores >= leastCores && l.Cores <= mostCores):
		return fault.Invalid.New("invalid_option", "the limit on cores must be from %v to %d, or 0 for none", leastCores, mostCores)
	case l.Memory != 0 && l.Memory < leastMemory:
		return fault.Invalid.New("invalid_option", "the limit on memory must be at least %v, or 0 for none", budget.Size(leastMemory))
	}
	return checkTerms(t.Priority, t.Pool)
}

// manage returns the current view, if the context's caller has a scope. So every change names who asks for it.
func (d *Directory) manage(ctx context.Context, scope Scope, what string) (*view, error) {
	if c := From(ctx); c == nil {
		return nil, errMissing()
	} else if err := c.Need(scope, what); err != nil {
		return nil, err
	}
	return d.current(ctx)
}

func (v *view) tenant(name string) (*knownTenant, error) {
	if t := v.tenants[name]; t != nil {
		return t, nil
	}
	return nil, fault.NotFound.New("unknown_tenant", "no tenant %s; varve tenant list shows them", fault.Quote(name))
}

// CheckTenant refuses a name that is not a tenant's. A tenant that was restored from a backup has tables and no record yet; one that was deleted has neither.
func (d *Directory) CheckTenant(ctx context.Context, name string) error {
	v, err := d.current(ctx)
	if err != nil {
		return err
	} else if _, err = v.tenant(name); err == nil {
		return nil
	}
	if tables, failed := d.catalog.Tables(ctx, name, math.MaxInt64); failed != nil || len(tables) > 0 {
		return failed
	}
	return err
}

// CheckStillTenant is for intake that names its tenant in a flag. It refuses one that has been deleted, and nothing else.
func (d *Directory) CheckStillTenant(ctx context.Context, name string) error {
	if v := d.view.Load(); v != nil && v.tenants[name] != nil {
		return nil
	} else if err := d.CheckTenant(ctx, name); fault.Is(err, fault.NotFound) {
		return err
	}
	return nil // trouble with the catalog is for the write to meet
}

// Tenants lists them by name.
func (d *Directory) Tenants(ctx context.Context) (list []Tenant, err error) {
	v, err := d.manage(ctx, Operator, "listing tenants")
	if err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(v.tenants)) {
		list = append(list, v.tenants[name].Tenant)
	}
	return list, nil
}

// CreateTenant adds one. It owns whatever is stored under its name, as after a restore.
func (d *Directory) CreateTenant(ctx context.Context, name string, settings TenantSettings) (Tenant, error) {
	v, err := d.manage(ctx, Operator, "creating a tenant")
	if err != nil {
		return Tenant{}, err
	}
	t := tenantRecord{Tenant{Name: name, Created: d.now().UTC().Truncate(time.Second)}, catalog.NewID()}
	if err := cmp.Or(CheckName("tenant", name), settings.apply(&t.Tenant)); err != nil {
		return Tenant{}, err
	} else if v.tenants[name] != nil {
		return Tenant{}, fault.Conflict.New("tenant_exists", "the tenant %s exists already; varve tenant set changes it", name)
	} else if len(v.tenants) >= maxTenants {
		return Tenant{}, fault.Invalid.New("too_many_tenants", "there can be %d tenants; delete some", maxTenants)
	}
	return t.Tenant, d.record(ctx, "created a tenant", tenantKind, name, d.store(ctx, tenantKind, name, 0, t))
}

// SetTenant changes one.
func (d *Directory) SetTenant(ctx context.Context, name string, settings TenantSettings) (Tenant, error) {
	v, err := d.manage(ctx, Operator, "changing a tenant")
	if err != nil {
		return Tenant{}, err
	}
	was, err := v.tenant(name)
	if err != nil {
		return Tenant{}, err
	}
	t := was.tenantRecord
	if err := settings.apply(&t.Tenant); err != nil {
		return Tenant{}, err
	}
	return t.Tenant, d.record(ctx, "changed a tenant", tenantKind, name, d.store(ctx, tenantKind, name, was.revision, t))
}

// DeleteTenant removes one that has no tables, with its tokens.
func (d *Directory) DeleteTenant(ctx context.Context, name string) error {
	v, err := d.manage(ctx, Operator, "deleting a tenant")
	if err != nil {
		return err
	} else if _, err := v.tenant(name); err != nil {
		return err
	} else if name == schema.DefaultTenant {
		return fault.Invalid.New("invalid_name", "the tenant %s always exists", name)
	}
	if tables, err := d.catalog.Tables(ctx, name, math.MaxInt64); err != nil {
		return err
	} else if len(tables) > 0 {
		return fault.Conflict.New("dependent_objects", "the tenant %s still has tables, such as %s; drop them first", name, tables[0].Name)
	}
	for id, t := range v.tokens {
		if t.Tenant == name && err == nil {
			err = d.revoke(ctx, id)
		}
	}
	if err == nil {
		err = d.catalog.Unregister(ctx, tenantKind, name)
	}
	return d.record(ctx, "deleted a tenant", tenantKind, name, err)
}

// record logs a change and who made it, unless it has failed. Even then some of it may be stored, and so must be applied.
func (d *Directory) record(ctx context.Context, what, kind, name string, failed error) error {
	if d.changed(ctx); failed == nil {
		d.log.Info(what, kind, name, "by", cmp.Or(From(ctx).Token, "no token"))
	}
	return failed
}
