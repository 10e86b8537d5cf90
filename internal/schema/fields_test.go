package schema

import (
	"fmt"
	"reflect"
	"testing"

	"github.com/varve-db/varve/internal/column"
)

// sighting has one value under each name.
func sighting(value column.Value, names ...string) *Sighting {
	var events column.Events
	for _, name := range names {
		events.Loose.Add(0, []byte(name), value)
	}
	return Observe(&events)
}

func junk(prefix string, n int) (names []string) {
	for i := range n {
		names = append(names, fmt.Sprint(prefix, i))
	}
	return names
}

func TestTypesOnlyWiden(t *testing.T) {
	f := new(Fields)
	for i, step := range []struct {
		value column.Value
		want  column.Type
	}{{column.IntValue(1), column.Int}, {column.FloatValue(0.5), column.Float}, {column.IntValue(1), column.Float}, {column.TextValue("x"), column.Mixed}} {
		if f = f.With(sighting(step.value, "a"), uint64(i)); f.Find("a").Type() != step.want {
			t.Errorf("after %v: got %v, want %v", step.value.Type, f.Find("a").Type(), step.want)
		}
	}
}

func TestSteadyWritesSeldomChangeTheList(t *testing.T) {
	f, changes := new(Fields), 0
	for seed := range uint64(10_000) {
		after := f.With(sighting(column.IntValue(1), "a"), seed)
		f, changes = after, changes+int(column.Bit(after != f))
	}
	if changes > 25 {
		t.Errorf("10,000 commits made %d changes", changes)
	}
}

func TestCommonFieldsDisplaceRareOnes(t *testing.T) {
	f := new(Fields).With(sighting(column.TextValue("x"), "displaced"), 0)
	f = f.With(sighting(column.IntValue(1), junk("a", 3*MaxFields)...), 1)
	if len(f.List) != MaxFields || !f.Overflowed() || f.Find("displaced") != nil {
		t.Fatalf("%d fields are listed", len(f.List))
	}
	for seed := range uint64(50) { // one row at a time
		f = f.With(sighting(column.IntValue(1), "late"), 2+seed)
	}
	f = f.With(sighting(column.IntValue(1), append(junk("b", 3*MaxFields), "displaced")...), 99)
	if f.Find("late") == nil || f.Find("late").Type() != column.Int {
		t.Errorf("the common field is %+v", f.Find("late"))
	}
	if again := f.Find("displaced"); again == nil || again.Type() != column.Mixed {
		t.Errorf("a field that held text before it was displaced is now %+v", again)
	}
	if decoded, err := DecodeFields(f.Encode()); err != nil || !reflect.DeepEqual(decoded, f) {
		t.Errorf("the list did not come back from its stored form: %v", err)
	}
	if _, err := DecodeFields([]byte{fieldsFormat + 1, 0, 0}); err == nil {
		t.Error("a newer format was read")
	}
}
