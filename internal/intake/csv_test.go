package intake_test

import (
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/varve-db/varve/internal/budget"
	"github.com/varve-db/varve/internal/intake"
)

// readInParts returns the events of a text that is cut into parts of a size, as varve load cuts it.
func readInParts(t *testing.T, text string, options intake.Options, size int) (events []string) {
	t.Helper()
	splitter, err := intake.NewSplitter(strings.NewReader(text), options, size)
	for err == nil {
		var part intake.Part
		if part, err = splitter.Next(); err == nil {
			options.Format, options.FirstLine, options.CSV = part.Format, part.FirstLine, part.CSV
			more, _ := read(t, part.Data, options)
			events = append(events, more...)
		}
	}
	if !errors.Is(err, io.EOF) {
		t.Fatal(err)
	}
	return events
}

func TestSavedCSVReadsAsCleanCSV(t *testing.T) {
	const clean = "timestamp,item,qty,price\n2026-02-01,tea,1200,1.234\n2026-02-03,pot,2,-1234.5\n2026-02-13,007,3,0.5\n"
	with := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(clean) }
	want, _ := read(t, []byte(clean), intake.Options{})
	for name, c := range map[string]struct {
		text string
		intake.CSVOptions
	}{
		"semicolons":       {text: with(",", ";")},
		"pipes and spaces": {text: with(",", " | ")},
		"sep line":         {text: "sep=^\r\n" + with(",", "^", "\n", "\r\n")},
		"German":           {text: with(",", ";", "1200", "1.200", "1.234", "1,234", "1234.5", "1.234,5", "0.5", "0,5")},
		"German with tabs": {text: with(",", "\t", "1200", "1.200", "1.234", "1,234", "1234.5", "1.234,5", "0.5", "0,5")},
		"French":           {text: with(",", ";", "1200", "1\u202f200", "1.234", "1,234", "-1234.5", "\u22121 234,5", "0.5", "5,0E-01")},
		"quoted commas":    {text: with("1.234", `"1,234"`, "-1234.5", `"-1234,5"`, "0.5", `"0,5"`)},
		"accounts":         {text: with("1200", `"1,200"`, "-1234.5", `"(1,234.50)"`, "007", `="007"`)},
		"title":            {text: "Sales, by day\n\n" + clean},
		"padded titles":    {text: "Sales,,,\nExported,2026-03-01,,\n,,,\n" + clean},
		"comments":         {text: "# made by a, b, c and d\n#\n" + clean},
		"names of groups":  {text: "Order,,Amounts,\n" + clean},
		"empty rows":       {text: "\n" + with("1.234\n", "1.234\n,,,\n  \n\"\",\"\"\n") + ",,,\n\x1a"},
		"joined files":     {text: with("1.234\n", "1.234\n\ufefftimestamp,item,qty,price\n")},
		"trailing":         {text: with("\n", ",\n")},
		"header trails":    {text: with("price\n", "price,\n")},
		"rows trail":       {text: with("5\n", "5,,\n")},
		"spaces":           {text: with(",", " ,\u00a0", "tea", `tea  `)},
		"day first":        {text: with("2026-02-01", "01/02/2026", "2026-02-03", "03/02/2026", "2026-02-13", "13/02/2026")},
		"month first":      {text: with("2026-02-01", "2/1/26", "2026-02-03", "2/3/26", "2026-02-13", "2/13/26")},
		"serial days":      {text: with("2026-02-01", "46054", "2026-02-03", "46056", "2026-02-13", "46066")},
		"named columns":    {with("timestamp,item,qty,price\n", ""), intake.CSVOptions{Columns: "timestamp,item,qty,price"}},
		"renamed columns":  {"a,b,c,d\n" + with("qty", "n"), intake.CSVOptions{Header: "2", Columns: "timestamp, item, qty, price"}},
		"aligned":          {with(",", "   "), intake.CSVOptions{Separator: "space"}},
	} {
		t.Run(name, func(t *testing.T) {
			options := intake.Options{CSV: c.CSVOptions}
			if got, warnings := read(t, []byte(c.text), options); !slices.Equal(got, want) {
				t.Fatalf("got  %q %q\nwant %q", got, warnings, want)
			}
			for size := 1; size < len(c.text); size += 7 {
				if got := readInParts(t, c.text, options, size); !slices.Equal(got, want) {
					t.Fatalf("in parts of %d bytes:\ngot  %q\nwant %q", size, got, want)
				}
			}
		})
	}
}

