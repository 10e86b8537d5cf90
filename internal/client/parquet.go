package client

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"

	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/render"
	"github.com/varve-db/varve/internal/server/httpapi"
)

// QueryParquet runs SQL, copies the result to out as Parquet, and returns the warnings.
func (c *Client) QueryParquet(ctx context.Context, req httpapi.QueryRequest, out io.Writer) (warnings []string, err error) {
	body, err := json.Marshal(req)
	if err != nil {
		return nil, err
	}
	reply, err := c.call(ctx, http.MethodPost, "query", http.Header{"Content-Type": {"application/json"}, "Accept": {render.ParquetType}}, body)
	if err != nil {
		return nil, err
	}
	defer reply.Body.Close() //nolint:errcheck // it was only read
	copied := &tailWriter{out: out}
	if _, err := io.Copy(copied, reply.Body); copied.err != nil {
		return nil, copied.err
	} else if err != nil {
		var failure struct{ Error render.Problem }
		tail := bytes.TrimSpace(copied.tail)
		if json.Unmarshal(tail[bytes.LastIndexByte(tail, '\n')+1:], &failure) == nil && failure.Error.Message != "" {
			return nil, problemError(fault.Internal, failure.Error)
		}
		return nil, cmp.Or(ctx.Err(), fmt.Errorf("the result from %s is cut short: %w", c.URL, err))
	}
	for _, quoted := range slices.Concat(reply.Header.Values("Varve-Warning"), reply.Trailer.Values("Varve-Warning")) {
		warning, _ := strconv.Unquote(quoted)
		warnings = append(warnings, cmp.Or(warning, quoted))
	}
	return warnings, nil
}

// A tailWriter keeps the last of what it passes on, which is where a result that fails says why.
type tailWriter struct {
	out  io.Writer
	tail []byte
	err  error
}

func (w *tailWriter) Write(p []byte) (n int, _ error) {
	const kept = 16 << 10
	w.tail = append(w.tail, p[max(len(p)-kept, 0):]...)
	w.tail = slices.Delete(w.tail, 0, max(len(w.tail)-kept, 0))
	n, w.err = w.out.Write(p)
	return n, w.err
}
