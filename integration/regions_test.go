//go:build integration

package integration

import (
	"bytes"
	"fmt"
	"io"
	"net/url"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"
)

// A region is a bucket and one node with every role.
type region struct {
	*process
	name, store string
}

func (r region) bucket() string {
	address, _ := url.Parse(r.store)
	return address.Host
}

func (p *postgresServer) sql(statement string) (value string) {
	p.t.Helper()
	conn := p.connect(p.t)
	defer conn.Close(p.t.Context()) //nolint:errcheck // the test closes it too
	rows, err := conn.Query(p.t.Context(), statement)
	for err == nil && rows.Next() {
		err = rows.Scan(&value)
	}
	if err != nil || rows.Err() != nil {
		p.t.Fatal(statement, err, rows.Err())
	}
	return value
}

// failOver follows "The primary is lost" in docs/regions.md.
func failOver(t *testing.T, first, second *postgresServer) {
	const received = `SELECT lpad((pg_last_wal_receive_lsn() - '0/0')::text, 20, '0')`
	if first.sql(received) < second.sql(received) {
		first, second = second, first
	}
	if first.sql(`SELECT pg_promote()::text`) != "true" {
		t.Fatal("the standby was not promoted")
	}
	second.sql(fmt.Sprintf(`ALTER SYSTEM SET primary_conninfo = 'host=127.0.0.1 port=%s user=tester'`, first.port))
	second.sql(`SELECT pg_reload_conf()::text`)
}

// TestLossOfARegion is the runbook of docs/regions.md, under constant writes.
func TestLossOfARegion(t *testing.T) {
	t.Parallel()
	s3, primary := startS3(t), startPrimary(t)
	primary.sql(`ALTER SYSTEM SET synchronous_standby_names = 'ANY 1 (*)'`)
	standbys := []*postgresServer{primary.startStandby(), primary.startStandby()}
	primary.sql(`SELECT pg_reload_conf()::text`)
	await(t, "both standbys are synchronous", func() error {
		if n := primary.sql(`SELECT count(*)::text FROM pg_stat_replication WHERE sync_state = 'quorum'`); n != "2" {
			return fmt.Errorf("%s are", n)
		}
		return nil
	})
	catalog := fmt.Sprintf("postgres://tester@%s,%s,%s/default?target_session_attrs=read-write", primary.Postgres, standbys[0].Postgres, standbys[1].Postgres)
	command := func(args ...string) string {
		t.Helper()
		cmd := exec.Command(tool(t, "bin/varve"), args...)
		cmd.Env = append(cleanEnv(), "VARVE_CATALOG="+catalog)
		output, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("varve %s: %v\n%s", args, err, output)
		}
		return string(output)
	}
	start := func(name string) region {
		store := s3.Bucket()
		return region{startProcess(t, append([]string{
			"--catalog", catalog, "--region", name, "--store", store, "--min-regions", "2", "--memory", "512MiB", "--scrub-period", "1s", "--scrub-rate", "1GiB",
		}, busyFlags...)...), name, store}
	}
	east, north, west := start("east"), start("north"), start("west")
	for _, r := range []region{east, north, west} {
		r.awaitAnswer(t, `SELECT count(*) FROM varve.regions WHERE state = 'up'`, "[[3]]")
	}
	l := startLoad(t, east.server, north.server, west.server)
	l.advance(30)
	if err := expect(west.server, `SELECT count(*) FROM varve.fragments WHERE cardinality(regions) < 2`, "[[0]]"); err != nil {
		t.Error(err)
	}

	east.Kill()
	primary.destroy()
	lost := time.Now()
	s3.destroy(east.bucket())
	failOver(t, standbys[0], standbys[1])
	promoted := time.Now()
	l.sendTo(north.server, west.server)
	l.advance(3) // two of which may have been committed before
	t.Logf("writes went on %v after the loss, and %v after the promotion", time.Since(lost).Round(10*time.Millisecond), time.Since(promoted).Round(10*time.Millisecond))
	for _, r := range []region{north, west} {
		await(t, r.name+" answers", func() error { return l.check(r.server) })
		r.awaitAnswer(t, `SELECT state FROM varve.regions WHERE name = 'east'`, "[[away]]")
	}
	command("region", "remove", "east")

	south := start("south")
	l.sendTo(north.server, west.server, south.server)
	l.advance(10)
	living := []region{north, west, south}
	at := north.ask(t, audit)
	for _, r := range living {
		if a, err := r.try(audit, at.Version); err != nil || a.String() != at.String() {
			t.Errorf("at version %d, %s gives %s, %v, and north gave %s", at.Version, r.name, a, err, at)
		}
	}
	l.finish()
	south.awaitAnswer(t, `SELECT count(*), sum(lacking_fragments) FROM varve.regions WHERE state = 'up'`, "[[3 0]]")
	if listed := command("region", "list"); strings.Count(listed, "nothing") != 3 {
		t.Errorf("varve region list gives\n%s", listed)
	}
	north.ask(t, "VACUUM")
	if err := expect(north.server, `SELECT count(*) FROM varve.fragments WHERE cardinality(regions) < 3`, "[[0]]"); err != nil {
		t.Error("after compaction: ", err)
	}

	name := "varve/" + fmt.Sprint(north.ask(t, `SELECT name FROM varve.fragments WHERE table_name = 't' ORDER BY bytes DESC LIMIT 1`).Rows[0][0])
	sound := s3.get(west.bucket(), name)
	flipped := bytes.Clone(sound)
	flipped[len(flipped)/2] ^= 1
	s3.put(west.bucket(), name, flipped)
	await(t, "the scrub repairs flipped bytes", func() error {
		if !bytes.Equal(s3.get(west.bucket(), name), sound) {
			return fmt.Errorf("%s is still damaged", name)
		}
		return nil
	})
	if found := command("verify", "--url", "http://"+south.HTTP); strings.Count(found, "ok         region") != 3 {
		t.Errorf("varve verify gives\n%s", found)
	}

	// The new region alone has it all.
	for _, r := range living[:2] {
		r.Kill()
		s3.destroy(r.bucket())
	}
	if err := l.check(south.server); err != nil {
		t.Error(err)
	}
	await(t, "writes are refused", func() error {
		if _, reply, _ := south.offer(patientClient, "probe", time.Now().String(), "{}"); !strings.Contains(reply, "too_few_regions") {
			return fmt.Errorf("the reply is %s", reply)
		}
		return nil
	})
}

func (s *s3Server) destroy(bucket string) {
	s.t.Helper()
	if err := s.client.RemoveBucketWithOptions(s.t.Context(), bucket, minio.RemoveBucketOptions{ForceDelete: true}); err != nil {
		s.t.Fatal(err)
	}
}

func (s *s3Server) get(bucket, name string) []byte {
	s.t.Helper()
	object, err := s.client.GetObject(s.t.Context(), bucket, name, minio.GetObjectOptions{})
	if err != nil {
		s.t.Fatal(err)
	}
	defer object.Close()          //nolint:errcheck // it is only read
	data, _ := io.ReadAll(object) // it may be replaced meanwhile, and the caller compares it
	return data
}

func (s *s3Server) put(bucket, name string, data []byte) {
	s.t.Helper()
	if _, err := s.client.PutObject(s.t.Context(), bucket, name, bytes.NewReader(data), int64(len(data)), minio.PutObjectOptions{}); err != nil {
		s.t.Fatal(err)
	}
}
