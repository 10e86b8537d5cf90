package ingest

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/varve-db/varve/internal/budget"
	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/intake"
)

// spelled lists every time and value of some events, in an order that does not depend on which have columns.
func spelled(t *testing.T, e *column.Events) (all []string) {
	add := func(row uint32, name string, v column.Value) {
		if int(row) >= len(e.Times) {
			t.Fatalf("%q has a value in row %d of %d", name, row, len(e.Times))
		}
		all = append(all, fmt.Sprintf("%d %q %d %d %q", row, name, v.Type, v.Word, v.Bytes))
	}
	for row, at := range e.Times {
		add(uint32(row), column.TimeName, column.IntValue(at))
	}
	for _, c := range e.Columns {
		for i, row := range c.Rows {
			if add(row, c.Name, c.Values.Value(i)); i > 0 && row <= c.Rows[i-1] {
				t.Fatalf("the rows of %q are %v", c.Name, c.Rows)
			}
		}
	}
	for i, row := range e.Loose.Rows {
		add(row, string(e.Loose.Name(i)), e.Loose.Value(i))
	}
	slices.Sort(all)
	return all
}

func unpacked(data []byte) (table, key string, e *column.Events, err error) {
	var r parcelReader
	g := &gathering{columns: map[gatheredColumn]int{}}
	if table, key, err = r.open(data); err == nil {
		err = r.gather(g)
	}
	return table, key, &g.Events, err
}

func checkRoundTrip(t *testing.T, e *column.Events) {
	parcel := appendParcel(nil, "logs", "k", e)
	table, key, again, err := unpacked(parcel)
	if err != nil || table != "logs" || key != "k" || !slices.Equal(spelled(t, again), spelled(t, e)) {
		t.Fatalf("%q came back in %s as %q: %v", spelled(t, e), table, spelled(t, again), err)
	}
	rows, most := parcelSizes(e)
	for _, size := range rows {
		most += size
	}
	if len(parcel) > most+parcelHead {
		t.Fatalf("the parcel has %d bytes, and room was left for %d", len(parcel), most+parcelHead)
	}
}

// FuzzParcel reads its input as a parcel, and as events that are to make one.
func FuzzParcel(f *testing.F) {
	parser := intake.Parser{Limits: budget.DefaultLimits()}
	parse := func(text []byte) (*intake.Batch, error) {
		return parser.Parse(text, intake.Options{Format: "ndjson"}, time.Unix(1_770_000_000, 0))
	}
	text := []byte(`{"a":1,"b":{"c":"é"},"ok":true}` + "\n" + `{"a":2.5,"list":[1,{"x":null}]}` + "\nnot JSON\n" +
		`{"s":{"$ddsketch":{"scales":[{"gamma":1.02,"positive":{"1":1}}]}},"long":"` + strings.Repeat("x", 200) + `"}`)
	batch, err := parse(text)
	if err != nil {
		f.Fatal(err)
	}
	batch.Loose.Add(1, []byte("rare"), column.TextValue("loose"))
	f.Add(text)
	f.Add(appendParcel(nil, "logs", "varve-buffer:00:0+4", &batch.Events))
	f.Fuzz(func(t *testing.T, data []byte) {
		if _, _, e, err := unpacked(data); err == nil {
			checkRoundTrip(t, e)
		} else if !fault.Is(err, fault.Invalid) && fault.From(err).Code != fault.NewerFormat {
			t.Fatal(err)
		}
		if bytes.HasPrefix(data, []byte(parcelMagic)) {
			return
		} else if batch, err := parse(data); err == nil {
			defer batch.Release()
			checkRoundTrip(t, &batch.Events)
		}
	})
}
