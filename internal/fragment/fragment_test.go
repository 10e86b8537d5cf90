package fragment

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/encoding"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/match"
	"github.com/varve-db/varve/internal/schema"
)

// A row is the reference: its time, and its fields.
type row struct {
	time   int64
	fields map[string]column.Value
}

func (r row) String() string {
	parts := []string{fmt.Sprintf("%s=%d", column.TimeName, r.time)}
	for name, value := range r.fields {
		parts = append(parts, fmt.Sprintf("%s=%v:%s", name, value.Type, value.Text(nil)))
	}
	slices.Sort(parts)
	return strings.Join(parts, " ")
}

// someRows are meant to bring out every layout. rare is how many different rare names they use.
func someRows(r *rand.Rand, n, rare int) []row {
	words := strings.Fields("alpha beta gamma delta failed password timeout café 数据 zeta")
	rows := make([]row, n)
	for i := range rows {
		service := r.IntN(3)
		message := []string{"request %d from 10.0.%d.1 has been served", "worker 0x%x has failed after %dms", "the cache is full"}[service]
		if service < 2 {
			message = fmt.Sprintf(message, r.IntN(1e9), r.IntN(256))
		}
		if r.IntN(3000) == 0 {
			message = strings.Repeat("long 7 ", maxTemplateSize/4)
		}
		free := ""
		for range 8 {
			free += words[r.IntN(len(words))] + " "
		}
		fields := map[string]column.Value{
			"service": column.TextValue(words[service]), "message": column.TextValue(message), "free": column.TextValue(free),
			"host": column.TextValue(fmt.Sprint("host", service, r.IntN(2))), "id": column.TextValue(fmt.Sprintf("%016x", r.Uint64())),
			"trace": column.TextValue(fmt.Sprintf("%032x", uint64(i/3)*0x9e3779b97f4a7c15)), "ms": column.FloatValue(float64(r.IntN(1e5)) / 100),
			"mixed":        []column.Value{column.IntValue(r.Int64()), column.TextValue(""), column.BoolValue(true), {Type: column.JSON, Bytes: []byte("[1]")}}[r.IntN(4)],
			words[service]: column.IntValue(7),
		}
		for name := range fields {
			if name != "service" && (uint32(i)*2654435761>>8+uint32(len(name)))%23 == 0 {
				delete(fields, name)
			}
		}
		if rare > 0 {
			fields[fmt.Sprint("rare", r.IntN(rare))] = []column.Value{column.IntValue(int64(i)), column.TextValue("x")}[r.IntN(2)]
		}
		rows[i] = row{1.7e18 + int64(i)*1e6 + r.Int64N(5e6), fields}
	}
	return rows
}

