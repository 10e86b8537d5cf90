package httpapi

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/varve-db/varve/internal/access"
	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/query/tail"
	"github.com/varve-db/varve/internal/render"
)

const (
	// Heartbeat is the longest that a tail's stream is silent.
	Heartbeat = 15 * time.Second
	// EventStreamType is that of server-sent events.
	EventStreamType = "text/event-stream"
	streamBuffer    = 32 << 10
)

func tailRequest(r *http.Request) (req tail.Request, err error) {
	req = tail.Request{Tenant: tenantOf(r), Table: r.PathValue("table")}
	values, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil { // or a condition with a stray character would be left out, and every row would pass
		return req, fault.Invalid.New("invalid_option", "the options are not encoded as a URL's are: %v", err)
	}
	for name, given := range values {
		switch value := given[0]; name {
		case "where":
			req.Where = value
		case "since":
			req.Since = value
		case "after":
			req.After = value
		case "last":
			req.Last = new(int)
			*req.Last, err = strconv.Atoi(value)
		case "excluded":
			var with bool
			with, err = strconv.ParseBool(value)
			req.WithoutExcluded = !with
		default:
			return req, fault.Invalid.New("invalid_option", "no option %s; there are where, last, since, after and excluded", fault.Quote(name))
		}
		if len(given) > 1 {
			return req, fault.Invalid.New("invalid_option", "%s is given twice", name)
		} else if err != nil {
			return req, fault.Invalid.New("invalid_option", "%s cannot be %s", name, fault.Quote(given[0]))
		}
	}
	req.After = cmp.Or(r.Header.Get("Last-Event-ID"), req.After)
	return req, nil
}

func (a *API) tail(w http.ResponseWriter, r *http.Request) error {
	req, err := tailRequest(r)
	if err != nil {
		return err
	}
	caller := access.From(r.Context())
	if !a.tailPlaces.TryAcquire(caller, 1) {
		return fault.Unavailable.New("busy", "the tenant may have %d tails open, if the node has room (--max-tails, or its own limit); try again", a.tailPlaces.Size(caller))
	}
	defer a.tailPlaces.Release(caller, 1)
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	defer context.AfterFunc(a.stopping, cancel)()
	t, err := a.Tails.Open(ctx, req)
	if err != nil {
		return err
	}
	defer t.Close()
	w.Header().Set("Content-Type", EventStreamType)
	w.Header().Set("Cache-Control", "no-store")
	if w.Header().Set("X-Accel-Buffering", "no"); r.Method == http.MethodHead {
		return nil
	}
	out := &eventStream{ctx: ctx, w: w, control: http.NewResponseController(w)}
	var helpers sync.WaitGroup
	helpers.Go(out.beat)
	helpers.Go(func() { // ends a write to a client that has stopped reading
		if <-ctx.Done(); a.stopping.Err() != nil || r.Context().Err() != nil {
			_ = out.control.SetWriteDeadline(time.Now().Add(time.Second)) // the write fails in its own time otherwise
		}
	})
	if err = out.send(func(dst []byte) []byte { return append(dst, "retry: 1000\n\n"...) }); err == nil {
		err = t.Run(ctx, out)
	}
	if ctx.Err() == nil && !fault.Is(err, fault.Canceled) {
		_ = out.notice("failure", append(render.AppendProblem([]byte("{"), a.logged(r, err)), '}')) // a client that has gone needs no reason
	}
	cancel()
	helpers.Wait()
	return nil
}

// An eventStream implements tail.Output as server-sent events. What it sends as data is JSON, which has no line's end in it.
type eventStream struct {
	ctx     context.Context
	w       http.ResponseWriter
	control *http.ResponseController

	mu     sync.Mutex
	buffer []byte
	// reached is a position that the client has not been told of, and started says that it has been told of one.
	reached *tail.Position
	started bool
}

func appendID(dst []byte, at tail.Position) []byte {
	return append(at.Append(append(dst, "id: "...)), '\n')
}

func (s *eventStream) Event(json []byte, after tail.Position) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.buffer = append(append(append(appendID(s.buffer, after), "data: "...), json...), "\n\n"...)
	if s.reached, s.started = nil, true; len(s.buffer) < streamBuffer {
		return nil
	}
	return s.flush()
}

func (s *eventStream) notice(name string, json []byte) error {
	return s.send(func(dst []byte) []byte { return fmt.Appendf(dst, "event: %s\ndata: %s\n\n", name, json) })
}

func (s *eventStream) Warning(text string) error {
	text, _, _ = strings.Cut(text, "\n") // as of an error, which it may quote
	return s.notice("warning", append(column.AppendJSONString([]byte(`{"message":`), text), '}'))
}

func (s *eventStream) Live(version int64, at tail.Position) error {
	return s.send(func(dst []byte) []byte {
		s.reached, s.started = nil, true
		return fmt.Appendf(appendID(dst, at), "event: live\ndata: {\"version\":%d}\n\n", version)
	})
}

// Reached leaves the position to the next heartbeat, since it moves with every commit to any table.
func (s *eventStream) Reached(at tail.Position) error {
	return s.send(func(dst []byte) []byte {
		if s.reached = &at; s.started {
			return dst
		}
		s.started = true
		return append(appendID(dst, at), '\n')
	})
}

func (s *eventStream) beat() {
	ticker := time.NewTicker(Heartbeat)
	defer ticker.Stop()
	for {
		select {
		case <-s.ctx.Done():
			return
		case <-ticker.C:
		}
		_ = s.send(func(dst []byte) []byte { // a write that fails ends the request's context
			if dst = append(dst, ": heartbeat\n"...); s.reached != nil {
				dst, s.reached = appendID(dst, *s.reached), nil
			}
			return append(dst, '\n')
		})
	}
}

func (s *eventStream) send(add func(dst []byte) []byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.buffer = add(s.buffer); len(s.buffer) == 0 {
		return nil
	}
	return s.flush()
}

func (s *eventStream) flush() (err error) {
	// Each part has its own deadline, which is set before the look at ctx so that it cannot outlast that of a shutdown.
	for rest := s.buffer; len(rest) > 0 && err == nil; rest = rest[min(len(rest), 2*streamBuffer):] {
		if err = cmp.Or(s.control.SetWriteDeadline(time.Now().Add(patience)), s.ctx.Err()); err == nil {
			_, err = s.w.Write(rest[:min(len(rest), 2*streamBuffer)])
		}
	}
	if s.buffer = s.buffer[:0]; cap(s.buffer) > 4*streamBuffer {
		s.buffer = nil
	}
	if err == nil {
		err = s.control.Flush()
	}
	if err != nil {
		_ = s.control.SetWriteDeadline(time.Now()) // or the server would wait to end the reply properly
		return fault.Canceled.New("canceled", "the client stopped reading: %v", err)
	}
	return nil
}
