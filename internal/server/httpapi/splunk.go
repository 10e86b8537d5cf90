package httpapi

import (
	"fmt"
	"net/http"

	"github.com/varve-db/varve/internal/access"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/intake/event"
	"github.com/varve-db/varve/internal/intake/hec"
)

const (
	collector = "/services/collector"
	acksOff   = "acks_off"
)

func (a *API) splunkRoutes() map[string]route {
	events := a.collect(func(q hec.Request) event.Decoder { return q.Events })
	raw := a.collect(func(q hec.Request) event.Decoder { return q.Raw })
	routes := map[string]route{
		"POST " + collector: events, "POST " + collector + "/event": events, "POST " + collector + "/event/1.0": events,
		"POST " + collector + "/raw": raw, "POST " + collector + "/raw/1.0": raw,
		"POST " + collector + "/ack": splunkAck,
	}
	for pattern, serve := range routes {
		routes[pattern] = speaking(splunkError, serve)
	}
	return routes
}

func (a *API) splunkHealthRoutes() map[string]route {
	health := speaking(splunkError, a.ifReady(jsonType, `{"text":"HEC is healthy","code":17}`))
	return map[string]route{
		"GET " + collector + "/health": health, "GET " + collector + "/health/1.0": health,
		"OPTIONS " + collector + "/event/1.0": health, // Docker's logging driver asks before a container starts
	}
}

// collect replies without an ackId: the events are durable by then, and a sender that gets none does not poll.
func (a *API) collect(decoder func(hec.Request) event.Decoder) route {
	return func(w http.ResponseWriter, r *http.Request) error {
		_, err := a.receive(w, r, shippedLogs, r.Header.Get("Content-Encoding"), decoder(hec.Request{Query: r.URL.Query()}))
		if err == nil {
			send(w, http.StatusOK, jsonType, []byte(`{"text":"Success","code":0}`))
		}
		return err
	}
}

// splunkAck confirms no id. Any that a sender asks about came from another server, and may be of events that were lost.
func splunkAck(http.ResponseWriter, *http.Request) error {
	return fault.Invalid.New(acksOff, "ACK is disabled")
}

var splunkCodes = map[string]int{hec.NoData: 5, hec.BadFormat: 6, hec.NoEvent: 12, hec.BlankEvent: 13, acksOff: 14}

func splunkError(_ *http.Request, e *fault.Error, status int) (int, string, []byte) {
	const noToken, badToken, badFormat, internal, busy = 2, 4, 6, 8, 9
	code, where := splunkCodes[e.Code], ""
	switch {
	case e.Code == access.MissingToken:
		code = noToken
	case e.Kind == fault.Forbidden:
		status, code = http.StatusForbidden, badToken
	case status == http.StatusServiceUnavailable:
		code = busy
	case status >= http.StatusInternalServerError:
		code = internal
	case code == 0:
		code = badFormat
	case e.Code != hec.NoData && e.Code != acksOff: // a request is refused only if all of its envelopes are bad
		where = `,"invalid-event-number":0`
	}
	return status, jsonType, fmt.Appendf(nil, `{"text":%s,"code":%d%s}`, jsonString(e.Message), code, where)
}
