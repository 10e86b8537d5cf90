package sqlite

import (
	"context"
	"sync"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/catalog/relational"
)

// A backEnd implements relational.Database.
type backEnd struct{ *Catalog }

type work = func(context.Context, relational.Runner) ([]relational.Statement, error)

func (b backEnd) Clock() any { return b.now().UnixNano() }

func (backEnd) Generation() int64 { return 0 }

func (b backEnd) Run(ctx context.Context, statements ...relational.Statement) error {
	return unavailable(b.reader.Run(ctx, statements...))
}

// Transact does not interrupt a write once it has begun, and on a full disk may run it again.
func (b backEnd) Transact(ctx context.Context, mode relational.Mode, work work) error {
	if mode == relational.LongRead {
		return unavailable(b.read(ctx, work))
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if err := ctx.Err(); err != nil {
		return err
	}
	defer b.heads.Store(new(sync.Map))
	return unavailable(b.withRoom(ctx, func() error { return b.writer.transact(context.WithoutCancel(ctx), `BEGIN IMMEDIATE`, work) }))
}

// read takes a new connection, which has no page cached.
func (b backEnd) read(ctx context.Context, work work) error {
	if err := b.exports.Acquire(ctx, 1); err != nil {
		return err
	}
	defer b.exports.Release(1)
	db, err := openDatabase(b.readOnly, 1)
	if err != nil {
		return err
	}
	defer db.Close() //nolint:errcheck // it was only read
	return db.transact(ctx, `BEGIN`, work)
}

// transact is for a database with one connection.
func (db *database) transact(ctx context.Context, begin string, work work) error {
	if _, err := db.exec(ctx, begin); err != nil {
		return err
	}
	defer db.exec(context.WithoutCancel(ctx), `ROLLBACK`) //nolint:errcheck // it fails if the transaction has ended
	last, err := work(ctx, db)
	if err != nil {
		return err
	}
	return db.Run(ctx, append(last, relational.Statement{SQL: `COMMIT`})...)
}

// Commit implements catalog.Catalog.
func (c *Catalog) Commit(ctx context.Context, commits ...*catalog.Commit) ([]catalog.Outcome, error) {
	refused := make([]error, len(commits))
	for i, commit := range commits {
		if size := growth(commit); size > 0 {
			var done func()
			if done, refused[i] = c.headroom.Admit(size); done != nil {
				defer done()
			}
		}
	}
	return c.CommitUnless(ctx, commits, refused)
}

// Head implements catalog.Catalog. No other process writes, so a head stands until this one's next transaction.
func (c *Catalog) Head(ctx context.Context, tenant string) (catalog.Head, error) {
	heads := c.heads.Load()
	known, ok := heads.Load(tenant)
	if !ok {
		head, err := c.Catalog.Head(ctx, tenant)
		if err != nil {
			return head, err
		}
		known, _ = heads.LoadOrStore(tenant, head) // so that heads never go back
	}
	head := known.(catalog.Head)
	head.Now = c.now()
	return head, ctx.Err()
}

// Confirm implements catalog.Catalog. A commit is durable before it is shown.
func (*Catalog) Confirm(context.Context, int64) error { return nil }

// Check implements catalog.Catalog.
func (c *Catalog) Check(ctx context.Context, tenant string) ([]catalog.Flaw, error) {
	flaws, err := c.Flaws(ctx, `SELECT 0, integrity_check FROM pragma_integrity_check WHERE integrity_check <> 'ok' LIMIT 20`)
	if err != nil {
		return nil, err
	}
	more, err := c.Catalog.Check(ctx, tenant)
	return append(flaws, more...), err
}
