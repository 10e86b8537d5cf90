package datadog_test

import (
	"encoding/json"
	"net/url"
	"testing"

	"github.com/varve-db/varve/internal/intake/datadog"
	"github.com/varve-db/varve/internal/intake/intaketest"
)

// FuzzDecode checks that an array of logs gives an event for each.
func FuzzDecode(f *testing.F) {
	f.Add([]byte(`[{"message":"a=1 b=2","status":"info","ddtags":"a:2,a:3,ddtags:x,message:y"},{"ddtags":["a"]},{"n":{"m":1}}]`), "env:prod")
	f.Add([]byte("{\"a\":\n{\"log\":\"x\"}\n\"text\" 7,"), "")
	f.Add([]byte(`{"a":1}"cut in é`), "")
	f.Add([]byte("one\r\ntwo"), "a:b")
	f.Fuzz(func(t *testing.T, data []byte, tags string) {
		events, err := intaketest.Decode(t, data, datadog.Request{Query: url.Values{"ddtags": {tags}}}.Decode)
		var logs []map[string]any
		if json.Unmarshal(data, &logs) != nil || len(logs) == 0 {
			return
		}
		for _, log := range logs {
			if len(log) == 0 {
				return
			}
		}
		if err != nil || len(events) != len(logs) {
			t.Errorf("%d logs give %v, %v", len(logs), events, err)
		}
	})
}
