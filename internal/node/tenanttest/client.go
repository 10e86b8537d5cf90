package tenanttest

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/varve-db/varve/internal/catalog/checkpoint"
)

// A reply has the headers in its text, since they could leak as well.
type reply struct {
	status     int
	body, text string
}

// open sends a request, whose headers are names and values in turn. The caller closes the body.
func (w *world) open(token, route, body string, headers ...string) (*http.Response, error) {
	method, path, _ := strings.Cut(route, " ")
	req, err := http.NewRequestWithContext(w.t.Context(), method, w.url+path, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	if req.Header.Set("Content-Type", "application/json"); token != "" {
		req.Header.Set("Authorization", "Bearer "+token)
	}
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	return w.client.Do(req)
}

// call reads a whole reply, or of an endless one what there is so far. Any goroutine may call it.
func (w *world) call(token, route, body string, headers ...string) reply {
	response, err := w.open(token, route, body, headers...)
	if err != nil {
		w.t.Errorf("%s: %v", route, err)
		return reply{}
	}
	defer response.Body.Close() //nolint:errcheck // it is only read
	var text strings.Builder
	switch response.Header.Get("Content-Type") {
	case "text/event-stream":
		text.WriteString(readUntil(bufio.NewReader(response.Body), "event: live"))
	case "application/vnd.varve.checkpoint":
		for record, failed := range checkpoint.Decode(response.Body) {
			if err = failed; err == nil {
				err = json.NewEncoder(&text).Encode(record)
			}
		}
	default:
		_, err = io.Copy(&text, response.Body)
	}
	if err != nil {
		w.t.Errorf("%s: %v", route, err)
	}
	return reply{response.StatusCode, text.String(), fmt.Sprint(response.Header, text.String())}
}

// readUntil returns the lines up to the first that has some text.
func readUntil(lines *bufio.Reader, end string) (text string) {
	for {
		line, err := lines.ReadString('\n')
		if text += line; err != nil || strings.Contains(line, end) {
			return text
		}
	}
}

func (w *world) must(token, route, body string, headers ...string) string {
	w.t.Helper()
	r := w.call(token, route, body, headers...)
	if r.status != http.StatusOK {
		w.t.Fatalf("%s %s: %d %s", route, body, r.status, r.body)
	}
	return r.body
}

const queryRoute = "POST /api/v1/query"

func queryOf(sql string) string {
	body, _ := json.Marshal(map[string]string{"sql": sql}) // text cannot fail
	return string(body)
}

// rows returns, as JSON, those of SQL that must succeed.
func (w *world) rows(token, sql string) string {
	w.t.Helper()
	var result struct{ Rows json.RawMessage }
	if err := json.Unmarshal([]byte(w.must(token, queryRoute, queryOf(sql))), &result); err != nil {
		w.t.Fatal(err)
	}
	return string(result.Rows)
}
