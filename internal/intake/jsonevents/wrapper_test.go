package jsonevents_test

import (
	"bytes"
	"encoding/json"
	"io"
	"reflect"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/varve-db/varve/internal/intake/jsonevents"
)

func TestFindRecords(t *testing.T) {
	for text, want := range map[string][2]string{ // in a request, and in a file
		`{"Records":[{}]} {"Records":[]}`:              {"Records", "Records"},
		`{"features":[],"type":"FeatureCollection"}`:   {"features", "features"},
		`{"total_count":2,"items":[{}]}`:               {"items", "items"},
		`{"data":[{}],"links":[{}]}`:                   {"data", "data"},
		`{"users":[{},{}]}`:                            {"", "users"},
		`{"items":[{},{}]}`:                            {"", "items"},
		`{"order":7,"items":[{},{}]}`:                  {"", "items"},
		`{"by":"x","users":[{},{"name":"cut sh`:        {"", "users"},
		`{"users":[{}]}`:                               {},
		`{"status":"ok","items":[]}`:                   {"", "items"},
		`{"ts":1,"items":[{},{}]}`:                     {},
		`{"a":[{},{}],"b":[{},{}]}`:                    {},
		`{"data":[1,2]}`:                               {},
		"{\"items\":[{},{}]}\n{\"items\":[]}":          {},
		"{\"items\":[{},{} broken\n{\"items\":[]}\n{}": {},
	} {
		if got := [2]string{jsonevents.FindRecords([]byte(text), false), jsonevents.FindRecords([]byte(text), true)}; got != want {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
}

func FuzzUnwrap(f *testing.F) {
	f.Add("{\"x\":{\"r\":[1]},\n\"\\u0072\":[{\"r\":\"\\\"]\"}],\"y\":\"r\"}")
	f.Fuzz(func(t *testing.T, text string) {
		jsonevents.FindRecords([]byte(text), true)
		got, err := io.ReadAll(jsonevents.Unwrap(iotest.HalfReader(strings.NewReader(text)), "r", 1))
		var wrapper map[string]any
		var records []any
		if json.Unmarshal([]byte(text), &wrapper) != nil {
			return
		}
		want, isArray := wrapper["r"].([]any)
		for arrays := json.NewDecoder(bytes.NewReader(got)); isArray && err == nil && arrays.More(); { // of a repeated name, the last counts here
			records = nil
			err = arrays.Decode(&records)
		}
		if isArray && (err != nil || !reflect.DeepEqual(records, want) || bytes.Count(got, []byte("\n")) != strings.Count(text, "\n")) {
			t.Fatalf("got %s (%v)", got, err)
		}
	})
}