func eventsOf(rows []row) *column.Events {
	events, index := new(column.Events), map[columnKey]int{}
	for i, r := range rows {
		events.Times = append(events.Times, r.time)
		for _, name := range slices.Sorted(maps.Keys(r.fields)) {
			value := r.fields[name]
			if strings.HasPrefix(name, "rare") && len(name)%2 == 0 {
				events.Loose.Add(uint32(i), []byte(name), value)
				continue
			}
			at, ok := index[columnKey{name, value.Type}]
			if !ok {
				at, index[columnKey{name, value.Type}] = len(events.Columns), len(events.Columns)
				events.Columns = append(events.Columns, column.Sparse{Name: name, Values: column.New(value.Type)})
			}
			events.Columns[at].Rows = append(events.Columns[at].Rows, uint32(i))
			events.Columns[at].Values.Append(value)
		}
	}
	return events
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func openAll(written []*Written, version int64) (readers []*Reader) {
	for i, w := range written {
		summary := w.Summary
		if version > 0 {
			summary = summary.Committed(version)
		}
		readers = append(readers, must(new(Scanner).Open(context.Background(), fmt.Sprint(version, "-", i), &summary, Memory(w.Data), NewCache(1<<26))))
	}
	return readers
}

// commit writes rows as two fresh fragments, and notes their versions in them.
func commit(rows []row) (readers []*Reader) {
	for i, part := range [][]row{rows[:len(rows)/2], rows[len(rows)/2:]} {
		written := must(new(Writer).Encode(context.Background(), eventsOf(part[:len(part)/3+1]), eventsOf(part[len(part)/3+1:])))
		readers = append(readers, openAll(written, int64(i+1))...)
		for _, r := range part {
			r.fields[column.VersionName] = column.IntValue(int64(i + 1))
		}
	}
	return readers
}

func merge(readers []*Reader, effort encoding.Effort, cuts ...int64) []*Reader {
	plan := Rewrite{Cuts: cuts, SortBy: []string{"service"}, Effort: func(int, int64) encoding.Effort { return effort }}
	return openAll(must(new(Writer).Merge(context.Background(), readers, plan)), 0)
}

func readAll(r *Reader) (rows []row, err error) {
	var s Scanner
	for block, n := range r.Blocks {
		first := len(rows)
		for range n {
			rows = append(rows, row{fields: map[string]column.Value{column.VersionName: column.IntValue(r.Summary.Versions.Low)}})
		}
		if err := s.EachValue(context.Background(), r, r.Columns, Selection{Block: block}, func(place int, name []byte, value column.Value) {
			if value.Bytes = bytes.Clone(value.Bytes); string(name) == column.TimeName {
				rows[first+place].time = value.Word
			} else {
				rows[first+place].fields[string(name)] = value
			}
		}); err != nil {
			return nil, err
		}
	}
	return rows, nil
}

func spelled(rows []row) (lines []string) {
	for _, r := range rows {
		lines = append(lines, r.String())
	}
	slices.Sort(lines)
	return lines
}

func checkHolds(t *testing.T, readers []*Reader, want []row) {
	t.Helper()
	var got []row
	for _, r := range readers {
		got = append(got, must(readAll(r))...)
		if sum := must(new(Scanner).Checksum(t.Context(), r)); sum != r.Summary.Checksum {
			t.Errorf("%s has the checksum %x, and was written with %x", r.Name, sum, r.Summary.Checksum)
		}
	}
	if !slices.Equal(spelled(got), spelled(want)) {
		t.Errorf("the %d rows read differ from the %d written", len(got), len(want))
	}
}

func TestRowsComeBack(t *testing.T) {
	for _, c := range []struct{ rows, rare int }{{4, 0}, {300, 5}, {5000, 3000}, {30_000, 0}} {
		rows := someRows(rand.New(rand.NewPCG(uint64(c.rows), 1)), c.rows, c.rare)
		fresh := commit(rows)
		checkHolds(t, fresh, rows)
		pieces := merge(fresh, encoding.Fast, rows[1].time, rows[c.rows/2].time)
		checkHolds(t, pieces, rows)
		whole := merge(pieces, encoding.Best)
		checkHolds(t, whole, rows)
		if len(whole) != 1 || len(pieces) < 2 || (c.rare > maxNames) != (len(whole[0].Buckets()) > 0) {
			t.Errorf("%v: %d pieces made %d fragments with %d buckets", c, len(pieces), len(whole), len(whole[0].Buckets()))
		}
	}
}

func TestLayoutSuitsTheData(t *testing.T) {
	fresh := commit(someRows(rand.New(rand.NewPCG(2, 2)), 30_000, 0))
	if picked := must(PickSortFields(t.Context(), fresh)); len(picked) != 1 || picked[0] != "service" && picked[0] != "host" {
		t.Errorf("picked %v to sort by", picked)
	}
	r := merge(fresh, encoding.Best)[0]
	for name, want := range map[string]string{"service": "dictionary false", "trace": "dictionary true", "message": "templates true", "free": "plain true", "id": "plain true"} {
		if c := r.Field(name)[0]; fmt.Sprint(c.Layout, " ", c.filter.pages > 0) != want {
			t.Errorf("%s has the layout %v and %d filter pages, want %s", name, c.Layout, c.filter.pages, want)
		}
	}
	if c := r.Field("service")[0]; slices.ContainsFunc(c.Pages, func(p Page) bool { return p.Min != p.Max }) || len(r.Summary.Values["service"]) != 3 {
		t.Errorf("blocks do not follow the sort field: %v, %v", c.Pages, r.Summary.Values)
	}
	absent := must(new(Scanner).Probe(t.Context(), r, &r.Field("id")[0], match.Equal([]byte("0123456789abcdef"))))
	if absent.Verdict(0) != match.No || absent.Verdict(1) != match.No {
		t.Error("the filter does not rule out an id that is not there")
	}
}

// Reading or matching some rows gives what picking them from all would.
func TestSelections(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 3))
	fresh := commit(someRows(random, 24_000, 2000))
	for _, r := range append(merge(fresh, encoding.Best), fresh[0]) {
		var s Scanner
		rows := must(readAll(r))
		for block, n := range r.Blocks {
			for _, every := range []int{1, 3, 500} {
				sel := Selection{Block: block}
				for i := random.IntN(every); i < n; i += 1 + random.IntN(every) {
					sel.Rows = append(sel.Rows, uint32(i))
				}
				for _, name := range []string{"service", "message", "free", "id", "trace", "ms", "mixed", "alpha", "rare7", "rare1234", "absent"} {
					s.Arena.Reset()
					checkSelection(t, &s, r, name, sel, rows)
				}
			}
			rows = rows[n:]
		}
	}
}

