// Package intake turns bytes into events. Each format has a sub-package, and a line in formats.
package intake

import (
	"cmp"
	"net/url"
	"strconv"
	"time"

	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/intake/event"
	"github.com/varve-db/varve/internal/moment"
)

// Options are what a sender may say about its data. All can be left empty.
type Options struct {
	Format    string
	TimeField string
	Timezone  string
	DateOrder string // dmy, mdy or ymd
	CSV       CSVOptions
	Records   string // the array of events in a JSON wrapper, or NoRecords
	Year      int    // of a log whose times have none
	Pattern   string // a regular expression whose named groups are the fields of a line
	Strict    bool
	FirstLine int // the number of the first line, when the data is part of a file
	// Zone stands in for Timezone, for a caller in this process.
	Zone *time.Location
	// Meter, if set, is told of the memory that the events take.
	Meter *event.Meter
}

// TimeRules returns what the options say about times.
func (o Options) TimeRules(now time.Time) (rules event.TimeRules, err error) {
	rules = event.TimeRules{Field: o.TimeField, Year: o.Year, Parser: moment.Parser{Now: now, Zone: o.Zone}}
	var known bool
	if rules.Order, known = dateOrders[o.DateOrder]; !known {
		return rules, fault.Invalid.New("invalid_option", "date_order is dmy, mdy or ymd, not %s", fault.Quote(o.DateOrder))
	}
	if o.Year != 0 && (o.Year < 1970 || o.Year > 2261) {
		return rules, fault.Invalid.New("invalid_option", "year is from 1970 to 2261, not %d", o.Year)
	}
	if o.Timezone != "" {
		rules.Zone, err = moment.Zone(o.Timezone)
	}
	return rules, err
}

var dateOrders = map[string]moment.Order{"": moment.UnknownOrder, "dmy": moment.DayFirst, "mdy": moment.MonthFirst, "ymd": moment.YearFirst}

// texts returns the options that are text, by their names in a URL.
func (o *Options) texts() map[string]*string {
	return map[string]*string{
		"format": &o.Format, "time_field": &o.TimeField, "timezone": &o.Timezone, "date_order": &o.DateOrder, "records": &o.Records, "pattern": &o.Pattern,
		"separator": &o.CSV.Separator, "decimal": &o.CSV.Decimal, "header": &o.CSV.Header, "columns": &o.CSV.Columns, "text_columns": &o.CSV.TextColumns, "seen": &o.CSV.Seen,
	}
}

// Values returns the options as the parameters of a URL.
func (o Options) Values() url.Values {
	values := url.Values{}
	for name, value := range o.texts() {
		if *value != "" {
			values.Set(name, *value)
		}
	}
	if o.Year != 0 {
		values.Set("year", strconv.Itoa(o.Year))
	}
	if o.Strict {
		values.Set("strict", "true")
	}
	if o.FirstLine > 1 {
		values.Set("first_line", strconv.Itoa(o.FirstLine))
	}
	return values
}

// OptionsOf is the reverse of Values.
func OptionsOf(values url.Values) (Options, error) {
	var o Options
	for name := range values {
		var err error
		switch value := values.Get(name); name {
		case "year":
			o.Year, err = strconv.Atoi(value)
		case "strict":
			o.Strict, err = strconv.ParseBool(cmp.Or(value, "true"))
		case "first_line":
			o.FirstLine, err = strconv.Atoi(value)
		default:
			text := o.texts()[name]
			if text == nil {
				return o, fault.Invalid.New("invalid_option", "no option %s; there are format, time_field, timezone, date_order, records, year, pattern, separator, decimal, header, columns, text_columns, strict and first_line", fault.Quote(name))
			}
			*text = value
		}
		if err != nil {
			return o, fault.Invalid.New("invalid_option", "%s cannot be %s", name, fault.Quote(values.Get(name)))
		}
	}
	return o, nil
}
