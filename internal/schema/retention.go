package schema

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Retention says how long a table keeps its rows, and how finely.
type Retention struct {
	// Age and Size, if they are not zero, bound the table. The oldest rows go first.
	Age  Age   `json:"age,omitzero"`
	Size int64 `json:"size,omitempty"`
	// Fields go earlier than their rows.
	Fields []FieldRetention `json:"fields,omitempty"`
	// Steps thin out old rows. Both their ages and their rates ascend.
	Steps []Step `json:"steps,omitempty"`
}

// A FieldRetention is for one field, as fragments name it, and all that have it as their prefix.
type FieldRetention struct {
	Field string `json:"field"`
	Age   Age    `json:"age"`
}

// Policy returns its name in Aged.
func (r FieldRetention) Policy() string { return "field " + r.Field }

// Covers reports whether a name is the field's, or lies under it.
func (r FieldRetention) Covers(name string) bool {
	rest, ok := strings.CutPrefix(name, r.Field)
	return ok && (rest == "" || rest[0] == '.')
}

// A Step keeps one in Rate of the events that are older than an age.
type Step struct {
	Rate int64 `json:"rate"`
	Age  Age   `json:"age"`
}

// Policy returns its name in Aged.
func (s Step) Policy() string { return "1/" + strconv.FormatInt(s.Rate, 10) }

// An Age is how far a row's time lies behind the catalog's clock. Months are the calendar's, in UTC.
type Age struct {
	Months int           `json:"months,omitempty"`
	Nanos  time.Duration `json:"nanos,omitempty"`
	Text   string        `json:"text"` // as it was given
}

// IsSet reports whether it is not the zero value.
func (a Age) IsSet() bool { return a.Text != "" }

// Before returns the time before which rows are older than the age.
func (a Age) Before(now time.Time) int64 {
	now = now.UTC()
	then := now.AddDate(0, -a.Months, 0)
	if then.Day() != now.Day() { // that month is too short
		then = then.AddDate(0, 0, -then.Day())
	}
	return then.Add(-a.Nanos).UnixNano()
}

// Length returns about how long the age is.
func (a Age) Length() time.Duration { return time.Duration(a.Months)*730*time.Hour + a.Nanos }

// State is what jobs have committed about a table. The catalog stores it as it does a Definition, and it is as immutable.
type State struct {
	// Cutoff, if it is set, is the time before which rows have expired. Scans leave out those that are still stored.
	Cutoff *int64 `json:"cutoff,omitempty"`
	// CutoffFor is the Defined under which the cutoff was set. Under that definition it can only rise.
	CutoffFor int64 `json:"cutoff_for,omitempty"`
	// Aged says how far each field's retention and each step has been applied.
	Aged []Aged `json:"aged,omitempty"`
	// Eroded is what IntactFrom returns. It never falls while the table has a materialized view.
	Eroded *int64 `json:"eroded,omitempty"`
	// Trimmed is its table's cutoff when an index last had its expired rows taken out.
	Trimmed *int64 `json:"trimmed,omitempty"`
	// Horizon is the earliest version of an aggregate table from which all are readable. Milestones, which ascend, say when it can rise.
	Horizon    int64       `json:"horizon,omitempty"`
	Milestones []Milestone `json:"milestones,omitempty"`
	// Build is set while a rollup is being filled, and Built afterwards.
	Build *Build `json:"build,omitempty"`
	Built bool   `json:"built,omitempty"`
	// Archived is the version up to which the archive has the table's events.
	Archived int64 `json:"archived,omitempty"`
	// Damaged is in the order of the fragments' names.
	Damaged []Damage `json:"damaged,omitempty"`
	Scrub   Scrub    `json:"scrub,omitzero"`
	// Archiving, if it is set, is the next slice for the archive. Some or all of its files may be there.
	Archiving *Slice `json:"archiving,omitempty"`
	// Expired is the greatest version in a fragment that expiry has dropped or rewritten.
	Expired int64 `json:"expired,omitempty"`
}

// Aged says that a policy has been applied to the rows from before a time that were committed by a version.
type Aged struct {
	Policy  string `json:"policy"`
	Before  int64  `json:"before"`
	Version int64  `json:"version"`
}

// Earliest returns the first time that has not expired.
func (s *State) Earliest() int64 {
	if s.Cutoff == nil {
		return math.MinInt64
	}
	return *s.Cutoff
}

// AgedBy returns how far a policy has been applied.
func (s *State) AgedBy(policy string) Aged {
	if i := slices.IndexFunc(s.Aged, func(a Aged) bool { return a.Policy == policy }); i >= 0 {
		return s.Aged[i]
	}
	return Aged{Policy: policy, Before: math.MinInt64}
}

// Floor returns the first time that is worth storing. An earlier row would be hidden by the cutoff, or be about to be.
func (t *Table) Floor(now time.Time) int64 {
	if !t.Retention.Age.IsSet() {
		return t.State.Earliest()
	}
	return max(t.State.Earliest(), t.Retention.Age.Before(now))
}

const (
	// ExcludedSuffix ends the name of the event table that holds, for ExcludedTime, what another did not take.
	// No other name has its first character.
	ExcludedSuffix = "$excluded"
	// ExcludedTime counts from when the events came.
	ExcludedTime = 15 * time.Minute
)

// ExcludedFrom returns the name of the table whose excluded events this one holds, if it does.
func (t *Table) ExcludedFrom() (name string, ok bool) {
	return strings.CutSuffix(t.Name, ExcludedSuffix)
}
