package parquetjson_test

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress"
	"github.com/parquet-go/parquet-go/deprecated"

	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/intake/parquetjson"
)

func read(data []byte) (string, error) {
	r, err := parquetjson.Open(bytes.NewReader(data), int64(len(data)), parquetjson.Limits{Memory: 4 << 20, Unpacked: 16 << 20})
	if err != nil {
		return "", err
	}
	text, err := io.ReadAll(io.LimitReader(r, 4<<20))
	return string(text), err
}

func write[T any](t testing.TB, rows []T, options ...parquet.WriterOption) []byte {
	var file bytes.Buffer
	if err := parquet.Write(&file, rows, options...); err != nil {
		t.Fatal(err)
	}
	return file.Bytes()
}

type item struct {
	Name  *string `parquet:"name" json:"name"`
	Sizes []int32 `parquet:"sizes" json:"sizes"`
}

type order struct {
	ID     int64            `parquet:"id,delta" json:"id"`
	City   string           `parquet:"city,dict" json:"city"`
	Path   string           `parquet:"path,delta" json:"path"`
	Note   string           `parquet:"note,plain" json:"note"`
	Price  float64          `parquet:"price,split" json:"price"`
	Paid   bool             `parquet:"paid" json:"paid"`
	Best   *item            `parquet:"best" json:"best,omitempty"`
	Items  []item           `parquet:"items,list" json:"items"`
	Labels map[string]int64 `parquet:"labels" json:"labels"`
}

// orders returns some rows, and the lines that encoding/json makes of them.
func orders(n int) (rows []order, lines string) {
	var text strings.Builder
	for i := range n {
		row := order{
			ID: int64(i*i - 50), City: []string{"Oslo", "Köln"}[i%2], Path: fmt.Sprint("/a/b/", i), Note: strings.Repeat("\"\n", i%3),
			Price: float64(i) + 0.5, Paid: i%3 == 0, Items: []item{}, Labels: map[string]int64{},
		}
		for j := range i % 4 {
			row.Items = append(row.Items, item{[]*string{nil, new("tea")}[(i+j)%2], slices.Repeat([]int32{int32(i)}, j)})
			row.Best, row.Labels["k"] = &row.Items[j], int64(j)
		}
		_ = json.NewEncoder(&text).Encode(row)
		rows = append(rows, row)
	}
	return rows, text.String()
}

func TestEveryLayoutGivesTheSameRows(t *testing.T) {
	rows, want := orders(700)
	for _, codec := range []compress.Codec{&parquet.Uncompressed, &parquet.Snappy, &parquet.Gzip, &parquet.Zstd, &parquet.Brotli, &parquet.Lz4Raw} {
		for version := 1; version <= 2; version++ {
			got, err := read(write(t, rows, parquet.Compression(codec), parquet.DataPageVersion(version), parquet.PageBufferSize(2048), parquet.MaxRowsPerRowGroup(400)))
			if err != nil || got != want {
				t.Errorf("%v, pages of version %d: %v\ngot  %.600s\nwant %.600s", codec, version, err, got, want)
			}
		}
	}
}

func TestTypes(t *testing.T) {
	instant := time.Date(1969, 12, 31, 23, 59, 58, 123456789, time.UTC)
	for _, c := range []struct {
		node  parquet.Node
		value any
		want  string
	}{
		{parquet.Timestamp(parquet.Millisecond), instant.UnixMilli(), `"1969-12-31T23:59:58.123Z"`},
		{parquet.Timestamp(parquet.Nanosecond), instant.UnixNano(), `"1969-12-31T23:59:58.123456789Z"`},
		{parquet.TimestampAdjusted(parquet.Microsecond, false), instant.UnixMicro(), `"1969-12-31T23:59:58.123456"`},
		{parquet.Leaf(parquet.Int96Type), deprecated.Int96{1, 0, 2461042}, `"2026-01-01T00:00:00.000000001Z"`},
		{parquet.Date(), int32(-1), `"1969-12-31"`},
		{parquet.Time(parquet.Millisecond), int32(3_600_500), `"01:00:00.5"`},
		{parquet.Decimal(3, 9, parquet.Int32Type), int32(-5), `-0.005`},
		{parquet.Decimal(2, 18, parquet.Int64Type), int64(12345678901234568), `"123456789012345.68"`},
		{parquet.Decimal(1, 30, parquet.ByteArrayType), []byte{0xff, 0, 0, 0, 0, 0, 0, 0, 0}, `-1844674407370955161.6`},
		{parquet.Uint(32), int32(-1), `4294967295`},
		{parquet.Uint(64), int64(-1), `18446744073709551615`},
		{parquet.UUID(), [16]byte{0: 0xab, 15: 1}, `"ab000000-0000-0000-0000-000000000001"`},
		{parquet.Leaf(parquet.FloatType), float32(1.1), `1.1`},
		{parquet.Leaf(parquet.DoubleType), float64(3), `3.0`},
		{parquet.JSON(), "{\n\"a\": [1, 2]}", `{"a":[1,2]}`},
		{parquet.JSON(), `1},{"b":2`, `"1},{\"b\":2"`},
		{parquet.Leaf(parquet.ByteArrayType), []byte("text"), `"text"`},
		{parquet.Leaf(parquet.ByteArrayType), []byte{0xff, 0}, `"\\xff00"`},
	} {
		var file bytes.Buffer
		w := parquet.NewWriter(&file, parquet.NewSchema("t", parquet.Group{"v": c.node}))
		if _, err := w.WriteRows([]parquet.Row{{parquet.ValueOf(c.value).Level(0, 0, 0)}}); err != nil || w.Close() != nil {
			t.Fatal(err)
		}
		if got, err := read(file.Bytes()); err != nil || got != `{"v":`+c.want+"}\n" {
			t.Errorf("%v as %v is %s (%v), want %s", c.value, c.node.Type(), got, err, c.want)
		}
	}
}

