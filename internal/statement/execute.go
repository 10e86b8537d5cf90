package statement

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/varve-db/varve/internal/access"
	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/query"
	"github.com/varve-db/varve/internal/sql"
	"github.com/varve-db/varve/internal/statement/system"
)

// A plan is a bound statement, and what it is bound to.
type plan struct {
	command sql.Command
	class   sql.Class
	snap    *catalog.Snapshot // nil if it reads no table
	release func()
}

// bind binds a statement. With types it is only being described: see sql.Env.ParamTypes.
func (s *Session) bind(ctx context.Context, statement *sql.Statement, params []column.Value, types *[]column.Type) (p plan, err error) {
	p = plan{class: statement.Class(), release: func() {}}
	bound := false
	defer func(p *plan) {
		if !bound {
			p.release()
			err = doubted(p.snap, err)
		}
	}(&p)
	if err := s.admit(p.class); err != nil {
		return p, err
	}
	caller, err := s.authorize(ctx, statement)
	if err != nil {
		return p, err
	}
	env := sql.Env{Version: sql.Latest}
	if p.class != sql.Sets && p.class != sql.Transacts {
		if err := s.pin(ctx, &p); err != nil {
			return p, err
		}
		// A cursor's system tables read the catalog after this statement has ended.
		ctx := context.WithoutCancel(ctx)
		p.snap = s.visible(p.snap)
		if env, err = query.Env(ctx, p.snap); err != nil {
			return p, err
		}
		if env.Version, err = s.settings.versionIn(env.Tables); err != nil {
			return p, err
		}
		s.reading = env.Version
		if caller.Scopes.Allow(access.Read) { // the system's functions tell of tables too
			own := &system.Catalog{
				Host: host{s, s.settings, s.batchID, caller}, Caller: caller, Ledger: s.Root.Ledger, Snapshot: p.snap, Log: s.Storage.Catalog,
				Regions: s.Storage.Regions, Peers: s.Root.Peers, Env: &env, Context: ctx,
			}
			env.Virtual, env.Functions = own.Table, own.Functions
		}
	}
	env.Params, env.ParamTypes, env.Zone = params, types, s.settings.zone
	env.WithoutRollups = s.settings.withoutRollups
	if env.Now = s.fixedNow; env.Now.IsZero() && s.tx != nil {
		env.Now = s.tx.began
	} else if env.Now.IsZero() {
		env.Now = s.Now()
	}
	limited := env // the system's tables keep env, and may bind views long after this
	limited.Progress = s.limitPlanning(ctx, caller, &p)
	p.command, err = statement.Bind(limited)
	if q, ok := p.command.(*sql.Query); ok && s.Protocol != overHTTP {
		q.TypeNumbers()
	}
	bound = err == nil
	return p, err
}

// doubted makes an outage of what a statement found wrong with a snapshot from before one: the table or version that it lacks may exist by now.
func doubted(snap *catalog.Snapshot, err error) error {
	if snap == nil || snap.Age == 0 || !fault.Is(err, fault.NotFound) && !fault.Is(err, fault.Invalid) {
		return err
	}
	return fault.Unavailable.New("catalog_unavailable", "the catalog is out of reach, and at version %d, the last that is known here: %v", snap.Version, err)
}

