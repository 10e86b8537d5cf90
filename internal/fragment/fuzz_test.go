package fragment

import (
	"context"
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"runtime/metrics"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/encoding"
	"github.com/varve-db/varve/internal/match"
	"github.com/varve-db/varve/internal/schema"
)

// takeApart returns a fragment's columns, and its footer as it is before compression.
func takeApart(r *Reader) (columns, footer []byte) {
	data := r.file.(Memory)
	end := len(data) - r.Summary.FooterSize
	var d encoding.Decoder
	d.Reset(data[end:])
	return data[len(magic):end], d.Blob(nil)
}

// putTogether is the reverse. It gives each piece that the footer describes the right checksum, so that damage reaches the decoders.
func putTogether(columns, footer []byte) []byte {
	file := append([]byte(magic), columns...)
	end := len(file)
	file = seal(encoding.AppendSized(append(file, byte(encoding.Raw)), footer), end)
	file = append(binary.LittleEndian.AppendUint32(file, uint32(len(file)-end)), magic...)
	f, err := parseFooter(file[end:], int64(end))
	for i := 0; err == nil && i < len(f.Columns); i++ {
		f.Columns[i].eachPiece(func(offset int64, size int) { seal(file[:int(offset)+max(size-crcSize, 0)], int(offset)) })
	}
	return file
}

// everyLayout returns small fragments that between them have each layout, filters and keys.
func everyLayout() []*Reader {
	random := rand.New(rand.NewPCG(6, 6))
	var long, rare []row
	for i := range 600 {
		fields := map[string]column.Value{
			"message": column.TextValue(fmt.Sprintf("%s %d has failed%s", []string{"worker", "request"}[i%2], i, strings.Repeat(" and again", 12))),
			"level":   column.TextValue([]string{"info", "error"}[i%50/49]), "status": column.IntValue(200 + 300*int64(i%50/49)),
		}
		if i%8 == 0 {
			fields[traceIDName] = column.TextValue(fmt.Sprintf("%032x", random.Uint64()))
		}
		long = append(long, row{int64(i), fields})
	}
	for i := range maxNames + 2 {
		rare = append(rare, row{1, map[string]column.Value{fmt.Sprint(i): column.TextValue("")}})
	}
	fresh := commit(someRows(random, 24, 0))
	keyed := must((&Writer{Key: []string{"level"}}).Encode(context.Background(), eventsOf(long[:3])))
	return slices.Concat(fresh[:1], merge(fresh, encoding.Best), merge(commit(long), encoding.Best), merge(commit(rare), encoding.Fast), openAll(keyed, 1))
}

func allocated() uint64 {
	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}

// readEveryWay reads a column as queries do, and gives check each error.
func readEveryWay(ctx context.Context, r *Reader, c *Column, patterns []*match.Pattern, check func(error)) {
	var s Scanner
	var probes []*Probe
	for i := 0; i < len(patterns) && hasTokens(c.Type) && c.Layout != Bucket; i++ {
		probe, err := s.Probe(ctx, r, c, patterns[i])
		if check(err); err == nil {
			probes = append(probes, probe)
		}
	}
	for block, n := range r.Blocks {
		_, _, err := s.Rare(ctx, r, c, block, schema.Range{Low: 500, High: 599})
		check(err)
		for _, rows := range [][]uint32{nil, {uint32(n - 1)}, column.Sequence(make([]uint32, n-n/2), n/2)} {
			s.Arena.Reset()
			sel := Selection{block, rows}
			values, err := s.Read(ctx, r, c, sel)
			if check(err); err == nil && values.Clone().N != r.Len(sel) {
				check(fmt.Errorf("%d values for %d rows", values.N, r.Len(sel)))
			}
			_, err = s.ReadField(ctx, r, c.Name, r.Field(c.Name), column.Mixed, sel)
			check(err)
			for _, probe := range probes {
				hits, err := s.Match(ctx, r, probe, sel)
				if check(err); len(hits) > 0 && int(slices.Max(hits)) >= r.Len(sel) {
					check(fmt.Errorf("a match lies outside the %d rows", r.Len(sel)))
				}
			}
		}
	}
}

