// Package render writes results as JSON, NDJSON, CSV, Parquet or an aligned table.
package render

import (
	"bytes"
	"encoding/json"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
)

// A Format appends the parts of one result to a buffer: Start, any number of Rows, and then End or Fail.
type Format interface {
	Start(dst []byte, headings []column.Heading) []byte
	Row(dst []byte, values []column.Value) []byte
	// End takes the result's summary, a JSON object.
	End(dst, summary []byte) []byte
	// Fail ends a result that has been partly sent, so that no reader can take it for whole.
	Fail(dst []byte, err error) []byte
}

// Problem is an error as the HTTP routes report it.
type Problem struct {
	Code     string `json:"code"`
	Message  string `json:"message"`
	Position int    `json:"position,omitempty"`
}

// AppendProblem appends the JSON member "error".
func AppendProblem(dst []byte, err error) []byte {
	e := fault.From(err)
	problem, _ := json.Marshal(Problem{e.Code, e.Message, e.Position}) // strings and a number cannot fail
	return append(append(dst, `"error":`...), problem...)
}

// plainText returns a value's text for CSV and tables. Times are as in JSON.
func plainText(v column.Value, scratch []byte) []byte {
	if v.Type == column.Time || v.Type == column.LocalTime || v.Type == column.Float {
		return bytes.Trim(v.AppendJSON(scratch), `"`)
	}
	return v.Text(scratch)
}
