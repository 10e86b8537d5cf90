package pgwire

import (
	"bytes"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/sql"
	"github.com/varve-db/varve/internal/statement"
)

const (
	// signature begins binary COPY. Flags and the size of an extension follow it.
	signature = "PGCOPY\n\xff\r\n\x00"
	// A backslash and one of the letters stands, in the text format, for the control character at the same place.
	escapeLetters, escapedControls = "bfnrtv", "\b\f\n\r\t\v"
)

// copyFormats returns the formats of a response to COPY.
func copyFormats(f sql.CopyFormat, columns int) (overall byte, each []uint16) {
	code := column.Bit(f.Binary)
	return byte(code), slices.Repeat([]uint16{uint16(code)}, columns)
}

// A copyOut sends the rows of COPY TO, a message each.
type copyOut struct {
	output
	sql.CopyFormat
	text []byte
}

// CopyOut implements statement.Copier.
func (o *output) CopyOut(format sql.CopyFormat) (statement.Output, func() error) {
	c := &copyOut{output: output{conn: o.conn, binary: []bool{true}, prefix: signature + string(make([]byte, 8))}, CopyFormat: format}
	return c, c.finish
}

func (c *copyOut) Start(headings []column.Heading) error {
	overall, each := copyFormats(c.CopyFormat, len(headings))
	c.send(&pgproto3.CopyOutResponse{OverallFormat: overall, ColumnFormatCodes: each})
	if c.headings = headings; !c.Header {
		return nil
	}
	start := c.begin('d')
	for i, h := range headings {
		c.cell(i, []byte(safe(h.Name)), false)
	}
	c.out = append(c.out, '\n')
	return c.end(start)
}

func (c *copyOut) Rows(batch *column.Batch) error {
	if c.Binary {
		return c.sendTuples('d', batch)
	}
	for row := range batch.N {
		start := c.begin('d')
		for i, h := range c.headings {
			if value := batch.Vectors[i].Value(row); value.IsNull() {
				c.separate(i)
				c.out = append(c.out, c.Null...)
			} else {
				c.text = appendText(c.text[:0], value, h.Type, c.session.Zone())
				c.cell(i, c.text, c.ForceQuote[i])
			}
		}
		c.out = append(c.out, '\n')
		if err := c.end(start); err != nil {
			return err
		}
	}
	return nil
}

func (c *copyOut) separate(i int) {
	if i > 0 {
		c.out = append(c.out, c.Delimiter)
	}
}

func (c *copyOut) cell(i int, text []byte, quoted bool) {
	c.separate(i)
	out := c.out
	switch {
	case !c.CSV:
		for _, b := range text {
			if b >= '\b' && b <= '\r' {
				out = append(out, '\\', escapeLetters[strings.IndexByte(escapedControls, b)])
			} else if b == '\\' || b == c.Delimiter {
				out = append(out, '\\', b)
			} else {
				out = append(out, b)
			}
		}
	case quoted || string(text) == c.Null || len(c.headings) == 1 && string(text) == endMark ||
		bytes.IndexByte(text, c.Delimiter) >= 0 || bytes.IndexByte(text, c.Quote) >= 0 || bytes.ContainsAny(text, "\r\n"):
		out = append(out, c.Quote)
		for _, b := range text {
			if b == c.Quote || b == c.Escape {
				out = append(out, c.Escape)
			}
			out = append(out, b)
		}
		out = append(out, c.Quote)
	default:
		out = append(out, text...)
	}
	c.out = out
}

func (c *copyOut) finish() error {
	if c.Binary {
		start := c.begin('d')
		c.out = append(c.takePrefix(c.out), 0xff, 0xff)
		if err := c.end(start); err != nil {
			return err
		}
	}
	c.send(new(pgproto3.CopyDone))
	return nil
}
