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

	"github.com/varve-db/varve/internal/budget"
	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/function"
	"github.com/varve-db/varve/internal/intake/jsonevents"
)

// QueryRequest is the body of the query route.
type QueryRequest struct {
	SQL      string  `json:"sql"`
	Params   Params  `json:"params,omitempty"`
	Version  Version `json:"version,omitempty"`
	Cache    *bool   `json:"cache,omitempty"`
	Rollups  *bool   `json:"rollups,omitempty"`
	PageSize int64   `json:"page_size,omitempty"`
	Cursor   string  `json:"cursor,omitempty"`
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

// Params are the values of $1, $2 and so on.
type Params []json.RawMessage

// UnmarshalJSON counts them before it decodes them, since each takes far more memory than its text.
func (p *Params) UnmarshalJSON(data []byte) error {
	const most = 1<<16 - 1 // as in PostgreSQL's protocol
	c := jsonevents.Cursor{Text: data}
	for n, more := 0, c.Enter('['); more; more = c.More(']') {
		if n++; n > most {
			return fault.TooLarge.New("request_too_large", "a query can have %d parameters; send many values as one array", most)
		}
		c.Value()
	}
	return json.Unmarshal(data, (*[]json.RawMessage)(p))
}

func (a *API) readQuery(w http.ResponseWriter, r *http.Request, account *budget.Account) (given QueryRequest, err error) {
	body, err := a.readQueryBody(w, r, account)
	if err != nil {
		return given, err
	}
	body = bytes.TrimPrefix(body, []byte("\ufeff"))
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	if err = decoder.Decode(&given); err == nil && len(bytes.TrimSpace(body[decoder.InputOffset():])) > 0 {
		err = errors.New("there is more after the object")
	}
	if fault.Is(err, fault.Internal) {
		err = malformedQuery(err)
	} else if err == nil && len(body) > budget.SmallRequest { // less than was reserved, for as long as it runs
		err = account.Reserve(r.Context(), min(budget.Parsed(len(body), given.SQL), a.Runner.Limits.ToParse(len(body))))
	}
	return given, err
}

// readQueryBody reserves all that a request will take at once. Several that each held a part might wait for each other.
func (a *API) readQueryBody(w http.ResponseWriter, r *http.Request, account *budget.Account) (body []byte, err error) {
	limits := a.Runner.Limits
	most := 16 * int64(limits.MaxSQLSize) // the SQL may grow by escapes, and comes with its parameters
	tooLarge := func() error {
		return fault.TooLarge.New("sql_too_large", "the request is larger than %v (16 times --max-sql-size)", budget.Size(most))
	}
	if r.ContentLength > most {
		return nil, tooLarge()
	}
	source, size := io.LimitReader(bodyOf(w, r), most+1), r.ContentLength
	if size < 0 {
		body, err = io.ReadAll(io.LimitReader(source, budget.SmallRequest+1))
		if source = io.MultiReader(bytes.NewReader(body), source); len(body) > budget.SmallRequest {
			size = most
		}
	}
	if err == nil && size > budget.SmallRequest {
		err = account.Reserve(r.Context(), limits.ToParse(int(size)))
	}
	if err == nil {
		body, err = io.ReadAll(source)
	}
	if fault.Is(err, fault.Internal) {
		return nil, fault.Invalid.New("malformed", "the request's body could not be read: %v", err)
	} else if int64(len(body)) > most {
		return nil, tooLarge()
	}
	return body, err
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
