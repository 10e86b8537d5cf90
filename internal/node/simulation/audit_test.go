package simulation

import (
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/schema"
)

// A batch is what the auditor knows of one. Its times are zero until they have come.
type batch struct {
	number, rows, version int64
	// hasTotal says that it was committed with a row of the table totals.
	hasTotal                         bool
	acknowledged, condemned, deleted time.Time
}

// An auditor holds what clients are told, and what the catalog commits, to the invariants of docs/guarantees.md.
type auditor struct {
	w *world

	mu      sync.Mutex
	batches []*batch
	ids     []int64          // that the table once has acknowledged
	commits map[string]int64 // the version of each id
	leases  map[catalog.Lease]time.Time
}

func newAuditor(w *world) *auditor {
	return &auditor{w: w, commits: map[string]int64{}, leases: map[catalog.Lease]time.Time{}}
}

func (a *auditor) locked(use func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	use()
}

func (a *auditor) begin(rows int64, hasTotal bool) *batch {
	b := &batch{rows: rows, hasTotal: hasTotal}
	a.locked(func() { b.number, a.batches = int64(len(a.batches)), append(a.batches, b) })
	return b
}

func (a *auditor) acknowledged(b *batch, version int64) {
	a.locked(func() { b.acknowledged, b.version = time.Now(), version })
}

// condemn picks a batch to delete, if it hits on one that can be.
func (a *auditor) condemn(random *rand.Rand) (b *batch) {
	a.locked(func() {
		if picked := a.batches[random.IntN(len(a.batches))]; !picked.acknowledged.IsZero() && picked.condemned.IsZero() {
			b, picked.condemned = picked, time.Now()
		}
	})
	return b
}

func (a *auditor) deleted(b *batch) { a.locked(func() { b.deleted = time.Now() }) }

func (a *auditor) stored(ids []int64) { a.locked(func() { a.ids = append(a.ids, ids...) }) }

func (a *auditor) leased(lease catalog.Lease, term time.Duration) {
	a.locked(func() { a.leases[lease] = time.Now().Add(term) })
}

// committed checks that a commit is applied once, under its lease, and only with fragments that are durable.
func (a *auditor) committed(c *catalog.Commit, version int64) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if before, repeated := a.commits[c.ID]; repeated {
		if before != version {
			a.w.t.Errorf("one commit made the versions %d and %d", before, version)
		}
		return
	}
	if a.commits[c.ID] = version; c.Lease != nil && !time.Now().Before(a.leases[*c.Lease]) {
		a.w.t.Errorf("version %d was committed after its lease on %s had ended", version, c.Lease.Job)
	}
	for _, change := range c.Changes {
		for _, f := range change.Add {
			if data, _ := a.w.objects.get(f.Name); !f.Inline && int64(len(data)) != f.Size {
				a.w.t.Errorf("version %d has %s, of which the store has %d bytes of %d", version, f.Name, len(data), f.Size)
			}
		}
	}
}

func (a *auditor) ask(c *client) {
	switch c.random.IntN(7) {
	case 0, 1:
		_ = a.checkView(c, views[c.random.IntN(len(views))])
	case 2:
		_ = a.checkIDs(c)
	default:
		_ = a.checkBatches(c)
	}
}

// checkIDs checks that each id is there once, from when it was acknowledged.
func (a *auditor) checkIDs(c *client) error {
	var ids []int64
	a.locked(func() { ids = slices.Clone(a.ids) })
	got, err := c.run(`SELECT id::bigint, count(*) FROM once GROUP BY 1`)
	if err != nil {
		return err
	}
	for _, row := range got.rows {
		if ids = slices.DeleteFunc(ids, func(id int64) bool { return id == row[0] }); row[1] != 1 {
			c.t.Errorf("at version %d the id %d is there %d times", got.Version, row[0], row[1])
		}
	}
	if len(ids) > 0 && got.isLatest() {
		c.t.Errorf("at version %d the ids %v are lost", got.Version, ids)
	}
	return nil
}

