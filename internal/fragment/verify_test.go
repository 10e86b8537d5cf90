package fragment_test

import (
	"fmt"
	"testing"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fragment"
)

func TestVerifyChecksEveryByte(t *testing.T) {
	rows := column.Sequence(make([]uint32, 100), 0)
	ids, kinds := column.New(column.Text), column.New(column.Text)
	events := &column.Events{Columns: []column.Sparse{{Name: "kind", Rows: rows, Values: kinds}, {Name: "trace_id", Rows: rows, Values: ids}}}
	for i := range uint64(100) {
		events.Times = append(events.Times, 1)
		ids.Append(column.TextValue(fmt.Sprintf("%032x", (i+1)*0x9e3779b97f4a7c15)))
		kinds.Append(column.TextValue(fmt.Sprint("kind ", i%3)))
	}
	written, err := new(fragment.Writer).Encode(t.Context(), events)
	if err != nil {
		t.Fatal(err)
	}
	data, summary := written[0].Data, written[0].Committed(3)
	r, _ := fragment.OpenFile("f", data)
	if reports, err := fragment.Inspect(t.Context(), r); err != nil || reports[0].DictionarySize == 0 || reports[2].FilterSize == 0 {
		t.Fatalf("it lacks a dictionary or a filter: %+v, %v", reports, err)
	}
	if err := fragment.Verify(t.Context(), "f", &summary, data); err != nil {
		t.Fatal(err)
	}
	for i := range data {
		data[i] ^= 0x10
		if err := fragment.Verify(t.Context(), "f", &summary, data); fragment.DamageIn(err) == nil {
			t.Errorf("a change to the byte %d gave %v", i, err)
		}
		data[i] ^= 0x10
	}
}