func checkSelection(t *testing.T, s *Scanner, r *Reader, name string, sel Selection, rows []row) {
	columns, as := r.Field(name), column.Mixed
	if len(columns) == 1 && columns[0].Layout != Bucket {
		as = columns[0].Type
	}
	values := must(s.ReadField(t.Context(), r, name, columns, as, sel))
	for i, at := range sel.Rows {
		if got, want := values.Value(i), rows[at].fields[name]; got.Type != want.Type || got.Word != want.Word || !bytes.Equal(got.Bytes, want.Bytes) {
			t.Fatalf("%s in row %d of block %d: got %v, want %v", name, at, sel.Block, got, want)
		}
	}
	if as != column.Text {
		return
	}
	for _, p := range []*match.Pattern{
		must(match.Search([]byte("failed"))), must(match.Search([]byte("0 17"))), must(match.Search([]byte("long"))),
		must(match.Regexp([]byte(`[1-3]\dms|^0+1`), match.ExactCase)), match.Equal(rows[sel.Rows[0]].fields[name].Bytes),
	} {
		var want []uint32
		for i, at := range sel.Rows {
			if value := rows[at].fields[name]; !value.IsNull() && p.Match(value.Bytes) {
				want = append(want, uint32(i))
			}
		}
		if got := must(s.Match(t.Context(), r, must(s.Probe(t.Context(), r, &columns[0], p)), sel)); !slices.Equal(got, want) {
			t.Fatalf("%s in block %d: %d rows match, want %d", name, sel.Block, len(got), len(want))
		}
	}
}

func TestWholeFloatsJoinTheOthers(t *testing.T) {
	for whole, want := range map[int64]int{4: 1, 1<<53 + 1: 2} {
		var rows []row
		for i := range 8 {
			rows = append(rows, row{1, map[string]column.Value{"ms": []column.Value{column.IntValue(whole), column.FloatValue(0.5)}[min(i%7, 1)]}})
		}
		r := merge(commit(rows), encoding.Best)[0]
		if got := must(readAll(r)); len(r.Field("ms")) != want || got[0].fields["ms"].Whole().Word != whole || got[6].fields["ms"].Float() != 0.5 {
			t.Errorf("with %d among floats: %d columns hold %v", whole, len(r.Field("ms")), got)
		}
	}
}

