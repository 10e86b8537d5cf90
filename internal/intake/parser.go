package intake

import (
	"bytes"
	"cmp"
	"sync"
	"time"

	"github.com/varve-db/varve/internal/budget"
	"github.com/varve-db/varve/internal/intake/csvevents"
	"github.com/varve-db/varve/internal/intake/event"
)

// A Batch is the events of one request for one table.
type Batch struct {
	*event.Batch
	Table     string // "" for the request's own
	Format    string
	DateOrder string // if the dates settled it

	builder *event.Builder
	release func(*event.Builder)
}

// Release lets the batch's memory be used for another.
func (b *Batch) Release() { b.release(b.builder) }

// A Parser parses requests. It is safe for concurrent use.
type Parser struct {
	Limits budget.Limits
	// Small requests are many at once, each with little memory, and large ones the reverse.
	small sync.Pool
	large budget.Spares[event.Builder]
}

// Parse reads the events in data, which is not compressed. The batch does not refer to data.
func (p *Parser) Parse(data []byte, options Options, now time.Time) (*Batch, error) {
	rules, err := options.TimeRules(now)
	if err != nil {
		return nil, err
	}
	text, warning, err := toUTF8(data, options.FirstLine)
	if err != nil {
		return nil, err
	}
	format, err := options.format(text)
	if err != nil {
		return nil, err
	}
	text, warnings, err := unwrapped(format, text, options)
	if err != nil {
		return nil, err
	}

	b, release := p.builder(len(text))
	b.Reset()
	b.LineOf = lineCounter(text, options.FirstLine)
	b.Limits, b.Strict, b.Meter, b.Rules = p.Limits, options.Strict, options.Meter, rules
	defer func() { b.LineOf = nil }()
	if rules.Field != "" {
		b.Expect(rules.Field)
	}
	if err := format.parse(text, b); err != nil {
		return nil, err
	}
	events, err := b.Finish(rules)
	if err != nil {
		return nil, err
	}
	batch := &Batch{Batch: events, Format: format.name, builder: b, release: release}
	if batch.Warnings = append(batch.Warnings, warnings...); warning != "" {
		batch.Warnings = append(batch.Warnings, warning)
	}
	for name, order := range dateOrders {
		if order == events.Order {
			batch.DateOrder = name
		}
	}
	return batch, nil
}

// ParseRows reads data for a declared table, strictly, and returns the name of its format.
func (p *Parser) ParseRows(data []byte, options Options, now time.Time, rows event.Rows) (name string, warnings []string, err error) {
	text, warning, err := toUTF8(data, options.FirstLine)
	if err != nil {
		return "", nil, err
	} else if warning != "" {
		warnings = append(warnings, warning)
	}
	format, err := options.format(text)
	if err != nil {
		return "", nil, err
	}
	// A file of one column, or of no rows, does not look like CSV. But its header names a column, which a log's first line does not.
	if options.Format == "" && format.name == "text" && (rows.Find([]byte(event.MessageName)) < 0 || csvevents.Names(text, rows)) {
		format = new(csvFormat(options.CSV))
	}
	if name := recordsOf(format, text, options, false); name != "" && (options.Records != "" || rows.Find([]byte(name)) < 0) {
		var left []string
		if text, left, err = unwrapped(format, text, options); err != nil {
			return "", nil, err
		}
		warnings = append(warnings, left...)
	}
	if format.rows == nil {
		more, err := p.eventsAsRows(text, options, now, rows)
		return format.name, append(warnings, more...), err
	}
	b := new(event.Builder)
	b.Reset()
	b.Limits, b.Strict = p.Limits, true
	b.LineOf = lineCounter(text, options.FirstLine)
	err = format.rows(text, b, rows)
	return format.name, append(warnings, b.Warnings()...), err
}

func (p *Parser) builder(size int) (b *event.Builder, release func(*event.Builder)) {
	if size >= 1<<20 {
		return p.large.Get(), p.large.Put
	}
	b, _ = p.small.Get().(*event.Builder)
	return cmp.Or(b, new(event.Builder)), func(b *event.Builder) { p.small.Put(b) }
}

func lineOf(text []byte, offset, firstLine int) int {
	return max(firstLine, 1) + bytes.Count(text[:min(offset, len(text))], []byte("\n"))
}

// lineCounter returns lineOf for one text. It counts on from its last answer, since a parser may ask about every event.
func lineCounter(text []byte, firstLine int) func(offset int) int {
	at, line := 0, max(firstLine, 1)
	return func(offset int) int {
		if offset = min(offset, len(text)); offset >= at {
			line += bytes.Count(text[at:offset], []byte("\n"))
		} else {
			line -= bytes.Count(text[offset:at], []byte("\n"))
		}
		at = offset
		return line
	}
}
