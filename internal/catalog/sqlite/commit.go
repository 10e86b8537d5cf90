package sqlite

import (
	"context"
	"encoding/json"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/fragment"
	"github.com/varve-db/varve/internal/schema"
)

// maxKnownFields is how many tables' fields are kept decoded between commits.
const maxKnownFields = 1024

type tableKey struct {
	tenant string
	id     int64
}

type knownFields struct {
	changed int64
	fields  *schema.Fields
}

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
	outcomes := make([]catalog.Outcome, len(commits))
	refused := make([]error, len(commits))
	for i, commit := range commits {
		if size := growth(commit); size > 0 {
			var done func()
			if done, refused[i] = c.headroom.Admit(size); done != nil {
				defer done()
			}
		}
	}
	err := c.transact(ctx, func(t *transaction) {
		for i, commit := range commits {
			out := &outcomes[i]
			*out = catalog.Outcome{}
			if t.find(into(&out.Version), `SELECT version FROM commits WHERE id = $1`, commit.ID) {
				continue
			} else if out.Err = refused[i]; out.Err != nil {
				continue
			}
			t.exec(`SAVEPOINT one`)
			if out.Version, out.Err = t.apply(commit); out.Err != nil {
				t.exec(`ROLLBACK TO one`)
				clear(c.fields)
			}
			t.exec(`RELEASE one`)
		}
	})
	if err != nil {
		return nil, err
	}
	return outcomes, nil
}

func conflict(format string, args ...any) error {
	return fault.Conflict.New("conflict", format, args...)
}

// A pending is a commit that is being applied.
type pending struct {
	*transaction
	tenant         string
	version, fence int64
}

// apply returns the commit's version, or the precondition that failed.
func (t *transaction) apply(commit *catalog.Commit) (int64, error) {
	p := &pending{transaction: t, tenant: commit.Tenant}
	t.find(into(&p.version, &p.fence), `INSERT INTO tenants (name, version) VALUES ($1, 1)
		ON CONFLICT (name) DO UPDATE SET version = tenants.version + 1 RETURNING version, fence`, p.tenant)
	if l := commit.Lease; l != nil && !t.find(into(new(int)),
		`SELECT 1 FROM leases WHERE tenant = $1 AND job = $2 AND holder = $3 AND expires > $4`, l.Tenant, l.Job, l.Holder, t.now) {
		return 0, conflict("the lease on %s has been lost", l.Job)
	}
	logged := entry{Format: format}
	for i := range commit.Changes {
		change := &commit.Changes[i]
		id, err := p.change(change)
		if err != nil {
			return 0, err
		}
		item := entryChange{Table: id, Removed: change.Remove, Defined: change.Define != nil, Dropped: change.Drop}
		for _, f := range change.Add {
			item.Added = append(item.Added, f.Name)
		}
		logged.Changes = append(logged.Changes, item)
	}
	t.exec(`INSERT INTO commits VALUES ($1, $2, $3, $4, $5)`, p.tenant, p.version, commit.ID, t.now, string(t.marshal(logged)))
	return p.version, nil
}

func (t *transaction) marshal(value any) []byte {
	data, err := json.Marshal(value)
	if t.err == nil {
		t.err = err
	}
	return data
}

// totals is how a change moves a table's counts.
type totals struct{ rows, size, fragments, backlog int64 }

func (t *totals) count(f *catalog.Fragment, sign int64) {
	t.rows, t.size, t.fragments = t.rows+sign*int64(f.Rows), t.size+sign*f.Size, t.fragments+sign
	if f.Stage == catalog.Fresh {
		t.backlog += sign
	}
}

