package pgwire

import (
	"math"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/statement"
	"github.com/varve-db/varve/internal/statement/pgtypes"
)

// An output sends one statement's rows. It implements statement.Output and statement.Copier.
type output struct {
	*conn
	portal   *statement.Portal // nil in a simple query
	describe bool

	headings []column.Heading
	binary   []bool
	// prefix goes before the first row, in its message. Clients look for the header of binary COPY there.
	prefix string
}

func (o *output) takePrefix(dst []byte) []byte {
	dst, o.prefix = append(dst, o.prefix...), ""
	return dst
}

func (o *output) Start(headings []column.Heading) (err error) {
	if o.headings = headings; o.portal != nil {
		o.binary = o.portal.Binary
		if o.headings, err = agree(o.portal, headings, o.describe); err != nil {
			return err
		}
	}
	if o.describe {
		o.sendHeadings(o.headings, o.binary)
	}
	return nil
}

func (c *conn) sendHeadings(headings []column.Heading, binary []bool) {
	fields := make([]pgproto3.FieldDescription, len(headings))
	for i, h := range headings {
		oid, size := pgtypes.Describe(h.Type)
		fields[i] = pgproto3.FieldDescription{
			Name: []byte(safe(h.Name)), DataTypeOID: oid, DataTypeSize: size, TypeModifier: -1, Format: int16(column.Bit(isBinary(binary, i))),
		}
	}
	c.send(&pgproto3.RowDescription{Fields: fields})
}

func (o *output) Rows(batch *column.Batch) error { return o.sendTuples('D', batch) }

// sendTuples sends a message for each row. DataRow and a row of binary COPY have the same body.
func (o *output) sendTuples(kind byte, batch *column.Batch) error {
	zone := o.session.Zone()
	for row := range batch.N {
		start := o.begin(kind)
		out := be.AppendUint16(o.takePrefix(o.out), uint16(len(o.headings)))
		for i := range o.headings {
			value, t := batch.Vectors[i].Value(row), o.headings[i].Type
			if out = be.AppendUint32(out, math.MaxUint32); value.IsNull() {
				continue
			} else if value.Type != t && !canSend(value.Type, t) {
				o.out = o.out[:start-1]
				return errChanged()
			}
			at := len(out)
			if isBinary(o.binary, i) {
				out = appendBinary(out, value, t, zone)
			} else {
				out = appendText(out, value, t, zone)
			}
			be.PutUint32(out[at-4:], uint32(len(out)-at))
		}
		o.out = out
		if err := o.end(start); err != nil {
			return err
		}
	}
	return nil
}
