package otlp_test

import (
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	logs "go.opentelemetry.io/proto/otlp/logs/v1"
	metrics "go.opentelemetry.io/proto/otlp/metrics/v1"
	trace "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/varve-db/varve/internal/budget"
	"github.com/varve-db/varve/internal/intake"
	"github.com/varve-db/varve/internal/intake/event"
	"github.com/varve-db/varve/internal/intake/intaketest"
	"github.com/varve-db/varve/internal/intake/otlp"
)

var requests = map[otlp.Signal]func() proto.Message{
	otlp.Logs:    func() proto.Message { return new(logs.LogsData) },
	otlp.Traces:  func() proto.Message { return new(trace.TracesData) },
	otlp.Metrics: func() proto.Message { return new(metrics.MetricsData) },
}

// fill gives random values to most fields of a message, whatever the protocol has.
func fill(r *rand.Rand, m protoreflect.Message, depth int) {
	fields := m.Descriptor().Fields()
	for _, i := range r.Perm(fields.Len()) {
		switch f := fields.Get(i); {
		case depth > 2 && r.IntN(4) == 0 || depth > 9:
		case f.IsList():
			list := m.Mutable(f).List()
			for range 1 + r.IntN(2) {
				list.Append(randomValue(r, f, list.NewElement(), depth))
			}
		default:
			m.Set(f, randomValue(r, f, m.NewField(f), depth))
		}
	}
}

func randomValue(r *rand.Rand, f protoreflect.FieldDescriptor, empty protoreflect.Value, depth int) protoreflect.Value {
	switch empty.Interface().(type) {
	case protoreflect.Message:
		fill(r, empty.Message(), depth+1)
		return empty
	case string:
		return protoreflect.ValueOf([]string{"name", "a", "b", "service.name", "é\"\n😀", "a=1 b=2", ""}[r.IntN(7)])
	case []byte:
		return protoreflect.ValueOf([]byte{0xff, byte(r.Uint32()), 0xfe, 0})
	case bool:
		return protoreflect.ValueOf(r.IntN(2) == 0)
	case protoreflect.EnumNumber:
		return protoreflect.ValueOf(protoreflect.EnumNumber(r.IntN(f.Enum().Values().Len() + 1)))
	case int32:
		return protoreflect.ValueOf(r.Int32N(20) - 10)
	case uint32:
		return protoreflect.ValueOf(r.Uint32N(4))
	case int64:
		return protoreflect.ValueOf(int64(r.Uint64()))
	case uint64:
		return protoreflect.ValueOf(r.Uint64() >> r.IntN(64))
	}
	return protoreflect.ValueOf(r.NormFloat64())
}

var base64ID = regexp.MustCompile(`(?i)("(?:trace|span|parent_?span)_?id":\s*")([^"]*)`)

// spell returns a request as JSON, with its ids in hex.
func spell(t testing.TB, m proto.Message, options protojson.MarshalOptions) []byte {
	text, err := options.Marshal(m)
	if err != nil {
		t.Fatal(err)
	}
	return base64ID.ReplaceAllFunc(text, func(member []byte) []byte {
		parts := base64ID.FindSubmatch(member)
		id, _ := base64.StdEncoding.DecodeString(string(parts[2]))
		return hex.AppendEncode(slices.Clone(parts[1]), id)
	})
}

func randomRequest(seed uint64, signal otlp.Signal) proto.Message {
	m := requests[signal]()
	fill(rand.New(rand.NewPCG(seed, 1)), m.ProtoReflect(), 0)
	return m
}

// TestJSONMeansWhatProtobufDoes holds the table of fields to the protocol's own descriptors.
func TestJSONMeansWhatProtobufDoes(t *testing.T) {
	seeds := uint64(40)
	if testing.Short() {
		seeds = 4
	}
	for signal := range requests {
		events := 0
		for seed := range seeds {
			m := randomRequest(seed, signal)
			data, _ := proto.Marshal(m)
			want, err := intaketest.Decode(t, data, signal.Protobuf)
			if events += len(want); err != nil {
				t.Fatal(err)
			}
			for _, options := range []protojson.MarshalOptions{{UseEnumNumbers: true}, {UseProtoNames: true, Indent: " "}} {
				if got, err := intaketest.Decode(t, spell(t, m, options), signal.JSON); err != nil || fmt.Sprint(got) != fmt.Sprint(want) {
					t.Fatalf("%v, seed %d: %v\n got %v\nwant %v", signal, seed, err, got, want)
				}
			}
		}
		if events < int(seeds) {
			t.Errorf("%v gave only %d events", signal, events)
		}
	}
}

func logOf(record string) string {
	return `{"resourceLogs":[{"scopeLogs":[{"logRecords":[` + record + `]}]}]}`
}

