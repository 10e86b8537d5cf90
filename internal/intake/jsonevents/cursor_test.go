package jsonevents_test

import (
	"bytes"
	"encoding/json"
	"testing"
	"unicode/utf8"

	"github.com/varve-db/varve/internal/intake/jsonevents"
)

// FuzzCursor compares the members that a Cursor finds with those that encoding/json does.
func FuzzCursor(f *testing.F) {
	f.Add([]byte(` {"a\u00e9" : ["]", {"b":"\\"}], "c":-1.5e3 ,"d":"\"\n", "e":{}} `))
	f.Add([]byte(`{"a":"\`))
	f.Fuzz(func(t *testing.T, data []byte) {
		c, got := jsonevents.Cursor{Text: data}, map[string][]byte{}
		for more := c.Enter('{'); more; more = c.More('}') {
			name := c.Name()
			got[string(name)] = c.Value()
		}
		var want map[string]json.RawMessage
		if json.Unmarshal(data, &want) != nil || want == nil || !utf8.Valid(data) {
			return
		} else if !c.Done() || len(got) != len(want) {
			t.Fatalf("got %q, want %q", got, want)
		}
		for name, value := range want {
			var text string
			unquoted, isText := jsonevents.Unquote(got[name], nil)
			if !bytes.Equal(got[name], value) || isText && (json.Unmarshal(value, &text) != nil || text != string(unquoted)) {
				t.Errorf("%q is %s, want %s", name, got[name], value)
			}
		}
	})
}
