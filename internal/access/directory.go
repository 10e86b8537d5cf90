package access

import (
	"context"
	"crypto/subtle"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/fault"
)

const (
	// lookPeriod is how often a node asks whether tenants or tokens have changed, and so how long a revocation takes.
	lookPeriod = time.Second
	// lookGap is the least time between two looks, however many unknown tokens ask for one.
	lookGap = 100 * time.Millisecond
	// lookTime is how long the catalog has to answer.
	lookTime = 5 * time.Second
)

// A Directory is a node's copy of the tenants and tokens in the catalog. A request that has a known token
// reads only the copy, which stands for as long as the catalog is away. It is safe for concurrent use.
type Directory struct {
	catalog catalog.Catalog
	now     func() time.Time
	log     *slog.Logger

	view    atomic.Pointer[view] // nil until the catalog has answered
	reading sync.Mutex           // held to replace it

	first   *look
	next    atomic.Pointer[look] // the one that has not begun
	wake    chan struct{}
	stop    context.CancelFunc
	stopped chan struct{}
}

// A look is one visit to the catalog, which any number of requests can wait for.
type look struct {
	done chan struct{}
	err  error
}

// Open returns a Directory, which follows the catalog until Close.
func Open(c catalog.Catalog, now func() time.Time, log *slog.Logger) *Directory {
	ctx, stop := context.WithCancel(context.Background())
	d := &Directory{catalog: c, now: now, log: log, wake: make(chan struct{}, 1), stop: stop, stopped: make(chan struct{})}
	d.first = &look{done: make(chan struct{})}
	d.next.Store(d.first)
	go d.follow(ctx)
	return d
}

// Close stops following the catalog.
func (d *Directory) Close() {
	d.stop()
	<-d.stopped
}

func (d *Directory) follow(ctx context.Context) {
	defer close(d.stopped)
	for failing := false; ctx.Err() == nil; {
		l := d.next.Swap(&look{done: make(chan struct{})})
		_, l.err = d.Refresh(ctx)
		close(l.done)
		if l.err != nil && !failing && ctx.Err() == nil {
			d.log.Warn("cannot read the tokens; those that are known stay valid meanwhile", "error", l.err)
		}
		failing = l.err != nil
		d.view.Load().expire(d.now())
		select {
		case <-ctx.Done():
		case <-time.After(lookGap):
		}
		select {
		case <-ctx.Done():
		case <-d.wake:
		case <-time.After(lookPeriod - lookGap):
		}
	}
}

// Refresh brings the copy up to date, and reports whether requests need a token.
func (d *Directory) Refresh(ctx context.Context) (required bool, err error) {
	v, err := d.current(ctx)
	return err != nil || v.required, err
}

// Required reports whether requests need a token, as far as is known.
func (d *Directory) Required() bool {
	v := d.view.Load()
	return v == nil || v.required
}

// awaitLook waits for a look that begins after the call.
func (d *Directory) awaitLook(ctx context.Context) error {
	l := d.next.Load()
	select {
	case d.wake <- struct{}{}:
	default:
	}
	return d.await(ctx, l)
}

func (d *Directory) await(ctx context.Context, l *look) error {
	select {
	case <-l.done:
		if l.err == nil {
			return nil
		}
	case <-d.stopped:
	case <-ctx.Done():
		return ctx.Err()
	}
	// A shipper drops what is refused, and keeps what is put off. The cause is in the log, and not for strangers.
	return fault.Unavailable.New("busy", "the token cannot be checked, since the catalog does not answer; try again")
}

// Authenticate returns the grant of a secret, which may be "". Until there is a token, anyone may do anything as the
// default tenant, and what has not the form of a secret is ignored: many clients cannot be made to send no password.
func (d *Directory) Authenticate(ctx context.Context, secret string) (*Grant, error) {
	if d.view.Load() == nil {
		_ = d.await(ctx, d.first) // if it has failed, there is another try
	}
	v := d.view.Load()
	if id, ok := IDOf(secret); v == nil || ok && v.tokens[id] == nil { // another node may just have made it
		if err := d.awaitLook(ctx); err != nil {
			return nil, err
		}
	}
	return d.Known(secret)
}

// Known is Authenticate by the copy alone. It never waits.
func (d *Directory) Known(secret string) (*Grant, error) {
	v := d.view.Load()
	id, ok := IDOf(secret)
	switch {
	case v == nil:
		return nil, errMissing()
	case !ok && !v.required:
		return v.open, nil
	case secret == "":
		return nil, errMissing()
	case !ok:
		return nil, errInvalid("is not one of Varve's, which start with " + SecretPrefix)
	}
	t := v.tokens[id]
	if t == nil || subtle.ConstantTimeCompare(t.Hash, hashOf(secret)) != 1 {
		return nil, errInvalid("is not known; it may have been revoked")
	} else if t.hasExpired(d.now()) {
		return nil, errExpired()
	}
	return t.grant, nil
}

// For returns the caller whose terms apply to some work for a tenant: the context's,
// or else one with the tenant's own. A nil Directory knows of no limits.
func (d *Directory) For(ctx context.Context, tenant string) *Caller {
	if c := From(ctx); d == nil || c != nil && c.Tenant == tenant {
		return For(ctx, tenant)
	}
	v := d.view.Load()
	if v == nil {
		return Unlimited(tenant)
	} else if t := v.tenants[tenant]; t != nil {
		return t.caller
	}
	c := Unlimited(tenant)
	c.Shared = true
	return c
}
