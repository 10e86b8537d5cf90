package intake

import (
	"github.com/varve-db/varve/internal/intake/csvevents"
	"github.com/varve-db/varve/internal/intake/event"
)

// CSVOptions are the options that only CSV has.
type CSVOptions = csvevents.Options

// csvFormat has no cutter: see cutterFor.
func csvFormat(options CSVOptions) format {
	return format{
		name: "csv", aliases: []string{"tsv"}, detect: csvevents.Detect,
		parse: func(text []byte, b *event.Builder) error { return csvevents.Parse(text, options, b) },
		rows: func(text []byte, b *event.Builder, rows event.Rows) error {
			return csvevents.ParseRows(text, options, b, rows)
		},
	}
}

// cutterFor returns the cut for the text that has this start, and what must be called
// for each part in turn, to give it what the text before it has settled.
func cutterFor(f *format, head []byte, options CSVOptions) (c cut, handOn func(*Part)) {
	if f.name != "csv" {
		return f.cutter(head), func(*Part) {}
	}
	cutter := csvevents.NewCutter(head, options)
	return func(text []byte) (part, carried []byte) {
		at, opening := cutter.Cut(text)
		return cutAt(text, at, opening)
	}, func(part *Part) { part.CSV = cutter.Options(part.Data) }
}
