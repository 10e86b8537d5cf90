//go:build integration && linux

package integration

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

// onSmallDisk reports whether the test is running with a tmpfs of its own. If not, it runs the test again in a
// new mount namespace, so that the tmpfs is seen by nothing else and goes with the process.
func onSmallDisk(t *testing.T) (dir string, inside bool) {
	const variable, needs = "FULL_DISK_TEST_FOLDER", "this test mounts a tmpfs, and needs CAP_SYS_ADMIN or, for another user than root, user namespaces"
	if dir = os.Getenv(variable); dir != "" {
		if err := syscall.Mount("tmpfs", dir, "tmpfs", 0, "size=32m"); err != nil {
			t.Fatalf("%s: %v", needs, err)
		}
		return dir, true
	}
	args := []string{"--mount", os.Args[0], "-test.run=^" + t.Name() + "$"}
	if os.Getuid() != 0 {
		args = append([]string{"--map-root-user"}, args...)
	}
	cmd := exec.Command("unshare", args...)
	cmd.Env = append(os.Environ(), variable+"="+t.TempDir())
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v (%s)\n%s", err, needs, out)
	}
	return "", false
}

// A crowded is a server on a small disk.
type crowded struct {
	*testing.T
	server
}

func (c crowded) post(path, body string) (status int, reply string) {
	response, err := http.Post("http://"+c.HTTP+"/api/v1/"+path, "application/json", strings.NewReader(body))
	if err != nil {
		c.Fatal(err)
	}
	defer response.Body.Close() //nolint:errcheck // it is only read
	text, _ := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK && (response.StatusCode != http.StatusServiceUnavailable ||
		response.Header.Get("Retry-After") == "" || !strings.Contains(string(text), "the disk is full")) {
		c.Fatalf("%s: %d %s", path, response.StatusCode, text)
	}
	return response.StatusCode, string(text)
}

func (c crowded) expect(sql, want string) {
	c.Helper()
	if status, reply := c.post("query", fmt.Sprintf(`{"sql":%q}`, sql)); status != http.StatusOK || !strings.Contains(reply, want) {
		c.Fatalf("%s: got %s, want %s", sql, reply, want)
	}
}

// write sends an event that does not compress, and reports whether it was taken.
func (c crowded) write(table string, size int) bool {
	noise := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	status, _ := c.post("tables/"+table+"/events", fmt.Sprintf(`{"timestamp":%d,"n":1,"noise":"%x"}`, time.Now().Add(-time.Hour).Unix(), noise))
	return status == http.StatusOK
}

func (c crowded) fill(table string, size int) (rows int) {
	for c.write(table, size) {
		rows++
	}
	return rows
}

// awaitRoom waits for the background jobs to free a table's space. Its write needs more than a shrinking of the catalog's log gives.
func (c crowded) awaitRoom() {
	c.Helper()
	for began := time.Now(); !c.write("resumed", 2<<20); time.Sleep(100 * time.Millisecond) {
		if time.Since(began) > 90*time.Second {
			c.Fatal("writes have not resumed")
		}
	}
}

// hog takes every byte that is free, as another program might.
func hog(t *testing.T, dir string) {
	f, err := os.OpenFile(filepath.Join(dir, "hog"), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	for err == nil {
		_, err = f.Write(make([]byte, 4096))
	}
	if _ = f.Close(); !errors.Is(err, syscall.ENOSPC) {
		t.Fatal(err)
	}
}

func TestFullDisk(t *testing.T) {
	dir, inside := onSmallDisk(t)
	if !inside {
		return
	}
	data := filepath.Join(dir, "data")
	step := func(name string, test func(c crowded)) {
		if !t.Run(name, func(t *testing.T) { test(crowded{t, startVarve(t, "--data", data)}) }) {
			t.FailNow()
		}
	}
	var rows int
	step("filled by its own writes", func(c crowded) {
		c.write("kept", 10)
		rows = c.fill("big", 400<<10)
		rows += c.fill("big", 20<<10)
		c.expect("SELECT sum(n) FROM big", fmt.Sprintf("[[%d]]", rows))
		hog(c.T, dir)
		c.expect("DROP TABLE big", "")
		hog(c.T, dir)
		c.awaitRoom()
		rows = c.fill("inline", 100<<10)
		hog(c.T, dir)
	})
	hog(t, dir)
	step("started with no byte free", func(c crowded) {
		hog(c.T, dir)
		if c.write("kept", 10) {
			c.Error("a write was taken")
		}
		c.expect("SELECT sum(n) FROM inline", fmt.Sprintf("[[%d]]", rows))
		c.expect("ALTER TABLE inline SET (retention = '1 minute')", `"warnings":[]`)
		c.awaitRoom()
		c.expect("SELECT sum(n) FROM kept", "[[1]]")
		hog(c.T, dir)
		if c.write("kept", 10) || os.Remove(filepath.Join(dir, "hog")) != nil || !c.write("kept", 10) {
			c.Error("writes did not stop and resume with the other program")
		}
		out, err := exec.Command(tool(c.T, "bin/varve"), "verify", "--url", "http://"+c.HTTP).CombinedOutput()
		if err != nil || strings.Contains(string(out), "orphaned") {
			c.Errorf("varve verify: %v\n%s", err, out)
		}
	})
}
