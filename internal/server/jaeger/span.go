package jaeger

import (
	"cmp"
	"encoding/json"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/varve-db/varve/internal/intake/telemetry"
)

// resourcePrefixes start the attributes that OpenTelemetry's conventions give to a resource. A row does not say where each of its own came from.
var resourcePrefixes = []string{
	"service.", "telemetry.", "deployment.", "host.", "os.", "process.", "container.", "k8s.", "cloud.", "device.", "browser.", "webengine.", "otel.resource.",
}

// attributes are the members of a JSON object.
type attributes map[string]json.RawMessage

func (a attributes) names() []string { return slices.Sorted(maps.Keys(a)) }

// take removes a member, and returns its text.
func (a attributes) take(name string) string {
	text := textOf(a[name])
	delete(a, name)
	return text
}

// takeInto removes a member if it has the form of the target.
func takeInto[T any](a attributes, name string, target *T) {
	var value T
	if json.Unmarshal(a[name], &value) == nil {
		*target = value
		delete(a, name)
	}
}

// textOf returns what a string holds, and any other value as it is spelled.
func textOf(value json.RawMessage) (text string) {
	if len(value) == 0 || value[0] != '"' || json.Unmarshal(value, &text) != nil {
		return string(value)
	}
	return text
}

// A span is a row, taken apart again. Whatever does not have the form that OTLP gives it is an attribute.
type span struct {
	id, parent, name, kind, service, status, statusMessage, state string
	start, duration                                               int64
	flags                                                         uint32
	events, links                                                 []item
	attributes, resource                                          attributes
}

// An item is an event or a link.
type item struct {
	Timestamp  time.Time  `json:"timestamp"`
	Name       string     `json:"name"`
	TraceID    string     `json:"trace_id"`
	SpanID     string     `json:"span_id"`
	TraceState string     `json:"trace_state"`
	Attributes attributes `json:"attributes"`
}

func (i item) nanos(s *span) int64 {
	if i.Timestamp.IsZero() {
		return s.start
	}
	return i.Timestamp.UnixNano()
}

func (r row) span() *span {
	var a attributes
	_ = json.Unmarshal(r.event, &a) // _event is always an object
	s := &span{
		id: a.take("span_id"), parent: a.take("parent_span_id"), name: a.take("name"), kind: a.take("kind"), service: cmp.Or(a.take("service"), "unknown_service"),
		status: a.take("status"), statusMessage: a.take("status_message"), state: a.take("trace_state"),
		start: r.start, attributes: attributes{}, resource: attributes{},
	}
	var milliseconds float64
	takeInto(a, "duration_ms", &milliseconds)
	takeInto(a, "otel.flags", &s.flags)
	takeInto(a, "events", &s.events)
	takeInto(a, "links", &s.links)
	s.duration = int64(math.Round(min(max(milliseconds*1e6, 0), math.MaxInt64/4)))
	delete(a, "timestamp")
	delete(a, "trace_id")
	for field, source := range map[string]string{"service.name": s.service, "host": textOf(a["host.name"])} {
		if textOf(a[field]) == source {
			delete(a, field)
		}
	}
	for name, value := range a {
		// A prefix is the sender's own unless the name after it was taken.
		moved := func(prefix string) (string, bool) {
			own, ok := strings.CutPrefix(name, prefix)
			return own, ok && (slices.Contains(telemetry.SpanNames, own) && prefix == telemetry.RecordPrefix || a[own] != nil && prefix == telemetry.ResourcePrefix)
		}
		if own, ok := moved(telemetry.RecordPrefix); ok {
			s.attributes[own] = value
		} else if own, ok := moved(telemetry.ResourcePrefix); ok {
			s.resource[own] = value
		} else if isOfResource(name) && a[telemetry.ResourcePrefix+name] == nil {
			s.resource[name] = value
		} else {
			s.attributes[name] = value
		}
	}
	return s
}

func isOfResource(name string) bool {
	return slices.ContainsFunc(resourcePrefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

// object is any JSON object that is written.
type object = map[string]any

// marshal cannot fail, since values are of plain types or were read as JSON.
func marshal(value any) []byte {
	text, _ := json.Marshal(value)
	return text
}
