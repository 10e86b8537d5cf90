package render

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/mattn/go-runewidth"

	"github.com/varve-db/varve/internal/column"
)

const (
	// The first rows settle the widths, and the rest then stream.
	measuredRows = 1000
	// A wider cell pushes its own line out of true, rather than widening every other.
	maxWidth = 160
)

// Table is aligned columns for people to read.
type Table struct {
	numeric []bool
	widths  []int
	held    [][]string // the header, and rows, while the widths are open
}

// Start implements Format.
func (t *Table) Start(dst []byte, headings []column.Heading) []byte {
	var names []string
	for _, h := range headings {
		names, t.numeric = append(names, Escape(h.Name)), append(t.numeric, h.Type.IsNumber())
	}
	t.held = [][]string{names}
	return dst
}

// Row implements Format.
func (t *Table) Row(dst []byte, values []column.Value) []byte {
	cells := make([]string, len(values))
	for i, value := range values {
		if cells[i] = "NULL"; !value.IsNull() {
			cells[i] = Escape(string(plainText(value, nil)))
		}
	}
	if t.held == nil {
		return t.line(dst, cells)
	} else if t.held = append(t.held, cells); len(t.held) > measuredRows {
		return t.End(dst, nil)
	}
	return dst
}

// End implements Format.
func (t *Table) End(dst, _ []byte) []byte {
	if t.held == nil || len(t.numeric) == 0 {
		return dst
	}
	t.widths = make([]int, len(t.numeric))
	for _, cells := range t.held {
		for i, cell := range cells {
			t.widths[i] = max(t.widths[i], min(runewidth.StringWidth(cell), maxWidth))
		}
	}
	rule := make([]string, len(t.widths))
	for i, width := range t.widths {
		rule[i] = strings.Repeat("─", width)
	}
	dst = append(append(t.line(dst, t.held[0]), strings.Join(rule, "  ")...), '\n')
	for _, cells := range t.held[1:] {
		dst = t.line(dst, cells)
	}
	t.held = nil
	return dst
}

// Fail implements Format.
func (t *Table) Fail(dst []byte, _ error) []byte {
	return append(t.End(dst, nil), "(cut short by an error)\n"...)
}

func (t *Table) line(dst []byte, cells []string) []byte {
	for i, cell := range cells {
		padding := strings.Repeat(" ", max(t.widths[i]-runewidth.StringWidth(cell), 0))
		if t.numeric[i] {
			cell, padding = padding+cell, ""
		}
		if dst = append(dst, cell...); i < len(cells)-1 {
			dst = append(append(dst, padding...), "  "...)
		}
	}
	return append(dst, '\n')
}

// Escape spells out the characters that a terminal would act on, or that would reorder a line.
func Escape(text string) string {
	unsafe := func(r rune) bool {
		return unicode.IsControl(r) || r >= 0x061c && unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
	}
	if !strings.ContainsFunc(text, unsafe) && utf8.ValidString(text) {
		return text
	}
	var out strings.Builder
	for _, r := range text {
		if unsafe(r) {
			out.WriteString(strings.Trim(fmt.Sprintf("%+q", r), "'"))
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}
