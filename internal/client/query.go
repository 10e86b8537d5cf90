package client

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/render"
	"github.com/varve-db/varve/internal/server/httpapi"
	"github.com/varve-db/varve/internal/statement"
)

// A Receiver takes a result as it arrives. A value is NULL, text, or else the JSON that the server sent.
type Receiver interface {
	Start(headings []column.Heading) error
	Row(values []column.Value) error
}

// Query runs SQL.
func (c *Client) Query(ctx context.Context, req httpapi.QueryRequest, out Receiver) (*statement.Summary, error) {
	body, err := json.Marshal(req)
	if err != nil {
		return nil, err
	}
	reply, err := c.call(ctx, http.MethodPost, "query", http.Header{"Content-Type": {"application/json"}}, body)
	if err != nil {
		return nil, err
	}
	defer reply.Body.Close() //nolint:errcheck // it was only read
	r := &resultReader{Decoder: json.NewDecoder(reply.Body), out: out}
	summary := r.read()
	if r.broken != nil {
		return nil, cmp.Or(ctx.Err(), fmt.Errorf("the result from %s is cut short: %w", c.URL, r.broken))
	}
	return summary, r.failed
}

// A resultReader stops at its first error.
type resultReader struct {
	*json.Decoder
	out            Receiver
	broken, failed error
}

func (r *resultReader) ok() bool { return r.broken == nil && r.failed == nil }

func (r *resultReader) token() (token json.Token) {
	if r.ok() {
		token, r.broken = r.Token()
	}
	return token
}

func (r *resultReader) decode(into any) bool {
	if r.ok() {
		r.broken = r.Decode(into)
	}
	return r.ok()
}

func (r *resultReader) read() *statement.Summary {
	summary := new(statement.Summary)
	for r.token(); r.ok() && r.More(); {
		switch r.token() {
		case "columns":
			r.columns()
		case "rows":
			r.rows()
		case "version":
			r.decode(&summary.Version)
		case "warnings":
			r.decode(&summary.Warnings)
		case "stats":
			r.decode(&summary.Stats)
		case "error":
			if problem := new(render.Problem); r.decode(problem) {
				r.failed = problemError(fault.Internal, *problem)
			}
		default:
			r.decode(new(json.RawMessage))
		}
	}
	r.token()
	return summary
}

func (r *resultReader) columns() {
	var columns []struct{ Name, Type string }
	if !r.decode(&columns) {
		return
	}
	headings := make([]column.Heading, len(columns))
	for i, c := range columns {
		headings[i].Name = c.Name
		for t := column.Unknown; t.Valid(); t++ {
			if t.String() == c.Type {
				headings[i].Type = t
			} else if t.String()+"[]" == c.Type {
				headings[i].Type = t.Array()
			}
		}
	}
	r.failed = r.out.Start(headings)
}

func (r *resultReader) rows() {
	var cells []json.RawMessage
	var values []column.Value
	for r.token(); r.ok() && r.More() && r.decode(&cells); {
		values = values[:0]
		for _, cell := range cells {
			value := column.Value{Type: column.JSON, Bytes: cell}
			if text := ""; cell[0] == '"' && json.Unmarshal(cell, &text) == nil {
				value = column.TextValue(text)
			} else if cell[0] == 'n' {
				value = column.Value{}
			}
			values = append(values, value)
		}
		r.failed = r.out.Row(values)
	}
	r.token()
}
