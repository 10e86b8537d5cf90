package statement

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/varve-db/varve/internal/access"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/maintain"
	"github.com/varve-db/varve/internal/sql"
	"github.com/varve-db/varve/internal/statement/system"
)

// A registry lists the open sessions.
type registry struct {
	mu       sync.Mutex
	lastID   int32
	sessions map[int32]*Session
}

func (r *registry) add(s *Session) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.sessions == nil {
		r.sessions = map[int32]*Session{}
	}
	for s.ID == 0 || r.sessions[s.ID] != nil {
		r.lastID = r.lastID%math.MaxInt32 + 1
		s.ID = r.lastID
	}
	r.sessions[s.ID] = s
}

func (r *registry) remove(s *Session) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.sessions, s.ID)
}

// activity is what other goroutines may see of a session.
type activity struct {
	opened time.Time

	mu          sync.Mutex
	application string
	status      byte
	text        string // of the last statement
	started     time.Time
	cancel      context.CancelCauseFunc // nil unless a statement runs
}

// begin shows a statement as running, and returns its context.
func (s *Session) begin(ctx context.Context, statement *sql.Statement) (_ context.Context, end func()) {
	// What it rewrites or verifies comes out of its tenant's share of the cores, as the work of jobs does.
	ctx, cancel := context.WithCancelCause(s.Root.Turns.For(ctx, access.For(ctx, s.Tenant).Claim()))
	var timer *time.Timer
	if timeout := s.settings.timeout; timeout > 0 {
		timer = time.AfterFunc(timeout, func() {
			cancel(fault.Exhausted.New("time_limit", "the statement ran for more than %v (statement_timeout)", timeout))
		})
	}
	a := &s.activity
	a.mu.Lock()
	defer a.mu.Unlock()
	a.text, a.started, a.cancel, a.application = statement.String(), s.Now(), cancel, s.settings.changed["application_name"]
	return ctx, func() {
		if cancel(nil); timer != nil {
			timer.Stop()
		}
		s.publish()
	}
}

// publish shows the session as idle.
func (s *Session) publish() {
	a := &s.activity
	a.mu.Lock()
	defer a.mu.Unlock()
	a.cancel, a.status, a.application = nil, s.Status(), s.settings.changed["application_name"]
}

// IsRunning reports whether a statement is running. Any goroutine may call it.
func (s *Session) IsRunning() bool {
	s.activity.mu.Lock()
	defer s.activity.mu.Unlock()
	return s.activity.cancel != nil
}

// Cancel cancels the statement that is running, and reports whether there was one. Any goroutine may call it.
func (s *Session) Cancel() bool {
	a := &s.activity
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.cancel != nil {
		a.cancel(fault.Canceled.New("canceled", "the statement was canceled on request"))
	}
	return a.cancel != nil
}

// A host is a session as one statement's system tables see it. A cursor may use it while the session moves on.
type host struct {
	session  *Session
	settings *settings
	batchID  string
	caller   *access.Caller
}

// sees reports whether the statement may see and cancel a session. Short of admin, a token has a say only over its own.
func (h host) sees(other *Session) bool {
	return other.Tenant == h.session.Tenant && (other.Caller.Token == h.caller.Token || h.caller.Scopes.Allow(access.Admin))
}

func (h host) Settings() []system.Setting { return h.settings.list(h.session.Client, h.batchID) }

func (h host) Self() system.Session { return h.session.shown() }

func (s *Session) shown() system.Session {
	a := &s.activity
	a.mu.Lock()
	defer a.mu.Unlock()
	return system.Session{
		ID: int64(s.ID), Token: s.Caller.Token, Protocol: s.Protocol, Database: cmp.Or(s.Database, s.Tenant), User: s.user(), Address: s.Address,
		Application: a.application, Opened: a.opened, Status: a.status, Running: a.cancel != nil, SQL: a.text, Started: a.started, Elapsed: s.Now().Sub(a.started),
	}
}

func (h host) Sessions() (shown []system.Session) {
	r := &h.session.registry
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, id := range slices.Sorted(maps.Keys(r.sessions)) {
		if other := r.sessions[id]; h.sees(other) {
			s := other.shown()
			s.SQL, s.User, s.Application = access.Mask(s.SQL), access.Mask(s.User), access.Mask(s.Application)
			shown = append(shown, s)
		}
	}
	return shown
}

func (h host) Cancel(id int64) bool {
	r := &h.session.registry
	r.mu.Lock()
	defer r.mu.Unlock()
	other := r.sessions[int32(id)]
	return other != nil && int64(other.ID) == id && h.sees(other) && other.Cancel()
}

func (h host) Jobs(ctx context.Context) ([]maintain.Job, error) {
	return h.session.Worker.JobsAnywhere(ctx, h.session.Tenant)
}
