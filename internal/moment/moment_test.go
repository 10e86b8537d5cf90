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
			"2026-01-31 10:04:05 EST", "Sat Jan 31 16:04:05 CET 2026", "January 31st, 2026 at 3:04:05\u202fp.m.", "31. Januar 2026 um 15:04:05",
			"31 de enero de 2026 15:04:05", "2026年1月31日 15:04:05", "20260131 15:04:05", "2026-02-01 02:04:05 AEDT",
			"1769871845", "1769871845000", "1769871845000000", "1769871845000000000",
		},
		"2026-01-31T15:04:05.25Z":        {"2026-01-31 15:04:05,250", "1769871845.25", "1769871845250.0"},
		"2026-01-31T15:04:05.123456789Z": {"2026-01-31T15:04:05.1234567891Z"},
		"2026-02-01T00:00:00Z":           {"2026-02-01", "20260201", "1-Feb-26", "Feb 1,2026", "1.2.2026", "2026-01-31 24:00", "2026-02-01 12:00 AM", "1 févr. 2026", "1st of Feb '26", "Feb 1, 2026 12 am"},
		"2025-12-31T23:00:00Z":           {"Dec 31 23:00:00"},
		"1969-12-31T23:59:59Z":           {"-1"},
		"": {
			"", "soon", "12:30", "2026-01", "Jan 2026", "2026-02-29", "2026-13-01", "2026-01-01 25:00", "2026-01-01 10:61", "2026-01-01 10:00 CST",
			"1600-01-01", "2263-01-01", "9999999999999999999", "99999999999", "12,", "1.2.3", "01/02/2026", "26-01-31", "1 jui 2026",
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
		{moment.YearFirst, "26-01-31", "2026-01-31T00:00:00Z"},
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
		{"America/Chicago", "2026-01-01 10:00 CST", "2026-01-01T16:00:00Z"},
		{"Asia/Shanghai", "2026-01-01 10:00 CST", "2026-01-01T02:00:00Z"},
		{"Europe/London", "2026-07-01 10:00 BST", "2026-07-01T09:00:00Z"},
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

func TestSerial(t *testing.T) {
	for days, want := range map[float64]string{
		46053: "2026-01-31T00:00:00Z", 46053.75: "2026-01-31T18:00:00Z", 46053.627836: "2026-01-31T15:04:05Z",
		46053.6278385417: "2026-01-31T15:04:05.25Z", 46053.9999999: "2026-01-31T23:59:59.991Z", 150: "", 1769871845: "",
	} {
		got := ""
		if c, ok := moment.Serial(column.FloatValue(days)); ok {
			got = time.Unix(c.Seconds, c.Nanos).UTC().Format(time.RFC3339Nano)
		}
		if got != want {
			t.Errorf("%v is %q, want %q", days, got, want)
		}
	}
}

// FuzzText checks that what is read as a time can be written and read again, and that RFC 3339 is read as package time reads it.
func FuzzText(f *testing.F) {
	for _, seed := range []string{
		"2026-01-31T15:04:05.25+05:30", "[31/Jan/2026:08:04:05 -0700]", "Sat Jan 31 15:04:05 CST 2026", "January 31st, 2026 at 3 p.m.",
		"1/2/26 3:04 PM", "26-01-31", "2026年1月31日", "1769871845.25", "20260131T150405Z",
	} {
		f.Add(seed, uint8(0))
	}
	chicago, _ := moment.Zone("America/Chicago")
	f.Fuzz(func(t *testing.T, text string, order uint8) {
		parser := moment.Parser{Now: now, Order: moment.Order(order % 4), Zone: chicago}
		got := read(&parser, column.TextValue(text))
		if again := read(&parser, column.TextValue(got)); again != got {
			t.Errorf("%q is %s, which is %q", text, got, again)
		}
		if want, err := time.Parse(time.RFC3339Nano, text); err == nil && want.Format(time.RFC3339Nano) == text && want.Year() > 1678 && want.Year() < 2262 {
			if _, offset := want.Zone(); max(offset, -offset) < 86400 && got != want.UTC().Format(time.RFC3339Nano) {
				t.Errorf("%q is %q", text, got)
			}
		}
	})
}
