package bulk_test

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/varve-db/varve/internal/intake/bulk"
	"github.com/varve-db/varve/internal/intake/event"
	"github.com/varve-db/varve/internal/intake/intaketest"
	"github.com/varve-db/varve/internal/schema"
)

func TestTableOf(t *testing.T) {
	for want, indexes := range map[string][]string{
		"app": {
			"app", "app-2026.01.02", "app_2026-01-02", "app.20260102", "app-2026.01.02.23", "app-2026010223", "app-2026.01", "app-202601", "app-2026.53",
			"app-2026-w07", "app-31.01.2026", "2026.01.02-app", "app-000012", "app-8.17.0", "app-7.17.0-2026.01.02-000001", ".ds-app-8.17.0-2026.01.02-000001",
			"<app-{now/d}>", "<app-{now/d{yyyy.MM.dd|+12:00}}-000001>", ".app",
		},
		"app-prod": {"app-2026.01.02-prod"},
		"a_b":      {"a@b", "a+b"},
		"public_a": {"public.a"},
		"":         {"2026.01.02", "."},
	} {
		for _, index := range indexes {
			if got := bulk.TableOf(index); got != want {
				t.Errorf("%s goes to %q, want %q", index, got, want)
			}
		}
	}
	for _, index := range []string{"sales-2026", "customer-123456", "customer-20261399", "host-10.0.0.1", "orders-v2", "logs-nginx.access-default", "журнал"} {
		if got := bulk.TableOf(index); got != index {
			t.Errorf("%s goes to %q", index, got)
		}
	}
	if long := strings.Repeat("é", 40); bulk.TableOf(long+"a") == bulk.TableOf(long+"b") || schema.CheckTableName(bulk.TableOf(long)) != nil {
		t.Errorf("long names go to %q", bulk.TableOf(long))
	}
}

func FuzzTableOf(f *testing.F) {
	f.Add(".ds-<a-{now/d}>-8.1.0-2026.01.02-000001")
	f.Fuzz(func(t *testing.T, index string) {
		if table := bulk.TableOf(index); table != "" && schema.CheckTableName(table) != nil {
			t.Errorf("%q goes to %q", index, table)
		}
	})
}

func TestDetect(t *testing.T) {
	for text, want := range map[string]bool{
		"{\"index\":{}}\n{\"n\":1}\n":                                  true,
		"POST _bulk\r\n{\"create\":{\"_id\":1}}\r\n{\"n\":1}\r\n{\"cr": true,
		"{\"index\":1}\n{\"index\":2}\n":                               false,
		"{\"index\":{\"name\":\"a\"}}\n{\"index\":{\"name\":\"b\"}}":   false,
		"{\"index\":{},\"n\":1}\n{\"n\":2}\n":                          false,
		"{\"n\":1}\n{\"index\":{}}\n{\"n\":2}\n":                       false,
		"{\"index\":{}}\n":                                             false,
		"":                                                             false,
	} {
		if got := bulk.Detect([]byte(text)); got != want {
			t.Errorf("%q: got %v", text, got)
		}
	}
}

const awkward = `{"index":{"_index":"a-2026.01.02","_id":"1"}}
{"index":{}}
{"index":{"_index":"a-2026.01.02","_id":"2","_index":"b"}}
{}
{"delete":{"_id":"\u00e9"}}
{"update":{"_id":2}}

{"doc":{"message":"a=1 b=2"}}
{"create":{}}

{"update":{}}
{"script":"x"}
{"index":{}}
{"n":
`

func FuzzRequest(f *testing.F) {
	f.Add([]byte(awkward))
	f.Fuzz(func(t *testing.T, data []byte) {
		var request bulk.Request
		events, err := intaketest.Decode(t, data, request.Decode)
		if results := slices.Collect(request.Results); err == nil && len(results) != len(events)+request.Refused {
			t.Errorf("%d results, for %d events and %d refusals", len(results), len(events), request.Refused)
		}
	})
}

// FuzzFile checks that what is read does not depend on where the file is cut.
func FuzzFile(f *testing.F) {
	for size := range len(awkward) + 12 {
		f.Add([]byte(awkward+"stray\n"+awkward), uint16(size))
	}
	f.Fuzz(func(t *testing.T, data []byte, size uint16) {
		read := func(part []byte) ([]intaketest.Event, error) {
			events, err := intaketest.Decode(t, part, func(text []byte, tables event.Tables) error {
				b, _ := tables.Table("") // the request's own has a good name
				return bulk.Parse(text, b)
			})
			for _, e := range events {
				delete(e, event.BadTimeName) // other events may settle the order of day and month
			}
			return events, err
		}
		text := event.Text(data)
		whole, err := read(text)
		at := bulk.Cut(text[:min(int(size), len(text))])
		first, _ := read(text[:at])
		second, _ := read(text[at:])
		if parts := append(first, second...); err == nil && !slices.EqualFunc(whole, parts, maps.Equal) {
			t.Errorf("cut at %d: %v, want %v", at, parts, whole)
		}
	})
}
