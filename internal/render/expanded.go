package render

import (
	"fmt"
	"strings"

	"github.com/mattn/go-runewidth"

	"github.com/varve-db/varve/internal/column"
)

// Expanded is a line for each value, for rows that are too wide for a table. It leaves out NULLs, which most fields of an event are.
type Expanded struct {
	names []string
	rows  int
}

// Start implements Format.
func (e *Expanded) Start(dst []byte, headings []column.Heading) []byte {
	for _, h := range headings {
		e.names = append(e.names, Escape(h.Name))
	}
	return dst
}

// Row implements Format.
func (e *Expanded) Row(dst []byte, values []column.Value) []byte {
	width := 0
	for i, value := range values {
		if !value.IsNull() {
			width = max(width, min(runewidth.StringWidth(e.names[i]), maxWidth))
		}
	}
	e.rows++
	dst = fmt.Appendf(dst, "── %d %s\n", e.rows, strings.Repeat("─", width))
	for i, value := range values {
		if !value.IsNull() {
			dst = fmt.Appendf(dst, "%s  %s\n", runewidth.FillRight(e.names[i], width), Escape(string(plainText(value, nil))))
		}
	}
	return dst
}

// End implements Format.
func (*Expanded) End(dst, _ []byte) []byte { return dst }

// Fail implements Format.
func (*Expanded) Fail(dst []byte, _ error) []byte { return append(dst, "(cut short by an error)\n"...) }
