package statement

import (
	"cmp"
	"context"
	"fmt"
	"time"
	"unicode/utf8"

	"github.com/varve-db/varve/internal/access"
	"github.com/varve-db/varve/internal/budget"
	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/sql"
)

// The limits of one session.
const (
	maxPrepared   = 10_000
	maxPortals    = 1000
	maxSavepoints = 10_000
	// maxCursors bounds the results that are partly read. Each holds one of the places of --max-queries.
	maxCursors = 16
	// maxKept bounds the memory of prepared statements and portals, which comes out of that of queries.
	maxKept budget.Size = 256 << 20
)

// A Client is who a session is for.
type Client struct {
	Tenant, Protocol string
	// Caller is who opened it, or nil. What a statement may do is decided by the caller in its own context.
	Caller *access.Caller
	// These are as the client gave them, and only shown.
	Database, User, Address string
}

// overHTTP is the one Protocol that gives a mixed value as it was sent.
const overHTTP = "http"

// A Session is what a run of statements share. It belongs to one goroutine, but for Cancel.
type Session struct {
	// reading is the version that the settings meant when the last statement was bound.
	reading int64

	*Runner
	Client
	// ID numbers the session within the process. PostgreSQL calls it the pid.
	ID int32
	// Gather makes a run of INSERT ... VALUES one commit, at the next other statement or Sync.
	Gather bool

	// settings are in force; lasting is what they will be after a commit, and initial after RESET.
	settings, lasting, initial *settings
	localUnused                bool // whether the last statement was a SET LOCAL outside a transaction
	batchID                    string
	reported                   *settings // as the client was last told

	tx            *transaction
	inTransaction bool // whether inserts wait in pending: in a transaction, or while they are gathered
	pending       pending

	prepared map[string]*Prepared
	portals  map[string]*Portal
	account  *budget.Account
	kept     int

	summary   *Summary
	omissions omissions
	fixedNow  time.Time
	adjust    func(*sql.Query) error
	activity  activity
}

// A Result says how a statement ended.
type Result struct {
	// Tag is PostgreSQL's command tag, such as SELECT 3.
	Tag string
	// HasRows says that the output was started.
	HasRows bool
	// Suspended says that a row limit was reached, and that there may be more.
	Suspended bool
}

// Open starts a session, which must be closed.
func (r *Runner) Open(client Client) *Session {
	s := &Session{Runner: r, Client: client, summary: &Summary{Warnings: []string{}}, initial: &settings{version: sql.Latest, zone: time.UTC}}
	s.settings, s.lasting, s.Caller = s.initial, s.initial, cmp.Or(s.Caller, access.Unlimited(s.Tenant))
	s.activity.opened = r.Now()
	r.registry.add(s)
	return s
}

// Close ends the session. What it has not committed is dropped.
func (s *Session) Close() {
	s.rollback()
	s.closePortals(func(*Portal) bool { return true })
	if s.registry.remove(s); s.account != nil {
		s.account.Close()
	}
}

// Parse parses statements for Execute.
func (s *Session) Parse(text string) (_ []*sql.Statement, err error) {
	defer locate(&err, text)
	defer fault.Recover(&err)
	return sql.Parse(text, s.Limits)
}

// locate turns the position of an error from bytes into characters.
func locate(err *error, text string) {
	if *err == nil {
		return
	}
	if e := fault.From(*err); e.Position > 0 {
		e.Position = utf8.RuneCountInString(text[:min(e.Position-1, len(text))]) + 1
		*err = e
	}
}

// Execute runs a statement to its end. It starts out only if the statement gives rows.
func (s *Session) Execute(ctx context.Context, statement *sql.Statement, params []column.Value, out Output) (Result, error) {
	p := &Portal{Prepared: &Prepared{statement: statement}, params: params}
	defer p.close()
	return s.Fetch(ctx, p, sql.AllRest, out)
}

// Warnings returns those given since the last call.
func (s *Session) Warnings() []string {
	warnings := s.summary.Warnings
	if s.summary.Warnings = nil; s.settings.quiet {
		return nil
	}
	return warnings
}

func (s *Session) warn(format string, args ...any) {
	s.summary.Warnings = append(s.summary.Warnings, fmt.Sprintf(format, args...))
}

// keep accounts for memory that lasts beyond a statement. A negative size gives it back.
func (s *Session) keep(size int) error {
	if s.account == nil {
		s.account = s.Root.Account(s.Caller, maxKept)
	}
	before := s.kept
	if before+size > int(s.account.Limit()) {
		return fault.Exhausted.New("session_limit", "the session's prepared statements and portals need more than %v; close some", s.account.Limit())
	}
	err := s.account.Resize(&s.kept, before+size)
	if err != nil {
		_ = s.account.Resize(&s.kept, before) // shrinking cannot fail
	}
	return err
}
