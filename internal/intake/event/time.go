package event

import (
	"cmp"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/moment"
)

// timeNames are the fields that give an event its time, in any case; the first that it has wins.
var timeNames = []string{
	column.TimeName, "@timestamp", "time", "ts", "_time", "@t", "datetime", "date", "created_at", "createdat",
	"event_time", "eventtime", "logged_at",
}

// speaksOfTime matches names such as order_date, StartTime, when and updated_at.
var speaksOfTime = regexp.MustCompile(`(?i:time|date|datum|fecha|epoch|\b(when|day)\b|[_. -](at|on|ts|day)$)|[a-z]At$`)

// firstColumn is where a table with no header usually has its time. A number there is more likely an id.
const firstColumn = "column1"

func timeRank(name string) int {
	return slices.IndexFunc(timeNames, func(known string) bool { return strings.EqualFold(name, known) })
}

// IsTimeName reports whether a field gives an event its time without being asked to.
func IsTimeName(name string) bool { return timeRank(name) >= 0 }

// noTime marks an event whose time is yet to be found.
const noTime = math.MinInt64

// A number that gives a time before smallEpoch, in 1973, is more likely a duration, a year or a spreadsheet's count of days.
const smallEpoch = 1e17

// TimeRules are what the sender says about its times.
type TimeRules struct {
	Field string // "" to find it
	// KeepAmbiguous treats a date that could have the day or the month first as one that cannot be read.
	// A shipper would drop the whole request if it were refused.
	KeepAmbiguous bool
	Year          int // of a log whose times have none; 0 to take it from the clock
	moment.Parser
}

// A Batch is the events of one request, and what reading them showed.
type Batch struct {
	column.Events
	Malformed int
	Dropped   int
	Warnings  []string
	TimeField string       // the one that gave most events their time, or "" for the clock
	Order     moment.Order // of day and month, if the dates settled it
}

// Expect makes sure that a name gets columns, however many others come first.
func (b *Builder) Expect(name string) { b.Field([]byte(name)) }

// Finish gives each event its time. The batch shares the Builder's memory until Reset.
func (b *Builder) Finish(rules TimeRules) (*Batch, error) {
	t := &timer{Builder: b, parser: rules.Parser, keepAmbiguous: rules.KeepAmbiguous, batch: &Batch{Malformed: b.malformed, Dropped: b.dropped}, left: b.Rows()}
	if t.named = rules.Field; rules.Order == moment.UnknownOrder {
		t.parser.Order, t.batch.Order = b.sheetOrder, b.sheetOrder
	}
	t.batch.Times = make([]int64, b.Rows())
	column.Fill(t.batch.Times, noTime)
	if b.malformed > maxWarnings {
		b.Warn("%d more lines were kept as text", b.malformed-maxWarnings)
	}
	if b.badSketches > maxWarnings {
		b.Warn("%d more sketches were kept as JSON", b.badSketches-maxWarnings)
	}
	sources := t.sources()
	if len(sources) > 0 && t.isNamed(sources[0]) {
		if err := t.take(sources[0]); err != nil {
			return nil, err
		}
		t.credit(rules.Field)
		sources = sources[1:]
	}
	t.takeGiven()
	t.credit(column.TimeName)
	for _, f := range sources {
		if t.left > 0 || f.Name == column.TimeName {
			if err := t.take(f); err != nil {
				return nil, err
			}
			t.credit(f.Name)
		}
	}
	if named := b.fields[rules.Field]; rules.Field != "" && b.Rows() > b.malformed && (named == nil || named.count() == 0) {
		if b.Strict {
			return nil, fault.Invalid.New("malformed", "no event has the time field %s", fault.Quote(rules.Field))
		}
		b.Warn("no event has the time field %s", fault.Quote(rules.Field))
	}
	if t.unread > maxWarnings {
		b.Warn("%d more times could not be read", t.unread-maxWarnings)
	}
	for row, time := range t.batch.Times {
		if time == noTime {
			t.batch.Times[row] = rules.Now.UnixNano()
		}
	}
	t.assemble()
	return t.batch, nil
}

type timer struct {
	*Builder
	parser    moment.Parser
	batch     *Batch
	left      int    // events without a time
	named     string // the field that the sender names
	notedDays bool
	// credited is how many events have had their source counted, and most how many the best source gave a time.
	credited, most int
	unread         int
	kept           column.Loose // what goes under BadTimeName
	keepAmbiguous  bool
}

// SetTime gives the current event its time. Only a field that the sender names comes before it.
func (b *Builder) SetTime(nanos int64) {
	for len(b.times) <= b.Rows() {
		b.times = append(b.times, noTime)
	}
	b.times[b.Rows()] = nanos
}

func (t *timer) takeGiven() {
	for row, time := range t.times[:min(len(t.times), t.Rows())] {
		if time != noTime && t.batch.Times[row] == noTime {
			t.batch.Times[row] = time
			t.left--
		}
	}
}

// credit notes the source of the times that were found since it was last called.
func (t *timer) credit(source string) {
	n := t.Rows() - t.left - t.credited
	if t.credited += n; n > t.most {
		t.most, t.batch.TimeField = n, source
	}
}

func (f *Field) count() int {
	n := 0
	for _, c := range f.columns {
		if c != nil {
			n += len(c.Rows)
		}
	}
	return n
}

