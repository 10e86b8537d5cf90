package render

import (
	"bytes"

	"github.com/varve-db/varve/internal/column"
)

// CSV is a header and a line for each row. NULL is an empty cell, and empty text is "".
// Text that a spreadsheet would run as a formula gets an apostrophe in front.
type CSV struct{}

// Start implements Format.
func (c CSV) Start(dst []byte, headings []column.Heading) []byte {
	if len(headings) == 0 {
		return dst
	}
	names := make([]column.Value, len(headings))
	for i, h := range headings {
		names[i] = column.TextValue(h.Name)
	}
	return c.Row(dst, names)
}

// Row implements Format.
func (CSV) Row(dst []byte, values []column.Value) []byte {
	var scratch [64]byte
	for i, value := range values {
		if i > 0 {
			dst = append(dst, ',')
		}
		if value.IsNull() {
			continue
		}
		text := plainText(value, scratch[:0])
		if value.Type == column.Text && isFormula(text) {
			text = append([]byte("'"), text...)
		}
		if len(text) == 0 || bytes.ContainsAny(text, "\",;\t\r\n") {
			dst = append(append(append(dst, '"'), bytes.ReplaceAll(text, []byte(`"`), []byte(`""`))...), '"')
		} else {
			dst = append(dst, text...)
		}
	}
	return append(dst, '\n')
}

func isFormula(text []byte) bool {
	text = bytes.TrimLeft(text, " \t\r\n")
	if len(text) < 2 {
		return false
	}
	signed := text[0] == '+' || text[0] == '-'
	return text[0] == '=' || text[0] == '@' || signed && len(bytes.TrimLeft(text[1:], "0123456789.")) > 0
}

// End implements Format.
func (CSV) End(dst, _ []byte) []byte { return dst }

// Fail adds a cell whose quote is left open.
func (CSV) Fail(dst []byte, err error) []byte {
	return append(append(append(dst, `"error: `...), bytes.ReplaceAll([]byte(err.Error()), []byte(`"`), []byte(`""`))...), '\n')
}