func TestSpellings(t *testing.T) {
	for _, c := range []struct{ record, field, want string }{
		{`{"observedTimeUnixNano":1700000000123456789}`, "observed_time_unix_nano", "1700000000123456789"},
		{`{"observedTimeUnixNano":1.700000000123456789e18}`, "observed_time_unix_nano", "1700000000123456789"},
		{`{"timeUnixNano":"18446744073709551615"}`, "_timestamp", "18446744073709551615"},
		{`{"traceId":"0AF7651916CD43DD8448EB211C80319C","spanId":""}`, "trace_id", `"0af7651916cd43dd8448eb211c80319c"`},
		{`{"spanId":"0000000000000000"}`, "span_id", ""},
		{`{"severityNumber":14,"new":{"a":[1,null,"x",true]},"body":null}`, "level", `"warn"`},
		{`{"body":{"stringValue":"caf` + "\xe9" + `"}}`, "message", `"café"`},
		{`{"body":{"intValue":7}}`, "message", `"7"`},
		{`{"body":{"stringValue":"{\"a\":{\"b\":1}}"}}`, "a.b", `1`},
		{`{"attributes":[{"key":"a","value":{"doubleValue":"NaN"}}]}`, "a", `"NaN"`},
		{`{"attributes":[{"key":"a","value":{"kvlistValue":{}}}]}`, "a", `{}`},
		{`{"attributes":[{"key":"a","value":{"intValue":"9223372036854775807"}}]}`, "a", `9223372036854775807`},
		{`{"attributes":[{"key":"a","value":{"intValue":"-300"}}]}`, "a", `-300`},
		{`{"attributes":[{"key":"\u0061", "value":{"stringValue":"\""}}]}`, "a", `"\""`},
		{`{"attributes":[{"key":"a","value":{"stringValue":"` + strings.Repeat("x", 120) + `"}}]}`, "a", `"` + strings.Repeat("x", 120) + `"`},
		{`{"attributes":[{"key":"a","value":{"stringValue":"` + strings.Repeat("x", 121) + `"}}]}`, "a", `"` + strings.Repeat("x", 121) + `"`},
		{`{"attributes":[{"key":"level","value":{"stringValue":"odd"}}]}`, "level", `"odd"`},
		{`{"severityText":"I","attributes":[{"key":"level","value":{"stringValue":"odd"}}]}`, "attributes.level", `"odd"`},
		{`{"attributes":[{"key":"timestamp","value":{"intValue":1}}]}`, "attributes.timestamp", `1`},
		{`{"body":{"stringValue":"x"},"attributes":[{"key":"message","value":{"stringValue":"y"}}]}`, "_message", `"y"`},
	} {
		if events, err := intaketest.Decode(t, []byte(logOf(c.record)), otlp.Logs.JSON); err != nil || len(events) != 1 || events[0][c.field] != c.want {
			t.Errorf("%s gives %v, %v; want %s in %s", c.record, events, err, c.want, c.field)
		}
	}
	deep := func(n int) string {
		return `{"body":` + strings.Repeat(`{"arrayValue":{"values":[`, n) + strings.Repeat(`]}}`, n) + `}`
	}
	for record, want := range map[string]string{
		`{"traceId":"CvdlGRbNQ92ESOshHIAxnA=="}`: "hex digits for traceId", `{"timeUnixNano":1.5}`: "fits timeUnixNano", `{"timeUnixNano":-1}`: "fits",
		`{"attributes":[{"key":"a","value":{"intValue":"9223372036854775808"}}]}`: "fits intValue",
		`{"severityNumber":"LOUD"}`: "fits severityNumber", `{"body":"text"}`: "expected '{'", `{"attributes":{"a":1}}`: "expected '['",
		deep(9): "--max-nesting", deep(1000): "--max-nesting", `{"attributes":[{"key":"` + strings.Repeat("k", 65) + `","value":{"intValue":1}}]}`: "--max-name-size",
	} {
		if _, err := intaketest.Decode(t, []byte(logOf(record)), otlp.Logs.JSON); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.80s gives %v, want %q", record, err, want)
		}
	}
}

// load reads a file in parts of a size, and returns each event's values.
func load(t *testing.T, file string, size int) (events []string, parts int) {
	t.Helper()
	splitter, err := intake.NewSplitter(strings.NewReader(file), intake.Options{}, size)
	for err == nil {
		var part intake.Part
		if part, err = splitter.Next(); err != nil {
			break
		} else if parts++; part.Format != "otlp" {
			t.Fatalf("the format is %s", part.Format)
		}
		var some []intaketest.Event
		some, err = intaketest.Decode(t, part.Data, parse)
		for _, e := range some {
			events = append(events, fmt.Sprint(e))
		}
	}
	if !errors.Is(err, io.EOF) {
		t.Fatal(err)
	}
	return events, parts
}

