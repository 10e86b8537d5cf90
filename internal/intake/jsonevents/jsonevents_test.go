package jsonevents_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"reflect"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/varve-db/varve/internal/budget"
	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/intake/event"
	"github.com/varve-db/varve/internal/intake/jsonevents"
)

// fields is an event as flat names, and values as encoding/json reads them.
type fields map[string]any

func parse(b *event.Builder, text []byte) (events []fields, malformed int, err error) {
	b.Reset()
	b.Limits, b.LineOf = budget.DefaultLimits(), func(int) int { return 1 }
	if err := jsonevents.Parse(text, b); err != nil {
		return nil, 0, err
	}
	batch, err := b.Finish(event.TimeRules{})
	if err != nil {
		return nil, 0, err
	}
	for range batch.Times {
		events = append(events, fields{})
	}
	for _, c := range batch.Columns {
		for i, row := range c.Rows {
			events[row][c.Name] = decode(c.Values.Value(i).AppendJSON(nil))
		}
	}
	for i, row := range batch.Loose.Rows {
		events[row][string(batch.Loose.Name(i))] = decode(batch.Loose.Value(i).AppendJSON(nil))
	}
	return events, batch.Malformed, nil
}

func decode(text []byte) (value any) {
	if err := json.Unmarshal(text, &value); err != nil {
		return string(text) // a number beyond any float
	}
	return value
}

func (f fields) flatten(prefix string, object map[string]any) fields {
	for name, value := range object {
		if inner, ok := value.(map[string]any); ok && len(inner) > 0 {
			f.flatten(prefix+name+".", inner)
		} else if value != nil {
			f[prefix+name] = value
		}
	}
	return f
}

// A generator writes objects in which no name is given twice or has a meaning of its own.
type generator struct {
	*rand.Rand
	names int
}

func (g generator) pick(among ...string) string { return among[g.IntN(len(among))] }

func (g generator) space() string { return g.pick("", "", "", "", "", " ", "\t", " \r\n ") }

func (g generator) object(depth int) string {
	var members []string
	for n, name := g.IntN(6), g.IntN(g.names); n > 0; n-- {
		name += 1 + g.IntN(2)
		key := `"` + g.pick("k", "k", "k", `\u006b`, `é\"`) + strconv.Itoa(name) + `"`
		members = append(members, g.space()+key+g.space()+":"+g.space()+g.value(depth)+g.space())
	}
	if g.IntN(4) == 0 {
		g.Shuffle(len(members), func(i, j int) { members[i], members[j] = members[j], members[i] })
	}
	return "{" + g.space() + strings.Join(members, ",") + "}"
}

func (g generator) value(depth int) string {
	switch kind := g.IntN(8); {
	case kind < 2 && depth < 4:
		return g.object(depth + 1)
	case kind == 2 && depth < 4:
		return "[" + g.space() + g.pick("", g.value(depth+1), g.value(depth+1)+g.space()+","+g.value(depth+1)) + "]"
	case kind == 3:
		return g.pick("true", "false", "null", "0", "-0.0", "1E+2", "5e-324", "18446744073709551616")
	case kind == 4:
		return strconv.FormatInt(int64(g.Uint64())>>g.IntN(64), 10)
	case kind == 5:
		return strconv.FormatFloat(g.NormFloat64()*1000, g.pick("f", "e")[0], g.IntN(20)-1, 64)
	}
	var text strings.Builder
	for range g.IntN(8) {
		text.WriteString(g.pick("a", "a longer run", " ", "!#", "]}", "é", "数", "\x7f", `\"`, `\\`, `\/`, `\b\f\n\r\t`, `\u0000`, `\ud83d\ude00`, `\ud83d`, `\ude00`))
	}
	return `"` + text.String() + `"`
}

func TestAgreesWithEncodingJSON(t *testing.T) {
	b := new(event.Builder) // shared, so that the guesses of one batch meet the next
	for seed := range uint64(24) {
		g := generator{rand.New(rand.NewPCG(seed, 0)), []int{1, 3, 20, 5000}[seed%4]}
		objects := make([]string, 50+g.names/5)
		for i := range objects {
			objects[i] = g.object(1)
		}
		text := strings.Join(objects, "\n")
		if seed%3 == 0 {
			text = "[" + strings.Join(objects, ",") + "]"
		}
		events, malformed, err := parse(b, []byte(text))
		if err != nil || malformed > 0 || len(events) != len(objects) {
			t.Fatalf("seed %d: %d events of %d, %d malformed, error %v", seed, len(events), len(objects), malformed, err)
		}
		for i, object := range objects {
			if want := (fields{}).flatten("", decode([]byte(object)).(map[string]any)); !reflect.DeepEqual(events[i], want) {
				t.Fatalf("seed %d: %s\ngot  %v\nwant %v", seed, object, events[i], want)
			}
		}
	}
}

func TestRulesHoldForNamesWithoutColumns(t *testing.T) {
	var text bytes.Buffer
	for i := range 3000 {
		fmt.Fprintf(&text, "{\"k%d\":1}\n", i)
	}
	text.WriteString(`{"a":1,"k0":2,"a":3,"_event":4,"_weight":"w","o":{"p":{}}}` + "\n" + `{"b":1,`)
	events, _, err := parse(new(event.Builder), text.Bytes())
	want := []fields{
		{"a": []any{1.0, 3.0}, "k0": 2.0, "_" + column.EventName: 4.0, "_" + column.WeightName: "w", "o.p": map[string]any{}},
		{"message": `{"b":1,`, "_error": "invalid JSON: the line ends inside a value"},
	}
	if err != nil || !reflect.DeepEqual(events[3000:], want) {
		t.Errorf("got %v (%v), want %v", events[3000:], err, want)
	}
}

// FuzzParse checks that a line is read as one sound event only if it is a JSON object, and always if it is one.
func FuzzParse(f *testing.F) {
	for _, seed := range []string{`{"a":{"b":[1,{"c":"\u00e9"}]},"a":-1.5e3}`, `{"a":01}`, `{"a":1,}`, `{"a":"\x"}`, `[{"a":1},2]`, `{"ts":"1/13/26"}`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		if !utf8.Valid(text) {
			return
		}
		events, malformed, err := parse(new(event.Builder), text)
		if err != nil || !bytes.HasPrefix(text, []byte("{")) || bytes.ContainsRune(text, '\n') {
			return
		}
		sound := len(events) == 1 && malformed == 0
		if json.Valid(text) && !sound || sound && !json.Valid(bytes.TrimRight(text, " \t\r,")) {
			t.Errorf("%q gave %v", text, events)
		}
	})
}
