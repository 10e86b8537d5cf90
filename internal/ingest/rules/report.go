package rules

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/varve-db/varve/internal/schema"
)

// DroppedPrefix starts each warning about dropped events.
const DroppedPrefix = "dropped "

// maxWarnings bounds those of one kind.
const maxWarnings = 20

// A Report says what a sender should be told of some batches.
type Report struct {
	// Redacts says that a redaction has met its condition, so that no warning may quote a value.
	Redacts bool
	notes   []note
}

// A note is about the events that were dropped for one reason, or that one rule failed on.
type note struct {
	table, reason string
	events        int
	failure       string
	applied       bool // whether the rule that failed was applied all the same
	gone          bool // whether they are not even among the excluded
}

func (r *Report) note(n note) {
	i := slices.IndexFunc(r.notes, func(other note) bool {
		return other.table == n.table && other.reason == n.reason && other.failure == "" == (n.failure == "")
	})
	if i >= 0 {
		r.notes[i].events += n.events
	} else if n.events > 0 {
		r.notes = append(r.notes, n)
	}
}

// Add adds another report.
func (r *Report) Add(other Report) {
	for _, n := range other.notes {
		r.note(n)
	}
	r.Redacts = r.Redacts || other.Redacts
}

// Expired notes the rows that a declared table did not take.
func (r *Report) Expired(table string, rows int) {
	r.note(note{table: table, reason: schema.ByRetention, events: rows, gone: true})
}

// Dropped counts the dropped events, in all and by their reasons.
func (r *Report) Dropped() (all int, by map[string]int) {
	for _, n := range r.notes {
		if n.failure != "" {
			continue
		} else if by == nil {
			by = map[string]int{}
		}
		all, by[n.reason] = all+n.events, by[n.reason]+n.events
	}
	return all, by
}

// Warnings adds to those of the parser. The last so many are about events that rules were meant to drop.
func (r *Report) Warnings(parsing []string) (all []string, intended int) {
	var trouble, asked []string
	for _, n := range r.notes {
		events, where := english.Plural(n.events, "event", ""), ""
		if !n.gone {
			where = fmt.Sprintf("; see %s%s within %d minutes", n.table, schema.ExcludedSuffix, int(schema.ExcludedTime.Minutes()))
		}
		switch {
		case n.applied:
			trouble = append(trouble, fmt.Sprintf("the condition of the rule %s on %s failed on %s, which it redacted to be safe: %.200s", n.reason, n.table, events, r.discreet(n.failure)))
		case n.failure != "":
			trouble = append(trouble, fmt.Sprintf("the rule %s on %s failed on %s, and so did not apply: %.200s", n.reason, n.table, events, r.discreet(n.failure)))
		case n.reason == schema.ByQuota:
			trouble = append(trouble, DroppedPrefix+events+" over the daily quota of "+n.table+where)
		case n.reason == schema.ByRetention:
			trouble = append(trouble, DroppedPrefix+events+" already past the retention of "+n.table+where)
		default:
			asked = append(asked, DroppedPrefix+events+" by the rule "+n.reason+" on "+n.table+where)
		}
	}
	all = []string{}
	for _, warning := range parsing {
		all = append(all, r.discreet(warning))
	}
	asked = asked[:min(len(asked), maxWarnings)]
	return append(append(all, trouble[:min(len(trouble), maxWarnings)]...), asked...), len(asked)
}

var quotation = regexp.MustCompile(`"(\\.|[^"\\])*("…?|$)`)

// discreet keeps what may have been redacted out of a message, which senders log.
func (r *Report) discreet(message string) string {
	if !r.Redacts {
		return message
	}
	return WithoutQuotations(message)
}

// WithoutQuotations takes what a message quotes out of it.
func WithoutQuotations(message string) string {
	if !strings.Contains(message, `"`) {
		return message
	}
	return quotation.ReplaceAllLiteralString(message, `"…"`)
}
