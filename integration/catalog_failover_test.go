//go:build integration

package integration

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"
)

// A standby that was cut off is promoted, which loses the last commits.
func TestFailoverThatLosesCommits(t *testing.T) {
	t.Parallel()
	primary := startPrimary(t)
	standby := primary.startStandby()
	node := shareOn(t, fmt.Sprintf("postgres://tester@%s,%s/default", primary.Postgres, standby.Postgres)).start("writer,reader")
	node.send(t, "t", `{"id":1,"n":1}`)
	node.ask(t, `ALTER TABLE t SET (dedupe_key = 'id')`)
	node.send(t, "t", `{"id":2,"n":2}`)
	written := primary.sql(`SELECT pg_current_wal_lsn()::text`)
	awaitTrue := func(condition string) {
		await(t, condition, func() error {
			if standby.sql(`SELECT (`+condition+`)::text`) != "true" {
				return errors.New("it is not so")
			}
			return nil
		})
	}
	awaitTrue(`pg_last_wal_replay_lsn() >= '` + written + `'`)
	standby.sql(`ALTER SYSTEM SET primary_conninfo = ''`)
	standby.sql(`SELECT pg_reload_conf()::text`)
	awaitTrue(`NOT EXISTS (SELECT FROM pg_stat_wal_receiver)`)

	node.send(t, "t", `{"id":3,"n":4,"lost":true}`)
	node.awaitAnswer(t, "SELECT sum(n) FROM t", "[[7]]")
	primary.destroy()
	standby.sql(`SELECT pg_promote()::text`)
	node.awaitAnswer(t, "SELECT sum(n) FROM t", "[[3]]")
	if losses := node.catalogMetric(t, "losses_total"); losses != 1 || !strings.Contains(node.Log(), "the catalog has lost commits") {
		t.Errorf("the node counts %v losses, and its log is\n%s", losses, node.Log())
	}

	// The lost version is given out again, and the lost id is no duplicate.
	node.send(t, "t", `{"id":2,"n":100}`+"\n"+`{"id":3,"n":8,"found":true}`)
	if a := node.ask(t, "SELECT sum(n), count(found) FROM t"); a.String() != "[[11 1]]" || a.Version != 4 {
		t.Errorf("version %d has %s", a.Version, a)
	}
}

// PostgreSQL reports success when its wait for a standby is canceled, and shows the transaction.
func TestCanceledReplicationIsNotAcknowledged(t *testing.T) {
	t.Parallel()
	primary := startPrimary(t)
	node := shareOn(t, primary.URL()).start("writer")
	node.send(t, "keyed", `{"n":0}`)
	node.send(t, "once", `{"n":0}`)
	node.ask(t, `ALTER TABLE once SET (dedupe_key = 'id')`)
	node.send(t, "once", `{"id":0}`)
	require := func(standbys string) {
		primary.sql(`ALTER SYSTEM SET synchronous_standby_names = '` + standbys + `'`)
		primary.sql(`SELECT pg_reload_conf()::text`)
	}
	canceling, stop := context.WithCancel(t.Context())
	conn, stopped := primary.connect(t), make(chan struct{})
	defer func() { stop(); <-stopped }()
	go func() {
		defer close(stopped)
		for ; canceling.Err() == nil; time.Sleep(20 * time.Millisecond) {
			_, _ = conn.Exec(canceling, `SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE wait_event = 'SyncRep'`)
		}
	}()
	require("absent")
	await(t, "commits wait for the standby", func() error {
		if node.catalogMetric(t, "unreplicated_total") == 0 {
			return errors.New("no wait has been canceled")
		}
		return nil
	})

	writes := func(want int) error {
		return errors.Join(offered(node.server, "keyed", "k", `{"n":1}`, want), offered(node.server, "once", "", `{"id":1,"n":1}`, want))
	}
	const stored = `SELECT (SELECT sum(n) FROM keyed), (SELECT sum(n) FROM once)`
	for _, attempt := range []string{"the first attempt", "a retry"} {
		if err := errors.Join(writes(http.StatusServiceUnavailable), expect(node.server, stored, "[[1 1]]")); err != nil {
			t.Errorf("%s: %v", attempt, err)
		}
	}
	require("")
	await(t, "retries are acknowledged", func() error { return writes(http.StatusOK) })
	if err := expect(node.server, stored, "[[1 1]]"); err != nil {
		t.Error(err)
	}
}
