package pgwire

import (
	"bytes"
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/function"
	"github.com/varve-db/varve/internal/sql"
	"github.com/varve-db/varve/internal/statement"
	"github.com/varve-db/varve/internal/statement/pgtypes"
)

func (c *conn) parse(ctx context.Context, m *pgproto3.Parse) error {
	p := &statement.Prepared{OIDs: m.ParameterOIDs}
	for _, oid := range p.OIDs {
		p.Params = append(p.Params, pgtypes.Engine(oid))
	}
	if err := c.session.Prepare(ctx, m.Name, m.Query, p); err != nil {
		return err
	}
	c.send(new(pgproto3.ParseComplete))
	return nil
}

// paramOID returns the type of a parameter: the one that the client declared, or else the one that it is used as.
func paramOID(p *statement.Prepared, i int) (oid uint32, declared bool) {
	const unknownOID = 705
	if i < len(p.OIDs) && p.OIDs[i] != 0 && p.OIDs[i] != unknownOID {
		return p.OIDs[i], true
	}
	oid, _ = pgtypes.Describe(p.Params[i])
	return oid, false
}

func formats(codes []int16) (binary []bool, err error) {
	for _, code := range codes {
		if code != pgproto3.TextFormat && code != pgproto3.BinaryFormat {
			return nil, violation("there is no format with the code %d", code)
		}
		binary = append(binary, code == pgproto3.BinaryFormat)
	}
	return binary, nil
}

// isBinary reads a list of formats, in which a single one stands for all.
func isBinary(binary []bool, i int) bool { return len(binary) > 0 && binary[min(i, len(binary)-1)] }

func (c *conn) bind(_ context.Context, m *pgproto3.Bind) error {
	p, err := c.session.Prepared(m.PreparedStatement)
	if err != nil {
		return err
	} else if n := len(m.ParameterFormatCodes); len(m.Parameters) != len(p.Params) || n > 1 && n != len(p.Params) {
		return violation("the statement takes %d parameters, but was sent %d, with %d formats", len(p.Params), len(m.Parameters), n)
	}
	binary, err := formats(m.ParameterFormatCodes)
	if err != nil {
		return err
	}
	params := make([]column.Value, len(m.Parameters))
	for i, raw := range m.Parameters {
		if raw == nil {
			continue
		}
		if params[i], err = c.param(p, i, bytes.Clone(raw), isBinary(binary, i)); err != nil {
			return fmt.Errorf("parameter $%d: %w", i+1, err)
		}
	}
	if binary, err = formats(m.ResultFormatCodes); err != nil {
		return err
	} else if err := c.session.Bind(m.DestinationPortal, p, params, binary); err != nil {
		return err
	}
	c.send(new(pgproto3.BindComplete))
	return nil
}

func (c *conn) param(p *statement.Prepared, i int, raw []byte, binary bool) (value column.Value, err error) {
	oid, declared := paramOID(p, i)
	if binary {
		value, err = decodeBinary(oid, raw)
	} else {
		value, err = decodeText(raw)
	}
	t := pgtypes.Engine(oid)
	if err != nil || value.Type != column.Text || t == column.Text || t == column.Unknown {
		return value, err
	}
	// Text that is no value of the type is left for the planner, which takes it as a quoted literal. It
	// knows that a time beyond the range of times may be compared with, and otherwise says where it is.
	converted, err := function.ConvertIn(value, t, c.session.Zone())
	if err != nil && (!declared || t == column.Time || t == column.LocalTime || t == column.Date) {
		return value, nil
	}
	return converted, err
}

func (c *conn) describe(_ context.Context, m *pgproto3.Describe) (err error) {
	if m.ObjectType == 'P' {
		c.undescribed, err = c.session.Portal(m.Name)
		return err
	} else if m.ObjectType != 'S' {
		return violation("Describe takes a statement or a portal")
	}
	p, err := c.session.Prepared(m.Name)
	if err != nil {
		return err
	}
	oids := make([]uint32, len(p.Params))
	for i := range oids {
		oids[i], _ = paramOID(p, i)
	}
	if c.send(&pgproto3.ParameterDescription{ParameterOIDs: oids}); p.HasRows {
		p.Told = true
		c.sendHeadings(p.Headings, nil)
	} else {
		c.send(new(pgproto3.NoData))
	}
	return nil
}

// describePortal answers the Describe of a portal that is not about to run.
func (c *conn) describePortal(ctx context.Context) error {
	portal := c.undescribed
	if c.undescribed = nil; portal == nil {
		return nil
	}
	headings, hasRows, err := c.session.Describe(ctx, portal)
	if err == nil && hasRows {
		return (&output{conn: c, portal: portal, describe: true}).Start(headings)
	} else if err == nil {
		c.send(new(pgproto3.NoData))
	}
	return err
}

func (c *conn) execute(ctx context.Context, m *pgproto3.Execute) error {
	portal, err := c.session.Portal(m.Portal)
	out := &output{conn: c, portal: portal}
	if out.describe = portal != nil && portal == c.undescribed && portal.HasRows; out.describe {
		c.undescribed = nil
	} else if err := c.describePortal(ctx); err != nil {
		return err
	}
	if err != nil {
		return err
	} else if portal.IsEmpty() {
		c.send(new(pgproto3.EmptyQueryResponse))
		return nil
	}
	limit := int64(sql.AllRest)
	if int32(m.MaxRows) > 0 {
		limit = int64(m.MaxRows)
	}
	c.session.Gather = true
	result, err := c.session.Fetch(ctx, portal, limit, out)
	if err == nil {
		c.complete(result)
	}
	return err
}

func (c *conn) close(_ context.Context, m *pgproto3.Close) error {
	switch m.ObjectType {
	case 'S':
		c.session.Forget(m.Name)
	case 'P':
		c.session.ClosePortal(m.Name)
	default:
		return violation("Close takes a statement or a portal")
	}
	c.send(new(pgproto3.CloseComplete))
	return nil
}

// agree returns the columns under which a portal's rows are sent, given those that its plan has now. A
// client reads rows by the last description that it saw, and a table's fields can change at any moment. So the
// rows keep that description if they fit it. If not, a client that is being given a new one gets it, and any other an error.
func agree(portal *statement.Portal, now []column.Heading, describing bool) ([]column.Heading, error) {
	p := portal.Prepared
	fits := func(told []column.Heading) bool {
		return slices.EqualFunc(told, now, func(a, b column.Heading) bool {
			// A NULL has no type, so with one the plan's types say little. Each value is checked as it is sent.
			return a.Name == b.Name && (canSend(b.Type, a.Type) || b.Type == column.Text && portal.HasNull())
		})
	}
	switch {
	case !p.HasRows, portal.Described != nil && !fits(portal.Described): // the first is a FETCH from before its cursor
		return nil, errChanged()
	case portal.Described != nil:
		return portal.Described, nil
	case !p.Told:
		p.Headings, p.Told = now, describing
	case fits(p.Headings) && (describing || !p.Stale):
		now = p.Headings
	case describing && len(portal.Binary) <= 1:
		p.Stale = true
	default:
		return nil, errChanged()
	}
	if len(portal.Binary) > 1 && len(portal.Binary) != len(now) {
		return nil, violation("the result has %d columns, but %d formats were sent", len(now), len(portal.Binary))
	}
	portal.Described = now
	return now, nil
}

// errChanged begins with PostgreSQL's words, on which drivers prepare the statement again.
func errChanged() error {
	return fault.Invalid.New("result_changed", "cached plan must not change result type: the fields have changed since the statement was prepared; prepare it again")
}
