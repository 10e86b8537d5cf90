package csvevents

import (
	"bytes"
	"errors"
	"fmt"
	"unicode/utf8"
)

// maxCells is four times the columns of a spreadsheet.
const maxCells = 65536

var (
	errUnclosed = errors.New("a quote is not closed")
	errAfter    = errors.New("text follows a closing quote")
	errWide     = fmt.Errorf("the row has more than %d cells", maxCells)
)

// A cell lasts until the next record is read.
type cell struct {
	text    []byte // without the spaces around it, unless they were in quotes
	quoted  bool
	literal bool // written as ="007", which tells a spreadsheet that it is text
}

type reader struct {
	text      []byte
	at        int
	separator byte

	start    int // of the record
	cells    []cell
	unclosed bool // whether more text might have closed one of its quotes
	scratch  []byte
}

func (r *reader) more() bool { return r.at < len(r.text) }

// record returns the text of the last record.
func (r *reader) record() []byte { return bytes.TrimRight(r.text[r.start:r.at], "\r\n") }

// next reads a record. If it cannot, it moves on by one line.
func (r *reader) next() error {
	r.start, r.cells, r.scratch, r.unclosed = r.at, r.cells[:0], r.scratch[:0], false
	for at := r.at; ; {
		end, err := r.cell(at)
		if err == nil && len(r.cells) > maxCells {
			err = errWide
		}
		if err != nil {
			line, _, _ := bytes.Cut(r.text[r.start:], []byte("\n"))
			r.at = min(r.start+len(line)+1, len(r.text))
			return err
		}
		if at = end + 1; end == len(r.text) || r.text[end] == '\n' {
			r.at = min(at, len(r.text))
			return nil
		}
	}
}

// cell reads the cell at an offset, and returns the offset of what ends it.
func (r *reader) cell(at int) (int, error) {
	text, separator := r.text, r.separator
	for at < len(text) && text[at] == ' ' {
		at++
	}
	if at < len(text) && text[at] == '"' {
		// Most writers of TSV know no quoting, so a quote that encloses no cell is part of one.
		if end, err := r.quoted(at + 1); err == nil || separator != '\t' {
			return end, err
		}
	}
	end := at
	for end < len(text) && text[end] != separator && text[end] != '\n' {
		end++
	}
	c := cell{text: text[at:end]}
	if n := len(c.text); n > 0 && (c.text[0]-'!' >= utf8.RuneSelf-'!' || c.text[n-1]-'!' >= utf8.RuneSelf-'!') {
		c.text = bytes.TrimSpace(c.text)
	}
	r.add(c)
	return end, nil
}

func (r *reader) add(c cell) {
	if n := len(c.text); n > 2 && c.text[0] == '=' && c.text[1] == '"' && bytes.IndexByte(c.text[2:], '"') == n-3 {
		c = cell{text: c.text[2 : n-1], quoted: true, literal: true}
	}
	r.cells = append(r.cells, c)
}

// quoted is cell for what follows an opening quote.
func (r *reader) quoted(from int) (int, error) {
	at, escapes := from, false
	for {
		n := bytes.IndexByte(r.text[at:], '"')
		if n < 0 {
			r.unclosed = true
			return 0, errUnclosed
		}
		if at += n + 1; at == len(r.text) || r.text[at] != '"' {
			break
		}
		at, escapes = at+1, true
	}
	content := r.text[from : at-1]
	for at < len(r.text) && r.text[at] != r.separator && (r.text[at] == ' ' || r.text[at] == '\r') {
		at++
	}
	if at < len(r.text) && r.text[at] != r.separator && r.text[at] != '\n' {
		return 0, errAfter
	}
	if start := len(r.scratch); escapes {
		for n := bytes.IndexByte(content, '"'); n >= 0; n = bytes.IndexByte(content, '"') {
			r.scratch, content = append(r.scratch, content[:n+1]...), content[n+2:]
		}
		r.scratch = append(r.scratch, content...)
		content = r.scratch[start:]
	}
	r.add(cell{text: content, quoted: true})
	return at, nil
}

// bare returns a cell without the spaces around it, even those in quotes.
func (c *cell) bare() []byte {
	if c.quoted {
		return bytes.TrimSpace(c.text)
	}
	return c.text
}

// width returns the number of cells, less the empty ones at the end.
func (r *reader) width() int {
	n := len(r.cells)
	for n > 0 && len(r.cells[n-1].bare()) == 0 {
		n--
	}
	return n
}

// blank reports whether the record says nothing. That includes the mark with which DOS ends a file, and Markdown's fences.
func (r *reader) blank() bool {
	if r.separator == noSeparator && r.cells[0].quoted { // in a table of one column, "" is a row
		return false
	} else if width := r.width(); width != 1 || len(r.cells) > 1 || r.cells[0].quoted {
		return width == 0
	}
	switch string(r.cells[0].text) {
	case "\x1a", "```", "```csv", "```tsv":
		return true
	}
	return false
}
