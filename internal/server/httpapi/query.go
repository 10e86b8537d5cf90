package httpapi

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/function"
	"github.com/varve-db/varve/internal/render"
	"github.com/varve-db/varve/internal/statement"
)

// QueryRequest is the body of the query route.
type QueryRequest struct {
	SQL      string            `json:"sql"`
	Params   []json.RawMessage `json:"params,omitempty"`
	Version  Version           `json:"version,omitempty"`
	Cache    *bool             `json:"cache,omitempty"`
	Rollups  *bool             `json:"rollups,omitempty"`
	PageSize int64             `json:"page_size,omitempty"`
	Cursor   string            `json:"cursor,omitempty"`
	// EscapeFormulas is for CSV, and true if left out.
	EscapeFormulas *bool `json:"escape_formulas,omitempty"`
}

// A Version is a number or a name. In JSON a number may be with quotes or without.
type Version string

// UnmarshalJSON implements json.Unmarshaler.
func (v *Version) UnmarshalJSON(data []byte) error {
	if data[0] == '"' || data[0] == 'n' {
		return json.Unmarshal(data, (*string)(v))
	}
	*v = Version(data)
	return json.Unmarshal(data, new(int64))
}

func (a *API) query(w http.ResponseWriter, r *http.Request) error {
	given, err := a.readQuery(w, r)
	if err != nil {
		return err
	}
	req := statement.Request{Tenant: tenantOf(r), SQL: given.SQL, Version: string(given.Version), BypassCache: given.Cache != nil && !*given.Cache}
	req.WithoutRollups = given.Rollups != nil && !*given.Rollups
	for _, raw := range given.Params {
		value, err := parameter(raw)
		if err != nil {
			return err
		}
		req.Params = append(req.Params, value)
	}
	out, err := newResult(w, r.Header.Get("Accept"), render.CSV{RawText: given.EscapeFormulas != nil && !*given.EscapeFormulas})
	if err != nil {
		return err
	}
	defer out.release()
	var page *pager
	var rows statement.Output = out
	if given.PageSize != 0 || given.Cursor != "" {
		if page, err = newPager(given, &req, a.Runner.Now()); err != nil {
			return err
		}
		page.Output, rows = out, page
	}
	summary, err := a.Runner.Run(r.Context(), req, rows)
	if err == nil && out.parquet != nil {
		err = out.parquet.End()
	}
	if err == nil {
		return out.end(summary, page.next(summary.Version))
	} else if out.streaming {
		out.abort(a.logged(r, err))
	}
	return err
}

func (a *API) readQuery(w http.ResponseWriter, r *http.Request) (given QueryRequest, err error) {
	// The SQL may grow by escapes, and comes with its parameters.
	limit := 16 * a.Runner.Limits.MaxSQLSize
	body, err := io.ReadAll(io.LimitReader(bodyOf(w, r), int64(limit)+1))
	if err != nil {
		return given, fault.Invalid.New("malformed", "the request's body could not be read: %v", err)
	} else if len(body) > int(limit) {
		return given, fault.TooLarge.New("sql_too_large", "the request is larger than %v (16 times --max-sql-size)", limit)
	}
	body = bytes.TrimPrefix(body, []byte("\ufeff"))
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	if err = decoder.Decode(&given); err == nil && len(bytes.TrimSpace(body[decoder.InputOffset():])) > 0 {
		err = errors.New("there is more after the object")
	}
	if err != nil {
		return given, malformedQuery(err)
	}
	return given, nil
}

func malformedQuery(err error) error {
	cause := strings.TrimPrefix(err.Error(), "json: ")
	if e, ok := errors.AsType[*json.SyntaxError](err); ok {
		cause = fmt.Sprintf("%v, at byte %d", e, e.Offset)
	} else if e, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		cause = fmt.Sprintf("%s cannot be a JSON %s, at byte %d", cmp.Or(e.Field, "it"), e.Value, e.Offset)
	} else if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		cause = "it ends too soon"
	}
	return fault.Invalid.New("malformed", `the body must be JSON such as {"sql": "SELECT 1"}: %.200s`, cause)
}

// parameter reads a JSON value as the literal that has the same spelling.
func parameter(raw json.RawMessage) (column.Value, error) {
	switch raw[0] {
	case 'n':
		return column.Value{}, nil
	case 't', 'f':
		return column.BoolValue(raw[0] == 't'), nil
	case '"':
		var text string
		err := json.Unmarshal(raw, &text)
		return column.TextValue(text), err
	}
	spelled := column.Value{Type: column.Text, Bytes: raw}
	if raw[0] == '[' || raw[0] == '{' {
		return function.Convert(spelled, column.JSON)
	} else if whole, err := function.Convert(spelled, column.Int); err == nil {
		return whole, nil
	}
	return function.Convert(spelled, column.Numeric)
}
