package access

import (
	"cmp"
	"context"
	"encoding/json"
	"time"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/schema"
)

// The kinds of record in the registry, which are stored formats, and the two records of the last kind.
const (
	tenantKind, tokenKind, markKind = "tenant", "token", "access"
	// changedMark is written after each change, so that a node need not read all the others to learn that there was none.
	changedMark = "changed"
	// requiredMark says that there has been a token. Revoking the last one must not let everyone in.
	requiredMark = "required"

	// rereadPeriod is how often all is read regardless, since whoever made a change may have died before marking it.
	rereadPeriod = 15 * time.Second
)

// A view is the tenants and tokens at one time. It is never changed once made.
type view struct {
	mark     int64 // the revision of changedMark
	read     time.Time
	required bool
	tenants  map[string]*knownTenant
	tokens   map[string]*knownToken
	open     *Grant // for requests that need no token
}

// A tenantRecord is a stored format.
type tenantRecord struct {
	Tenant
	// Life tells it from an earlier tenant of its name, whose tokens are then of no use.
	Life string `json:"life,omitempty"`
}

type knownTenant struct {
	tenantRecord
	revision int64
	caller   *Caller
}

// A tokenRecord is a stored format.
type tokenRecord struct {
	Token
	Life string `json:"life,omitempty"` // its tenant's
	Hash []byte `json:"sha256"`
}

type knownToken struct {
	tokenRecord
	revision int64
	grant    *Grant
}

// current returns a view that has every change that was complete before the call.
func (d *Directory) current(ctx context.Context) (*view, error) {
	ctx, cancel := context.WithTimeout(ctx, lookTime)
	defer cancel()
	d.reading.Lock()
	defer d.reading.Unlock()
	marks, err := d.catalog.Registered(ctx, markKind, "")
	if err != nil {
		return nil, err
	}
	old := cmp.Or(d.view.Load(), new(view))
	v := &view{read: time.Now(), required: old.required, open: old.open}
	for _, m := range marks {
		if v.required = v.required || m.Name == requiredMark; m.Name == changedMark {
			v.mark = m.Revision
		}
	}
	if v.mark == old.mark && v.required == old.required && time.Since(old.read) < rereadPeriod {
		return old, nil
	}
	// Tokens are read first, since a tenant is made before its tokens are.
	tokens, err := d.catalog.Registered(ctx, tokenKind, "")
	if err != nil {
		return nil, err
	}
	tenants, err := d.catalog.Registered(ctx, tenantKind, "")
	if err != nil {
		return nil, err
	}
	v.required = v.required || len(tokens) > 0
	d.fillTenants(v, old, tenants)
	d.fillTokens(v, old, tokens)
	if v.open == nil {
		v.open = NewGrant(nil)
	}
	v.open.caller.Store(v.tenants[schema.DefaultTenant].caller)
	if d.view.Store(v); v.required {
		v.open.end(errMissing())
	}
	for id, t := range old.tokens {
		if v.tokens[id] == nil {
			t.grant.end(errInvalid("has been revoked"))
		}
	}
	return v, nil
}

// decode leaves out a record that is damaged, so that it locks out no one else.
func (d *Directory) decode(r catalog.Registration, into any) bool {
	err := json.Unmarshal(r.Value, into)
	if err != nil {
		d.log.Error("a record in the catalog cannot be read, and is ignored", "kind", r.Kind, "name", r.Name, "error", err)
	}
	return err == nil
}

func (d *Directory) fillTenants(v, old *view, records []catalog.Registration) {
	v.tenants = map[string]*knownTenant{schema.DefaultTenant: {tenantRecord: tenantRecord{Tenant: Tenant{Name: schema.DefaultTenant, Priority: Normal}}}}
	for _, r := range records {
		t := &knownTenant{revision: r.Revision}
		if was := old.tenants[r.Name]; was != nil && was.revision == r.Revision {
			t.tenantRecord = was.tenantRecord
		} else if !d.decode(r, &t.tenantRecord) {
			continue
		}
		v.tenants[r.Name] = t
	}
	for name, t := range v.tenants {
		t.caller = &Caller{Tenant: name, Scopes: AllScopes(), Pool: t.Pool, Priority: t.Priority, Limits: t.Limits, Shared: len(v.tenants) > 1}
	}
}

func (d *Directory) fillTokens(v, old *view, records []catalog.Registration) {
	v.tokens = make(map[string]*knownToken, len(records))
	for _, r := range records {
		t, was := &knownToken{revision: r.Revision}, old.tokens[r.Name]
		if was != nil && was.revision == r.Revision {
			t.tokenRecord = was.tokenRecord
		} else if !d.decode(r, &t.tokenRecord) {
			continue
		}
		tenant := v.tenants[t.Tenant]
		if tenant == nil || tenant.Life != t.Life {
			continue
		}
		c := *tenant.caller
		if c.Token, c.Scopes, c.Pool = t.ID, t.Scopes, cmp.Or(t.Pool, c.Pool); t.Priority != "" && t.Priority.Weight() < c.Priority.Weight() {
			c.Priority = t.Priority
		}
		if was != nil && was.grant.Err() == nil {
			t.grant = was.grant
			t.grant.caller.Store(&c)
		} else {
			t.grant = NewGrant(&c)
		}
		v.tokens[r.Name] = t
	}
}

// expire ends what is still running under tokens whose time is over.
func (v *view) expire(now time.Time) {
	if v == nil {
		return
	}
	for _, t := range v.tokens {
		if t.hasExpired(now) && t.grant.Err() == nil {
			t.grant.end(errExpired())
		}
	}
}

func errExpired() error { return errInvalid("has expired") }

// store writes a record, unless it has been changed since a revision.
func (d *Directory) store(ctx context.Context, kind, name string, revision int64, record any) error {
	value, err := json.Marshal(record)
	if err == nil {
		_, err = d.catalog.Register(ctx, catalog.Registration{Kind: kind, Name: name, Value: value, Revision: revision}, 0)
	}
	return err
}

// changed tells the other nodes of a change, and applies it to this one. That may end the very request that made it.
func (d *Directory) changed(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lookTime)
	defer cancel()
	err := d.store(ctx, markKind, changedMark, catalog.AnyRevision, struct{}{})
	if err == nil {
		_, err = d.current(ctx)
	}
	if err != nil {
		d.log.Warn("a change to tenants or tokens is stored, but will take longer to apply", "within", rereadPeriod, "error", err)
	}
}