// start binds a portal's statement, and runs it if it gives no rows. Otherwise it leaves them to be fetched.
func (s *Session) start(ctx context.Context, portal *Portal, statement *sql.Statement, params []column.Value, out Output) (tag string, err error) {
	if err := ctx.Err(); err != nil { // which a run of statements that read no rows might never notice
		return "", err
	} else if err := s.gather(ctx, statement.Class()); err != nil {
		return "", err
	}
	p, err := s.bind(ctx, statement, params, nil)
	if err != nil {
		return "", err
	}
	defer func() { p.release() }()
	if heldBy(p.command) != nil && !s.settings.readOnly {
		if !s.inTransaction {
			defer s.dropPending()
		}
		if err := s.rebind(ctx, &p, statement, params); err != nil {
			return "", err
		}
	}
	if s.localUnused = false; p.snap != nil {
		s.summary.Version, s.summary.Stats = p.snap.Version, Stats{}
		if _, executes := p.command.(*sql.Execute); p.snap.Age > 0 && !executes { // which binds its own statement
			s.warn("the catalog is out of reach, so this is the answer at version %d, as of %v ago", p.snap.Version, p.snap.Age.Truncate(time.Second)+time.Second)
		}
	}
	switch c := p.command.(type) {
	case *sql.Query:
		if s.adjust != nil {
			if err := s.adjust(c); err != nil {
				return "", err
			}
		}
		portal.rows, err = s.cursorOf(&p, c)
		return "SELECT", err
	case *sql.Explain:
		portal.rows, err = s.explain(ctx, p.snap, c)
		return "EXPLAIN", err
	case *sql.Show:
		portal.rows, err = s.show(c.Name)
		return "SHOW", err
	case *sql.Procedure:
		portal.rows, err = procedures()[c.Name].run(s, ctx, p.snap, c, out)
		return "CALL", err
	case *sql.Declare:
		return "DECLARE CURSOR", s.declare(&p, statement, c)
	case *sql.Fetch:
		return s.fetchFrom(ctx, portal, c)
	case *sql.Close:
		return s.closeCursor(c.Name, portal)
	case *sql.Prepare:
		return "PREPARE", s.add(ctx, c.Name, &Prepared{statement: c.Statement, Params: c.Types})
	case *sql.Execute:
		return s.execute(ctx, portal, &p, c, out)
	case *sql.Deallocate:
		return s.deallocate(c.Name)
	case *sql.Set:
		return strings.ToUpper(statement.Verb()), s.set(ctx, c)
	case *sql.Transact:
		return s.transact(ctx, statement, c)
	case *sql.Discard:
		return "DISCARD " + c.What, s.discard(c, portal)
	case *sql.CopyTo, *sql.CopyFrom:
		return s.copyRows(ctx, p, out)
	}
	rows, err := s.writeAnew(ctx, &p, statement, params)
	switch tag = p.command.(interface{ Tag() string }).Tag(); tag {
	case "INSERT":
		tag = fmt.Sprint("INSERT 0 ", rows)
	case "SELECT", "DELETE", "COPY":
		tag = fmt.Sprint(tag, " ", rows)
	}
	return tag, err
}

// writeAnew is write, which binds and runs an INSERT again if that is a transaction by itself and its table was redefined meanwhile.
func (s *Session) writeAnew(ctx context.Context, p *plan, statement *sql.Statement, params []column.Value) (int64, error) {
	const attempts = 4
	for attempt, batchID := 1, s.batchID; ; attempt++ {
		rows, err := s.write(ctx, p.snap, p.command)
		c, inserts := p.command.(*sql.Insert)
		if !inserts || s.inTransaction || attempt == attempts || !fault.Is(err, fault.Conflict) {
			return rows, err
		}
		again, unbound := s.bind(ctx, statement, params, nil)
		if unbound != nil {
			return 0, err
		}
		p.release()
		if *p, s.batchID = again, batchID; p.command.(*sql.Insert).Table.ID != c.Table.ID {
			return 0, err
		}
	}
}

func (s *Session) write(ctx context.Context, snap *catalog.Snapshot, command sql.Command) (int64, error) {
	if s.settings.readOnly {
		return 0, fault.Invalid.New("read_only", "the transaction is read-only")
	}
	return s.change(ctx, snap, command)
}

