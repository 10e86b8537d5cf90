package shape_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/varve-db/varve/internal/budget"
	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/intake/event"
	"github.com/varve-db/varve/internal/intake/shape"
)

// one returns, as JSON, the event that add makes.
func one(t testing.TB, add func(*event.Builder, *shape.Log)) string {
	b := new(event.Builder)
	b.Reset()
	b.Limits, b.LineOf = budget.DefaultLimits(), func(int) int { return 1 }
	l := shape.New(b)
	add(b, l)
	l.Finish()
	b.SetTime(1)
	if err := b.End(0, 0); err != nil {
		t.Fatal(err)
	}
	batch, err := b.Finish(event.TimeRules{})
	if err != nil || batch.Times[0] != 1 {
		t.Fatal(batch, err)
	}
	fields := map[string]json.RawMessage{}
	for _, c := range batch.Columns {
		if len(c.Rows) != 1 || fields[c.Name] != nil {
			t.Fatalf("%s has several values", c.Name)
		}
		fields[c.Name] = c.Values.Value(0).AppendJSON(nil)
	}
	text, err := json.Marshal(fields)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func labelled(t testing.TB, line string) string {
	return one(t, func(b *event.Builder, l *shape.Log) {
		b.Add(b.Field([]byte("code")), column.TextValue("7"))
		l.Line([]byte(line))
	})
}

func TestLine(t *testing.T) {
	deep := strings.Repeat(`{"a":`, 200) + "1" + strings.Repeat("}", 200)
	quoted, _ := json.Marshal(deep)
	for line, want := range map[string]string{
		``:                                    `{"code":"7","message":""}`,
		`set x=1 y=2`:                         `{"code":"7","message":"set x=1 y=2"}`,
		`x=1 failed with y=2`:                 `{"code":"7","message":"x=1 failed with y=2"}`,
		`code=7 lvl=warn n="1" p="C:\d\n"`:    `{"code":"7","level":"warn","lvl":"warn","message":"code=7 lvl=warn n=\"1\" p=\"C:\\d\\n\"","n":"1","p":"C:\\d\n"}`,
		`{"code":8,"message":"hi"}`:           `{"code":"7","code_extracted":8,"message":"hi"}`,
		`{"a":1,"a":2,"message":"hi"}`:        `{"a":[1,2],"code":"7","message":"hi"}`,
		`{"code":8,"message":"hi",}`:          `{"code":"7","message":"{\"code\":8,\"message\":\"hi\",}"}`,
		`{"timestamp":5,"message":"a=1 b=2"}`: `{"_timestamp":5,"code":"7","message":"a=1 b=2"}`,
		deep:                                  `{"code":"7","message":` + string(quoted) + `}`,
	} {
		if got := labelled(t, line); got != want {
			t.Errorf("%.50s\n got %.200s\nwant %.200s", line, got, want)
		}
	}
}

func TestObject(t *testing.T) {
	for document, want := range map[string]string{
		`{"message":"hi","log":"x","host":{"name":"h"}}`: `{"host":"h","host.name":"h","log":"x","message":"hi"}`,
		`{"log":"a=1 b=2"}`:                        `{"a":1,"b":2,"message":"a=1 b=2"}`,
		`{"msg":"hi"}`:                             `{"message":"hi","msg":"hi"}`,
		`{"message":"{\"message\":\"in\"}"}`:       `{"message":"in"}`,
		`{"hostname":"h","message":"host=db n=1"}`: `{"host":"h","host_extracted":"db","hostname":"h","message":"host=db n=1","n":1}`,
		`{"service_name":"s","log":"{\"service.name\":\"z\",\"message\":\"in\"}"}`: `{"message":"in","service":"s","service.name":"z","service_name":"s"}`,
		`{"a":1} x`: `{}`,
	} {
		got := one(t, func(_ *event.Builder, l *shape.Log) {
			if ok, err := l.Object([]byte(document)); err != nil || ok != (want != "{}") {
				t.Error(document, ok, err)
			}
		})
		if got != want {
			t.Errorf("%s\n got %s\nwant %s", document, got, want)
		}
	}
}

func FuzzLine(f *testing.F) {
	f.Add(`code=8 a="b\u00e9" c`)
	f.Add(`{"code":{"a":[1]},"code":2,"_weight":"x"}`)
	f.Fuzz(func(t *testing.T, line string) {
		if got := labelled(t, string(event.Text([]byte(line)))); !strings.Contains(got, `"code":"7"`) || !strings.Contains(got, `"message":`) {
			t.Fatal(got)
		}
	})
}
