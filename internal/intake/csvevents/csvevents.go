// Package csvevents reads the rows of a CSV file as events, named by its header.
//
// It splits records itself: encoding/csv cannot go on from the line after a quote that is never
// closed, which is what keeps one bad row from swallowing the rest, and it rewrites line ends in cells.
package csvevents

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/intake/event"
	"github.com/varve-db/varve/internal/moment"
)

// Parse reads UTF-8 text. A row with too many or too few cells is kept as a malformed event.
func Parse(text []byte, b *event.Builder) error {
	header, _ := FindHeader(text)
	r := reader{text: text, at: header.Start, separator: header.Separator}
	if r.next() != nil {
		return fault.Invalid.New("malformed", "line %d: the header has a quote that is not closed", b.LineOf(header.Start))
	}
	names, values := make([][]byte, r.cells.N), 0
	for i := range names {
		if isValue(r.cells.Bytes(i)) {
			values++
		}
		if names[i] = bytes.Clone(bytes.TrimSpace(r.cells.Bytes(i))); len(names[i]) == 0 {
			names[i] = []byte("column" + strconv.Itoa(i+1))
		}
		if err := b.CheckName(names[i], header.Start); err != nil {
			return err
		}
	}
	if values > 0 && 3*values >= len(names) {
		b.Warn("line %d was taken for the header, but looks like a row; CSV needs a header that names its columns", b.LineOf(header.Start))
	}
	if err := keepTitle(text[:header.Start], r.separator, b); err != nil {
		return err
	}
	r.notePadding(header)
	fields := make([]*event.Field, len(names))
	for r.at < len(text) {
		start := r.at
		problem := r.next()
		if problem == nil && r.blank() {
			continue
		}
		if problem == nil && (r.width() > len(names) || r.cells.N < len(names)) {
			problem = fmt.Errorf("the row has %d cells and the header %d", r.cells.N, len(names))
		}
		record := bytes.TrimRight(text[start:r.at], "\r\n")
		if problem != nil {
			if err := b.Malformed(record, start, "invalid CSV: "+problem.Error()); err != nil {
				return err
			}
			continue
		}
		for i, name := range names {
			if value := cell(r.cells.Bytes(i)); !value.IsNull() {
				if fields[i] == nil || !fields[i].Lasting() {
					fields[i] = b.Field(name)
				}
				b.Add(fields[i], value)
			}
		}
		if err := b.End(start, start+len(record)); err != nil {
			return err
		}
	}
	return nil
}

// notePadding follows the reading of the header. If that has a space after each separator, the space is not part of a cell.
func (r *reader) notePadding(header Header) {
	r.padded = r.cells.N > 1 && bytes.Count(r.text[header.Start:r.at], []byte{r.separator, ' '}) == r.cells.N-1
}

// cell sees a number through the spaces around it; text keeps them.
func cell(text []byte) column.Value {
	if value := event.Cell(bytes.TrimSpace(text)); value.Type != column.Text {
		return value
	}
	return column.Value{Type: column.Text, Bytes: text}
}

// isValue reports whether a cell is a number or a date, as few names are.
func isValue(text []byte) bool {
	_, isTime := new(moment.Parser).Civil(text)
	return isTime || cell(text).Type.IsNumber()
}

// keepTitle keeps the lines above the header, which are not rows but were sent.
func keepTitle(text []byte, separator byte, b *event.Builder) error {
	at := 0
	for line := range bytes.Lines(text) {
		title := bytes.TrimRight(line, "\r\n")
		if len(bytes.Trim(title, " \t"+string(rune(separator)))) > 0 && !bytes.HasPrefix(title, []byte("sep=")) {
			if err := b.Malformed(title, at, "invalid CSV: the line is above the header"); err != nil {
				return err
			}
		}
		at += len(line)
	}
	return nil
}

// Cut returns the last place at which the start of a long text can be cut between two rows, or 0.
func Cut(text []byte, header Header) int {
	const longestCell = 16 << 20 // a quote that stays open for longer is taken for a stray one
	r := reader{text: text, at: header.End, separator: header.Separator}
	cut := 0
	for r.at < len(text) {
		if errors.Is(r.next(), errUnclosed) && len(text)-r.at < longestCell || r.at == len(text) {
			break // the rest of the row is yet to come
		}
		cut = r.at
	}
	return cut
}

var (
	errUnclosed = errors.New("a quote is not closed")
	errAfter    = errors.New("text follows a closing quote")
)

type reader struct {
	text      []byte
	at        int
	separator byte
	padded    bool // whether to pass over the spaces that start a cell
	cells     column.Vector
	empties   []int // which cells are "", as opposed to nothing
}

// next reads a record. If it cannot, it moves on by one line.
func (r *reader) next() error {
	r.cells.Reset(column.Text)
	r.empties = r.empties[:0]
	start, at := r.at, r.at
	for {
		opening := at
		for opening < len(r.text) && r.text[opening] == ' ' {
			opening++
		}
		if r.padded {
			at = opening
		}
		end := at
		if opening < len(r.text) && r.text[opening] == '"' {
			var err error
			if end, err = r.quoted(opening + 1); err != nil {
				line, _, _ := bytes.Cut(r.text[start:], []byte("\n"))
				r.at = min(start+len(line)+1, len(r.text))
				return err
			}
			if r.cells.EndBytes(); len(r.cells.Bytes(r.cells.N-1)) == 0 {
				r.empties = append(r.empties, r.cells.N-1)
			}
		} else {
			for end < len(r.text) && r.text[end] != r.separator && r.text[end] != '\n' {
				end++
			}
			r.cells.AppendBytes(bytes.TrimSuffix(r.text[at:end], []byte("\r")))
		}
		if at = end + 1; end == len(r.text) || r.text[end] == '\n' {
			r.at = min(at, len(r.text))
			return nil
		}
	}
}

// quoted appends the cell that starts after a quote, and returns the offset of what ends it.
func (r *reader) quoted(at int) (int, error) {
	for {
		n := bytes.IndexByte(r.text[at:], '"')
		if n < 0 {
			return 0, errUnclosed
		}
		r.cells.Data, at = append(r.cells.Data, r.text[at:at+n]...), at+n+1
		if at == len(r.text) || r.text[at] != '"' {
			break
		}
		r.cells.Data, at = append(r.cells.Data, '"'), at+1
	}
	for at < len(r.text) && (r.text[at] == ' ' || r.text[at] == '\r') {
		at++
	}
	if at < len(r.text) && !slices.Contains([]byte{r.separator, '\n'}, r.text[at]) {
		return 0, errAfter
	}
	return at, nil
}

// width returns the number of cells, less the empty ones at the end.
func (r *reader) width() int {
	n := r.cells.N
	for n > 0 && len(bytes.TrimSpace(r.cells.Bytes(n-1))) == 0 {
		n--
	}
	return n
}

func (r *reader) blank() bool { return r.width() == 0 }