func withFooter(footer []byte) []byte {
	return append(binary.LittleEndian.AppendUint32(append([]byte("PAR1"), footer...), uint32(len(footer))), "PAR1"...)
}

func TestRefusals(t *testing.T) {
	type text struct {
		S string `parquet:"s,plain"`
	}
	type texts struct {
		S []string `parquet:"s,dict"`
	}
	rows, _ := orders(5)
	whole := write(t, rows)
	flipped := bytes.Replace(whole, []byte("Oslo"), []byte("Osla"), 1)
	for _, c := range []struct {
		data []byte
		want string
	}{
		{whole[:len(whole)-1], "cut short"},
		{[]byte("PAR1\x15"), "cut short"},
		{flipped, `column "city" near row 1: a page fails its checksum`},
		{[]byte("PARE\x15\x00\x00\x00\x00PARE"), "encrypted"},
		{[]byte("PAR1\xff\xff\xff\x7fPAR1"), "longer than the file"},
		{withFooter(bytes.Repeat([]byte{0xfc}, 3<<20)), "not laid out"},   // structures within structures
		{withFooter([]byte("\x29\xfc\xff\xff\xff\x7f")), "in its footer"}, // a long list with nothing in it
		{write(t, []text{{strings.Repeat("x", 5<<20)}}, parquet.Compression(&parquet.Zstd), parquet.SkipPageBounds("s"), parquet.SkipPageStatistics("s")), "more than 4 MiB of memory"},
		{write(t, []texts{{slices.Repeat([]string{strings.Repeat("x", 1024)}, 2048)}}), "row 1 of the Parquet file is larger"},
	} {
		if _, err := read(c.data); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %s", err, c.want)
		}
	}
}

func TestTheLimitOnNesting(t *testing.T) {
	for _, depth := range []int{250, 251} {
		node := parquet.Int(64)
		for range depth {
			node = parquet.Group{"a": parquet.Optional(node)}
		}
		var file bytes.Buffer
		w := parquet.NewWriter(&file, parquet.NewSchema("t", node))
		if _, err := w.WriteRows([]parquet.Row{{parquet.Int64Value(7).Level(0, depth, 0)}}); err != nil || w.Close() != nil {
			t.Fatal(err)
		}
		got, err := read(file.Bytes())
		whole := err == nil && got == strings.Repeat(`{"a":`, depth)+"7"+strings.Repeat("}", depth)+"\n"
		if depth == 250 && !whole || depth > 250 && (err == nil || !strings.Contains(err.Error(), "more than 250 levels")) {
			t.Errorf("%d levels give %.40s (%v)", depth, got, err)
		}
	}
}

// checkSafe reads any data, which must give lines of JSON or a refusal.
func checkSafe(t *testing.T, data []byte) {
	text, err := read(data)
	if fault.Is(err, fault.Internal) || err != nil && strings.Contains(err.Error(), "runtime error") {
		t.Fatal(err)
	}
	for line := range strings.Lines(text) {
		if strings.HasSuffix(line, "\n") && !json.Valid([]byte(line)) {
			t.Fatalf("%q is not JSON", line)
		}
	}
}

// withoutChecksums returns a file whose damage reaches the decoders: each page's checksum is made 0, which is to have none.
func withoutChecksums(t testing.TB, version int) []byte {
	rows, want := orders(12)
	data := write(t, rows, parquet.DataPageVersion(version), parquet.DataPageStatistics(false))
	for at := 0; at < len(data); at++ {
		// A header starts with four numbers, each after the byte 0x15.
		end, fields := at, 0
		for last := 0; fields < 4 && end < len(data) && data[end] == 0x15; fields++ {
			_, size := binary.Uvarint(data[end+1:])
			if last, end = end+1, end+1+max(size, 0); fields == 3 && size >= 4 {
				copy(data[last:end], append(bytes.Repeat([]byte{0x80}, size-1), 0))
			}
		}
	}
	if got, err := read(data); got != want {
		t.Fatal(err)
	}
	return data
}

func TestDamageTakesLittleMemory(t *testing.T) {
	var before, after runtime.MemStats
	step := map[bool]int{false: 1, true: 11}[testing.Short()]
	for version := 1; version <= 2; version++ {
		data := withoutChecksums(t, version)
		for at := 0; at < len(data); at += step {
			damaged := slices.Clone(data)
			copy(damaged[at:], []string{"\xfe\xff\xff\xff\x07", "\x00", "\x7f"}[at%3])
			runtime.ReadMemStats(&before)
			checkSafe(t, damaged)
			if runtime.ReadMemStats(&after); after.TotalAlloc-before.TotalAlloc > 64<<20 {
				t.Fatalf("damage at byte %d took %d bytes", at, after.TotalAlloc-before.TotalAlloc)
			}
		}
	}
}

func FuzzRead(f *testing.F) {
	rows, _ := orders(3)
	f.Add(withoutChecksums(f, 1))
	f.Add(withoutChecksums(f, 2))
	f.Add(write(f, rows, parquet.Compression(&parquet.Snappy)))
	f.Fuzz(checkSafe)
}
