package render

import (
	"bytes"
	"unicode/utf8"

	"github.com/varve-db/varve/internal/column"
)

// CSV is a header and a line for each row. NULL is an empty cell, and empty text is "".
type CSV struct {
	// RawText leaves out the apostrophe that is put before text that a spreadsheet would run as a formula.
	RawText bool
}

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
func (c CSV) Row(dst []byte, values []column.Value) []byte {
	var scratch [64]byte
	for i, value := range values {
		if i > 0 {
			dst = append(dst, ',')
		}
		if value.IsNull() {
			continue
		}
		text := plainText(value, scratch[:0])
		if value.Type == column.Text && !c.RawText && isFormula(text) {
			text = append([]byte("'"), text...)
		}
		if len(text) == 0 || len(bytes.TrimSpace(text)) < len(text) || bytes.ContainsAny(text, "\",;\t\r\n") {
			dst = append(append(append(dst, '"'), bytes.ReplaceAll(text, []byte(`"`), []byte(`""`))...), '"')
		} else {
			dst = append(dst, text...)
		}
	}
	return append(dst, '\n')
}

// isFormula lets a lone sign and a plain number pass. Spreadsheets in East Asia also take the wide forms of the signs.
func isFormula(text []byte) bool {
	first, size := utf8.DecodeRune(bytes.TrimSpace(text))
	switch rest := bytes.TrimSpace(text)[size:]; first {
	case '=', '@', '＝', '＠', '＋', '－':
		return len(rest) > 0
	case '+', '-':
		return len(bytes.TrimLeft(rest, "0123456789.")) > 0
	}
	return false
}

// End implements Format.
func (CSV) End(dst, _ []byte) []byte { return dst }

// Fail adds a cell whose quote is left open.
func (CSV) Fail(dst []byte, err error) []byte {
	return append(append(append(dst, `"error: `...), bytes.ReplaceAll([]byte(err.Error()), []byte(`"`), []byte(`""`))...), '\n')
}
