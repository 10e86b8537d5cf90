// Package intake turns bytes into events. Each format has a sub-package, and a line in formats.
package intake

import (
	"bytes"
	"cmp"
	"net/url"
	"strconv"
	"sync"
	"time"

	"github.com/varve-db/varve/internal/budget"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/intake/csvevents"
	"github.com/varve-db/varve/internal/intake/event"
	"github.com/varve-db/varve/internal/moment"
)

// Options are what a sender may say about its data. All can be left empty.
type Options struct {
	Format    string
	TimeField string
	Timezone  string
	DateOrder string // dmy or mdy
	Strict    bool
	FirstLine int // the number of the first line, when the data is part of a file
	// Zone stands in for Timezone, for a caller in this process.
	Zone *time.Location
}

// TimeRules returns what the options say about times.
func (o Options) TimeRules(now time.Time) (rules event.TimeRules, err error) {
	rules = event.TimeRules{Field: o.TimeField, Parser: moment.Parser{Now: now, Zone: o.Zone}}
	var known bool
	if rules.Order, known = dateOrders[o.DateOrder]; !known {
		return rules, fault.Invalid.New("invalid_option", "date_order is dmy or mdy, not %s", fault.Quote(o.DateOrder))
	}
	if o.Timezone != "" {
		rules.Zone, err = moment.Zone(o.Timezone)
	}
	return rules, err
}

var dateOrders = map[string]moment.Order{"": moment.UnknownOrder, "dmy": moment.DayFirst, "mdy": moment.MonthFirst}

// Values returns the options as the parameters of a URL.
func (o Options) Values() url.Values {
	values := url.Values{}
	for name, value := range map[string]string{
		"format": o.Format, "time_field": o.TimeField, "timezone": o.Timezone, "date_order": o.DateOrder,
		"strict": strconv.FormatBool(o.Strict), "first_line": strconv.Itoa(o.FirstLine),
	} {
		if value != "" && (name != "strict" || o.Strict) && (name != "first_line" || o.FirstLine > 1) {
			values.Set(name, value)
		}
	}
	return values
}

// OptionsOf is the reverse of Values.
func OptionsOf(values url.Values) (o Options, err error) {
	for name := range values {
		switch value := values.Get(name); name {
		case "format":
			o.Format = value
		case "time_field":
			o.TimeField = value
		case "timezone":
			o.Timezone = value
		case "date_order":
			o.DateOrder = value
		case "strict":
			o.Strict, err = strconv.ParseBool(cmp.Or(value, "true"))
		case "first_line":
			o.FirstLine, err = strconv.Atoi(value)
		default:
			return o, fault.Invalid.New("invalid_option", "no option %s; there are format, time_field, timezone, date_order, strict and first_line", fault.Quote(name))
		}
		if err != nil {
			return o, fault.Invalid.New("invalid_option", "%s cannot be %s", name, fault.Quote(values.Get(name)))
		}
	}
	return o, nil
}

// A Batch is the events of one request.
type Batch struct {
	*event.Batch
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
	format, err := formatOf(options.Format, text)
	if err != nil {
		return nil, err
	}

	b, release := p.builder(len(text))
	b.Reset()
	b.Limits, b.Strict = p.Limits, options.Strict
	b.LineOf = func(offset int) int { return lineOf(text, offset, options.FirstLine) }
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
	if warning != "" {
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
func (p *Parser) ParseRows(data []byte, options Options, rows event.Rows) (name string, warnings []string, err error) {
	text, warning, err := toUTF8(data, options.FirstLine)
	if err != nil {
		return "", nil, err
	} else if warning != "" {
		warnings = append(warnings, warning)
	}
	format, err := formatOf(options.Format, text)
	if err != nil {
		return "", nil, err
	}
	// A file of one column, or of no rows, does not look like CSV. But its header names a column, which a log's first line does not.
	if options.Format == "" && format.name == "text" && (rows.Find([]byte(event.MessageName)) < 0 || csvevents.Names(text, rows)) {
		format, _ = formatOf("csv", text)
	}
	b := new(event.Builder)
	b.Reset()
	b.Limits, b.Strict = p.Limits, true
	b.LineOf = func(offset int) int { return lineOf(text, offset, options.FirstLine) }
	return format.name, warnings, format.rows(text, b, rows)
}

func (p *Parser) builder(size int) (b *event.Builder, release func(*event.Builder)) {
	if size >= 1<<20 {
		return p.large.Get(), p.large.Put
	}
	b, _ = p.small.Get().(*event.Builder)
	return cmp.Or(b, new(event.Builder)), func(b *event.Builder) { p.small.Put(b) }
}

func lineOf(text []byte, offset, firstLine int) int {
	return max(firstLine, 1) + bytes.Count(text[:offset], []byte("\n"))
}
