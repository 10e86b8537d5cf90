package catalogtest

import (
	"slices"
	"time"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/store/regions"
)

func copies(s *suite) {
	ctx := s.Context()
	s.equal(must(s.c.Holders(ctx)), "[]")
	a, b, c, inline, foreign := newFragment(1, 2), newFragment(1, 2), newFragment(1, 2), newFragment(1, 2), newFragment(1, 2)
	a.Regions, b.Regions, c.Regions, inline.Inline, inline.Data = 0b001, 0b001, 1<<regions.MaxID, true, make([]byte, inline.Size)
	foreign.Name = catalog.NewName(tenant+"0", 0)
	s.equal(s.change(adding("t", a, b, c, inline)), 1)
	s.now = s.now.Add(time.Minute)
	s.equal(s.try(&catalog.Commit{ID: catalog.NewID(), Tenant: tenant + "0", Changes: []catalog.Change{adding("t", foreign)}}), 1)

	s.equal(must(s.c.Holders(ctx)), []regions.Set{0b001, 1 << regions.MaxID})
	s.equal(must(s.c.Holding(ctx, tenant, 0b001)), catalog.Holding{Fragments: 2, Size: 2 * a.Size, Age: time.Minute})
	s.equal(must(s.c.Holding(ctx, "", 0b001)).Fragments, 3)
	s.equal(must(s.c.Holding(ctx, tenant, 0b011)), catalog.Holding{})
	var paged []string
	for page := must(s.c.HeldBy(ctx, 0b001, "", 2)); len(page) > 0; page = must(s.c.HeldBy(ctx, 0b001, paged[len(paged)-1], 2)) {
		for _, f := range page {
			paged = append(paged, f.Name)
		}
	}
	s.equal(paged, slices.Sorted(slices.Values([]string{a.Name, b.Name, foreign.Name})))

	s.equal(s.c.AddCopies(ctx, []string{a.Name, "unknown"}, 0b110), nil)
	s.equal(must(s.c.Stored(ctx, a.Name)).Regions, regions.Set(0b111))
	s.equal(must(s.c.Head(ctx, tenant)).Version, 1)
	s.equal(must(catalog.Lacking(ctx, s.c, tenant, 0b001, 0b010, 0b001|1<<regions.MaxID)),
		[]catalog.Holding{{Fragments: 1, Size: c.Size, Age: time.Minute}, {Fragments: 2, Size: b.Size + c.Size, Age: time.Minute}, {}})

	s.equal(s.change(catalog.Change{TableName: "t", Remove: []string{c.Name}}), 2)
	s.equal(must(s.c.Holders(ctx)), []regions.Set{0b001, 0b111})
	s.equal([]bool{must(s.c.Stored(ctx, c.Name)) == nil, must(s.c.Stored(ctx, inline.Name)) == nil}, "[true true]")
}
