package relational

import (
	"context"
	"slices"
	"time"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/schema"
)

const entryFormat = 1

// An entry is the stored form of a commit.
type entry struct {
	Format  int           `json:"format"`
	Changes []entryChange `json:"changes"`
}

type entryChange struct {
	Table   int64    `json:"table"`
	Added   []string `json:"added,omitempty"`
	Removed []string `json:"removed,omitempty"`
	Defined bool     `json:"defined,omitempty"`
	Dropped bool     `json:"dropped,omitempty"`
}

// Commit implements catalog.Catalog.
func (c *Catalog) Commit(ctx context.Context, commits ...*catalog.Commit) ([]catalog.Outcome, error) {
	return c.CommitUnless(ctx, commits, make([]error, len(commits)))
}

// CommitUnless is Commit, but gives each commit that is not a repeat its error from refused, if it has one there.
func (c *Catalog) CommitUnless(ctx context.Context, commits []*catalog.Commit, refused []error) ([]catalog.Outcome, error) {
	outcomes := make([]catalog.Outcome, len(commits))
	var b *batch
	err := c.transact(ctx, Write, func(t *transaction) {
		b = &batch{transaction: t}
		b.load(commits)
		// The context's own timer may not have fired yet in a process that was stopped, and the log may have lost the commits' ids meanwhile.
		if deadline, has := ctx.Deadline(); has && t.err == nil && time.Now().After(deadline) {
			t.err = context.DeadlineExceeded
		}
		for i, commit := range commits {
			if t.err != nil {
				return
			} else if version, repeated := b.done[commit.ID]; repeated {
				outcomes[i] = catalog.Outcome{Version: version}
			} else if outcomes[i] = (catalog.Outcome{Err: refused[i]}); refused[i] == nil {
				outcomes[i] = b.try(commit)
			}
		}
		b.save()
	})
	if err != nil {
		return nil, err
	}
	c.fields.remember(b)
	return outcomes, nil
}

func (b *batch) try(commit *catalog.Commit) catalog.Outcome {
	tenant := *b.tenants[commit.Tenant]
	tenant.version, tenant.lastCommit, tenant.tables, tenant.dirty = tenant.version+1, commit.ID, slices.Clone(tenant.tables), true
	p := &pending{batch: b, tenant: commit.Tenant, tenantRow: &tenant}
	if err := p.apply(commit); err != nil {
		p.undo()
		return catalog.Outcome{Err: err}
	}
	p.keep()
	b.done[commit.ID] = p.version
	return catalog.Outcome{Version: p.version}
}

// apply returns the precondition that failed, if any.
func (p *pending) apply(commit *catalog.Commit) error {
	// The lock keeps the next holder from starting on a version that lacks this commit.
	if l := commit.Lease; l != nil && !p.find(into(new(int)),
		`SELECT 1 FROM leases WHERE tenant = $1 AND job = $2 AND holder = $3 AND expires > $4 /*postgres FOR SHARE*/`, l.Tenant, l.Job, l.Holder, p.now) {
		return conflict("the lease on %s has been lost", l.Job)
	}
	if err := p.advance(commit.Offsets); err != nil {
		return err
	}
	logged := entry{Format: entryFormat, Changes: []entryChange{}}
	var place int64
	for i := range commit.Changes {
		change := &commit.Changes[i]
		id, err := p.change(change, place)
		if err != nil {
			return err
		}
		item := entryChange{Table: id, Removed: change.Remove, Defined: change.Define != nil, Dropped: change.Drop}
		for _, f := range change.Add {
			item.Added = append(item.Added, f.Name)
		}
		logged.Changes, place = append(logged.Changes, item), place+int64(len(change.Add))
	}
	p.own.commits = append(p.own.commits, []any{p.tenant, p.version, commit.ID, p.now, string(p.marshal(logged))})
	return nil
}

// change applies one change, whose first fragment has a place in the commit, and returns its table's id.
func (p *pending) change(change *catalog.Change, place int64) (id int64, err error) {
	table, err := p.table(change)
	if err != nil {
		return 0, err
	} else if err := p.check(table, change.Check); err != nil {
		return 0, err
	}
	table.changed, table.dirty = p.version, true
	if change.Define != nil {
		p.define(table, change.Define)
	}
	if change.State != nil {
		if err := p.restate(table.id, change.Stated, change.State); err != nil {
			return 0, err
		}
	}
	for i, f := range change.Add {
		if epoch, ok := catalog.EpochOf(f.Name); !ok || epoch < p.fence {
			return 0, conflict("the upload of %s began too long ago", f.Name)
		}
		s := f.Summary
		if f.Stage == catalog.Fresh {
			s = s.Committed(p.version)
		}
		p.ownInline += p.own.addFragment(p.transaction, arrival{p.tenant, table.id, p.version, place + int64(i), p.now}, f, s)
		table.count(f, 1)
	}
	if err := p.remove(table, change.Remove); err != nil {
		return 0, err
	} else if err := p.sign(table.name, change.Receipts); err != nil {
		return 0, err
	} else if err := p.use(table, change); err != nil {
		return 0, err
	}
	if p.count(table, change); change.Fields != nil {
		p.observe(table, change.Fields)
	}
	if len(change.SortBy) > 0 && table.pickedSort == nil {
		table.pickedSort = new(string(p.marshal(change.SortBy)))
	}
	if change.Drop {
		p.drop(table)
	}
	return table.id, nil
}

func (p *pending) remove(table *tableRow, names []string) error {
	if len(names) == 0 {
		return nil
	}
	removed := make(map[string]bool, len(names))
	// The owner is checked here, so that the name's index is the only one that the statement can use.
	p.query(func(row Row) error {
		var f catalog.Fragment
		var tenant string
		var id int64
		err := row.Scan(&f.Name, &tenant, &id, &f.Rows, &f.Size, &f.Stage)
		removed[f.Name] = tenant == p.tenant && id == table.id
		table.count(&f, -1)
		return err
	}, `UPDATE fragments SET removed = $1 WHERE name = ANY($2) AND removed IS NULL RETURNING name, tenant, table_id, row_count, size, stage`, p.version, names)
	for _, name := range names {
		if !removed[name] {
			return conflict("the fragment %s has been replaced meanwhile; nothing was changed, so try again", name)
		}
		delete(removed, name)
	}
	return nil
}

// drop leaves the table's fragments to Collect, since there may be millions.
func (p *pending) drop(table *tableRow) {
	table.dropped, table.changed, table.dirty = new(p.version), p.version, true
	p.retire(table.id)
	p.retireState(table.id)
	p.exec(`DELETE FROM receipts WHERE tenant = $1 AND table_name = $2`, p.tenant, table.name)
	for _, suffix := range []string{schema.ExcludedSuffix, schema.IDsSuffix} {
		if hidden := p.findTable(0, table.name+suffix); hidden != nil {
			p.drop(hidden)
		}
	}
}
