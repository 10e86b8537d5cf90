//go:build integration

package integration

import (
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
)

// A postgresServer is a real PostgreSQL, on a new folder and a free port, that sorts text and keeps time as Varve does.
type postgresServer struct {
	server

	t          *testing.T
	dir, port  string
	attributes *syscall.SysProcAttr
	running    bool
}

// startPostgres starts one, which is stopped when the test ends.
func startPostgres(t *testing.T) server { return startPrimary(t).server }

func startPrimary(t *testing.T) *postgresServer {
	p := newPostgres(t)
	p.run("initdb", "--auth=trust", "--username=tester", "--locale=C", "--encoding=UTF8", "--no-sync")
	p.start()
	p.run("createdb", "--host=127.0.0.1", "--port="+p.port, "--username=tester", "default")
	return p
}

// startStandby starts a copy of the server that follows it.
func (p *postgresServer) startStandby() *postgresServer {
	standby := newPostgres(p.t)
	standby.run("pg_basebackup", "--pgdata=data", "--host=127.0.0.1", "--port="+p.port, "--username=tester", "--write-recovery-conf", "--checkpoint=fast", "--no-sync")
	standby.start()
	return standby
}

func newPostgres(t *testing.T) *postgresServer {
	dir, err := os.MkdirTemp("", "postgres-") // the test's own folder is closed to other users
	if err != nil {
		t.Fatal(err)
	}
	p := &postgresServer{t: t, dir: dir, attributes: new(syscall.SysProcAttr)}
	t.Cleanup(p.destroy)
	if os.Getuid() == 0 { // which PostgreSQL refuses to run as
		const nobody = 65534
		if p.attributes.Credential = (&syscall.Credential{Uid: nobody, Gid: nobody}); os.Chown(dir, nobody, nobody) != nil {
			t.Fatal("cannot give the folder to another user")
		}
	}
	return p
}

func (p *postgresServer) run(program string, args ...string) {
	p.t.Helper()
	cmd := exec.Command(tool(p.t, ".tools/postgres/bin/"+program), args...)
	cmd.Dir, cmd.Env, cmd.SysProcAttr = p.dir, append(cleanEnv(), "PGDATA="+filepath.Join(p.dir, "data")), p.attributes
	if output, err := cmd.CombinedOutput(); err != nil {
		log, _ := os.ReadFile(filepath.Join(p.dir, "log"))
		p.t.Fatalf("%s: %v\n%s%s", program, err, output, log)
	}
}

func (p *postgresServer) start() {
	ports, release := holdPorts(p.t, 1)
	release()
	p.port, p.Postgres = ports[0], "127.0.0.1:"+ports[0]
	p.run("pg_ctl", "start", "--wait", "--log=log", "-o", "-h 127.0.0.1 -p "+p.port+" -k '' -c timezone=UTC -c fsync=off -c jit=off -c statement_timeout=20s -c max_connections=200")
	p.running = true
}

// destroy ends the server as a crash would, and deletes its data.
func (p *postgresServer) destroy() {
	if p.running {
		p.running = false
		p.run("pg_ctl", "stop", "--mode=immediate")
	}
	_ = os.RemoveAll(p.dir)
}
