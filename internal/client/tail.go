package client

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/render"
	"github.com/varve-db/varve/internal/server/httpapi"
)

const (
	firstRetry, longestRetry = 250 * time.Millisecond, 5 * time.Second
	// A stream that is silent for this long is taken for broken.
	silence = 3 * httpapi.Heartbeat
	// maxLine is above the largest event that a server can be set to take, with its escapes.
	maxLine = 1<<31 - 1
)

// A Follower takes what a tail gives.
type Follower interface {
	// Event takes a row as JSON, which lasts until it returns.
	Event(json []byte) error
	Warning(text string)
	// Idle is called before a wait for more.
	Idle() error
}

// Tail follows a table until ctx ends or something fails for good. Once it has
// been connected, it connects again whenever it must, and goes on where it was.
func (c *Client) Tail(ctx context.Context, table string, options url.Values, out Follower) error {
	s := &stream{out: out}
	for wait, lost := firstRetry, false; ; wait = min(2*wait, longestRetry) {
		err := s.follow(ctx, c, "tables/"+url.PathEscape(table)+"/tail?"+options.Encode(), func() {
			if lost {
				out.Warning("connected again")
			}
			wait, lost = firstRetry, false
		})
		if ctx.Err() != nil || !s.connected || !fault.Is(err, fault.Unavailable) {
			return cmp.Or(ctx.Err(), err)
		} else if !lost {
			out.Warning("lost the connection to " + c.URL + "; trying again")
		}
		select {
		case <-time.After(wait):
			lost = true
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// A stream is the server-sent events of one tail, over any number of connections.
type stream struct {
	out       Follower
	connected bool
	lastID    string
	failed    error // in out
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

// follow reads one connection. A break gives an error of the kind Unavailable.
func (s *stream) follow(ctx context.Context, c *Client, path string, connected func()) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	watchdog := time.AfterFunc(silence, cancel)
	defer watchdog.Stop()
	broken, header := fault.Unavailable.New("unreachable", "%s stopped answering", c.URL), http.Header{"Accept": {httpapi.EventStreamType}}
	if s.lastID != "" {
		header.Set("Last-Event-ID", s.lastID)
	}
	reply, err := c.call(ctx, http.MethodGet, path, header, nil) //nolint:bodyclose // it is, below
	if err != nil && ctx.Err() != nil {
		return broken
	} else if err != nil {
		return err
	}
	defer reply.Body.Close() //nolint:errcheck // it was only read
	if !strings.HasPrefix(reply.Header.Get("Content-Type"), httpapi.EventStreamType) {
		return fmt.Errorf("%s does not answer as a Varve server does", c.URL)
	}
	s.connected = true
	connected()
	lines := bufio.NewScanner(readerFunc(func(p []byte) (int, error) {
		if s.failed = s.out.Idle(); s.failed != nil {
			return 0, s.failed
		}
		watchdog.Reset(silence) // only the wait for the server counts, and not that for out
		defer watchdog.Stop()
		return reply.Body.Read(p)
	}))
	lines.Buffer(make([]byte, 64<<10), maxLine)
	// A message counts only once its empty line has come, so one that a break cuts short is asked for again.
	var data []byte
	for id, name := s.lastID, ""; s.failed == nil && lines.Scan(); {
		switch field, value, _ := bytes.Cut(lines.Bytes(), []byte(": ")); string(field) {
		case "id":
			id = string(value)
		case "event":
			name = string(value)
		case "data":
			data = append(data, value...)
		case "":
			if len(lines.Bytes()) == 0 {
				s.failed = s.dispatch(name, data)
				s.lastID, name, data = id, "", data[:0]
			}
		}
	}
	return cmp.Or[error](s.failed, s.out.Idle(), broken)
}

func (s *stream) dispatch(name string, data []byte) error {
	var notice struct {
		Message string
		Error   render.Problem
	}
	switch {
	case len(data) == 0:
	case name == "":
		return s.out.Event(data)
	case name == "warning" || name == "failure":
		if err := json.Unmarshal(data, &notice); err != nil {
			return fmt.Errorf("read the server's %s: %w", name, err)
		} else if name == "failure" {
			return problemError(fault.Internal, notice.Error)
		}
		s.out.Warning(notice.Message)
	}
	return nil
}
