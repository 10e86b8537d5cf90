package pgwire

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/varve-db/varve/internal/budget"
	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/intake/event"
	"github.com/varve-db/varve/internal/sql"
)

// endMark, on a line of its own, ends the rows. psql before version 18 sends it in CSV too.
const endMark = `\.`

// A textReader splits the text and CSV formats of COPY. encoding/csv cannot: it
// has no escape character, and does not tell a quoted cell from a bare one, which may be NULL.
type textReader struct {
	sql.CopyFormat
	in    *bufio.Reader
	limit budget.Size

	line  []byte
	text  []byte // of the row's cells, one after another
	cells []cell
}

type cell struct {
	end          int
	quoted, null bool // null says that it is spelled as NULL is
}

func textRows(in *bufio.Reader, format sql.CopyFormat, headings []column.Heading, limit budget.Size) (rowReader, error) {
	r := &textReader{CopyFormat: format, in: in, limit: limit}
	const byteOrderMark = "\ufeff"
	if head, _ := in.Peek(len(byteOrderMark)); string(head) == byteOrderMark {
		_, _ = in.Discard(len(head)) // it is in the buffer
	}
	var err error
	if format.Header {
		err = r.header(headings)
	}
	return func(batch *column.Batch) error {
		if err := r.next(); err != nil {
			return err
		} else if len(r.cells) != len(headings) {
			return malformed("it has %d values, where there are %d columns", len(r.cells), len(headings))
		}
		for i, c := range r.cells {
			value, err := decodeText(r.cellText(i))
			switch {
			case c.null && (c.quoted && r.ForceNull[i] || !c.quoted && !r.ForceNotNull[i]):
				value = column.Value{}
			case err != nil:
				return fmt.Errorf("column %s: %w", fault.Quote(headings[i].Name), err)
			case headings[i].Type == column.Mixed && !c.quoted && len(value.Bytes) > 0:
				value = event.Cell(value.Bytes)
			}
			batch.Vectors[i].Append(value)
		}
		return nil
	}, err
}

func (r *textReader) header(headings []column.Heading) error {
	if err := r.next(); err != nil || !r.MatchHeader {
		return err
	} else if len(r.cells) != len(headings) {
		return malformed("the header has %d names, where there are %d columns", len(r.cells), len(headings))
	}
	for i, h := range headings {
		if string(r.cellText(i)) != h.Name {
			return malformed("the header has %s where the column is %s", fault.Quote(r.cellText(i)), fault.Quote(h.Name))
		}
	}
	return nil
}

func (r *textReader) cellText(i int) []byte {
	if i == 0 {
		return r.text[:r.cells[0].end]
	}
	return r.text[r.cells[i-1].end:r.cells[i].end]
}

// extend adds the next line to the row's, and returns io.EOF if there is none.
func (r *textReader) extend() error {
	for before := len(r.line); ; {
		part, err := r.in.ReadSlice('\n')
		if r.line = append(r.line, part...); len(r.line) > int(r.limit) {
			return errLongRow(r.limit)
		} else if errors.Is(err, io.EOF) && len(r.line) > before {
			return nil
		} else if !errors.Is(err, bufio.ErrBufferFull) {
			return err
		}
	}
}

// endsAt reports whether all that is left of the line is its end.
func (r *textReader) endsAt(i int) bool {
	rest := r.line[i:]
	return len(rest) <= 2 && (len(rest) == 0 || string(rest) == "\n" || string(rest) == "\r\n")
}

func (r *textReader) next() error {
	r.line, r.text, r.cells = r.line[:0], r.text[:0], r.cells[:0]
	if err := r.extend(); err != nil {
		return err
	}
	if bytes.HasPrefix(r.line, []byte(endMark)) && r.endsAt(len(endMark)) {
		if _, err := r.in.Peek(1); !r.CSV || err != nil {
			return io.EOF
		}
	}
	for at := 0; ; at++ {
		start, from, c := at, len(r.text), cell{}
		for ; !r.endsAt(at) && r.line[at] != r.Delimiter; at++ {
			var err error
			switch b := r.line[at]; {
			case b == '\r':
				err = malformed("it has a bare carriage return; lines must end with a line feed")
			case r.CSV && b == r.Quote:
				c.quoted = true
				at, err = r.quoted(at + 1)
			case !r.CSV && b == '\\':
				at, err = r.escaped(at + 1)
			default:
				r.text = append(r.text, b)
			}
			if err != nil {
				return err
			}
		}
		spelling := r.line[start:at]
		if r.CSV {
			spelling = r.text[from:]
		}
		c.end, c.null = len(r.text), string(spelling) == r.Null
		if r.cells = append(r.cells, c); r.endsAt(at) {
			return nil
		} else if len(r.cells) >= len(r.ForceNull) {
			return malformed("it has more values than the %d columns", len(r.ForceNull))
		}
	}
}

// quoted reads up to the closing quote, and returns where that is.
func (r *textReader) quoted(at int) (int, error) {
	for ; ; at++ {
		if at == len(r.line) {
			if err := r.extend(); errors.Is(err, io.EOF) {
				return 0, malformed("a quote is not closed")
			} else if err != nil {
				return 0, err
			}
		}
		if r.line[at] == r.Escape && at+1 < len(r.line) && (r.line[at+1] == r.Quote || r.line[at+1] == r.Escape) {
			at++
		} else if r.line[at] == r.Quote {
			return at, nil
		}
		r.text = append(r.text, r.line[at])
	}
}

// escaped reads what follows a backslash, and returns where its last byte is.
func (r *textReader) escaped(at int) (int, error) {
	if at == len(r.line) {
		return 0, malformed("it ends with a backslash")
	}
	number := func(from, most, base int, digits string) (last int) {
		end := from
		for end < min(from+most, len(r.line)) && strings.IndexByte(digits, r.line[end]) >= 0 {
			end++
		}
		n, _ := strconv.ParseUint(string(r.line[from:end]), base, 16)
		r.text = append(r.text, byte(n))
		return end - 1
	}
	const octal, hex = "01234567", "0123456789abcdefABCDEF"
	b := r.line[at]
	if strings.IndexByte(octal, b) >= 0 {
		return number(at, 3, 8, octal), nil
	} else if b == 'x' && at+1 < len(r.line) && strings.IndexByte(hex, r.line[at+1]) >= 0 {
		return number(at+1, 2, 16, hex), nil
	} else if i := strings.IndexByte(escapeLetters, b); i >= 0 {
		b = escapedControls[i]
	}
	if r.text = append(r.text, b); r.line[at] == '\n' { // the row goes on in the next line
		if err := r.extend(); err != nil && !errors.Is(err, io.EOF) {
			return 0, err
		}
	}
	return at, nil
}