// checkView checks that a view and its table agree at one version.
func (a *auditor) checkView(c *client, view string) error {
	got, err := c.run(`SET varve.rollups = off; SELECT (SELECT count(n) FROM t), (SELECT sum(events)::bigint FROM %s)`, view)
	if err == nil && got.rows[0][0] != got.rows[0][1] {
		c.t.Errorf("at version %d, t has %d rows and %s %d", got.Version, got.rows[0][0], view, got.rows[0][1])
	}
	return err
}

// checkBatches checks that each batch is there whole and once, from when it was acknowledged until it was deleted.
func (a *auditor) checkBatches(c *client) error {
	began := time.Now()
	got, err := c.run(`SELECT batch, max(events), max(different), max(first), max(last), max(total) FROM (
		SELECT batch, count(*) AS events, count(DISTINCT n) AS different, min(_version) AS first, max(_version) AS last, 0 AS total FROM t GROUP BY 1
		UNION ALL SELECT batch, 0, 0, 0, 0, n::bigint FROM totals) AS both_tables GROUP BY 1`)
	if err != nil {
		return err
	}
	found := map[int64][]int64{}
	for _, row := range got.rows {
		found[row[0]] = row[1:]
	}
	isLatest := got.isLatest()
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, b := range a.batches {
		row := append(found[b.number], 0, 0, 0, 0, 0)
		events, different, first, last, total := row[0], row[1], row[2], row[3], row[4]
		wasAcknowledged := !b.acknowledged.IsZero() && (isLatest && b.acknowledged.Before(began) || b.version <= got.Version)
		var problem string
		switch {
		case events > 0 && (events != b.rows || different != b.rows || first != last):
			problem = "is not there whole and once"
		case events > 0 && (first > got.Version || b.version != 0 && first != b.version):
			problem = "has another version"
		case events == 0 && wasAcknowledged && b.condemned.IsZero():
			problem = "is lost"
		case events > 0 && isLatest && !b.deleted.IsZero() && b.deleted.Before(began):
			problem = "has come back"
		case b.hasTotal && (events > 0 || wasAcknowledged) && total != b.rows, total > 0 && events == 0 && b.condemned.IsZero():
			problem = "and its total differ"
		default:
			continue
		}
		c.t.Errorf("at version %d a batch %s: %+v gives %v, with the warnings %q", got.Version, problem, *b, row[:5], got.Warnings)
	}
	return nil
}

// checkStore checks that the store has only what the catalog has. A job may have gone on after the last VACUUM, so it allows for another.
func (a *auditor) checkStore(c *client) {
	for again := 2; !c.t.Failed(); again-- {
		stored := c.must("SELECT count(*) FROM varve.fragments WHERE NOT inline")
		if names := a.w.objects.list(schema.DefaultTenant); c.t.Failed() || int64(len(names)) == stored.rows[0][0] {
			return
		} else if again == 0 {
			c.t.Errorf("the catalog has %d fragments, and the store %q", stored.rows[0][0], names)
		}
		c.must("VACUUM")
	}
}

// conclude checks, once the faults have ended, that the cluster has put itself right and left nothing behind.
func (a *auditor) conclude(c *client) {
	time.Sleep(40 * time.Second) // the last stalls end, and the claims of crashed processes lapse
	c.must("VACUUM")
	c.must("VACUUM") // a sweep takes what began before the one before it
	c.insist(func() error { return a.checkBatches(c) })
	c.insist(func() error { return a.checkIDs(c) })
	for _, view := range views {
		_ = a.checkView(c, view)
	}
	for _, finding := range c.must("CALL varve.verify()").texts {
		if !strings.Contains(finding, `"ok"`) && !strings.Contains(finding, `"skipped"`) {
			c.t.Errorf("verify finds %s", finding)
		}
	}
	a.checkStore(c)
	for slot := range a.w.running {
		if p := a.w.running[slot].Load(); p.Root.Memory.Used() != 0 {
			c.t.Errorf("%s still holds %d bytes for queries", p.name, p.Root.Memory.Used())
		}
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	versions := make([]bool, len(a.commits))
	for _, version := range a.commits {
		if version < 1 || version > int64(len(versions)) || versions[version-1] {
			c.t.Fatalf("of %d commits, one made version %d, which leaves a gap", len(versions), version)
		}
		versions[version-1] = true
	}
}