// Whatever a fragment's bytes are, reading it gives values or says that it is damaged, and takes memory only for what it claims to hold.
func FuzzFragment(f *testing.F) {
	layouts := map[Layout]bool{}
	for _, r := range everyLayout() {
		columns, footer := takeApart(r)
		if _, err := Inspect(f.Context(), must(OpenFile("seed", putTogether(columns, footer)))); err != nil {
			f.Fatal(err)
		}
		for _, c := range r.Columns {
			layouts[c.Layout] = true
		}
		f.Add(columns, footer)
	}
	if len(layouts) < int(Bucket) {
		f.Fatalf("the seeds have only the layouts %v", layouts)
	}
	patterns := []*match.Pattern{must(match.Search([]byte("failed"))), must(match.Search([]byte("worker 18"))), match.Equal([]byte("error"))}
	f.Fuzz(func(t *testing.T, columns, footer []byte) {
		check := func(err error) {
			if err != nil && DamageIn(err) == nil {
				t.Fatalf("got %v, which is not damage", err)
			}
		}
		before := allocated()
		r, err := OpenFile("fuzzed", putTogether(columns, footer))
		// A few bytes may rightly stand for many rows, all alike.
		if check(err); err == nil && r.Summary.Rows <= 2000 && !slices.ContainsFunc(r.Columns, func(c Column) bool { return c.RawSize > 1<<20 }) {
			_, err = Inspect(t.Context(), r)
			check(err)
			_, err = new(Scanner).Events(t.Context(), r)
			check(err)
			for i := range r.Columns {
				readEveryWay(t.Context(), r, &r.Columns[i], patterns, check)
			}
		}
		if took := allocated() - before; took > 256<<20 {
			t.Fatalf("reading took %d bytes", took)
		}
	})
}

// rowsOf makes a row of each line, and a field of each part between tabs. In each copy of the lines, # stands for another number.
func rowsOf(text string, copies int) (rows []row) {
	for number := range copies {
		for line := range strings.SplitSeq(strings.ReplaceAll(text, "#", strconv.Itoa(number*7919)), "\n") {
			fields := map[string]column.Value{}
			for i, part := range strings.Split(line, "\t") {
				name := []string{"message", "service", traceIDName, "rare" + strconv.Itoa(i)}[min(i, 3)]
				if n, err := strconv.ParseInt(part, 10, 64); err == nil {
					fields[name] = column.IntValue(n)
				} else if f, err := strconv.ParseFloat(part, 64); err == nil {
					fields[name+".float"] = column.FloatValue(f) // apart, since integers would join them
				} else if part != "-" {
					fields[name] = column.TextValue(strings.ReplaceAll(part, "\r", "\n"))
				}
			}
			rows = append(rows, row{int64(len(line)-number) << (len(fields) * 9 % 64), fields})
		}
	}
	return rows
}

// Any events come back as they were written, fresh and compacted, and a search finds in them what it does in their texts.
func FuzzRoundTrip(f *testing.F) {
	f.Add("a\tb\t0123456789abcdef\t1\n-\t2.5\n\t\t-\t-0.0\tNaN\n7\t9223372036854775807", "a", uint8(0))
	f.Add("request # from 10.0.#.1 has failed, id 0x#f"+strings.Repeat(", é数 and so on", 20)+"\tcart\tdead#beef\nno\rvariables\tweb", "from 10", uint8(255))
	f.Add("#\t#.25\t#a#\nuser# failed\tu#", "user*", uint8(40))
	f.Fuzz(func(t *testing.T, text, query string, more uint8) {
		if len(text) > 1000 || strings.Count(text, "\n") > 20 {
			return
		}
		copies := 1 + int(more%16)
		if more == math.MaxUint8 { // enough text for templates and filters, which is slow
			copies = 256
		}
		rows := rowsOf(strings.ToValidUTF8(text, "?"), copies)
		for _, r := range rows {
			r.fields[column.VersionName] = column.IntValue(1)
		}
		events := eventsOf(rows)
		events.Columns = slices.DeleteFunc(events.Columns, func(c column.Sparse) bool { return c.Name == column.VersionName })
		fresh := openAll(must(new(Writer).Encode(t.Context(), events)), 1)
		pattern, err := match.Search([]byte(query))
		for _, readers := range [][]*Reader{fresh, merge(fresh, encoding.Best)} {
			checkHolds(t, readers, rows)
			for _, name := range []string{"message", traceIDName} {
				if err == nil {
					checkMatches(t, readers, name, pattern, rows)
				}
			}
		}
	})
}

func checkMatches(t *testing.T, readers []*Reader, name string, pattern *match.Pattern, rows []row) {
	got, want := 0, 0
	for _, r := range rows {
		value := r.fields[name]
		want += int(column.Bit(value.Type == column.Text && pattern.Match(value.Bytes)))
	}
	var s Scanner
	for _, r := range readers {
		columns := withName(r.Named(), name)
		at := slices.IndexFunc(columns, func(c Column) bool { return c.Type == column.Text })
		if at < 0 {
			continue
		}
		probe := must(s.Probe(t.Context(), r, &columns[at], pattern))
		for block := range r.Blocks {
			hits := len(must(s.Match(t.Context(), r, probe, Selection{Block: block})))
			if n, known := probe.Count(block); known && n != hits {
				t.Errorf("%d rows of %s match, and its tally says %d", hits, name, n)
			}
			got += hits
		}
	}
	if got != want {
		t.Errorf("%d rows of %s match, want %d", got, name, want)
	}
}
