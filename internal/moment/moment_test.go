package moment_test

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/moment"
)

var now = time.Date(2026, 6, 15, 12, 0, 0, 0, time.UTC)

// read returns a value's time as RFC 3339, or "" if it has none.
func read(p *moment.Parser, value column.Value) string {
	nanos, ok := p.Value(value)
	if !ok {
		return ""
	}
	return time.Unix(0, nanos).UTC().Format(time.RFC3339Nano)
}

func TestSpellings(t *testing.T) {
	for want, texts := range map[string][]string{
		"2026-01-31T15:04:05Z": {
			"2026-01-31T15:04:05Z", "2026-01-31t15:04:05z", " 2026-01-31 15:04:05 UTC ", "2026/1/31 15:04:05", "20260131T150405Z",
			"2026-01-31T20:34:05+05:30", "2026-01-31 10:04:05-05", "2026-01-31 16:04:05 +0100 CET", "[31/Jan/2026:08:04:05 -0700]",
			"Jan 31 15:04:05", "Sat Jan 31 15:04:05 UTC 2026", "Sat, 31 Jan 2026 15:04:05 GMT", "January 31, 2026 3:04:05 PM",
			"Sat Jan 31 2026 16:04:05 GMT+0100 (Central European Time)", "1/31/26 3:04:05 pm", "31.01.2026 15:04:05",
			"1769871845", "1769871845000", "1769871845000000", "1769871845000000000",
		},
		"2026-01-31T15:04:05.25Z":        {"2026-01-31 15:04:05,250", "1769871845.25", "1769871845250.0"},
		"2026-01-31T15:04:05.123456789Z": {"2026-01-31T15:04:05.1234567891Z"},
		"2026-02-01T00:00:00Z":           {"2026-02-01", "20260201", "1-Feb-26", "Feb 1,2026", "1.2.2026", "2026-01-31 24:00", "2026-02-01 12:00 AM"},
		"2025-12-31T23:00:00Z":           {"Dec 31 23:00:00"},
		"1969-12-31T23:59:59Z":           {"-1"},
		"": {
			"", "soon", "12:30", "2026-01", "Jan 2026", "2026-02-29", "2026-13-01", "2026-01-01 25:00", "2026-01-01 10:61", "2026-01-01 10:00 EST",
			"1600-01-01", "2263-01-01", "9999999999999999999", "99999999999", "12,", "1.2.3", "01/02/2026",
		},
	} {
		for _, text := range texts {
			if got := read(&moment.Parser{Now: now}, column.TextValue(text)); got != want {
				t.Errorf("%q is %q, want %q", text, got, want)
			}
		}
	}
}

func TestNumbers(t *testing.T) {
	for want, value := range map[string]column.Value{
		"2026-01-01T00:00:00.123Z": column.FloatValue(1767225600.123),
		"2026-01-01T00:00:00.001Z": column.IntValue(1767225600001),
		"2026-02-03T00:00:00Z":     column.IntValue(20260203),
		"1973-03-03T09:46:39Z":     column.IntValue(99999999),
		"":                         column.BoolValue(true),
	} {
		if got := read(new(moment.Parser), value); got != want {
			t.Errorf("%s is %q, want %q", value.Text(nil), got, want)
		}
	}
}

func TestOrder(t *testing.T) {
	for _, c := range []struct {
		order      moment.Order
		text, want string
	}{
		{moment.DayFirst, "01/02/2026", "2026-02-01T00:00:00Z"},
		{moment.MonthFirst, "01/02/2026", "2026-01-02T00:00:00Z"},
		{moment.MonthFirst, "13/02/2026", ""},
		{moment.UnknownOrder, "02/02/2026", "2026-02-02T00:00:00Z"},
	} {
		if got := read(&moment.Parser{Order: c.order}, column.TextValue(c.text)); got != c.want {
			t.Errorf("%q in order %d is %q, want %q", c.text, c.order, got, c.want)
		}
	}
}

func TestZones(t *testing.T) {
	for _, c := range [][3]string{
		{"America/New_York", "2026-03-08 02:30", "2026-03-08T07:30:00Z"}, // skipped
		{"America/New_York", "2026-11-01 01:30", "2026-11-01T06:30:00Z"}, // repeated
		{"+05:30", "2026-01-01", "2025-12-31T18:30:00Z"},
		{"utc", "2026-01-01", "2026-01-01T00:00:00Z"},
	} {
		zone, err := moment.Zone(c[0])
		if got := read(&moment.Parser{Zone: zone}, column.TextValue(c[1])); err != nil || got != c[2] {
			t.Errorf("%q in %s is %q (%v), want %q", c[1], c[0], got, err, c[2])
		}
	}
	for _, name := range []string{"", "Local", "Mars/Olympus", "+25:00"} {
		if _, err := moment.Zone(name); err == nil {
			t.Errorf("%q was taken for a zone", name)
		}
	}
}

func TestAgreesWithPackageTime(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		instant := time.Unix(r.Int64N(18e9)-9e9, 0).In(time.FixedZone("", (r.IntN(97)-48)*900))
		for _, layout := range []string{time.RFC3339, time.RFC1123Z, time.RubyDate, "02/Jan/2006:15:04:05 -0700"} {
			text := instant.Format(layout)
			if got, ok := new(moment.Parser).Text([]byte(text)); !ok || got != instant.UnixNano() {
				t.Fatalf("%q is %d, want %d", text, got, instant.UnixNano())
			}
		}
	}
}