func TestStrayTimesGetFragmentsOfTheirOwn(t *testing.T) {
	written := must(new(Writer).Encode(t.Context(), &column.Events{Times: []int64{1.7e18, 0, 1.71e18, 4.1e18}}))
	if len(written) != 3 || written[0].Times.Low != 1.7e18 || written[0].Times.High != 1.71e18 {
		t.Errorf("got %d fragments, the first for %v", len(written), written[0].Times)
	}
}

func TestEveryByteIsChecked(t *testing.T) {
	data := merge(commit(someRows(rand.New(rand.NewPCG(4, 4)), 12, 0)), encoding.Best)[0].file.(Memory)
	for i := range data {
		data[i] ^= 1 << (i % 8)
		r, err := OpenFile("flipped", data)
		if err == nil {
			_, err = Inspect(t.Context(), r)
		}
		if !fault.Is(err, fault.Corrupt) || !strings.Contains(err.Error(), "flipped") {
			t.Fatalf("byte %d of %d: got %v", i, len(data), err)
		}
		data[i] ^= 1 << (i % 8)
	}
}

func TestOpenChecksWhatTheCatalogSays(t *testing.T) {
	r := commit(someRows(rand.New(rand.NewPCG(5, 5)), 12, 0))[0]
	other := *r.Summary
	other.Rows++
	if _, err := new(Scanner).Open(t.Context(), "x", &other, r.file, nil); !fault.Is(err, fault.Corrupt) {
		t.Errorf("another fragment was taken for this one: %v", err)
	}
	r.Summary.Checksum++
	if _, err := new(Writer).Merge(t.Context(), []*Reader{r}, Rewrite{Effort: func(int, int64) encoding.Effort { return encoding.Best }}); !fault.Is(err, fault.Corrupt) {
		t.Errorf("a rewrite that does not add up gave %v", err)
	}
}

func TestALaterFormatIsNoDamage(t *testing.T) {
	r := commit(someRows(rand.New(rand.NewPCG(7, 7)), 12, 0))[0]
	data := bytes.Clone(r.file.(Memory))
	data[len(data)-1]++
	for _, want := range []string{"corrupt_data", fault.NewerFormat} {
		_, unlisted := OpenFile("x", data)
		for _, err := range []error{unlisted, CheckBytes(t.Context(), "x", r.Summary, data)} {
			if err == nil || fault.From(err).Code != want {
				t.Errorf("got %v, want %s", err, want)
			}
		}
		data[len(magic)-1]++
	}
}

// Queries pass over a fragment by the listed values, so those of a sort field that is too rare for a column must be there too.
func TestARareSortFieldListsAllItsValues(t *testing.T) {
	wide := func(service string) row {
		fields := map[string]column.Value{}
		for i := 0; service == "" && i < maxNames+1; i++ {
			fields[fmt.Sprint("f", i)] = column.IntValue(1)
		}
		if service != "" {
			fields["service"] = column.TextValue(service)
		}
		return row{1, fields}
	}
	encode := func(rows ...row) []*Reader { return openAll(must(new(Writer).Encode(t.Context(), eventsOf(rows))), 1) }
	r := merge(append(encode(wide("cart")), encode(wide("web"), wide(""), wide(""), wide(""))...), encoding.Best)[0]
	if got := r.Summary.Values["service"]; !slices.Equal(got, []string{"cart", "web"}) {
		t.Errorf("the summary lists %q", got)
	}
}

func TestAPageThatIsOpenedTwiceIsReadOnce(t *testing.T) {
	var rows []row
	for i := range 100 {
		rows = append(rows, row{1, map[string]column.Value{"n": column.IntValue(int64(i * i))}})
	}
	r := commit(rows)[0]
	var s Scanner
	if _, ok, err := s.Rare(t.Context(), r, &r.Field("n")[0], 0, schema.Everything()); ok || err != nil {
		t.Fatalf("every value was taken to be rare: %v", err)
	}
	if v := must(s.Read(t.Context(), r, &r.Field("n")[0], Selection{})); v.Word(7) != 49 || s.Reads != 1 {
		t.Errorf("%d reads gave %v", s.Reads, v.Words)
	}
}
