// Package intaketest runs a protocol's decoder for a test.
package intaketest

import (
	"slices"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/varve-db/varve/internal/budget"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/intake"
	"github.com/varve-db/varve/internal/intake/event"
)

// An Event has the JSON of each field's value.
type Event map[string]string

// Decode returns the events of all tables. It fails the test if the decoder blames itself for an error,
// or gives text that is not UTF-8, or gives a field of an event two values.
func Decode(t testing.TB, data []byte, decode event.Decoder) (events []Event, err error) {
	t.Helper()
	limits := budget.DefaultLimits()
	limits.MaxNesting, limits.MaxNameSize = 8, 64 // within a fuzzer's reach
	batches, err := (&intake.Parser{Limits: limits}).Decode(slices.Clip(data), decode, "logs", intake.Options{}, time.Unix(0, 0))
	if fault.Is(err, fault.Internal) {
		t.Fatal(err)
	}
	for _, batch := range batches {
		first := len(events)
		for range batch.Times {
			events = append(events, Event{})
		}
		for _, c := range batch.Columns {
			for i, row := range c.Rows {
				e, value := events[first+int(row)], string(c.Values.Value(i).AppendJSON(nil))
				if e[c.Name] != "" || !utf8.ValidString(c.Name) && c.Name != event.IDName || !utf8.ValidString(value) {
					t.Fatalf("event %d has %q = %q, after %v", row, c.Name, value, e)
				}
				e[c.Name] = value
			}
		}
	}
	return events, err
}
