package catalogtest

import (
	"time"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/schema"
)

func counts(s *suite) {
	counting := func(defined, day int64) catalog.Change {
		return catalog.Change{TableName: "t", Defined: defined, Used: []catalog.Use{{Day: day, Events: 2, Bytes: 30}},
			Counts: []catalog.Count{{Rule: 1, Matched: 3, Dropped: 2}, {Rule: 2, Errors: 1}, {Rule: schema.QuotaID, Dropped: 1}}}
	}
	used := func() catalog.Use { return must(s.c.Tables(s.Context(), tenant, 99))[0].Used }
	today, now := catalog.DayOf(s.now), s.now.UnixNano()
	s.change(catalog.Change{TableName: "t", Define: &schema.Definition{Rules: []schema.Rule{{ID: 1}, {ID: 2}}}})
	s.equal([]any{s.change(counting(1, today)), s.change(counting(0, today)), s.change(counting(1, today))}, "[2 conflict 3]")
	s.equal(must(s.c.Counts(s.Context(), tenant, 1)), []catalog.Count{{Rule: 1, Matched: 6, Dropped: 4, Last: now}, {Rule: 2, Errors: 2}, {Rule: schema.QuotaID, Dropped: 2}})
	s.equal(used(), catalog.Use{Day: today, Events: 4, Bytes: 60})

	s.now = s.now.Add(24 * time.Hour)
	s.change(counting(1, today+1))
	s.change(counting(1, today))
	s.equal(used(), catalog.Use{Day: today + 1, Events: 2, Bytes: 30})

	s.change(catalog.Change{TableID: 1, Defined: 1, Define: &schema.Definition{Rules: []schema.Rule{{ID: 2}}}})
	s.equal(must(s.c.Counts(s.Context(), tenant, 1)), []catalog.Count{{Rule: 2, Errors: 4}, {Rule: schema.QuotaID, Dropped: 4}})

	s.change(adding("t"+schema.ExcludedSuffix, newFragment(0, 0)))
	s.change(catalog.Change{TableID: 1, Drop: true})
	s.equal([]any{len(s.tables(7)), len(s.tables(8)), len(must(s.c.Collect(s.Context(), tenant, 8))), len(must(s.c.Counts(s.Context(), tenant, 1)))}, "[2 0 1 0]")
}
