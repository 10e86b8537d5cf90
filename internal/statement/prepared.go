package statement

import (
	"context"
	"slices"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/function"
	"github.com/varve-db/varve/internal/sql"
)

// A Prepared is a statement that is parsed and described. It is bound anew each time that it runs, to the tables as they are then.
type Prepared struct {
	// Params are the types of the parameters, and OIDs the types that the client declared for the first of them.
	Params []column.Type
	OIDs   []uint32
	// Headings are the columns that the client takes the result to have. The protocol keeps them, and these two.
	Headings []column.Heading
	HasRows  bool
	// Told says that the client has seen Headings, and Stale that it has since seen others.
	Told, Stale bool

	statement *sql.Statement
	size      int
}

// IsEmpty reports whether the text had no statement.
func (p *Prepared) IsEmpty() bool { return p.statement == nil }

// weight is about the memory that the statement holds.
func (p *Prepared) weight() int {
	const perByte, perHeading, perParam = 64, 64, 5 // tokens and a tree are far larger than their text
	size := perHeading*len(p.Headings) + perParam*len(p.Params)
	if !p.IsEmpty() {
		size += perByte * len(p.statement.Source())
	}
	return size
}

// Prepare names a statement, whose Params and OIDs the caller may have set. The one without a name is replaced.
func (s *Session) Prepare(ctx context.Context, name, text string, p *Prepared) (err error) {
	if name == "" {
		s.Forget(name)
	}
	statements, err := s.Parse(text)
	if err != nil {
		return err
	} else if len(statements) > 1 {
		return fault.Invalid.New("syntax_error", "a prepared statement cannot hold several statements; send them one by one")
	} else if len(statements) == 1 {
		p.statement = statements[0]
	}
	defer locate(&err, text)
	defer fault.Recover(&err)
	return s.add(ctx, name, p)
}

func (s *Session) add(ctx context.Context, name string, p *Prepared) error {
	if s.prepared[name] != nil {
		return fault.Invalid.New("statement_exists", "the prepared statement %s exists already; deallocate it first", fault.Quote(name))
	} else if len(s.prepared) >= maxPrepared {
		return fault.Exhausted.New("session_limit", "a session can have %d prepared statements; deallocate some", maxPrepared)
	}
	if err := s.describe(ctx, p); err != nil {
		return err
	}
	p.size = len(name) + p.weight()
	if err := s.keep(p.size); err != nil {
		return err
	}
	if s.prepared == nil {
		s.prepared = map[string]*Prepared{}
	}
	s.prepared[name] = p
	return nil
}

// describe works out the types of a statement's parameters and columns.
func (s *Session) describe(ctx context.Context, p *Prepared) error {
	if p.IsEmpty() {
		return nil
	}
	// A change without parameters has nothing to describe, and may name a table that a statement before it is yet to make.
	if class := p.statement.Class(); (class == sql.Changes || class == sql.InsertsValues) && !p.statement.HasParams() {
		return s.admit(class)
	}
	types := slices.Clone(p.Params)
	for i, t := range types {
		if t == column.Text { // its value will be taken as a quoted literal is
			types[i] = column.Unknown
		}
	}
	bound, err := s.bind(ctx, p.statement, nil, &types)
	if err != nil {
		return err
	}
	defer bound.release()
	p.Params = column.Extend(p.Params, len(types))
	for i, t := range types {
		if p.Params[i] == column.Unknown {
			p.Params[i] = t
		}
	}
	p.Headings, p.HasRows, err = s.headings(bound.command)
	return err
}

// Prepared returns the statement with a name.
func (s *Session) Prepared(name string) (*Prepared, error) {
	if p := s.prepared[name]; p != nil {
		return p, nil
	}
	return nil, fault.NotFound.New("unknown_statement", "no prepared statement %s", fault.Quote(name))
}

// Forget forgets a prepared statement, if there is one.
func (s *Session) Forget(name string) {
	if p := s.prepared[name]; p != nil {
		delete(s.prepared, name)
		_ = s.keep(-p.size) // giving back cannot fail
	}
}

func (s *Session) deallocate(name string) (tag string, err error) {
	if name == "" {
		for name := range s.prepared {
			if name != "" {
				s.Forget(name)
			}
		}
		return "DEALLOCATE ALL", nil
	}
	_, err = s.Prepared(name)
	s.Forget(name)
	return "DEALLOCATE", err
}

// execute starts a prepared statement for EXECUTE.
func (s *Session) execute(ctx context.Context, portal *Portal, p *plan, c *sql.Execute, out Output) (tag string, err error) {
	prepared, err := s.Prepared(c.Name)
	if err != nil {
		return "", err
	} else if prepared.IsEmpty() || prepared.statement.IsExecute() {
		return "", fault.Invalid.New("unsupported", "EXECUTE of an empty statement, or of another EXECUTE, is not supported")
	}
	var row collector
	if c.Params != nil {
		if err := s.query(ctx, p.snap, c.Params, &row, nil); err != nil {
			return "", err
		}
	}
	if len(row.Vectors) != len(prepared.Params) {
		return "", fault.Invalid.New("missing_parameter", "%s takes %d parameters, not %d", fault.Quote(c.Name), len(prepared.Params), len(row.Vectors))
	}
	params := make([]column.Value, len(row.Vectors))
	for i, v := range row.Vectors {
		t := prepared.Params[i]
		if params[i] = v.Value(0); params[i].IsNull() || params[i].Type == t || t == column.Unknown || t == column.Mixed {
			continue
		}
		if params[i], err = function.ConvertIn(params[i], t, s.settings.zone); err != nil {
			return "", err
		}
	}
	p.release()
	p.release = func() {}
	if tag, err = s.start(ctx, portal, prepared.statement, params, out); err != nil {
		e := fault.From(err)
		e.Position = 0 // it is in another text
		return "", e
	}
	return tag, nil
}

// A collector keeps the one row of a result.
type collector struct{ column.Batch }

func (*collector) Start([]column.Heading) error { return nil }

func (c *collector) Rows(batch *column.Batch) error {
	if c.N+batch.N > 1 {
		return fault.Invalid.New("too_many_rows", "a parameter of EXECUTE must have one value")
	}
	c.Append(batch)
	return nil
}
