//go:build integration

// Package integration tests the built binary against real clients and a real PostgreSQL.
// make test-integration installs them and runs it. A program that is missing fails a test.
package integration

import (
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

// tool returns the full path of something that make has built or installed, given its path from the top of the repository.
func tool(t testing.TB, path string) string {
	t.Helper()
	full, err := filepath.Abs(filepath.Join("..", path))
	if err == nil {
		_, err = os.Stat(full)
	}
	if err != nil {
		t.Fatalf("%v; run make test-integration", err)
	}
	return full
}

// cleanEnv returns the environment without the variables that configure Varve or PostgreSQL's clients.
func cleanEnv() []string {
	return slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "PG") || strings.HasPrefix(v, "VARVE_") })
}

// holdPorts returns free ports on loopback, which nothing else can take until release.
func holdPorts(t testing.TB, n int) (ports []string, release func()) {
	t.Helper()
	var held []net.Listener
	for range n {
		unused, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		held, ports = append(held, unused), append(ports, strconv.Itoa(unused.Addr().(*net.TCPAddr).Port))
	}
	return ports, func() {
		for _, unused := range held {
			_ = unused.Close() // the server says so if its port is taken
		}
	}
}

func readFile(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func writeFile(t *testing.T, path string, data []byte) {
	t.Helper()
	if err := os.WriteFile(path, data, 0o600); err != nil {
		t.Fatal(err)
	}
}

// await waits until a check gives no error, and returns how long that took.
func await(t testing.TB, what string, check func() error) time.Duration {
	t.Helper()
	for began := time.Now(); ; time.Sleep(50 * time.Millisecond) {
		if err := check(); err == nil {
			return time.Since(began)
		} else if time.Since(began) > 2*time.Minute {
			t.Fatalf("%s: %v", what, err)
		}
	}
}
