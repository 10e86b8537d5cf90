package otlp

import (
	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/intake/event"
	"github.com/varve-db/varve/internal/intake/telemetry"
	"github.com/varve-db/varve/internal/intake/wire"
)

var (
	kinds    = words("unspecified", "internal", "server", "client", "producer", "consumer")
	statuses = words("unset", "ok", "error")
	// unknownService is what the SDKs call a service that was given no name.
	unknownService = column.TextValue("unknown_service")
)

type spans struct {
	*decoder
	traceID, spanID, parentID, spanName, kind, duration, status, statusMessage *event.Field
	events, links, state, droppedEvents, droppedLinks, spanType                *event.Field
}

func newSpans(d *decoder) *spans {
	named := d.b.Named
	return &spans{
		decoder: d, traceID: named("trace_id"), spanID: named("span_id"), parentID: named("parent_span_id"), spanName: named("name"),
		kind: named("kind"), duration: named("duration_ms"), status: named("status"), statusMessage: named("status_message"),
		events: named("events"), links: named("links"), state: named("trace_state"),
		droppedEvents: named("otel.dropped_events_count"), droppedLinks: named("otel.dropped_links_count"), spanType: named("otel.span.type"),
	}
}

// read reads a Span.
func (s *spans) read(message []byte) {
	var start, end, kind, status uint64
	var hasEvents, hasLinks bool
	b, f := s.b, s.Fields(message)
	for f.Next() {
		switch f.Number {
		case 1:
			b.Fill(s.traceID, s.id(f.Bytes()))
		case 2:
			b.Fill(s.spanID, s.id(f.Bytes()))
		case 3:
			b.Fill(s.state, nonEmpty(f.Bytes()))
		case 4:
			b.Fill(s.parentID, s.id(f.Bytes()))
		case 5:
			b.Fill(s.spanName, nonEmpty(f.Bytes()))
		case 6:
			kind = f.Varint()
		case 7:
			start = f.Fixed64()
		case 8:
			end = f.Fixed64()
		case 9:
			s.attribute(s.record, f.Bytes())
		case 10:
			b.Fill(s.fields.dropped, count(f.Varint()))
		case 11:
			hasEvents = true
		case 12:
			b.Fill(s.droppedEvents, count(f.Varint()))
		case 13:
			hasLinks = true
		case 14:
			b.Fill(s.droppedLinks, count(f.Varint()))
		case 15:
			status = s.readStatus(f.Message())
		case 16:
			b.Fill(s.fields.flags, count(f.Fixed32()))
		case 17:
			b.Fill(s.spanType, nonEmpty(f.Bytes()))
		}
	}
	if start == 0 {
		s.setTime(end)
	} else if s.setTime(start); end != 0 {
		b.Add(s.duration, column.FloatValue(float64(int64(end-start))/1e6))
	}
	b.Add(s.kind, named(kinds, kind))
	b.Add(s.status, named(statuses, status))
	if hasEvents {
		s.addList(s.events, message, 11, 3, s.eventMember)
	}
	if hasLinks {
		s.addList(s.links, message, 13, 4, s.linkMember)
	}
	s.applyAttributes()
	b.Fill(s.fields.service, unknownService)
	s.end(message)
}

func (s *spans) readStatus(f wire.Fields) (code uint64) {
	for f.Next() {
		switch f.Number {
		case 2:
			s.b.Fill(s.statusMessage, nonEmpty(f.Bytes()))
		case 3:
			code = f.Varint()
		}
	}
	return code
}

func (s *spans) eventMember(dst []byte, f wire.Fields) []byte {
	switch f.Number {
	case 1:
		return s.member(dst, column.TimeName, instant(f.Fixed64()))
	case 2:
		return s.member(dst, "name", telemetry.Text(f.Bytes()))
	case 4:
		return s.member(dst, "dropped_attributes_count", count(f.Varint()))
	}
	return dst
}

func (s *spans) linkMember(dst []byte, f wire.Fields) []byte {
	switch f.Number {
	case 1:
		return s.member(dst, "trace_id", s.id(f.Bytes()))
	case 2:
		return s.member(dst, "span_id", s.id(f.Bytes()))
	case 3:
		return s.member(dst, "trace_state", nonEmpty(f.Bytes()))
	case 5:
		return s.member(dst, "dropped_attributes_count", count(f.Varint()))
	case 6:
		return s.member(dst, "flags", count(f.Fixed32()))
	}
	return dst
}
