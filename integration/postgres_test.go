//go:build integration

package integration

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
)

// startPostgres starts a real PostgreSQL, on a new folder and a free port, that sorts text and keeps time as Varve does.
func startPostgres(t *testing.T) server {
	dir, err := os.MkdirTemp("", "postgres-") // the test's own folder is closed to other users
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	attributes := new(syscall.SysProcAttr)
	if os.Getuid() == 0 { // which PostgreSQL refuses to run as
		const nobody = 65534
		if attributes.Credential = (&syscall.Credential{Uid: nobody, Gid: nobody}); os.Chown(dir, nobody, nobody) != nil {
			t.Fatal("cannot give the folder to another user")
		}
	}
	run := func(program string, args ...string) {
		cmd := exec.Command(tool(t, ".tools/postgres/bin/"+program), args...)
		cmd.Dir, cmd.Env, cmd.SysProcAttr = dir, append(cleanEnv(), "PGDATA="+filepath.Join(dir, "data")), attributes
		if output, err := cmd.CombinedOutput(); err != nil {
			log, _ := os.ReadFile(filepath.Join(dir, "log"))
			t.Fatalf("%s: %v\n%s%s", program, err, output, log)
		}
	}
	unused, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil || unused.Close() != nil {
		t.Fatal("no free port: ", err)
	}
	_, port, _ := net.SplitHostPort(unused.Addr().String())
	run("initdb", "--auth=trust", "--username=tester", "--locale=C", "--encoding=UTF8", "--no-sync")
	run("pg_ctl", "start", "--wait", "--log=log", "-o", "-h 127.0.0.1 -p "+port+" -k '' -c timezone=UTC -c fsync=off -c jit=off -c statement_timeout=20s")
	t.Cleanup(func() { run("pg_ctl", "stop", "--mode=immediate") })
	run("createdb", "--host=127.0.0.1", "--port="+port, "--username=tester", "default")
	return server{Postgres: unused.Addr().String()}
}
