package parquetfile_test

import (
	"bytes"
	"io"
	"strings"
	"testing"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/intake/parquetjson"
	"github.com/varve-db/varve/internal/parquetfile"
)

func readBack(t *testing.T, file []byte) string {
	t.Helper()
	r, err := parquetjson.Open(bytes.NewReader(file), int64(len(file)), parquetjson.Limits{Memory: 1 << 30})
	if err != nil {
		t.Fatal(err)
	}
	text, err := io.ReadAll(r)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func numeric(digits string) column.Value {
	return column.Value{Type: column.Numeric, Bytes: []byte(digits)}
}

func interval(nanos int64) column.Value {
	return column.Value{Type: column.Interval, Bytes: column.Span{Days: 1, Nanos: nanos}.Append(nil)}
}

func TestValuesComeBack(t *testing.T) {
	null := column.Value{}
	for want, v := range map[string]*column.Vector{
		`true null`:                          column.Of(column.Bool, column.BoolValue(true), null),
		`"" "é"`:                             column.Of(column.Text, column.TextValue(""), column.TextValue("é")),
		`"7" "x"`:                            column.Of(column.Mixed, column.IntValue(7), column.TextValue("x")),
		`"1970-01-01T00:00:00.000000001Z"`:   column.Of(column.Time, column.Value{Type: column.Time, Word: 1}),
		`-0.50 0.00 18446744073709551616.25`: column.Of(column.Numeric, numeric("-0.5"), numeric("0"), numeric("18446744073709551616.25")),
		`"1` + strings.Repeat("0", 38) + `"`: column.Of(column.Numeric, numeric("1"+strings.Repeat("0", 38))),
		`"1 day 00:00:00.001"`:               column.Of(column.Interval, interval(1e6)),
		`"1 day -00:00:01"`:                  column.Of(column.Interval, interval(-1e9)),
		`[1,null] [] null`:                   column.Of(column.Int.Array(), column.ArrayOf(column.Int, column.IntValue(1), null), column.ArrayOf(column.Int), null),
		``:                                   column.New(column.Numeric),
	} {
		var file bytes.Buffer
		w := parquetfile.NewWriter(&file, []column.Heading{{Name: "v", Type: v.Type}})
		if err := w.Write(&column.Batch{N: v.N, Vectors: []*column.Vector{v}}); err != nil || w.Close() != nil {
			t.Fatal(err)
		}
		if got := strings.TrimSpace(strings.NewReplacer(`{"v":`, "", "}\n", " ").Replace(readBack(t, file.Bytes()))); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func constant(n int, values ...column.Value) *column.Batch {
	batch := &column.Batch{N: n}
	for _, value := range values {
		batch.Vectors = append(batch.Vectors, &column.Vector{Type: value.Type, N: n, Dict: column.Of(value.Type, value)})
	}
	return batch
}

func TestRowsGoOutBeforeTheEnd(t *testing.T) {
	var file bytes.Buffer
	w := parquetfile.NewWriter(&file, []column.Heading{{Name: "n", Type: column.Int}})
	const rows = 600_000
	v := column.New(column.Int)
	for i := range int64(rows) {
		v.AppendWord(i * i * i)
	}
	if err := w.Write(&column.Batch{N: rows, Vectors: []*column.Vector{v}}); err != nil || file.Len() < rows {
		t.Fatalf("%d bytes before the end: %v", file.Len(), err)
	}
	if err := w.Close(); err != nil || strings.Count(readBack(t, file.Bytes()), "\n") != rows {
		t.Errorf("the rows did not come back: %v", err)
	}
}

func TestColumnsKeepTheirOrderAndGetDistinctNames(t *testing.T) {
	var file bytes.Buffer
	var headings []column.Heading
	for _, name := range []string{"z", "n", "N", "n_2"} {
		headings = append(headings, column.Heading{Name: name, Type: column.Int})
	}
	w := parquetfile.NewWriter(&file, headings)
	if err := w.Write(constant(1, column.IntValue(1), column.IntValue(2), column.IntValue(3), column.IntValue(4))); err != nil || w.Close() != nil {
		t.Fatal(err)
	}
	if got := readBack(t, file.Bytes()); got != `{"z":1,"n":2,"N_3":3,"n_2":4}`+"\n" {
		t.Errorf("got %s", got)
	}
}

func TestALateDecimalIsNeverRounded(t *testing.T) {
	for first, fits := range map[string]bool{"1.50": false, "1.5": true} {
		w := parquetfile.NewWriter(io.Discard, []column.Heading{{Name: "v", Type: column.Numeric}})
		if err := w.Write(constant(1, numeric(first))); err != nil || w.Write(constant(140_000, numeric("2.25"))) != nil {
			t.Fatal(err)
		}
		if err := w.Write(constant(1, numeric("0.125"))); (err == nil) != fits || !fits && !strings.Contains(err.Error(), "0.125\" does not fit Parquet's DECIMAL(38,2)") {
			t.Errorf("after %s: %v", first, err)
		}
	}
}
