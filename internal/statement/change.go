package statement

import (
	"cmp"
	"context"
	"crypto/sha256"
	"hash"
	"slices"
	"strings"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/encoding"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/ingest"
	"github.com/varve-db/varve/internal/maintain"
	"github.com/varve-db/varve/internal/schema"
	"github.com/varve-db/varve/internal/sql"
)

// pending is what a transaction has changed so far. The zero value is nothing.
type pending struct {
	tx      *ingest.Transaction
	batchID string
	// digest covers the inserts, by their statements and not their rows: a retry may see another now(). It is nil until there is one.
	digest hash.Hash
	holds  map[int64]*maintain.Hold // see heldBy
	// retained are the tables whose retention it changes.
	retained []int64
	// closing are the tables that it drops or stops archiving.
	closing []schema.Table
	// rollups are those that it creates, and that are to be filled before it ends.
	rollups []string
}

func (s *Session) hasPending() bool { return s.pending.tx != nil }

// visible returns a snapshot as the session sees it: with what its transaction has changed.
func (s *Session) visible(snap *catalog.Snapshot) *catalog.Snapshot {
	if !s.hasPending() {
		return snap
	}
	return s.pending.tx.Over(snap)
}

// change runs a statement that changes or maintains tables, and commits unless
// the session is in a transaction. It returns how many rows that added or deleted.
func (s *Session) change(ctx context.Context, snap *catalog.Snapshot, command sql.Command) (rows int64, err error) {
	if c, ok := command.(*sql.Vacuum); ok {
		return 0, s.vacuum(ctx, snap, c)
	} else if c, ok := command.(*sql.Retype); ok {
		return 0, s.retype(ctx, c)
	}
	if !s.hasPending() {
		s.pending.tx = s.Writer.Begin(s.Tenant)
	}
	if !s.inTransaction {
		defer s.dropPending()
	}
	err = s.pending.tx.Do(func() (err error) {
		rows, err = s.apply(ctx, snap, command)
		return err
	})
	if err != nil || s.inTransaction {
		return rows, err
	}
	definition, _ := command.(*sql.Define)
	if err = s.commitPending(ctx); err != nil && definition != nil && definition.IfAbsent && fault.From(err).Code == "table_exists" {
		s.summary.Warnings = append(s.summary.Warnings, err.Error()+", and was left as it is")
		return 0, nil
	}
	return rows, err
}

// apply adds what a command changes to what is pending.
func (s *Session) apply(ctx context.Context, snap *catalog.Snapshot, command sql.Command) (rows int64, err error) {
	switch c := command.(type) {
	case *sql.Define:
		return s.define(ctx, snap, c)
	case *sql.Delete:
		return s.delete(ctx, snap, c)
	case *sql.NameVersion:
		return 0, s.nameVersion(snap, c)
	case *sql.Refresh:
		return 0, s.refresh(ctx, snap, c)
	case *sql.CopyFromArchive:
		return s.copyFromArchive(ctx, snap, c)
	}
	c := command.(*sql.Insert)
	tables, err := snap.Tables(ctx)
	if err != nil {
		return 0, err
	}
	table, _ := catalog.Find(tables, c.Table.Name, c.Table.ID)
	return s.insert(ctx, snap, table, c)
}

func (s *Session) define(ctx context.Context, snap *catalog.Snapshot, c *sql.Define) (int64, error) {
	s.summary.Warnings = append(s.summary.Warnings, c.Warnings...)
	if err := s.noteClosing(ctx, snap, c); err != nil {
		return 0, err
	}
	for _, table := range c.Drop {
		s.pending.tx.Drop(table)
	}
	for _, table := range c.Create {
		s.pending.tx.Define(table, table.Definition)
	}
	for _, other := range c.Also {
		if !slices.ContainsFunc(c.Drop, func(t schema.Table) bool { return t.ID == other.Table.ID }) {
			s.pending.tx.Define(other.Table, *other.Definition)
		}
	}
	if c.Definition == nil {
		return 0, nil
	} else if c.Await {
		s.pending.rollups = append(s.pending.rollups, c.Table.Name)
	}
	if before, after := c.Table.Retention, c.Definition.Retention; c.Table.ID > 0 && (before.Age != after.Age || before.Size != after.Size) {
		s.pending.retained = append(s.pending.retained, c.Table.ID)
	}
	table := s.pending.tx.Define(c.Table, *c.Definition)
	if c.State != nil {
		s.pending.tx.Restate(table, *c.State)
	}
	if c.Fill == nil {
		return 0, nil
	}
	return s.insert(ctx, snap, catalog.Table{Table: table}, c.Fill)
}

