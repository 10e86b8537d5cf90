// Package telemetry is the shape that OTLP and Prometheus share: where attributes go, and the fields of a sample.
package telemetry

import (
	"bytes"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/intake/event"
)

// The prefixes of an attribute whose own name is reserved, or has another value already.
const (
	RecordPrefix   = "attributes."
	ScopePrefix    = "scope."
	ResourcePrefix = "resource."
)

// SpanNames are the fields of a span that no attribute takes, even where the span leaves them empty.
var SpanNames = []string{
	column.TimeName, "trace_id", "span_id", "parent_span_id", "name", "kind", "service", "duration_ms",
	"status", "status_message", "events", "links", "trace_state",
}

// SampleNames are the same for a sample.
var SampleNames = []string{
	column.TimeName, "name", "series_id", "value", "type", "unit", "description", "temporality", "start_time_unix_nano", "stale",
	"count", "sum", "min", "max", "buckets", "sketch", "zero_threshold", "quantiles", "exemplars",
}

// Attributes are the attributes or labels of one record, series, scope or resource. They last for one batch.
type Attributes struct {
	b        *event.Builder
	prefix   string
	reserved []string
	// Past its length, items holds the names of earlier records, which the next mostly has in the same order.
	items   []attribute
	size    int
	hash    uint64
	hashed  int // how many items are in the hash
	scratch []byte
}

type attribute struct {
	name     []byte
	value    column.Value
	field    *event.Field // nil if it does not last
	reserved bool
}

// NewAttributes returns an empty list for the events of a builder.
func NewAttributes(b *event.Builder, prefix string, reserved []string) *Attributes {
	return &Attributes{b: b, prefix: prefix, reserved: reserved, scratch: make([]byte, 0, 64)}
}

// Reset empties the list.
func (a *Attributes) Reset() { a.items, a.size, a.hash, a.hashed = a.items[:0], 0, 0, 0 }

// Add adds an attribute, found at an offset of the input. The name is copied, and the value is not.
func (a *Attributes) Add(name []byte, value column.Value, offset int) error {
	const overhead = 16
	if value.IsNull() {
		return nil
	} else if a.size += overhead + len(name) + len(value.Bytes); a.size > int(a.b.Limits.MaxEventSize) {
		return fault.TooLarge.New("event_too_large", "the attributes of an event are larger than %v (--max-event-size)", a.b.Limits.MaxEventSize)
	}
	a.items = slices.Grow(a.items, 1)[:len(a.items)+1]
	item := &a.items[len(a.items)-1]
	if item.value = value; item.field != nil && bytes.Equal(item.name, name) {
		return nil
	}
	item.name = append(item.name[:0], event.Text(name)...)
	item.reserved = slices.Contains(a.reserved, column.View(item.name))
	if item.field = a.b.Field(item.name); !item.field.Lasting() {
		item.field = nil
	}
	return a.b.CheckName(item.name, offset)
}

// Get returns the first value of a name, or NULL.
func (a *Attributes) Get(name string) column.Value {
	for i := range a.items {
		if string(a.items[i].name) == name {
			return a.items[i].value
		}
	}
	return column.Value{}
}

// Hash returns a number that depends on the names and values, and not on their order. Stored samples have it, so it must not change.
func (a *Attributes) Hash() uint64 {
	for ; a.hashed < len(a.items); a.hashed++ {
		item := &a.items[a.hashed]
		a.hash += xxh3.HashSeed(item.value.Text(a.scratch[:0]), xxh3.Hash(item.name)+uint64(a.prefix[0]))
	}
	return a.hash
}

// Share readies the list for many events. Exact repeats would cost each of them time, and no memory that a limit counts.
func (a *Attributes) Share() {
	const few = 64
	if len(a.items) > few {
		seen := map[[2]string]bool{}
		a.items = slices.DeleteFunc(a.items, func(item attribute) bool {
			key := [2]string{string(item.name), string(item.value.AppendTagged(nil))}
			repeated := seen[key]
			seen[key] = true
			return repeated
		})
	}
}

// Apply gives the attributes to the current event. One that the event has already, with an equal value, is kept once.
func (a *Attributes) Apply() {
	for i := range a.items {
		item := &a.items[i]
		f, value := item.field, &item.value
		if f == nil {
			f = a.b.Field(item.name)
		}
		if item.reserved || a.b.Has(f) {
			if had := a.b.Get(f); !item.reserved && had.Type == value.Type && column.Compare(had, *value) == 0 {
				continue
			}
			a.scratch = append(append(a.scratch[:0], a.prefix...), item.name...)
			f = a.b.Field(a.scratch)
		}
		if value.Type.IsWord() {
			a.b.AddWord(f, value.Type, value.Word)
		} else {
			a.b.AddBytes(f, value.Type, value.Bytes)
		}
	}
}

// Text returns a sender's bytes as a text value.
func Text(text []byte) column.Value { return column.Value{Type: column.Text, Bytes: event.Text(text)} }