func (f *Field) isText() bool {
	return f.each(func(_ uint32, value column.Value) bool { return value.Type == column.Text })
}

// each visits a field's values while visit returns true.
func (f *Field) each(visit func(row uint32, value column.Value) bool) bool {
	for _, c := range f.columns {
		for i := 0; c != nil && i < len(c.Rows); i++ {
			if !visit(c.Rows[i], c.Values.Value(i)) {
				return false
			}
		}
	}
	return true
}

// isNamed reports whether the sender has given a field as the time. A field's name may be empty too.
func (t *timer) isNamed(f *Field) bool { return t.named != "" && f.Name == t.named }

// sources returns the fields to take times from, best first.
func (t *timer) sources() []*Field {
	var known, likely []*Field
	for _, f := range t.used {
		if f.count() > 0 && (t.isNamed(f) || IsTimeName(f.Name)) {
			known = append(known, f)
		}
	}
	slices.SortStableFunc(known, func(a, b *Field) int {
		rank := func(f *Field) int64 {
			return (2*int64(timeRank(f.Name)+1) - column.Bit(f.Name == column.TimeName)) * column.Bit(!t.isNamed(f))
		}
		return cmp.Compare(rank(a), rank(b))
	})
	if len(known) > 0 || t.named != "" || len(t.times) > 0 {
		return known
	}
	for _, f := range t.used {
		if f.count() > 0 && (speaksOfTime.MatchString(f.Name) || f.Name == firstColumn && f.isText()) && t.readsAsTime(f) {
			likely = append(likely, f)
		}
	}
	if len(likely) > 1 {
		t.Warn("both %s and %s hold times, so the clock was used; choose one with the time_field option",
			fault.Quote(likely[0].Name), fault.Quote(likely[1].Name))
		return nil
	}
	return likely
}

// readsAsTime reports whether nearly all of a field's values are times. A small number is a duration, not a time in 1970.
func (t *timer) readsAsTime(f *Field) bool {
	const year1990 = 631152000e9
	if t.countsDays(f) {
		return true
	}
	parser, misses, allowed := t.parser, 0, max(f.count()/10, min(f.count()/3, 1)) // a row of totals spoils no short table
	return f.each(func(_ uint32, value column.Value) bool {
		parser.Ambiguous, parser.ZoneUnclear = false, false
		if _, ok := parser.Text(value.Bytes); !ok && !parser.Ambiguous && !parser.ZoneUnclear {
			nanos, ok := parser.Value(value)
			misses += int(column.Bit(!ok || nanos < year1990))
		}
		return misses <= allowed
	})
}

// take gives a field's times to the events that have none yet. Whatever else
// is under the name timestamp cannot stay there, and goes with the unreadable ones.
func (t *timer) take(f *Field) (err error) {
	parser, times := t.parser, t.batch.Times
	var waiting column.Loose // for the order of day and month
	doubted, reader := f.Name == column.TimeName, t.readerOf(f)
	read := func(row uint32, value column.Value) bool {
		if times[row] != noTime {
			if f.Name == column.TimeName {
				t.kept.Add(row, nil, value)
			}
			return true
		}
		parser.Ambiguous, parser.ZoneUnclear = false, false
		nanos, ok := reader(&parser, row, value)
		switch {
		case ok:
			times[row] = nanos
			t.left--
			if nanos > 0 && nanos < smallEpoch && value.Type.IsNumber() && !doubted {
				doubted = true
				t.Warn("line %d: %s in %s was read as seconds since 1970; if that field is not the event's time, set time_field (--time-field)",
					t.LineOf(int(t.offsets[row])), value.Text(nil), fault.Quote(f.Name))
			}
		case parser.Ambiguous:
			waiting.Add(row, nil, value)
		case parser.ZoneUnclear:
			err = t.unreadable(f, row, value, " ("+moment.AskForZone+")")
		default:
			err = t.unreadable(f, row, value, "")
		}
		return err == nil
	}
	if !f.each(read) || parser.Order != moment.UnknownOrder {
		return err
	}
	switch parser.Seen {
	case 1 << moment.DayFirst:
		parser.Order = moment.DayFirst
	case 1 << moment.MonthFirst:
		parser.Order = moment.MonthFirst
	default:
		if t.keepAmbiguous {
			for i := 0; i < len(waiting.Rows) && err == nil; i++ {
				err = t.unreadable(f, waiting.Rows[i], waiting.Value(i), "")
			}
			return err
		} else if len(waiting.Rows) > 0 {
			return fault.Invalid.New("ambiguous_date", "line %d: %s in %s %s",
				t.LineOf(int(t.offsets[waiting.Rows[0]])), fault.Quote(waiting.Value(0).Text(nil)), fault.Quote(f.Name), parser.AskForOrder())
		}
	}
	t.batch.Order, t.parser.Order = parser.Order, parser.Order
	for i, row := range waiting.Rows {
		if !read(row, waiting.Value(i)) {
			break
		}
	}
	return err
}

// assemble moves the columns to the batch.
func (t *timer) assemble() {
	t.keepBadTimes()
	for _, f := range t.used {
		for _, c := range f.columns {
			if c != nil && len(c.Rows) > 0 && f.Name != column.TimeName {
				t.batch.Columns = append(t.batch.Columns, *c)
			}
		}
	}
	t.batch.Loose, t.batch.Warnings = t.loose, t.warnings
}
