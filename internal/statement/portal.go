package statement

import (
	"cmp"
	"context"
	"slices"
	"strconv"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/query"
	"github.com/varve-db/varve/internal/sql"
)

// A Portal is a statement with its parameters, and how far its result has been read. A cursor of SQL is one too.
type Portal struct {
	*Prepared
	// Binary says which columns are to be sent in binary. A single entry stands for all.
	Binary []bool
	// Described are the columns that its rows are sent as, once the protocol has settled them.
	Described []column.Heading

	params []column.Value
	size   int
	hold   bool // whether it outlasts its transaction
	serial int  // of the last savepoint before it

	started  bool
	tag      string
	rows     *cursor
	borrowed bool  // whether the rows are those of another portal, which this one fetches from
	left     int64 // how many more it may give
}

// HasNull reports whether a parameter is NULL.
func (p *Portal) HasNull() bool { return slices.ContainsFunc(p.params, column.Value.IsNull) }

func (p *Portal) close() {
	if p.rows != nil && !p.borrowed {
		p.rows.close()
	}
}

// Bind makes a portal. The one without a name is replaced.
func (s *Session) Bind(name string, prepared *Prepared, params []column.Value, binary []bool) error {
	return s.addPortal(name, &Portal{Prepared: prepared, Binary: binary, params: params})
}

func (s *Session) addPortal(name string, p *Portal) error {
	if name == "" {
		s.ClosePortal(name)
	}
	if s.portals[name] != nil {
		return fault.Invalid.New("cursor_exists", "the cursor %s exists already; close it first", fault.Quote(name))
	} else if len(s.portals) >= maxPortals {
		return fault.Exhausted.New("session_limit", "a session can have %d portals and cursors; close some", maxPortals)
	}
	const perValue = 48
	if p.size = len(name) + len(p.Binary); name != "" { // which may outlast its statement
		p.size += p.weight()
	}
	for _, v := range p.params {
		p.size += perValue + len(v.Bytes)
	}
	if err := s.keep(p.size); err != nil {
		return err
	}
	if s.portals == nil {
		s.portals = map[string]*Portal{}
	}
	if s.portals[name] = p; s.tx != nil {
		p.serial = s.tx.serial
	}
	return nil
}

// Portal returns the portal with a name.
func (s *Session) Portal(name string) (*Portal, error) {
	if p := s.portals[name]; p != nil {
		return p, nil
	}
	return nil, fault.NotFound.New("unknown_cursor", "no cursor or portal %s; they end with their transaction", fault.Quote(name))
}

// ClosePortal closes a portal, if there is one.
func (s *Session) ClosePortal(name string) {
	if p := s.portals[name]; p != nil {
		p.close()
		delete(s.portals, name)
		_ = s.keep(-p.size) // giving back cannot fail
	}
}

func (s *Session) closePortals(doomed func(*Portal) bool) {
	for name, p := range s.portals {
		if doomed(p) {
			s.ClosePortal(name)
		}
	}
}

// Describe returns the columns that a portal would give now, and whether it gives rows.
func (s *Session) Describe(ctx context.Context, portal *Portal) (_ []column.Heading, hasRows bool, err error) {
	if portal.rows != nil {
		return portal.rows.headings, true, nil
	} else if portal.started || !portal.HasRows {
		return nil, false, nil
	}
	defer locate(&err, portal.statement.Source())
	defer fault.Recover(&err)
	p, err := s.bind(ctx, portal.statement, portal.params, nil)
	if err != nil {
		return nil, false, err
	}
	defer p.release()
	return s.headings(p.command)
}

// Fetch runs a portal, or goes on with it, until it has given limit rows. It starts out each time, if there are columns.
func (s *Session) Fetch(ctx context.Context, p *Portal, limit int64, out Output) (result Result, err error) {
	ctx, end := s.begin(ctx, p.statement)
	defer func() {
		if fault.Is(err, fault.Canceled) && ctx.Err() != nil {
			err = context.Cause(ctx)
		}
		end()
		if omitted := s.omissions.take(); err == nil {
			s.summary.Warnings = append(s.summary.Warnings, omitted...)
		}
		err = catalog.Advise(err)
		locate(&err, p.statement.Source())
	}()
	defer fault.Recover(&err)
	switch {
	case !p.started:
		p.started, p.left = true, sql.AllRest
		if p.tag, err = s.start(ctx, p, p.statement, p.params, out); p.rows == nil {
			return Result{Tag: p.tag}, err
		}
	case p.rows == nil:
		err = fault.Invalid.New("portal_done", "the portal has run already; bind the statement again")
	default:
		err = s.admit(sql.Reads)
	}
	if err == nil {
		err = out.Start(p.rows.headings)
	}
	if err != nil {
		return result, err
	}
	rows, err := s.read(ctx, p.rows, min(limit, p.left), out)
	if p.left != sql.AllRest {
		p.left -= rows
	}
	if result = (Result{Tag: p.tag, HasRows: true, Suspended: rows == limit}); p.tag == "SELECT" || p.tag == "FETCH" {
		result.Tag += " " + strconv.FormatInt(rows, 10)
	}
	return result, err
}

func (s *Session) read(ctx context.Context, c *cursor, limit int64, out Output) (int64, error) {
	if limit == 0 {
		return 0, nil
	}
	if limit != sql.AllRest && !c.isPaused() && !c.ended {
		paused := 0
		for _, p := range s.portals {
			paused += int(column.Bit(p.rows != nil && !p.borrowed && p.rows.isPaused()))
		}
		if paused >= maxCursors {
			return 0, fault.Exhausted.New("session_limit", "a session can have %d results that are partly read; close some", maxCursors)
		}
	}
	rows, err := c.read(ctx, limit, s.Limits.MaxQueryTime, out)
	if c.ended && c.stats != (query.Stats{}) { // those of EXPLAIN ANALYZE are there already
		s.summary.Stats.Stats = c.stats
	}
	return rows, err
}

func (s *Session) declare(p *plan, statement *sql.Statement, c *sql.Declare) error {
	rows, err := s.cursorOf(p, c.Query)
	if err != nil {
		return err
	}
	portal := &Portal{Prepared: &Prepared{statement: statement, HasRows: true}, hold: c.Hold, started: true, tag: "SELECT", rows: rows, left: sql.AllRest}
	if s.tx == nil && !c.Hold {
		err = fault.Invalid.New("no_transaction", "a cursor needs a transaction; send BEGIN first, or declare it WITH HOLD")
	} else {
		err = s.addPortal(c.Name, portal)
	}
	if err != nil {
		rows.close()
	}
	return err
}

func (s *Session) fetchFrom(ctx context.Context, portal *Portal, c *sql.Fetch) (tag string, err error) {
	source, err := s.Portal(c.Name)
	if err != nil || source.rows == nil {
		return "", cmp.Or[error](err, fault.NotFound.New("unknown_cursor", "the portal %s has no rows to fetch", fault.Quote(c.Name)))
	}
	if c.Move {
		rows, err := s.read(ctx, source.rows, c.Rows, discard{})
		return "MOVE " + strconv.FormatInt(rows, 10), err
	}
	portal.rows, portal.borrowed, portal.left = source.rows, true, c.Rows
	return "FETCH", nil
}

func (s *Session) closeCursor(name string, running *Portal) (tag string, err error) {
	if name == "" {
		s.closePortals(func(p *Portal) bool { return p != running })
		return "CLOSE CURSOR ALL", nil
	}
	_, err = s.Portal(name)
	s.ClosePortal(name)
	return "CLOSE CURSOR", err
}