func (s *Session) insert(ctx context.Context, snap *catalog.Snapshot, table catalog.Table, c *sql.Insert) (int64, error) {
	if err := s.digest(c.Digest); err != nil {
		return 0, err
	}
	rows, warnings, err := s.pending.tx.Insert(ctx, snap, table, c, func(emit func(*column.Batch) error) error {
		if c.Query != nil {
			return s.query(ctx, snap, c.Query, emitter(emit), nil)
		}
		return c.Stream.Read(ctx, func(batch *column.Batch) error {
			if s.pending.batchID != "" { // the statement does not say what the rows are
				digestRows(s.pending.digest, batch)
			}
			return emit(batch)
		})
	})
	s.summary.Warnings = append(s.summary.Warnings, warnings...)
	return int64(rows), err
}

// digest makes a statement part of the write that a batch id names.
func (s *Session) digest(statement []byte) error {
	if s.pending.digest == nil {
		s.pending.digest = sha256.New()
	}
	s.pending.digest.Write(statement)
	return s.takeBatchID()
}

// emitter is the Output that only takes rows.
type emitter func(*column.Batch) error

func (emitter) Start([]column.Heading) error     { return nil }
func (e emitter) Rows(batch *column.Batch) error { return e(batch) }

func digestRows(digest hash.Hash, batch *column.Batch) {
	var tagged, spelled []byte
	for row := range batch.N {
		spelled = spelled[:0]
		for _, v := range batch.Vectors {
			tagged = v.Value(row).AppendTagged(tagged[:0])
			spelled = encoding.AppendSized(spelled, tagged)
		}
		digest.Write(spelled)
	}
}

// takeBatchID uses up the session's batch id, which then names all that is pending.
func (s *Session) takeBatchID() error {
	id := s.batchID
	if s.batchID = ""; id != "" && s.pending.batchID != "" && id != s.pending.batchID {
		return fault.Invalid.New("in_transaction", "a transaction is one write, and this one has the batch id %s already", fault.Quote(s.pending.batchID))
	} else if id != "" {
		s.pending.batchID = id
	}
	return nil
}

// commitPending makes one version of what is pending. Afterwards nothing is, whatever the outcome.
func (s *Session) commitPending(ctx context.Context) error {
	if !s.hasPending() {
		return nil
	}
	defer s.dropPending()
	var digest []byte
	if s.pending.digest != nil {
		if err := s.takeBatchID(); err != nil {
			return err
		}
		digest = s.pending.digest.Sum(nil)
	}
	version, replayed, err := s.commitClosing(ctx, digest)
	if version > 0 {
		s.summary.Version = version
	}
	if replayed {
		s.summary.Warnings = append(s.summary.Warnings, "the batch "+fault.Quote(s.pending.batchID)+" was stored before, and was not stored again")
	}
	retained, rollups := s.pending.retained, s.pending.rollups
	if s.dropPending(); err == nil {
		s.followUp(ctx, retained, rollups)
	}
	return err
}

// followUp does at once what new definitions ask of jobs. The commit stands whatever becomes of that, and the background goes on with it.
func (s *Session) followUp(ctx context.Context, retained []int64, rollups []string) {
	for _, id := range retained {
		if err := s.Worker.Expire(ctx, s.Tenant, id); err != nil {
			s.warn("the new retention is not in force yet: %v", err)
		}
	}
	for _, name := range rollups {
		if version, err := s.Worker.Build(ctx, s.Tenant, name); err != nil {
			s.warn("%s is still being filled: %v", name, err)
		} else {
			s.summary.Version = version
		}
	}
}

func (s *Session) dropPending() {
	if s.hasPending() {
		s.pending.tx.Close()
	}
	for _, hold := range s.pending.holds {
		hold.Release()
	}
	s.pending = pending{}
}

// savePending returns a savepoint for rewindPending.
func (s *Session) savePending() int {
	if !s.hasPending() {
		return 0
	}
	return s.pending.tx.Save()
}

func (s *Session) rewindPending(mark int) {
	if s.hasPending() {
		s.pending.tx.Rewind(mark)
	}
}

func (s *Session) vacuum(ctx context.Context, snap *catalog.Snapshot, c *sql.Vacuum) error {
	if s.inTransaction {
		return fault.Invalid.New("in_transaction", "VACUUM cannot run inside a transaction")
	}
	snap.Release() // or it would keep the very files that are to go
	var ids []int64
	for _, table := range c.Tables {
		ids = append(ids, table.ID)
	}
	// The caches are purged even if a job has failed, since the others have done their work.
	err := cmp.Or(s.Worker.Vacuum(ctx, s.Tenant, ids), s.Root.Purge(ctx, s.Tenant))
	if failed := s.Root.PurgePeers(ctx, s.Tenant); len(failed) > 0 {
		s.warn("the caches of these nodes could not be purged, and may still hold deleted values: %s; run VACUUM again", strings.Join(failed, ", "))
	}
	if err != nil {
		return err
	} else if err := s.warnOfDamage(ctx, ids); err != nil {
		return err
	}
	head, err := s.Storage.Catalog.Head(ctx, s.Tenant)
	s.summary.Version = head.Version
	return err
}
