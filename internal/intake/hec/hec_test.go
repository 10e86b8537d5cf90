package hec_test

import (
	"bytes"
	"encoding/json"
	"net/url"
	"slices"
	"testing"

	"github.com/varve-db/varve/internal/intake/hec"
	"github.com/varve-db/varve/internal/intake/intaketest"
)

// FuzzEvents checks that nothing after a good envelope costs its event, and that any one object is one event.
func FuzzEvents(f *testing.F) {
	f.Add([]byte(`{"event":{"line":"a=1 b=2","tag":"t","host":"x"},"time":"1767323045.5","host":"h","fields":{"a":[1]}}`))
	f.Add([]byte("[{\"event\":\"\"},{\"event\":7,\"time\":\"soon\"}]\n{\"event\":\"cut\n{\"fields\":{}}"))
	f.Fuzz(func(t *testing.T, data []byte) {
		events, err := intaketest.Decode(t, slices.Concat([]byte(`{"event":"first"}`), data), hec.Request{}.Events)
		isOne := json.Valid(data) && bytes.HasPrefix(data, []byte("{"))
		if err != nil || events[0]["message"] != `"first"` || isOne && len(events) != 2 {
			t.Errorf("got %v, %v", events, err)
		}
	})
}

func FuzzRaw(f *testing.F) {
	f.Add([]byte("host=a b=2\r\n\n{\"message\":1}"), "1767323045")
	f.Fuzz(func(t *testing.T, data []byte, time string) {
		events, _ := intaketest.Decode(t, data, hec.Request{Query: url.Values{"host": {"h"}, "time": {time}}}.Raw)
		for _, e := range events {
			if e["message"] == "" || e["host"] != `"h"` {
				t.Errorf("got %v", e)
			}
		}
	})
}
