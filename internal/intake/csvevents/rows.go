package csvevents

import (
	"bytes"
	"fmt"

	"github.com/varve-db/varve/internal/intake/event"
)

// ParseRows is Parse for a declared table. The Builder must be strict. A line of only separators is a row of NULLs.
func ParseRows(text []byte, b *event.Builder, rows event.Rows) error {
	if len(bytes.TrimSpace(text)) == 0 {
		return nil
	}
	header := headerFor(text, rows)
	if err := keepTitle(text[:header.Start], header.Separator, b); err != nil {
		return err
	}
	r := reader{text: text, at: header.Start, separator: header.Separator}
	if err := r.next(); err != nil {
		return b.Malformed(nil, header.Start, "invalid CSV: "+err.Error())
	}
	r.notePadding(header)
	columns := make([]int, r.width())
	for i := range columns {
		name := bytes.TrimSpace(r.cells.Bytes(i))
		if columns[i] = rows.Find(name); columns[i] < 0 {
			return b.At(header.Start, rows.Unknown(name))
		}
	}
	for r.at < len(text) {
		start := r.at
		problem := r.next()
		record := bytes.TrimRight(text[start:r.at], "\r\n")
		if len(record) == 0 {
			continue
		} else if problem == nil && (r.width() > len(columns) || r.cells.N < len(columns)) {
			problem = fmt.Errorf("the row has %d cells and the header %d", r.cells.N, len(columns))
		}
		if problem != nil {
			return b.Malformed(record, start, "invalid CSV: "+problem.Error())
		}
		empties := r.empties
		for i, index := range columns {
			form, cell := event.Bare, r.cells.Bytes(i)
			if len(empties) > 0 && empties[0] == i {
				empties = empties[1:]
			} else if len(cell) == 0 {
				form = event.Null
			}
			if err := rows.Set(index, form, cell); err != nil {
				return b.At(start, err)
			}
		}
		if err := b.EndRow(rows, start, start+len(record)); err != nil {
			return err
		}
	}
	return nil
}

// Names reports whether the first line of a text is a header of the table's columns.
func Names(text []byte, rows event.Rows) bool {
	_, found := firstLine(text, rows)
	return found
}

// headerFor prefers what the table's columns show to what the shape of the rows suggests.
func headerFor(text []byte, rows event.Rows) Header {
	header, found := firstLine(text, rows)
	if !found {
		header, _ = FindHeader(text)
	}
	return header
}

func firstLine(text []byte, rows event.Rows) (Header, bool) {
	for _, separator := range separators {
		r := reader{text: text, separator: separator}
		known := r.next() == nil && r.width() > 0
		for i := 0; known && i < r.width(); i++ {
			known = rows.Find(bytes.TrimSpace(r.cells.Bytes(i))) >= 0
		}
		if known {
			return Header{End: r.at, Separator: separator}, true
		}
	}
	return Header{}, false
}
