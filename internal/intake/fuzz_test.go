package intake_test

import (
	"errors"
	"io"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/varve-db/varve/internal/budget"
	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/intake"
	"github.com/varve-db/varve/internal/intake/event"
	"github.com/varve-db/varve/internal/moment"
)

// FuzzAnyBytes covers what lies around the formats' parsers, which have fuzzers of their own: character sets, detection,
// wrappers, cutting a file or a growing one, a queue's records, and rows for a declared table.
func FuzzAnyBytes(f *testing.F) {
	for _, cases := range logFiles(f) {
		f.Add([]byte(cases[0].input), uint8(40))
	}
	for _, seed := range []string{
		`{"a":1,"time":"01/02/2026"}` + "\n[{\"b\":[1,\n2]},{}]\n", `{"data":[{"a":1},{"a":"\u00e9"}],"next":2}`, "Title\n\na;date;time\r\n1,5;13/02/26;15:04\r\n\"x\ny\";;\r\n",
		"{\"index\":{\"_id\":\"1\"}}\n{\"a\":1}\n{\"delete\":{}}\n", `{"resourceLogs":[{"scopeLogs":[{"logRecords":[{"body":{"stringValue":"a=1 b=2"}}]}]},{}]}`,
		"\xff\xfea\x00,\x00b\x00\n\x001\x00,\x002\x00", "caf\xe9\rau lait\r", "\x1f\x8b\x08\x00\x00\x00\x00\x00\x00\x03\xab\xae\x05\x00C\xbf\xa6\xa3\x02\x00\x00\x00",
	} {
		f.Add([]byte(seed), uint8(9))
	}
	parser, names := &intake.Parser{Limits: budget.DefaultLimits()}, intake.FormatNames()
	parser.Limits.MaxRequestSize = 1 << 20 // for what a record unpacks to
	f.Fuzz(func(t *testing.T, data []byte, choice uint8) {
		blameless := func(err error) bool {
			if fault.Is(err, fault.Internal) {
				t.Fatal(err)
			}
			return err == nil
		}
		parse := func(data []byte, options intake.Options) {
			if batch, err := parser.Parse(data, options, logClock); blameless(err) {
				checkBatch(t, batch)
			}
		}
		parsePart := func(part intake.Part) {
			parse(part.Data, intake.Options{Format: part.Format, Records: intake.NoRecords, CSV: part.CSV})
		}
		parse(data, intake.Options{})
		_, _, err := parser.ParseRows(data, intake.Options{}, logClock, anyRows{t})
		blameless(err)

		size := int(choice) + 1
		splitter, err := intake.NewSplitter(strings.NewReader(string(data)), intake.Options{}, size)
		for parts := 0; !errors.Is(err, io.EOF) && blameless(err); parts++ {
			var part intake.Part
			if part, err = splitter.Next(); err == nil {
				parsePart(part)
			}
			if parts > len(data)+1 {
				t.Fatal("the parts do not end")
			}
		}

		var feed intake.Feed
		for taken, written := 0, 0; written < len(data); {
			written = min(written+size, len(data))
			part, used, err := feed.Take(data[taken:written], intake.Activity(written%3))
			if taken += used; !blameless(err) {
				break
			} else if used < 0 || taken > written {
				t.Fatalf("%d bytes were taken, up to %d of %d", used, taken, written)
			} else if used > 0 {
				parsePart(part)
			}
		}

		// No record may hold up its partition. One that is too large for a batch is kept by the consumer.
		if options := (intake.Options{Format: names[int(choice)%len(names)]}); options.CheckForMessages() == nil {
			batch, err := parser.ParseMessages("topic", []intake.Message{{Data: data}, {Data: data, Offset: 1}}, options, logClock)
			if err == nil {
				checkBatch(t, batch)
			} else if !fault.Is(err, fault.TooLarge) {
				t.Fatalf("as %s: %v", options.Format, err)
			}
		}
	})
}

// checkBatch holds a batch to what the writer relies on, and releases it.
func checkBatch(t *testing.T, batch *intake.Batch) {
	defer batch.Release()
	for _, c := range batch.Columns {
		if len(c.Rows) != c.Values.N || !utf8.ValidString(c.Name) {
			t.Fatalf("%q has %d values in %d rows", c.Name, c.Values.N, len(c.Rows))
		}
		for i, row := range c.Rows {
			if value := c.Values.Value(i); int(row) >= len(batch.Times) || i > 0 && row <= c.Rows[i-1] || value.Type == column.Text && !utf8.Valid(value.Bytes) {
				t.Fatalf("%q has %q in row %d of %d; its rows are %v", c.Name, value.Bytes, row, len(batch.Times), c.Rows)
			}
		}
	}
}

// anyRows is a declared table of three columns, to which all names but those that start with x belong.
type anyRows struct{ t *testing.T }

func (anyRows) Find(name []byte) int {
	if len(name) == 0 || name[0] == 'x' {
		return -1
	}
	return int(name[0]) % 3
}

func (anyRows) Unknown([]byte) error { return fault.Invalid.New("unknown_field", "no such column") }
func (anyRows) Columns() int         { return 3 }
func (anyRows) Type(i int) column.Type {
	return [...]column.Type{column.Text, column.Float, column.Time}[i]
}
func (anyRows) FromSheet(moment.Order) {}
func (anyRows) End() error             { return nil }

func (r anyRows) Set(i int, _ event.Form, text []byte) error {
	if i < 0 || i >= r.Columns() || !utf8.Valid(text) {
		r.t.Fatalf("column %d was given %q", i, text)
	}
	return nil
}