func (s *Session) copyRows(ctx context.Context, p plan, out Output) (tag string, err error) {
	copier, ok := out.(Copier)
	if !ok {
		return "", fault.Invalid.New("unsupported", "COPY needs the PostgreSQL protocol; over HTTP, post events, or accept text/csv")
	}
	var rows int64
	switch c := p.command.(type) {
	case *sql.CopyTo:
		to, end := copier.CopyOut(c.Format)
		if err = s.query(ctx, p.snap, c.Query, counter{to, &rows}, nil); err == nil {
			err = end()
		}
	case *sql.CopyFrom:
		read := false
		c.Source.Read = func(ctx context.Context, emit func(*column.Batch) error) error {
			read = true
			return copier.CopyIn(ctx, c.Format, c.Source.Headings, emit)
		}
		if rows, err = s.write(ctx, p.snap, c.Insert); err == nil && !read { // a repeated batch, which the client sends all the same
			err = c.Source.Read(ctx, discard{}.Rows)
		}
	}
	return "COPY " + strconv.FormatInt(rows, 10), err
}

type counter struct {
	Output
	rows *int64
}

func (c counter) Rows(batch *column.Batch) error {
	*c.rows += int64(batch.N)
	return c.Output.Rows(batch)
}

func checkVersion(version, latest int64) error {
	if version > latest {
		return fault.Invalid.New("unknown_version", "there is no version %d yet; the latest is %d", version, latest)
	}
	return nil
}

// producer returns what runs a query. That leaves the session alone, and so may run while it does other things.
func (s *Session) producer(snap *catalog.Snapshot, q *sql.Query, rows map[*sql.Step]int64) (producer, error) {
	if s.reading != sql.Latest {
		s.summary.Version = s.reading
	}
	s.summary.Warnings = append(s.summary.Warnings, q.Warnings...)
	options := query.Options{BypassCache: s.settings.bypassCache, Rows: rows, Omit: s.omissions.add}
	if q.Deletes {
		options.Omit = s.omissions.addForDelete
	}
	return func(ctx context.Context, emit func(*column.Batch) error) (query.Stats, error) {
		stats, err := s.Root.Run(ctx, snap, q, options, emit)
		s.Root.Ledger.Add(s.Tenant, access.Usage{Queries: 1, RowsScanned: stats.RowsScanned, BytesRead: stats.BytesRead})
		return stats, err
	}, doubted(snap, checkVersion(s.reading, snap.Version))
}

// query runs a query to its end. rows, if not nil, gathers how many each step gave.
func (s *Session) query(ctx context.Context, snap *catalog.Snapshot, q *sql.Query, out Output, rows map[*sql.Step]int64) error {
	produce, err := s.producer(snap, q, rows)
	if err == nil {
		err = out.Start(q.Headings)
	}
	if err == nil {
		s.summary.Stats.Stats, err = produce(ctx, out.Rows)
	}
	return err
}

// cursorOf returns a query's rows, which take over the plan's snapshot.
func (s *Session) cursorOf(p *plan, q *sql.Query) (*cursor, error) {
	produce, err := s.producer(p.snap, q, nil)
	if err != nil {
		return nil, err
	}
	c := &cursor{headings: q.Headings, produce: produce, release: p.release}
	p.release = func() {}
	return c, nil
}

// headings returns the columns that a command gives, and whether it gives rows.
func (s *Session) headings(command sql.Command) (_ []column.Heading, hasRows bool, err error) {
	var rows *cursor
	switch c := command.(type) {
	case *sql.Query:
		return c.Headings, true, nil
	case *sql.Explain:
		return explainHeadings(), true, nil
	case *sql.Procedure:
		headings := procedures()[c.Name].headings
		return headings, headings != nil, nil
	case *sql.Show:
		rows, err = s.show(c.Name)
	case *sql.Fetch:
		if portal := s.portals[c.Name]; portal != nil && !c.Move {
			rows = portal.rows
		}
	case *sql.Execute:
		prepared, err := s.Prepared(c.Name)
		prepared = cmp.Or(prepared, new(Prepared))
		return prepared.Headings, prepared.HasRows, err
	}
	if rows == nil {
		return nil, false, err
	}
	return rows.headings, true, nil
}
