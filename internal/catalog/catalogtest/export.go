package catalogtest

import (
	"encoding/json"
	"errors"
	"testing"
	"time"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/schema"
)

const oddKey = "k\xff"

// Sample gives a new catalog one tenant that has one of everything at version 6, and returns its name. The time is the catalog's.
func Sample(t *testing.T, c catalog.Catalog, now time.Time) string {
	(&suite{T: t, c: c, now: now}).fillTenant()
	return tenant
}

// fill leaves one of everything at version 6, beside what an export leaves out. It returns the inline fragment.
func (s *suite) fill() *catalog.Fragment {
	inline := s.fillTenant()
	s.try(&catalog.Commit{ID: catalog.NewID(), Tenant: "two", Changes: []catalog.Change{adding("u", newFragment(0, 0))}})
	s.now = s.now.Add(time.Minute)
	return inline
}

func (s *suite) fillTenant() *catalog.Fragment {
	var events column.Events
	events.Loose.Add(0, []byte("n"), column.IntValue(1))
	replaced, inline, merged := newFragment(1, 2), newFragment(3, 4), newFragment(1, 2)
	inline.Inline, inline.Data, inline.Checksum = true, []byte("abc"), 7
	merged.Delta = &catalog.Delta{Key: []string{"k"}, First: []byte{0}, Last: []byte{0xff}, Through: 1, Role: catalog.Cumulative}
	merged.Stage, merged.Versions, merged.Checksum, merged.Values = catalog.Compact, schema.Range{Low: 1, High: 1}, 1<<63+5, map[string][]string{"k": {"a"}}
	merged.FooterSize, merged.RawSize = 2, 9
	first := adding("t", replaced, inline)
	first.Fields, first.Receipts = schema.Observe(&events), []catalog.Receipt{
		{Key: oddKey, Digest: []byte{1}, Reply: []byte{2}, Keep: time.Hour}, {Key: "expired", Digest: []byte{1}, Reply: []byte{2}, Keep: time.Second},
	}
	first.Counts = []catalog.Count{{Rule: schema.QuotaID, Matched: 3, Dropped: 2}}
	first.Used = []catalog.Use{{Day: catalog.DayOf(s.now), Events: 2, Bytes: 30}}
	first.Check = &catalog.Check{Author: "a"}
	consumed := commitOf(first)
	consumed.Offsets = []catalog.Advance{advance("id", 2, catalog.NoOffset, 7)}
	s.try(consumed)
	s.change(catalog.Change{TableID: 1, Add: []*catalog.Fragment{merged}, Remove: []string{replaced.Name}, SortBy: []string{"k"}, Check: &catalog.Check{Author: "b", Through: 1}})
	s.change(catalog.Change{TableName: "d", Define: declaring("a")})
	s.change(catalog.Change{TableID: 2, Defined: 3, Define: declaring("a", "b"), State: &schema.State{Cutoff: new(int64(5))}})
	s.change(adding("dropped", newFragment(0, 0)))
	s.change(catalog.Change{TableID: 3, Drop: true})
	return inline
}

// shown returns all that a catalog shows of the tenant as fill leaves it.
func (s *suite) shown(c catalog.Catalog) string {
	const version = 6
	all := []any{must(c.Receipt(s.Context(), tenant, "t", oddKey)), must(c.Offsets(s.Context(), tenant))}
	for _, t := range must(c.Tables(s.Context(), tenant, version)) {
		all = append(all, t, must(c.Counts(s.Context(), tenant, t.ID)), must(c.Fields(s.Context(), tenant, t.ID)).Encode(), must(c.Fragments(s.Context(), tenant, t.ID, version, schema.Everything())))
	}
	return string(must(json.Marshal(all)))
}

func (s *suite) exported(c catalog.Catalog) (records []*catalog.Record) {
	for record, err := range c.Export(s.Context(), tenant) {
		records = append(records, must(record, err))
	}
	return records
}

func export(s *suite) {
	inline, source, copied := s.fill(), s.c, s.open()
	records := s.exported(source)
	t := records[0].Tenant
	s.equal([]any{len(records), t.Version, t.At.Equal(s.now), t.Tables, t.Fragments, t.Rows, t.Size}, "[7 6 true 2 2 4 6]")
	s.equal(copied.Import(s.Context(), source.Export(s.Context(), tenant), 4), nil)
	s.equal(s.shown(copied), s.shown(source))
	head := must(copied.Head(s.Context(), tenant))
	s.equal([]any{head.Version, head.Epoch, head.InlineSize, must(copied.Inline(s.Context(), inline.Name)), must(copied.Tenants(s.Context()))}, "[6 5 3 [97 98 99] [one]]")
	t.Epoch = head.Epoch
	s.equal(string(must(json.Marshal(s.exported(copied)))), string(must(json.Marshal(records))))

	// Uploads of its former life are refused, no id is used again, and receipts expire when they would have.
	s.c = copied
	late := newFragment(0, 0)
	late.Name = catalog.NewName(tenant, head.Epoch)
	s.equal([]any{s.change(adding("new", newFragment(0, 0))), s.change(adding("new", late)), s.tables(7)}, "[conflict 7 [d#2:0 new#4:2 t#1:4]]")
	s.equal(s.change(catalog.Change{TableID: 2, Defined: 4, Stated: 4, State: new(schema.State)}), 8)
	s.now = s.now.Add(59 * time.Minute)
	s.equal(must(copied.Receipt(s.Context(), tenant, "t", oddKey)) == nil, true)
}

func exportBesideCommits(s *suite) {
	s.fill()
	want, copied := s.shown(s.c), s.open()
	s.equal(copied.Import(s.Context(), func(yield func(*catalog.Record, error) bool) {
		for record, err := range s.c.Export(s.Context(), tenant) {
			if must(record, err).Tenant != nil {
				must(s.c.Collect(s.Context(), tenant, s.change(catalog.Change{TableID: 1, Drop: true}, adding("later")).(int64)))
			}
			if !yield(record, nil) {
				return
			}
		}
	}, 0), nil)
	s.equal(s.shown(copied), want)
}

func failedImport(s *suite) {
	s.fill()
	copied, broken := s.open(), errors.New("broken")
	err := copied.Import(s.Context(), func(yield func(*catalog.Record, error) bool) {
		for _, record := range s.exported(s.c) {
			yield(record, nil)
		}
		yield(nil, broken)
	}, 0)
	s.equal([]any{err != nil, must(copied.Tenants(s.Context())), must(copied.Head(s.Context(), tenant)).InlineSize}, "[true [] 0]")
	s.equal(copied.Import(s.Context(), s.c.Export(s.Context(), tenant), 0), nil)
	s.equal(fault.Is(copied.Import(s.Context(), s.c.Export(s.Context(), tenant), 0), fault.Conflict), true)
	s.equal(s.c.Shrink(s.Context()), nil) // the export that was broken off holds nothing
}

// A swapped is a catalog that is restored under a running node.
type swapped struct{ catalog.Catalog }

func incarnations(s *suite) {
	s.change(adding("t"))
	restored, current := s.open(), &swapped{s.c}
	s.equal(restored.Import(s.Context(), s.c.Export(s.Context(), tenant), 0), nil)
	snapshots := catalog.NewSnapshots(current)
	secondTable := func(name string) string {
		s.equal(s.change(adding(name)), 2)
		snap := must(snapshots.Pin(s.Context(), tenant))
		defer snap.Release()
		return must(snap.Tables(s.Context()))[1].Name
	}
	s.equal(secondTable("u"), "u")
	s.c, current.Catalog = restored, restored
	s.equal(secondTable("v"), "v")
}
