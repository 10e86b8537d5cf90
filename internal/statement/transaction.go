package statement

import (
	"context"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/sql"
)

// A transaction is what lies between BEGIN and its end. Its inserts wait in the session's pending.
type transaction struct {
	began  time.Time
	failed bool
	// marks are where it can go back to: its start, and then its savepoints.
	marks  []mark
	serial int // of the last savepoint made

	namedBatch bool // whether it set varve.batch_id, which then ends with it
	hasRead    bool
	shared     *sharedSnapshot // under REPEATABLE READ
}

type mark struct {
	name              string
	settings, lasting *settings
	pending, serial   int
}

// A sharedSnapshot is released when its transaction, and each cursor that reads it, have let go.
type sharedSnapshot struct {
	*catalog.Snapshot
	users atomic.Int32
}

func (s *sharedSnapshot) release() {
	if s.users.Add(-1) == 0 {
		s.Release()
	}
}

func (t *transaction) unpin() {
	if t.shared != nil {
		t.shared.release()
		t.shared = nil
	}
}

// pin gives a plan its snapshot.
func (s *Session) pin(ctx context.Context, p *plan) error {
	tx := s.tx
	if tx == nil || tx.shared == nil {
		pin := s.Storage.Snapshots.Pin
		if p.class == sql.Reads && (tx == nil || !s.settings.repeatable) {
			pin = s.Storage.Snapshots.PinOrLast
		}
		snap, err := pin(ctx, s.Tenant)
		if err != nil {
			return err
		}
		if tx != nil {
			tx.hasRead = true
		}
		if tx == nil || !s.settings.repeatable {
			p.snap, p.release = snap, snap.Release
			return nil
		}
		tx.shared = &sharedSnapshot{Snapshot: snap}
		tx.shared.users.Store(1)
	}
	tx.shared.users.Add(1)
	p.snap, p.release = tx.shared.Snapshot, tx.shared.release
	return nil
}

// Status returns I outside a transaction, T inside one, and E inside one that has failed.
func (s *Session) Status() byte {
	switch {
	case s.tx == nil:
		return 'I'
	case s.tx.failed:
		return 'E'
	}
	return 'T'
}

// Fail is told of each error that the client is sent. A transaction can then only be rolled back.
func (s *Session) Fail() {
	if s.tx != nil {
		s.tx.failed = true
	} else {
		s.rollback()
	}
}

func errFailed() error {
	return fault.Invalid.New("transaction_failed", "the transaction has failed, and takes no statement but ROLLBACK")
}

func (s *Session) admit(class sql.Class) error {
	if s.Status() == 'E' && class != sql.Transacts {
		return errFailed()
	}
	return nil
}

// gather starts or ends a run of inserts outside a transaction, before a statement of some class.
func (s *Session) gather(ctx context.Context, class sql.Class) error {
	switch {
	case s.tx != nil || class == sql.Transacts:
	case class == sql.InsertsValues && s.Gather:
		s.inTransaction = s.inTransaction || s.batchID == "" // an id is for one write, which is then this one
	case s.inTransaction:
		return s.store(ctx)
	}
	return nil
}

// store commits the inserts that wait.
func (s *Session) store(ctx context.Context) (err error) {
	defer fault.Recover(&err)
	defer s.dropPending()
	s.inTransaction = false
	return s.commitPending(ctx)
}

// Sync ends a message of the client's. Outside a transaction it commits the inserts that were gathered, and closes portals.
func (s *Session) Sync(ctx context.Context) (err error) {
	defer s.publish()
	if s.tx != nil {
		return nil
	} else if s.localUnused {
		s.warn("SET LOCAL and SET TRANSACTION have no effect outside a transaction")
	}
	if s.inTransaction {
		err = s.store(ctx)
	}
	s.end()
	return err
}

// end forgets all that lasts only as long as a transaction.
func (s *Session) end() {
	if s.tx != nil {
		if s.tx.unpin(); s.tx.namedBatch {
			s.batchID = ""
		}
	}
	s.tx, s.inTransaction, s.localUnused, s.settings = nil, false, false, s.lasting
	s.closePortals(func(p *Portal) bool { return !p.hold })
}

