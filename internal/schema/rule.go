package schema

import (
	"slices"
	"strings"
)

// The limits on a table's rules.
const (
	MaxRules = 100
	// MaxRoutes is how many times an event may be routed.
	MaxRoutes = 8
)

// The fields that rules give to events.
const (
	// RuleField says why an event is among the excluded: a rule's name, ByQuota or ByRetention.
	RuleField = "_rule"
	// SampledField is the factor by which a rule has raised an event's weight.
	SampledField = "_sampled"
	// TraceField keeps events together when they are sampled.
	TraceField = "trace_id"
)

// Redacted stands in place of a value, unless a rule gives another text.
const Redacted = "[REDACTED]"

// What drops events besides rules. No rule has one of these names or ids.
const (
	ByQuota     = "quota"
	ByRetention = "retention"
	QuotaID     = -1
	RetentionID = -2
)

// An Action is what a rule does with the events that meet its condition.
type Action string

// The first rule that matches, of those that do not redact, decides where an event goes.
const (
	Keep    Action = "keep"
	Exclude Action = "exclude"
	Sample  Action = "sample"
	Route   Action = "route"
	Redact  Action = "redact"
)

// A Rule is applied to the events that are sent to an event table.
type Rule struct {
	ID     int    `json:"id"` // from 1, and never reused within the table
	Name   string `json:"name"`
	Where  string `json:"where,omitempty"` // "" matches every event
	Action Action `json:"action"`
	Text   string `json:"text"` // of the action, as it was typed

	Rate int64  `json:"rate,omitempty"` // a sample keeps one in so many
	To   string `json:"to,omitempty"`   // the table of a route
	// Fields has the one that a sample goes by, or those that are redacted. With none, all text is.
	Fields   []FieldName `json:"fields,omitempty"`
	Matching string      `json:"matching,omitempty"`
	// With replaces what is redacted. If it is nil, the fields are taken away.
	With *string `json:"with,omitempty"`
}

// A FieldName is a name in a rule. Unless it was quoted, it stands for itself in any case.
type FieldName struct {
	Name   string `json:"name"`
	Quoted bool   `json:"quoted,omitempty"`
}

// Is reports whether it names a field.
func (f FieldName) Is(field string) bool {
	return field == f.Name || !f.Quoted && len(field) == len(f.Name) && strings.EqualFold(field, f.Name)
}

// Covers reports whether it names a field, or a prefix of it.
func (f FieldName) Covers(field string) bool {
	n := len(f.Name)
	return len(field) >= n && (len(field) == n || field[n] == '.') && f.Is(field[:n])
}

// RuleNamed returns the place of a rule, or -1.
func (d *Definition) RuleNamed(name string) int {
	return slices.IndexFunc(d.Rules, func(r Rule) bool { return r.Name == name })
}

// A Quota bounds what an event table takes in a day, in one of two units.
type Quota struct {
	Events int64  `json:"events,omitempty"`
	Bytes  int64  `json:"bytes,omitempty"`
	Text   string `json:"text"` // as it was given
}

// IsSet reports whether it is not the zero value.
func (q Quota) IsSet() bool { return q.Text != "" }

// Limit returns the quota in its own unit.
func (q Quota) Limit() int64 { return q.Events + q.Bytes }
