package jaeger

import (
	"bufio"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

type tag struct {
	Key   string `json:"key"`
	Type  string `json:"type"`
	Value any    `json:"value"`
}

// typeOf returns Jaeger's name for the type of a value. It has none for an array, which it shows as text.
func typeOf(value json.RawMessage) string {
	if c := value[0]; c == 't' || c == 'f' {
		return "bool"
	} else if _, err := strconv.ParseInt(string(value), 10, 64); err == nil {
		return "int64"
	} else if _, err := strconv.ParseFloat(string(value), 64); err == nil {
		return "float64"
	}
	return "string"
}

func (a attributes) tags() []tag {
	tags := make([]tag, 0, len(a))
	for _, name := range a.names() {
		if kind := typeOf(a[name]); kind == "string" {
			tags = append(tags, tag{name, kind, textOf(a[name])})
		} else {
			tags = append(tags, tag{name, kind, a[name]})
		}
	}
	return tags
}

// tags adds to a span's attributes those that OpenTelemetry's mapping to Jaeger gives.
func (s *span) tags() []tag {
	var own []tag
	if s.status == "error" {
		own = append(own, tag{"error", "bool", true})
		if flag := textOf(s.attributes["error"]); flag == "true" {
			delete(s.attributes, "error")
		}
	}
	for _, t := range [...][3]string{
		{"span.kind", s.kind, "unspecified"}, {"otel.status_code", strings.ToUpper(s.status), "UNSET"},
		{"otel.status_description", s.statusMessage}, {"w3c.tracestate", s.state},
	} {
		if t[1] != "" && t[1] != t[2] {
			own = append(own, tag{t[0], "string", t[1]})
		}
	}
	return append(s.attributes.tags(), own...)
}

// WriteTraces writes the reply of Jaeger's own JSON API, whose times are in microseconds.
func WriteTraces(w *bufio.Writer, traces []Trace) {
	put(w, `{"data":[`)
	for i, trace := range traces {
		put(w, `%s{"traceID":%s,"spans":[`, comma(i), marshal(trace.ID))
		ids, processes := map[string]string{}, map[string]json.RawMessage{}
		for j, r := range trace.rows {
			s := r.span()
			process := marshal(object{"serviceName": s.service, "tags": s.resource.tags()})
			id := ids[string(process)]
			if id == "" {
				id = fmt.Sprint("p", len(ids)+1)
				ids[string(process)], processes[id] = id, process
			}
			put(w, "%s%s", comma(j), marshal(s.jaeger(trace.ID, id)))
		}
		put(w, `],"processes":%s,"warnings":null}`, marshal(processes))
	}
	put(w, `],"total":%d,"limit":0,"offset":0,"errors":null}`+"\n", len(traces))
}

func (s *span) jaeger(traceID, processID string) object {
	references, logs := []object{}, []object{}
	if s.parent != "" {
		references = append(references, object{"refType": "CHILD_OF", "traceID": traceID, "spanID": s.parent})
	}
	for _, link := range s.links {
		references = append(references, object{"refType": "FOLLOWS_FROM", "traceID": link.TraceID, "spanID": link.SpanID})
	}
	for _, event := range s.events {
		logs = append(logs, object{"timestamp": event.nanos(s) / 1000, "fields": append([]tag{{"event", "string", event.Name}}, event.Attributes.tags()...)})
	}
	const sampled = 1
	return object{
		"traceID": traceID, "spanID": s.id, "operationName": s.name, "references": references, "startTime": s.start / 1000, "duration": s.duration / 1000,
		"flags": s.flags & sampled, "tags": s.tags(), "logs": logs, "processID": processID, "warnings": nil,
	}
}

// WriteOTLP writes the reply of /api/v3, which is OTLP in JSON. Neighbouring spans share an entry if they have the same resource and scope.
func WriteOTLP(w *bufio.Writer, traces []Trace) {
	put(w, `{"result":{"resourceSpans":[`)
	const closing = `]}]}`
	open := ""
	for _, trace := range traces {
		for _, r := range trace.rows {
			s := r.span()
			if s.resource["service.name"] == nil {
				s.resource["service.name"] = marshal(s.service)
			}
			scope := object{"name": s.attributes.take("otel.scope.name"), "version": s.attributes.take("otel.scope.version")}
			switch opening := fmt.Sprintf(`{"resource":{"attributes":%s},"scopeSpans":[{"scope":%s,"spans":[`, marshal(s.resource.keyValues()), marshal(scope)); open {
			case opening:
				put(w, ",")
			case "":
				put(w, "%s", opening)
				open = opening
			default:
				put(w, "%s,%s", closing, opening)
				open = opening
			}
			put(w, "%s", marshal(s.otlp(trace.ID)))
		}
	}
	if open != "" {
		put(w, closing)
	}
	put(w, "]}}\n")
}

func (s *span) otlp(traceID string) object {
	nanos := func(n int64) string { return strconv.FormatInt(n, 10) }
	events, links := []object{}, []object{}
	for _, event := range s.events {
		events = append(events, object{"timeUnixNano": nanos(event.nanos(s)), "name": event.Name, "attributes": event.Attributes.keyValues()})
	}
	for _, link := range s.links {
		links = append(links, object{"traceId": link.TraceID, "spanId": link.SpanID, "traceState": link.TraceState, "attributes": link.Attributes.keyValues()})
	}
	return object{
		"traceId": traceID, "spanId": s.id, "parentSpanId": s.parent, "traceState": s.state, "flags": s.flags, "name": s.name,
		"kind":              slices.Index([]string{"internal", "server", "client", "producer", "consumer"}, s.kind) + 1,
		"startTimeUnixNano": nanos(s.start), "endTimeUnixNano": nanos(s.start + s.duration),
		"attributes": s.attributes.keyValues(), "events": events, "links": links,
		"status": object{"code": slices.Index([]string{"ok", "error"}, s.status) + 1, "message": s.statusMessage},
	}
}

func (a attributes) keyValues() []object {
	pairs := make([]object, 0, len(a))
	for _, name := range a.names() {
		pairs = append(pairs, object{"key": name, "value": anyValue(a[name], 0)})
	}
	return pairs
}

// anyValue leaves as text what an array holds that is not plain, and so reads each byte a bounded number of times.
func anyValue(value json.RawMessage, depth int) object {
	var elements []json.RawMessage
	switch kind := typeOf(value); {
	case kind == "bool":
		return object{"boolValue": value}
	case kind == "int64":
		return object{"intValue": string(value)}
	case kind == "float64":
		return object{"doubleValue": value}
	case value[0] != '[' || depth > 0 || json.Unmarshal(value, &elements) != nil:
		return object{"stringValue": textOf(value)}
	}
	values := make([]object, len(elements))
	for i, element := range elements {
		values[i] = anyValue(element, depth+1)
	}
	return object{"arrayValue": object{"values": values}}
}

// put leaves an error with the writer, which keeps it for Flush.
func put(w *bufio.Writer, format string, args ...any) { _, _ = fmt.Fprintf(w, format, args...) }

func comma(i int) string { return ","[:min(i, 1)] }