func (s *Session) rollback() {
	if s.dropPending(); s.tx != nil {
		s.lasting = s.tx.marks[0].lasting
		s.closePortals(func(p *Portal) bool { return p.serial > 0 })
	}
	s.end()
}

func (s *Session) beginTransaction() {
	s.tx, s.inTransaction = &transaction{began: s.Now(), marks: []mark{{settings: s.settings, lasting: s.lasting}}, serial: 1}, true
}

func (s *Session) transact(ctx context.Context, statement *sql.Statement, c *sql.Transact) (tag string, err error) {
	switch {
	case s.Status() == 'E' && c.Action != sql.Commit && c.Action != sql.Rollback && c.Action != sql.RollbackTo:
		return "", errFailed()
	case c.Action == sql.Begin:
		if tag = "BEGIN"; strings.EqualFold(statement.Verb(), "start") {
			tag = "START TRANSACTION"
		}
		if s.tx != nil {
			s.warn("there is already a transaction in progress")
		} else {
			s.beginTransaction()
		}
		if err = s.set(ctx, &sql.Set{Assignments: c.Modes, Local: true}); err != nil && !s.tx.hasRead {
			s.rollback()
		}
		return tag, err
	case s.tx == nil && (c.Chain || c.Action != sql.Commit && c.Action != sql.Rollback):
		return "", fault.Invalid.New("no_transaction", "savepoints and AND CHAIN need a transaction; send BEGIN first")
	case c.Action == sql.Commit || c.Action == sql.Rollback:
		return s.finish(ctx, c)
	case c.Action == sql.Savepoint:
		if len(s.tx.marks) > maxSavepoints {
			return "", fault.Exhausted.New("session_limit", "a transaction can have %d savepoints; release some", maxSavepoints)
		}
		s.tx.serial++
		s.tx.marks = append(s.tx.marks, mark{c.Name, s.settings, s.lasting, s.savePending(), s.tx.serial})
		return "SAVEPOINT", nil
	}
	for i, m := range slices.Backward(s.tx.marks) {
		if m.name != c.Name {
			continue
		} else if c.Action == sql.Release {
			s.tx.marks = s.tx.marks[:i]
			return "RELEASE", nil
		}
		s.rewindPending(m.pending)
		s.closePortals(func(p *Portal) bool { return p.serial >= m.serial && p.rows != nil })
		s.tx.marks, s.tx.failed, s.settings, s.lasting = s.tx.marks[:i+1], false, m.settings, m.lasting
		return "ROLLBACK", nil
	}
	return "", fault.NotFound.New("unknown_savepoint", "no savepoint %s", fault.Quote(c.Name))
}

// finish runs COMMIT or ROLLBACK.
func (s *Session) finish(ctx context.Context, c *sql.Transact) (tag string, err error) {
	if s.tx == nil {
		s.warn("there is no transaction in progress")
	}
	before := s.settings
	if tag = "ROLLBACK"; c.Action == sql.Commit && s.Status() != 'E' {
		tag, err = "COMMIT", s.store(ctx)
	}
	if tag == "ROLLBACK" || err != nil {
		s.rollback()
	}
	for _, p := range s.portals {
		p.serial = 0
	}
	if s.end(); err != nil || !c.Chain {
		return tag, err
	}
	s.beginTransaction()
	return tag, s.set(ctx, &sql.Set{Local: true, Assignments: []sql.Assignment{
		{Name: isolationSetting, Values: []string{before.get(isolationSetting)}}, {Name: readOnlySetting, Values: []string{before.get(readOnlySetting)}},
	}})
}

func (s *Session) discard(c *sql.Discard, running *Portal) error {
	if !c.All {
		return nil
	} else if s.tx != nil {
		return fault.Invalid.New("in_transaction", "DISCARD ALL cannot run inside a transaction")
	}
	s.closePortals(func(p *Portal) bool { return p != running })
	s.settings, s.lasting, s.batchID = s.initial, s.initial, ""
	_, err := s.deallocate("")
	return err
}
