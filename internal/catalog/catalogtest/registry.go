package catalogtest

import (
	"time"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/fault"
)

func registry(s *suite) {
	put := func(name, value string, revision int64, term time.Duration) (int64, error) {
		return s.c.Register(s.Context(), catalog.Registration{Kind: "node", Name: name, Value: []byte(value), Revision: revision}, term)
	}
	refused := func(_ int64, err error) { s.equal(fault.Is(err, fault.Conflict), true) }
	listed := func(kind, prefix string) (all []string) {
		for _, r := range must(s.c.Registered(s.Context(), kind, prefix)) {
			all = append(all, r.Name+"="+string(r.Value))
		}
		return all
	}
	first := must(put("b/1", "1", 0, 0))
	refused(put("b/1", "2", 0, 0))
	refused(put("absent", "2", first, 0))
	second := must(put("b/1", "3", first, 0))
	refused(put("b/1", "4", first, 0))
	s.equal(must(s.c.Registered(s.Context(), "node", "b"))[0].Revision, second)

	must(put("a", "5", catalog.AnyRevision, time.Minute))
	must(put("a", "6", catalog.AnyRevision, time.Minute))
	s.equal(listed("node", ""), []string{"a=6", "b/1=3"})
	s.equal(listed("node", "b/"), []string{"b/1=3"})
	s.equal(listed("token", ""), []string(nil))

	s.now = s.now.Add(time.Minute)
	s.equal(listed("node", ""), []string{"b/1=3"})
	must(put("a", "7", 0, 0))
	s.equal(s.c.Unregister(s.Context(), "node", "b/1"), nil)
	s.equal(listed("node", ""), []string{"a=7"})
}
