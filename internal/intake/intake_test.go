package intake_test

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/varve-db/varve/internal/budget"
	"github.com/varve-db/varve/internal/intake"
)

// read returns each event as its sorted fields, and the warnings.
func read(t *testing.T, data []byte, options intake.Options) (events, warnings []string) {
	t.Helper()
	batch, err := (&intake.Parser{Limits: budget.DefaultLimits()}).Parse(data, options, time.Unix(0, 0))
	if err != nil {
		t.Fatalf("%q: %v", data, err)
	}
	for i, row := range fieldsOf(batch) {
		events = append(events, fmt.Sprint(batch.Times[i], row))
	}
	return events, batch.Warnings
}

// fieldsOf returns each event as its sorted fields.
func fieldsOf(batch *intake.Batch) [][]string {
	rows := make([][]string, len(batch.Times))
	for _, c := range batch.Columns {
		for i, row := range c.Rows {
			rows[row] = append(rows[row], c.Name+"="+string(c.Values.Value(i).AppendJSON(nil)))
		}
	}
	for _, row := range rows {
		slices.Sort(row)
	}
	return rows
}

func repeat(format, separator string) string {
	var items []string
	for i := range 6 {
		items = append(items, fmt.Sprintf(format, i+1))
	}
	return strings.Join(items, separator)
}

func TestPartsGiveTheEventsOfTheWhole(t *testing.T) {
	lines, rows := repeat(`{"n":%d,"s":"}\n{"}`, "\n"), repeat("%d,\"a\n\"\"b\"\",\nc\"", "\n")
	indented := "{\n  \"n\": %d,\n  \"a\": [\n    {\n      \"b\": \"\\\"}\"\n    }\n  ]\n}"
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("n\ts\r\n" + repeat("%d\té", "\r\n"))
	for name, text := range map[string]string{
		"NDJSON":           lines + "\n{\"n\":\n\n" + lines + "\n{\"n\":0} x\nplain\n" + lines + "\n",
		"banner":           "starting\n" + lines,
		"one line":         repeat(`{"n":%d}`, ""),
		"commas":           repeat(`{"n":%d}`, ",\n"),
		"array":            "[" + repeat(`{"n":%d,"a":[{},{}],"s":"\\"}`, ",") + "]",
		"array of lines":   "[\n" + repeat(`{"n":%d}`, ",\n") + ",\n7,\n{}\n]\n",
		"array from a row": "[" + repeat(`{"n":%d}`, ",\n") + "]\n",
		"arrays":           repeat(`[{"n":%d},{}]`, "\n"),
		"indented":         repeat(indented, "\n"),
		"not indented":     repeat("{\n\"n\":%d,\"a\":[\n{\"b\":1},\n{\"b\":2}\n]\n}", "\n"),
		"hanging":          repeat("{\"n\":%d,\n \"a\":[1,\n  2]}", "\n"),
		"indented array":   "[\n" + repeat(indented, ",\n") + "\n]",
		"wrapper":          `{"type":"FeatureCollection",` + "\n" + `"features": [` + repeat(indented, ",\n") + "]}",
		"wrappers":         repeat(`{"Records":[{"n":%d,"s":"]}\\"},{}]}`, ""),
		"CSV":              "\ufeffn,s\n" + rows + "\n7\n\n" + rows + "\n8,\"open\n9,z\n",
		"CSV with a title": "Report\n\nn;s\r\n" + repeat("%d;a,b,c", "\r\n"),
		"old Mac":          "n,s\r" + repeat("%d,x", "\r"),
		"UTF-16":           wide,
		"text":             repeat("line %d", "\n\n") + "\ncaf\xe9\n",
	} {
		t.Run(name, func(t *testing.T) {
			wantEvents, wantWarnings := read(t, []byte(text), intake.Options{})
			for size := 1; size <= len(text); size += 1 + size/16 {
				splitter, err := intake.NewSplitter(iotest.HalfReader(strings.NewReader(text)), intake.Options{}, size)
				var events, warnings []string
				parts := 0
				for ; err == nil; parts++ {
					var part intake.Part
					if part, err = splitter.Next(); err == nil {
						e, w := read(t, part.Data, intake.Options{Format: part.Format, Records: intake.NoRecords, FirstLine: part.FirstLine, CSV: part.CSV})
						events, warnings = append(events, e...), append(warnings, w...)
					}
				}
				if !errors.Is(err, io.EOF) || !slices.Equal(events, wantEvents) || !slices.Equal(warnings, wantWarnings) || size == 1 && parts < 3 {
					t.Fatalf("%d parts of %d bytes: %v\ngot  %q %q\nwant %q %q", parts, size, err, events, warnings, wantEvents, wantWarnings)
				}
			}
		})
	}
}

func TestUTF16WithoutAMark(t *testing.T) {
	for _, order := range []unicode.Endianness{unicode.LittleEndian, unicode.BigEndian} {
		data, _ := unicode.UTF16(order, unicode.IgnoreBOM).NewEncoder().Bytes([]byte(`{"city":"Zürich"}`))
		if events, _ := read(t, data, intake.Options{}); !slices.Equal(events, []string{`0 [city="Zürich"]`}) {
			t.Errorf("got %q", events)
		}
	}
}

func TestSplitterRefusesBinaryFiles(t *testing.T) {
	var archive bytes.Buffer
	if err := tar.NewWriter(&archive).WriteHeader(&tar.Header{Name: "a.csv"}); err != nil {
		t.Fatal(err)
	}
	for want, data := range map[string]string{"zip": "PK\x03\x04...", "tar": archive.String()} {
		if _, err := intake.NewSplitter(strings.NewReader(data), intake.Options{}, 100); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want a refusal of %s", err, want)
		}
	}
}

func TestBorderlineTextsGetTheRightFormat(t *testing.T) {
	const object, logged = `{"n":1}` + "\n", "2026-01-31 15:04:05 INFO the reply was\n"
	for text, want := range map[string]string{
		`{"resource_logs":[],"user":"x"}`:                                                    "json",
		`{"resourceLogs":[{"path":"/a"}],"user":"x"}`:                                        "json",
		`{"resourceMetrics":[1,2]}`:                                                          "json",
		`{"resourceLogs":[],"resourceSpans":[{}]}`:                                           "otlp",
		`{"resourceLogs":[]}`:                                                                "otlp",
		strings.Repeat(logged+object, 20):                                                    "log",
		logged + object:                                                                      "json",
		strings.Repeat("####\n", 20) + strings.Repeat(object, 50):                            "json",
		"Hello, world\nGoodbye, world\n":                                                     "text",
		"name, town\nann, Oslo\n":                                                            "csv",
		"Name, age\nAnn, 3\n":                                                                "csv",
		"2026-01-31T15:04:05+01:00 payment failed: card declined\n":                          "log",
		"Jan 31 15:04:05 payment failed: x\nJan 31 15:04:06 retry done: y\n":                 "log",
		"Jan 31 15:04:05 Starting server: x\nJan 31 15:04:06 INFO ready\n":                   "log",
		"Jan 31 15:04:05 mail kernel: x\n":                                                   "syslog",
		"2026-01-31T15:04:05+01:00 mail sshd[7]: x\n":                                        "syslog",
		"2026-01-31T15:04:05+01:00 mail kernel: x\n2026-01-31T15:04:06+01:00 mail sudo: y\n": "syslog",
	} {
		if batch, _, err := parseLog(text, intake.Options{}); err != nil || batch.Format != want {
			t.Errorf("%.80q is not read as %s: %s", text, want, describe(text, intake.Options{}))
		}
	}
}
