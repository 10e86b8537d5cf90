package catalogtest

import (
	"time"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/schema"
)

func advance(topicID string, partition int32, from, next int64) catalog.Advance {
	return catalog.Advance{Offset: catalog.Offset{Partition: catalog.Partition{Group: "g", Topic: "logs", TopicID: topicID, Number: partition}, Next: next}, From: from}
}

func offsets(s *suite) {
	consume := func(advances ...catalog.Advance) any {
		commit := commitOf(adding("t", newFragment(0, 0)))
		commit.Offsets = advances
		return s.try(commit)
	}
	const none = catalog.NoOffset
	s.equal([]any{
		consume(advance("a", 0, 0, 5)), consume(advance("a", 0, none, 5), advance("a", 1, none, 3)), consume(advance("a", 0, none, 6)),
		consume(advance("a", 0, 5, 9), advance("a", 1, 2, 4)), consume(advance("a", 0, 5, 8)), consume(advance("a", 0, 5, 8)), consume(advance("b", 0, none, 0)),
	}, "[conflict 1 conflict conflict 2 conflict 3]")
	s.equal(s.tables(3), "[t#1:6]")

	// Offsets may move by themselves, stay when a change fails, outlast their table, and are each tenant's own.
	alone, failing := commitOf(), commitOf(catalog.Change{TableID: 9})
	alone.Offsets, failing.Offsets = []catalog.Advance{advance("a", 1, 3, 4)}, []catalog.Advance{advance("a", 1, 4, 7)}
	s.equal([]any{s.try(alone), s.try(alone), s.try(failing), s.change(catalog.Change{TableID: 1, Drop: true})}, "[4 4 conflict 5]")
	s.equal(must(s.c.Offsets(s.Context(), tenant)), "[{{g logs a 0} 8} {{g logs a 1} 4} {{g logs b 0} 0}]")
	s.equal(len(must(s.c.Offsets(s.Context(), "two"))), 0)
}

func checks(s *suite) {
	const ids = "t" + schema.IDsSuffix
	add := func(author string, through int64) any {
		change := adding(ids, newFragment(0, 0))
		change.Check = &catalog.Check{Author: author, Through: through}
		return s.change(adding("t", newFragment(0, 0)), change)
	}
	s.equal([]any{add("a", 0), add("a", 0), add("b", 0), add("b", 1), add("b", 2), add("b", 2), add("a", 3), add("a", 4)}, "[1 2 conflict conflict 3 4 conflict 5]")
	s.equal([]any{s.tables(5), must(s.c.Tables(s.Context(), tenant, 5))[1].Authors}, "[[t#1:10 t$ids#2:10] {a 5 4}]")

	// Only the holder of the turn passes, until its lease ends.
	s.equal(must(s.c.Acquire(s.Context(), catalog.Lease{Tenant: tenant, Job: catalog.TurnJob(ids), Holder: "b"}, time.Second)), true)
	s.equal([]any{add("a", 5), add("b", 5), add("a", 6)}, "[conflict 6 conflict]")
	s.now = s.now.Add(time.Second)
	s.equal([]any{add("a", 6), s.change(catalog.Change{TableID: 1, Drop: true}), s.tables(8), add("b", 0)}, "[7 8 [] 9]")
}
