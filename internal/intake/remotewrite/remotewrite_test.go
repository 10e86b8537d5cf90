package remotewrite_test

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/varve-db/varve/internal/intake/intaketest"
	"github.com/varve-db/varve/internal/intake/remotewrite"
)

func message(number protowire.Number, parts ...[]byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(nil, number, protowire.BytesType), slices.Concat(parts...))
}

func text(number protowire.Number, text string) []byte { return message(number, []byte(text)) }

func varint(number protowire.Number, n int64) []byte {
	return protowire.AppendVarint(protowire.AppendTag(nil, number, protowire.VarintType), uint64(n))
}

func zigzag(number protowire.Number, values ...int64) (fields []byte) {
	for _, n := range values {
		fields = binary.AppendVarint(protowire.AppendTag(fields, number, protowire.VarintType), n)
	}
	return fields
}

func double(number protowire.Number, values ...float64) (fields []byte) {
	for _, f := range values {
		fields = protowire.AppendFixed64(protowire.AppendTag(fields, number, protowire.Fixed64Type), math.Float64bits(f))
	}
	return fields
}

func label(name, value string) []byte { return message(1, text(1, name), text(2, value)) }

func span(number protowire.Number, offset, length int64) []byte {
	return message(number, zigzag(1, offset), varint(2, length))
}

var (
	stale   = math.Float64frombits(0x7ff0000000000002)
	samples = slices.Concat(message(2, double(1, 1.5), varint(2, 1000)), message(2, double(1, math.NaN())), message(2, double(1, stale)))
	// The buckets are (0.5, 1] with 2, (1, 2] with 1, (8, 16] with 4, and [-2, -1) with 1.
	native = slices.Concat(varint(1, 9), double(3, 50), varint(6, 1), span(11, 0, 2), span(11, 2, 1), zigzag(12, 2, -1, 3), span(8, 1, 1), zigzag(9, 1))

	version1 = slices.Concat(
		message(1, label("__name__", "a_total"), label("empty", ""), label("job", "j"), label("type", "t"), samples,
			message(3, label("trace_id", "ab"), label("job", "j"), double(2, 3), varint(3, 1000)), message(4, native)),
		message(3, varint(1, 1), text(2, "a"), text(4, "Help."), text(5, "s")))
	version2 = slices.Concat(
		message(5, message(1, []byte{5, 6, 1, 2, 3, 4}), samples, message(4, message(1, []byte{9, 10, 3, 4}), double(2, 3), varint(3, 1000)),
			message(3, native), message(5, varint(1, 1), varint(3, 7), varint(4, 8))),
		text(4, ""), text(4, "__name__"), text(4, "a_total"), text(4, "job"), text(4, "j"), text(4, "type"), text(4, "t"),
		text(4, "Help."), text(4, "s"), text(4, "trace_id"), text(4, "ab"))
)

func decode(t testing.TB, version int, data []byte) ([]intaketest.Event, remotewrite.Request, error) {
	r := remotewrite.Request{Version: version}
	events, err := intaketest.Decode(t, data, r.Decode)
	return events, r, err
}

func TestBothVersionsGiveTheSameEvents(t *testing.T) {
	events, counts, err := decode(t, 1, version1)
	others, _, other := decode(t, 2, version2)
	if err != nil || other != nil || fmt.Sprint(events) != fmt.Sprint(others) || counts != (remotewrite.Request{Version: 1, Samples: 3, Histograms: 1, Exemplars: 1}) {
		t.Fatalf("%v\n%v, %v\n%v, %v", counts, events, err, others, other)
	}
	for i, want := range []intaketest.Event{
		{"name": `"a_total"`, "value": "1.5", "type": `"counter"`, "temporality": `"cumulative"`, "unit": `"s"`, "job": `"j"`, "attributes.type": `"t"`, "empty": ""},
		{"value": `"NaN"`, "stale": "false", "series_id": events[0]["series_id"]},
		{"value": "", "stale": "true"},
		{"value": "", "exemplars": `[{"timestamp":"1970-01-01T00:00:01Z","value":3,"trace_id":"ab","attributes":{"job":"j"}}]`},
		{"type": `"histogram"`, "count": "9", "sum": "50"},
	} {
		for name, value := range want {
			if events[i][name] != value {
				t.Errorf("event %d has %s = %s, want %s", i, name, events[i][name], value)
			}
		}
	}
	if want := `"zeros":1,"scales":[{"gamma":2,"positive":{"-1":2,"0":1,"3":4},"negative":{"0":1}}]`; !strings.Contains(events[4]["sketch"], want) {
		t.Errorf("the sketch is %s", events[4]["sketch"])
	}
}

func TestHistograms(t *testing.T) {
	for _, c := range []struct {
		histogram   [][]byte
		field, want string // or no field, if it is dropped
	}{
		{[][]byte{zigzag(4, -53), double(16, 0.1, 0.5), span(11, 0, 1), span(11, 1, 1), double(13, 1.5, 2)}, "buckets", `{"0.1":1.5,"0.5":1.5,"+Inf":3.5}`},
		{[][]byte{span(11, 1, 1), span(11, 1023, 1), zigzag(12, 1, 0)}, "buckets", `{"0":0,"2":1,"+Inf":2}`},
		{[][]byte{double(3, stale)}, "stale", "true"},
		{[][]byte{varint(14, 3)}, "type", `"gaugehistogram"`},
		{[][]byte{varint(17, 2)}, "start_time_unix_nano", "2000000"},
		{histogram: [][]byte{span(11, 0, 2), zigzag(12, 1)}},
		{histogram: [][]byte{span(11, 0, 1), zigzag(12, -1)}},
		{histogram: [][]byte{zigzag(4, -53), span(11, 1, 1), zigzag(12, 1)}},
		{histogram: [][]byte{zigzag(4, 99)}},
		{histogram: [][]byte{varint(15, 1700000000000000)}},
	} {
		events, _, err := decode(t, 1, message(1, label("__name__", "h"), message(4, c.histogram...)))
		if err != nil || len(events) != min(len(c.field), 1) || c.field != "" && events[0][c.field] != c.want {
			t.Errorf("%x gives %v, %v; want %s in %s", c.histogram, events, err, c.want, c.field)
		}
	}
}

func TestRefusals(t *testing.T) {
	for _, c := range []struct {
		version int
		data    []byte
		want    string
	}{
		{1, version2, "other version"}, {2, version1, "other version"}, {1, version1[:30], "cut short"},
		{2, message(5, message(1, []byte{1, 2})), "symbol 1"}, {2, message(5, message(1, []byte{0})), "no value"},
		{2, slices.Concat(text(4, strings.Repeat("x", 1<<20)), slices.Repeat(message(5, message(5, varint(3, 0))), 600)), "written out"},
	} {
		if _, _, err := decode(t, c.version, c.data); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(uint8(0), version1)
	f.Add(uint8(1), version2)
	f.Fuzz(func(t *testing.T, version uint8, data []byte) {
		events, counts, err := decode(t, 1+int(version%2), data)
		if err == nil && len(events) != counts.Samples+counts.Histograms+counts.Exemplars {
			t.Errorf("%d events were counted as %v", len(events), counts)
		}
		for _, e := range events {
			if e["name"] == "" || e["stale"] == "true" && e["value"]+e["count"] != "" {
				t.Errorf("a sample is %v", e)
			}
		}
	})
}