func (p *pending) change(change *catalog.Change) (id int64, err error) {
	id, name, fieldsChanged, err := p.table(change)
	if err != nil {
		return 0, err
	}
	if change.Define != nil {
		p.define(id, change.Define)
	}
	if change.State != nil {
		if err := p.restate(id, change.Stated, change.State); err != nil {
			return 0, err
		}
	}

	var moved totals
	for _, f := range change.Add {
		if epoch, ok := catalog.EpochOf(f.Name); !ok || epoch < p.fence {
			return 0, conflict("the upload of %s began too long ago", f.Name)
		}
		p.add(id, f)
		moved.count(f, 1)
	}
	for _, removed := range change.Remove {
		var f catalog.Fragment
		if !p.find(into(&f.Rows, &f.Size, &f.Stage), `UPDATE fragments SET removed = $1
			WHERE name = $2 AND +tenant = $3 AND +table_id = $4 AND removed IS NULL RETURNING row_count, size, stage`, p.version, removed, p.tenant, id) {
			return 0, conflict("the fragment %s has been replaced meanwhile; nothing was changed, so try again", removed)
		}
		moved.count(&f, -1)
	}
	for _, r := range change.Receipts {
		if p.exec(`INSERT INTO receipts VALUES ($1, $2, $3, $4, $5, $6, $7) ON CONFLICT (tenant, table_name, key)
			DO UPDATE SET digest = $4, reply = $5, version = $6, expires = $7 WHERE receipts.expires <= $8`,
			p.tenant, name, r.Key, r.Digest, r.Reply, p.version, p.now+int64(r.Keep), p.now) == 0 {
			return 0, conflict("the key %q has been used", r.Key)
		} else if r.Series != "" {
			p.exec(`UPDATE receipts SET expires = min(expires, $1) WHERE tenant = $2 AND table_name = $3
				AND key = (SELECT max(key) FROM receipts WHERE tenant = $2 AND table_name = $3 AND key >= $4 AND key < $5)`,
				p.now+int64(catalog.SupersededTime), p.tenant, name, r.Series, r.Key)
		}
	}
	if p.count(id, change); change.Fields != nil {
		fieldsChanged = p.observe(tableKey{p.tenant, id}, fieldsChanged, change.Fields)
	}
	if len(change.SortBy) > 0 {
		p.exec(`UPDATE tables SET picked_sort = $1 WHERE tenant = $2 AND id = $3 AND picked_sort IS NULL`, string(p.marshal(change.SortBy)), p.tenant, id)
	}
	p.exec(`UPDATE tables SET changed = $1, fields_changed = $2, row_count = row_count + $3, size = size + $4,
		fragments = fragments + $5, backlog = backlog + $6 WHERE tenant = $7 AND id = $8`,
		p.version, fieldsChanged, moved.rows, moved.size, moved.fragments, moved.backlog, p.tenant, id)
	if change.Drop {
		p.exec(`UPDATE tables SET dropped = $1 WHERE tenant = $2 AND id = $3`, p.version, p.tenant, id)
		p.exec(`UPDATE fragments SET removed = $1 WHERE tenant = $2 AND table_id = $3 AND removed IS NULL`, p.version, p.tenant, id)
		p.retire(id)
		p.retireState(id)
		p.exec(`DELETE FROM receipts WHERE tenant = $1 AND table_name = $2`, p.tenant, name)
		excluded := catalog.Change{Drop: true}
		if p.find(into(&excluded.TableID), `SELECT id FROM tables WHERE tenant = $1 AND name = $2 AND dropped IS NULL`, p.tenant, name+schema.ExcludedSuffix) {
			_, err = p.change(&excluded)
			return id, err
		}
	}
	return id, nil
}

func (p *pending) add(table int64, f *catalog.Fragment) {
	s := f.Summary
	if f.Stage == catalog.Fresh {
		s = s.Committed(p.version)
	}
	p.insert(p.tenant, table, p.version, p.now, f, s)
}

// insert records a fragment that a version added at a time, with its committed summary.
func (t *transaction) insert(tenant string, table, version, at int64, f *catalog.Fragment, s fragment.Summary) {
	var values, delta []byte
	if f.Delta != nil {
		delta = t.marshal(f.Delta)
	}
	if len(s.Values) > 0 {
		values = t.marshal(s.Values)
	}
	t.exec(`INSERT INTO fragments VALUES ($1, $2, $3, $4, NULL, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18)`,
		f.Name, tenant, table, version, at, f.Stage, f.Inline, s.Rows, s.Times.Low, s.Times.High,
		s.Versions.Low, s.Versions.High, s.Size, s.FooterSize, s.RawSize, int64(s.Checksum), values, delta)
	if f.Inline {
		t.exec(`INSERT INTO inline_data VALUES ($1, $2)`, f.Name, f.Data)
		t.exec(`UPDATE totals SET inline_size = inline_size + $1`, s.Size)
	}
}

// observe adds a sighting to a table's fields, and returns the version that last changed them.
func (p *pending) observe(table tableKey, changed int64, sighting *schema.Sighting) int64 {
	known := p.fields[table]
	if p.err == nil && (known.fields == nil || known.changed != changed) {
		known.changed = changed
		known.fields, p.err = readFields(p.ctx, p.writer, table)
	}
	if p.err != nil {
		return changed
	}
	if after := known.fields.With(sighting, uint64(p.version)); after != known.fields {
		known = knownFields{p.version, after}
		p.exec(`INSERT INTO fields VALUES ($1, $2, $3) ON CONFLICT (tenant, table_id) DO UPDATE SET data = $3`, table.tenant, table.id, after.Encode())
	}
	if len(p.fields) >= maxKnownFields {
		clear(p.fields)
	}
	p.fields[table] = known
	return known.changed
}
