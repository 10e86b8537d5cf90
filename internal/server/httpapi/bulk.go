package httpapi

import (
	"cmp"
	"fmt"
	"net/http"
	"time"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/intake/bulk"
)

const oneShard = `{"total":1,"successful":1,"failed":0}`

func bulkRequest(r *http.Request) *bulk.Request {
	return &bulk.Request{Index: cmp.Or(r.PathValue("index"), shippedLogs), OneTable: namedTable(r) != ""}
}

// bulk answers in compact JSON that starts as Elasticsearch's does: Vector and Fluent Bit look for its exact bytes.
func (a *API) bulk(w http.ResponseWriter, r *http.Request) error {
	const chunk = 64 << 10
	started, request := time.Now(), bulkRequest(r)
	reply, err := a.receive(w, r, shippedLogs, r.Header.Get("Content-Encoding"), request.Decode)
	if err != nil {
		return err
	}
	request.Repeats = reply.Repeats
	w.Header().Set("Content-Type", jsonType)
	body := fmt.Appendf(nil, `{"took":%d,"errors":%t,"items":[`, time.Since(started).Milliseconds(), request.Refused > 0)
	for result := range request.Results {
		if len(body) >= chunk { // a reply can be far larger than its request
			if write(w, body) != nil {
				return nil // the client has gone
			}
			body = body[:0]
		}
		body = append(appendItem(body, result), ',')
	}
	if body[len(body)-1] = ']'; reply.Duplicates > 0 { // there is at least one item
		body = fmt.Appendf(body, `,"duplicates":%d`, reply.Duplicates)
	}
	_ = write(w, append(body, '}'))
	return nil
}

func appendItem(dst []byte, result bulk.Result) []byte {
	dst = append(append(append(dst, `{"`...), result.Action.String()...), `":{"_index":`...)
	if dst = column.AppendJSONString(dst, result.Index); len(result.ID) > 0 {
		dst = column.AppendJSONString(append(dst, `,"_id":`...), result.ID)
	}
	if result.Refusal != nil { // 400 is the status that no shipper retries
		return append(appendElasticCause(append(dst, `,"status":400,"error":{`...), result.Refusal), "}}}"...)
	} else if result.Repeat { // and not 409, which some shippers report as a loss
		return append(dst, `,"result":"noop","status":200}}`...)
	}
	return append(dst, `,"result":"created","status":201}}`...)
}

// document stores one, as rsyslog sends them unless it is told to send in bulk.
func (a *API) document(w http.ResponseWriter, r *http.Request) error {
	request := bulkRequest(r)
	reply, err := a.receive(w, r, shippedLogs, r.Header.Get("Content-Encoding"), request.Document(r.PathValue("id")))
	if err != nil {
		return err
	}
	status, outcome := http.StatusCreated, "created"
	if reply.Duplicates > 0 {
		status, outcome = http.StatusOK, "noop"
	}
	for result := range request.Results {
		if result.Refusal != nil {
			return result.Refusal
		}
		send(w, status, jsonType, fmt.Appendf(nil, `{"_index":%s,"_id":%s,"_version":1,"result":%q,"_shards":%s}`,
			jsonString(result.Index), jsonString(string(result.ID)), outcome, oneShard))
	}
	return nil
}