func TestCSVCells(t *testing.T) {
	for text, want := range map[string]string{
		"lat;price\n52.123;1,5\n52.1234;1.200\n":       `0 [lat=52.123 price=1.5]|0 [lat=52.1234 price=1200]`,
		"ip;price\n192.168.100.200;1,5\n":              `0 [ip="192.168.100.200" price=1.5]`,
		"n,picks\n1,\"1,2\"\n2,\"1,2,3\"\n":            `0 [n=1 picks="1,2"]|0 [n=2 picks="1,2,3"]`,
		"n,picks\n1.5,\"1,2\"\n":                       `0 [n=1.5 picks="1,2"]`,
		"n,version\n1,1.10\n2,1.2.3\n":                 `0 [n=1 version="1.10"]|0 [n=2 version="1.2.3"]`,
		"n,phone,note\n1.5,555 123 456,(7)\n":          `0 [n=1.5 note="(7)" phone="555 123 456"]`,
		"n,s\n1,a\n2,b\n3,\"1,234\"\n":                 `0 [n=1 s="a"]|0 [n=2 s="b"]|0 [n=3 s="1,234"]`,
		"Report,Stock\nBy,Anna\n\nitem,n\ntea,1\n":     `0 [item="tea" n=1]`,
		"# one, two\nitem,n\ntea,1\n":                  `0 [item="tea" n=1]`,
		"#item,n\ntea,1\n":                             `0 [#item="tea" n=1]`,
		"item,\ntea,1\n":                               `0 [column2=1 item="tea"]`,
		"item,n\n\ntea,none\n\npot,1\n":                `0 [item="tea" n="none"]|0 [item="pot" n=1]`,
		"price\n1,5\n2,25\n":                           `0 [price=1.5]|0 [price=2.25]`,
		"name\nBerg, Anna\nLi, Bo\n":                   `0 [name="Berg, Anna"]|0 [name="Li, Bo"]`,
		"1,5;2,5\n3,5;4,5\n":                           `0 [column1=1.5 column2=2.5]|0 [column1=3.5 column2=4.5]`,
		"Stock\ntea,1\npot,2\n":                        `0 [column1="tea" column2=1]|0 [column1="pot" column2=2]`,
		"land,2024,2025\nNO,1,2\n":                     `0 [2024=1 2025=2 land="NO"]`,
		",n\n0,5\n1,6\n":                               `0 [column1=0 n=5]|0 [column1=1 n=6]`,
		"a,,,\nw,x,y,z\nq,r,s,t\n":                     `0 [w="q" x="r" y="s" z="t"]`,
		"a,b,,\nw,x,y,z\n":                             `0 [a="w" b="x" column3="y" column4="z"]`,
		"n\ttitle\n1\t\"Hi\" she said\n2\t\"open\n":    `0 [n=1 title="\"Hi\" she said"]|0 [n=2 title="\"open"]`,
		"Start date,Start time\n1970-01-01,12:01 am\n": `60000000000 [Start date="1970-01-01" Start time="12:01 am"]`,
		"Datum;Uhrzeit\n01.01.1970;00:01\n":            `60000000000 [Datum="01.01.1970" Uhrzeit="00:01"]`,
		"1970-01-02,1\n1970-01-03,2\n":                 `86400000000000 [column1="1970-01-02" column2=1]|172800000000000 [column1="1970-01-03" column2=2]`,
		"1769871845,1\n1769871846,2\n":                 `0 [column1=1769871845 column2=1]|0 [column1=1769871846 column2=2]`,
		"date,time\n25569,0.5\n":                       `43200000000000 [date=25569 time=0.5]`,
		"n,response_time,updates\n1,46000,46000\n":     `0 [n=1 response_time=46000 updates=46000]`,
		"date,due\n02/01/1970,13/01/1970\n":            `86400000000000 [date="02/01/1970" due="13/01/1970"]`,
	} {
		options := intake.Options{Format: "csv"}
		got, warnings := read(t, []byte(text), options)
		if parts := readInParts(t, text, options, 1); strings.Join(got, "|") != want || !slices.Equal(parts, got) {
			t.Errorf("%q gave %s %q, and in parts %s; want %s", text, got, warnings, parts, want)
		}
	}
}

