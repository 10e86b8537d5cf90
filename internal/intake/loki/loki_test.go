package loki_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/varve-db/varve/internal/intake/intaketest"
	"github.com/varve-db/varve/internal/intake/loki"
)

func field(number protowire.Number, parts ...[]byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(nil, number, protowire.BytesType), slices.Concat(parts...))
}

func request(labels, line string) []byte {
	metadata := field(3, field(1, []byte("k")), field(2, []byte("v")))
	return field(1, field(1, []byte(labels)), field(2, field(1, []byte{8, 1, 16, 2}), field(2, []byte(line)), metadata))
}

func TestLabels(t *testing.T) {
	for labels, want := range map[string]string{
		`{a="1"}`: `"1"`, ` { b = "" , a = "1" , } `: `"1"`, `{"a"="\u00e9\\"}`: `"é\\"`, "{a=`x`}": `"x"`, `{a="},"}`: `"},"`, `{a="\xe9"}`: `"é"`,
		`{a=1}`: "", `{a="1"`: "", `a="1"`: "", `{a="1"}x`: "", `{a="1" b="2"}`: "", `{="1"}`: "",
	} {
		events, err := intaketest.Decode(t, request(labels, "x"), loki.Protobuf)
		if err != nil || len(events) != 1 || events[0]["a"] != want || (events[0]["_labels"] != "") != (want == "") {
			t.Errorf("%s gives %v, %v", labels, events, err)
		}
	}
}

// FuzzBothForms checks that JSON and protobuf give the same event.
func FuzzBothForms(f *testing.F) {
	f.Add("a\"\n\\", `{"job":1,"k":"w","message":"x"}`)
	f.Fuzz(func(t *testing.T, label, line string) {
		if !utf8.ValidString(label) || !utf8.ValidString(line) {
			t.Skip()
		}
		text, _ := json.Marshal(map[string]any{"streams": []any{map[string]any{
			"stream": map[string]string{"job": label}, "values": []any{[]any{"1000000002", line, map[string]string{"k": "v"}}},
		}}})
		want, err := intaketest.Decode(t, text, loki.JSON)
		got, other := intaketest.Decode(t, request(fmt.Sprintf("{job=%q}", label), line), loki.Protobuf)
		if err != nil || other != nil || len(want) != 1 || fmt.Sprint(got) != fmt.Sprint(want) {
			t.Errorf("JSON gives %v, %v; protobuf %v, %v", want, err, got, other)
		}
	})
}

func everyEventHasAMessage(t *testing.T, events []intaketest.Event) {
	for _, e := range events {
		if e["message"] == "" {
			t.Errorf("no message in %v", e)
		}
	}
}

func FuzzProtobuf(f *testing.F) {
	f.Add(request(`{a="1", "b.c"="\n", message="m"}`, "a=2 b=3"))
	f.Fuzz(func(t *testing.T, data []byte) {
		events, _ := intaketest.Decode(t, data, loki.Protobuf)
		everyEventHasAMessage(t, events)
	})
}

func FuzzJSON(f *testing.F) {
	f.Add([]byte(`{"streams":[{"stream":{"a":"1","n":2},"values":[["1","a=2 b=3",{"k":"\u00e9"}],[2,"{\"a\":1}"],7]},{"values":null}]}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		events, _ := intaketest.Decode(t, data, loki.JSON)
		everyEventHasAMessage(t, events)
	})
}