func parse(data []byte, tables event.Tables) error {
	b, err := tables.Table("")
	if err != nil {
		return err
	}
	return otlp.Parse(event.Text(data), b)
}

func TestAFileReadsTheSameWhereverItIsCut(t *testing.T) {
	var lines, indented []string
	long := new(trace.TracesData)
	for seed := range uint64(6) {
		m := randomRequest(seed, otlp.Signal(1+seed%3))
		lines, indented = append(lines, string(spell(t, m, protojson.MarshalOptions{}))), append(indented, string(spell(t, m, protojson.MarshalOptions{Indent: "\t"})))
		proto.Merge(long, randomRequest(seed, otlp.Traces))
	}
	for name, file := range map[string]string{
		"lines": strings.Join(lines, "\r\n"), "joined": strings.Join(lines, ""), "indented": strings.Join(indented, "\n"),
		"long": string(spell(t, long, protojson.MarshalOptions{})), "long and indented": string(spell(t, long, protojson.MarshalOptions{Indent: " "})),
	} {
		want, _ := load(t, file, 1<<24)
		for _, size := range []int{100, 5000} {
			if got, parts := load(t, file, size); len(want) == 0 || parts < 2 || !slices.Equal(got, want) {
				t.Errorf("%s in %d parts gives %d events, and whole %d", name, parts, len(got), len(want))
			}
		}
	}
}

func TestBadLinesOfAFileAreKept(t *testing.T) {
	good := logOf(`{"body":{"stringValue":"ok"}}`)
	bad := []string{good[:60], good[:70], "restarted", `{"other":1}`, `{"resourceLogs":[{"path":"/a"}],"user":"x"}`, good[:20]}
	events, err := intaketest.Decode(t, []byte(good+"\n"+strings.Join(bad, "\n"+good+"\n")), parse)
	if err != nil || len(events) != 2*len(bad) {
		t.Fatal(events, err)
	}
	for i, line := range bad {
		if before, kept := events[2*i], events[2*i+1]; before["message"] != `"ok"` || kept["message"] != fmt.Sprintf("%q", line) || kept["_error"] == "" {
			t.Errorf("%s gives %v after %v", line, kept, before)
		}
	}
	_, err = (&intake.Parser{Limits: budget.DefaultLimits()}).Parse([]byte("{\n \"resourceLogs\": [\n  {\"resource\":7}]}"), intake.Options{}, time.Now())
	if err == nil || !strings.Contains(err.Error(), "line 3, column 15") {
		t.Errorf("an indented request with an error gives %v", err)
	}
}

// FuzzProtobuf checks that whatever the protocol's own library reads, and writes again, means the same as JSON.
func FuzzProtobuf(f *testing.F) {
	for signal := range requests {
		data, _ := proto.Marshal(randomRequest(1, signal))
		f.Add(uint8(signal-1), data)
	}
	f.Fuzz(func(t *testing.T, which uint8, data []byte) {
		signal := otlp.Signal(1 + which%3)
		_, _ = intaketest.Decode(t, data, signal.Protobuf)
		m := requests[signal]()
		if (proto.UnmarshalOptions{DiscardUnknown: true}).Unmarshal(data, m) != nil {
			return
		}
		data, _ = proto.Marshal(m)
		want, err := intaketest.Decode(t, data, signal.Protobuf)
		got, other := intaketest.Decode(t, spell(t, m, protojson.MarshalOptions{}), signal.JSON)
		// JSON has one NaN, and so no stale marker.
		if err == nil && other == nil && fmt.Sprint(got) != fmt.Sprint(want) && !strings.Contains(fmt.Sprint(want), "stale:true") {
			t.Errorf("JSON gives %v, and protobuf %v", got, want)
		}
	})
}

func FuzzJSON(f *testing.F) {
	for signal := range requests {
		f.Add(spell(f, randomRequest(1, signal), protojson.MarshalOptions{}))
	}
	f.Add([]byte(logOf(`{"timeUnixNano":1e3,"body":{"bytesValue":"AA=="}}`) + "\nx\n" + logOf(`{}`)))
	f.Fuzz(func(t *testing.T, data []byte) {
		inFile, err := intaketest.Decode(t, data, parse)
		if sent, other := intaketest.Decode(t, data, otlp.Logs.JSON); other == nil && err == nil && len(inFile) < len(sent) && otlp.Detect(data) {
			t.Errorf("a file gives %v, and a request %v", inFile, sent)
		}
		if part, carried := otlp.Cut(data); part != nil && len(part)+len(carried) < len(data) {
			t.Errorf("cutting leaves %q and %q", part, carried)
		}
	})
}