func TestAmbiguousCSVNamesTheOption(t *testing.T) {
	for _, c := range []struct {
		text, cause string
		settled     intake.Options
		want        string
	}{
		{"a,b\nx,\"1,234\"\n", `line 2: "1,234" in "b" could be 1.234 or 1234; set decimal`, intake.Options{CSV: intake.CSVOptions{Decimal: "point"}}, "b=1234"},
		{"a;b\nx;1.234\n", "set decimal", intake.Options{CSV: intake.CSVOptions{Decimal: "comma"}}, "b=1234"},
		{"a\tb\n1,5\t1.234\n", "set decimal", intake.Options{CSV: intake.CSVOptions{Decimal: "point"}}, "b=1.234"},
		{"a;b\nx;1,234\n", "text_columns", intake.Options{CSV: intake.CSVOptions{TextColumns: "B"}}, `b="1,234"`},
		{"date,n\n01/02/1970,1\n", "set date_order", intake.Options{DateOrder: "mdy"}, "86400000000000 "},
	} {
		_, err := (&intake.Parser{Limits: budget.DefaultLimits()}).Parse([]byte(c.text), intake.Options{}, time.Unix(0, 0))
		if err == nil || !strings.Contains(err.Error(), c.cause) {
			t.Errorf("%q gave %v, want %s", c.text, err, c.cause)
		}
		if got, _ := read(t, []byte(c.text), c.settled); !strings.Contains(got[0], c.want) {
			t.Errorf("%q gave %s, want %s", c.text, got, c.want)
		}
	}
}

func TestCSVWarnsOfWhatMayMislead(t *testing.T) {
	for text, want := range map[string]string{
		"item,n\ntea,1\nTotal,1\n":         `line 3 starts with "Total"`,
		"a,b\nkg,m\n1,2\n3,4\n5,6\n":       "line 2 was taken for a row, but looks like units",
		"item,price\ntea,$3\n":             `"$3" in "price" was kept as text`,
		"item,n\ntea,\"1,2\"\n":            `was read as 1.2`,
		"date,n\n2026-01-01 10:00 IST,1\n": "set timezone",
		"order date,n\n46000,1\n":          "a spreadsheet's dates",
		"id,1,2\n7,3,4\n8,5,6\n":           "line 1 was taken for the header",
	} {
		if _, warnings := read(t, []byte(text), intake.Options{Format: "csv"}); !strings.Contains(strings.Join(warnings, "\n"), want) {
			t.Errorf("%q warns %q, want %s", text, warnings, want)
		}
	}
}

func TestJSONBelowAFenceOrCommentIsJSON(t *testing.T) {
	for _, first := range []string{"```json\n", "// an export\n"} {
		if events, warnings := read(t, []byte(first+"[\n  {\n    \"n\": 1\n  }\n]\n"), intake.Options{}); !slices.Contains(events, "0 [n=1]") || len(warnings) != 1 {
			t.Errorf("below %q: %q %q", first, events, warnings)
		}
	}
}

func TestARowOfTotalsLeavesAShortTableItsTime(t *testing.T) {
	got, _ := read(t, []byte("day,n\n1970-01-02,1\n1970-01-03,2\nTotal,3\n"), intake.Options{})
	want := []string{`86400000000000 [day="1970-01-02" n=1]`, `172800000000000 [day="1970-01-03" n=2]`, `0 [_timestamp="Total" day="Total" n=3]`}
	if !slices.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}
