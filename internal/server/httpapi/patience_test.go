package httpapi

import (
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// onePipe is a listener that has one connection.
type onePipe chan net.Conn

func (p onePipe) Accept() (net.Conn, error) {
	if conn, open := <-p; open {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func (p onePipe) Close() error { close(p); return nil }
func (onePipe) Addr() net.Addr { return new(net.UnixAddr) }

func dialPipe(t *testing.T) net.Conn {
	a := &API{MaxConnections: 8, Log: slog.New(slog.DiscardHandler)}
	server := a.newServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		reply := []byte("done")
		switch r.URL.Path {
		case "/large":
			reply = make([]byte, 4*replyPart)
		case "/refuse":
			a.fail(w, r, unknownRoute(w, r))
			return
		case "/read":
			if _, err := io.Copy(io.Discard, bodyOf(w, r)); err != nil {
				a.fail(w, r, err)
				return
			}
		}
		send(w, http.StatusOK, textType, reply)
	}))
	near, far := net.Pipe()
	listener := make(onePipe, 1)
	listener <- far
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { _, _ = server.Close(), near.Close() })
	return near
}

func TestSlowSenders(t *testing.T) {
	const post = " HTTP/1.1\r\nHost: h\r\nConnection: close\r\nContent-Length: 3000000\r\n\r\n"
	for name, c := range map[string]struct {
		first, eachSecond string
		want              string
		after             time.Duration
	}{
		"silence":                  {"", "", "", patience / 4},
		"headers without end":      {"GET / HTTP/1.1\r\n", "a: b\r\n", "", patience / 4},
		"an idle connection":       {"GET / HTTP/1.1\r\nHost: h\r\n\r\n", "", "done", 2 * patience},
		"a body that never comes":  {"POST /read" + post, "", "Retry-After", patience},
		"one that is not read":     {"POST / HTTP/1.1\r\nHost: h\r\nContent-Length: 9\r\n\r\n", "", "", patience},
		"one that is refused":      {"POST /refuse" + post, strings.Repeat("x", 100_000), "unknown_route", 30 * time.Second},
		"one that drips":           {"POST /read" + post, "x", `"stalled"`, patience},
		"one that is slow, steady": {"POST /read" + post, strings.Repeat("x", 5000), "done", 600 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				conn, began, ended := dialPipe(t), time.Now(), make(chan struct{})
				go func() {
					defer close(ended)
					for _, err := io.WriteString(conn, c.first); err == nil && c.eachSecond != ""; _, err = io.WriteString(conn, c.eachSecond) {
						time.Sleep(time.Second)
					}
				}()
				reply, _ := io.ReadAll(conn)
				if took := time.Since(began); !strings.Contains(string(reply), c.want) || took < c.after || took > c.after+5*time.Second {
					t.Errorf("it ended after %v with %q; want %v and %q", took, reply, c.after, c.want)
				}
				<-ended
			})
		})
	}
}

func TestSlowReaders(t *testing.T) {
	for pause, whole := range map[time.Duration]bool{patience / 3: true, 2 * patience: false} {
		synctest.Test(t, func(t *testing.T) {
			conn := dialPipe(t)
			_, err := io.WriteString(conn, "GET /large HTTP/1.1\r\nHost: h\r\nConnection: close\r\n\r\n")
			var got, n int64
			for ; err == nil; got += n {
				time.Sleep(pause)
				n, err = io.CopyN(io.Discard, conn, replyPart)
			}
			if got > 4*replyPart != whole {
				t.Errorf("a client that pauses for %v got %d bytes", pause, got)
			}
		})
	}
}
