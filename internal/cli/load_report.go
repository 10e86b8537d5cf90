package cli

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/ingest"
	"github.com/varve-db/varve/internal/ingest/rules"
	"github.com/varve-db/varve/internal/intake"
)

func (l *load) count(reply *ingest.Reply, read int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.timeField = cmp.Or(l.timeField, reply.TimeField); reply.Replayed && l.resume {
		l.skipped += int64(reply.Accepted)
	} else {
		l.stored, l.malformed = l.stored+int64(reply.Accepted), l.malformed+int64(reply.Malformed)
		l.duplicates += int64(reply.Duplicates)
		for reason, events := range reply.DroppedBy {
			if l.dropped == nil {
				l.dropped = map[string]int64{}
			}
			l.dropped[reason] += int64(events)
		}
		for _, warning := range reply.Warnings {
			if strings.HasPrefix(warning, rules.DroppedPrefix) { // its count is of one batch, and the report has the sum
				_, why, _ := strings.Cut(strings.TrimPrefix(warning, rules.DroppedPrefix), " event")
				warning = rules.DroppedPrefix + "events" + strings.TrimPrefix(why, "s")
			}
			if slices.Contains(l.shown, warning) { // one about the whole file comes with every batch
				continue
			} else if l.warnings++; l.warnings <= maxShownWarnings {
				l.shown = append(l.shown, warning)
				l.progress.say("warning: %s: %s", l.path, warning)
			}
		}
	}
	l.progress.advance(read, l.stored+l.skipped)
}

func (l *load) report() {
	if l.warnings > maxShownWarnings {
		l.progress.say("warning: %s: and %d more warnings", l.path, l.warnings-maxShownWarnings)
	}
	l.progress.say("%s: loaded %s %s into %s in %v (%s)", l.path, humanize.Comma(l.stored), english.PluralWord(int(l.stored), "event", ""),
		l.table, time.Since(l.progress.started).Round(time.Millisecond), l.details())
}

func (l *load) details() string {
	details := "time from the clock"
	if l.declared {
		details = "checked against the table's columns"
	} else if l.timeField != "" {
		details = "time from " + fault.Quote(l.timeField)
	}
	if l.records != "" {
		details = "events from " + fault.Quote(l.records) + ", " + details
	}
	format := cmp.Or(l.options.Format, "empty")
	if l.parquet {
		format = intake.Parquet
	}
	details = format + ", " + details
	if l.malformed > 0 {
		details += ", " + humanize.Comma(l.malformed) + " kept as raw lines"
	}
	if l.duplicates > 0 {
		details += ", " + humanize.Comma(l.duplicates) + " dropped as duplicates"
	}
	for _, reason := range slices.Sorted(maps.Keys(l.dropped)) {
		details += ", " + humanize.Comma(l.dropped[reason]) + " dropped by " + reason
	}
	if l.skipped > 0 {
		details += ", " + humanize.Comma(l.skipped) + " more were stored already"
	}
	return details
}
