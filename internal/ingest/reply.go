package ingest

import (
	"github.com/varve-db/varve/internal/ingest/rules"
	"github.com/varve-db/varve/internal/intake"
	"github.com/varve-db/varve/internal/schema"
)

// A Reply says what became of a request.
type Reply struct {
	Accepted  int      `json:"accepted"`
	Malformed int      `json:"malformed"`
	Dropped   int      `json:"dropped"`
	Version   int64    `json:"version"`
	Warnings  []string `json:"warnings"`
	Format    string   `json:"format,omitempty"`
	TimeField string   `json:"time_field,omitempty"`
	DateOrder string   `json:"date_order,omitempty"`
	// DroppedBy counts the dropped events by the name of their rule, or as quota or retention.
	DroppedBy map[string]int `json:"dropped_by,omitempty"`
	// Duplicates counts those of the dropped events whose ids came before, and Repeats has their rows, for each table.
	// The request's own table is also under "".
	Duplicates int                 `json:"duplicates,omitempty"`
	Repeats    map[string][]uint32 `json:"-"`
	// Declared says that the table is, so that no time was looked for.
	Declared bool `json:"declared,omitempty"`
	// Buffered says that the events are durable in Kafka, and not visible yet. Version is then 0.
	Buffered bool `json:"buffered,omitempty"`
	// Replayed says that this is the reply to an earlier request with the same key.
	Replayed bool `json:"-"`

	intended int // how many of the last warnings are about what rules were meant to drop
}

func (r *Reply) add(batch *intake.Batch) {
	r.Accepted, r.Malformed, r.Dropped = r.Accepted+len(batch.Times), r.Malformed+batch.Malformed, r.Dropped+batch.Dropped
	r.Warnings, r.Format, r.TimeField, r.DateOrder = append(r.Warnings, batch.Warnings...), batch.Format, batch.TimeField, batch.DateOrder
}

func (r *Reply) repeated(table, own string, rows []uint32) {
	if len(rows) == 0 {
		return
	} else if r.Repeats == nil {
		r.Repeats = map[string][]uint32{}
	}
	if r.Repeats[table] = rows; table == own {
		r.Repeats[""] = rows
	}
}

// report completes a reply that counts all the events as accepted.
func (r *Reply) report(report *rules.Report) {
	var dropped int
	dropped, r.DroppedBy = report.Dropped()
	r.Accepted, r.Dropped = r.Accepted-dropped-r.Duplicates, r.Dropped+dropped+r.Duplicates
	if r.Warnings, r.intended = report.Warnings(r.Warnings); r.Duplicates > 0 {
		r.Warnings, r.intended, r.Malformed = append(r.Warnings, duplicatesWarning(r.Duplicates)), r.intended+1, min(r.Malformed, r.Accepted)
	}
}

// Unusable counts the dropped events that were wrong in themselves, and so met no rule.
func (r *Reply) Unusable() int {
	n := r.Dropped - r.Duplicates
	for _, events := range r.DroppedBy {
		n -= events
	}
	return n
}

// Unintended returns the count of dropped events, and the warnings, less those of rules that did as they were told.
func (r *Reply) Unintended() (dropped int, warnings []string) {
	return r.Unusable() + r.DroppedBy[schema.ByQuota] + r.DroppedBy[schema.ByRetention], r.Warnings[:len(r.Warnings)-r.intended]
}
