package httpapi

import (
	"cmp"
	"encoding/json"
	"mime"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/render"
	"github.com/varve-db/varve/internal/statement"
)

// heldBack is how much of a result is gathered before any is sent. An error up to there has its proper status.
const heldBack = 1 << 20

var buffers = sync.Pool{New: func() any { return new([]byte) }}

// A result implements statement.Output.
type result struct {
	w           http.ResponseWriter
	format      render.Format
	parquet     *render.Parquet // in place of a format
	contentType string
	buffer      *[]byte
	values      []column.Value
	streaming   bool
}

// quality returns how much an item of an Accept header is wanted, from 0 to 1.
func quality(item string) float64 {
	_, parameters, _ := mime.ParseMediaType(item)
	if q, err := strconv.ParseFloat(parameters["q"], 64); err == nil {
		return q
	}
	return 1
}

// newResult takes the most wanted type in an Accept header that can be served, and among equals the first.
func newResult(w http.ResponseWriter, accept string, csv render.CSV) (*result, error) {
	items := slices.DeleteFunc(strings.Split(accept, ","), func(item string) bool { return quality(item) == 0 })
	slices.SortStableFunc(items, func(a, b string) int { return cmp.Compare(quality(b), quality(a)) })
	for _, item := range items {
		out := &result{w: w}
		switch wanted, _, _ := mime.ParseMediaType(item); wanted {
		case "", "*/*", "application/*", jsonType:
			out.format, out.contentType = new(render.JSON), jsonType
		case "application/x-ndjson", "application/ndjson", "application/jsonl":
			out.format, out.contentType = new(render.NDJSON), wanted
		case "text/csv", "text/*":
			out.format, out.contentType = csv, "text/csv; charset=utf-8"
		case render.ParquetType, "application/x-parquet", "application/parquet":
			out.parquet, out.contentType = &render.Parquet{Out: out}, wanted
		default:
			continue
		}
		out.buffer = buffers.Get().(*[]byte)
		return out, nil
	}
	return nil, fault.Invalid.New("unsupported", "a result as %s is not supported; accept application/json, application/x-ndjson, text/csv or %s", fault.Quote(accept), render.ParquetType)
}

func (r *result) release() {
	if cap(*r.buffer) <= 2*heldBack {
		*r.buffer = (*r.buffer)[:0]
		buffers.Put(r.buffer)
	}
}

func (r *result) Start(headings []column.Heading) error {
	if r.parquet != nil {
		r.parquet.Start(headings)
		return nil
	}
	*r.buffer, r.values = r.format.Start(*r.buffer, headings), make([]column.Value, len(headings))
	return nil
}

func (r *result) Rows(batch *column.Batch) error {
	if r.parquet != nil {
		return r.parquet.Rows(batch)
	}
	var varying []int
	for i, v := range batch.Vectors {
		if r.values[i] = v.Value(0); !v.IsConstant() {
			varying = append(varying, i)
		}
	}
	for row := range batch.N {
		for _, i := range varying {
			r.values[i] = batch.Vectors[i].Value(row)
		}
		if *r.buffer = r.format.Row(*r.buffer, r.values); len(*r.buffer) >= heldBack {
			if err := r.flush(); err != nil {
				return err
			}
		}
	}
	return nil
}

// Write takes the bytes of Parquet.
func (r *result) Write(p []byte) (n int, err error) {
	if *r.buffer = append(*r.buffer, p...); len(*r.buffer) >= heldBack {
		err = r.flush()
	}
	return len(p), err
}

// Flush implements statement.Flusher.
func (r *result) Flush() error {
	if err := r.flush(); err != nil {
		return err
	}
	_ = http.NewResponseController(r.w).Flush() // the next write says if the client has gone
	return nil
}

func (r *result) flush() error {
	if !r.streaming {
		r.w.Header().Set("Content-Type", r.contentType)
		r.streaming = true
	}
	err := write(r.w, *r.buffer)
	*r.buffer = (*r.buffer)[:0]
	return err
}

// end also gives the version, cursor and warnings as headers, or as trailers if it is too late for that.
func (r *result) end(summary *statement.Summary, cursor string) error {
	members, err := json.Marshal(struct {
		*statement.Summary
		Cursor string `json:"cursor,omitempty"`
	}{summary, cursor})
	if err != nil {
		return err
	}
	prefix := ""
	if r.streaming {
		prefix = http.TrailerPrefix
	}
	r.w.Header().Set(prefix+"Varve-Version", strconv.FormatInt(summary.Version, 10))
	if cursor != "" {
		r.w.Header().Set(prefix+"Varve-Cursor", cursor)
	}
	for _, warning := range summary.Warnings {
		r.w.Header().Add(prefix+"Varve-Warning", strconv.QuoteToASCII(warning))
	}
	if r.parquet == nil {
		*r.buffer = r.format.End(*r.buffer, members)
	}
	if r.streaming {
		_ = r.flush() // a client that has gone needs no reply
	} else {
		send(r.w, http.StatusOK, r.contentType, *r.buffer)
	}
	return nil
}

// abort says what went wrong, and then breaks the connection, so that the reply has no proper end. It does not return.
func (r *result) abort(err error) {
	if r.parquet != nil {
		*r.buffer = render.AppendParquetFailure(*r.buffer, err)
	} else {
		*r.buffer = r.format.Fail(*r.buffer, err)
	}
	if r.flush() == nil {
		_ = http.NewResponseController(r.w).Flush()
	}
	panic(http.ErrAbortHandler)
}
