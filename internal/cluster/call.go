package cluster

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/varve-db/varve/internal/fault"
)

// A peer is a member as it was last read, and the link to it.
type peer struct {
	Member
	*link
}

// A link is what this node keeps about another for as long as that is listed.
type link struct {
	transport *http.Transport
	closed    atomic.Bool
	// avoided is set when a call is lost, until a probe succeeds.
	avoided, probing atomic.Bool
	calls            atomic.Int64 // of this node, that are running there
	// reported is how many calls it last said that it had, and heard is when, in Unix nanoseconds.
	reported, heard atomic.Int64
}

func (c *Cluster) newLink(m Member) *link {
	dialer := &net.Dialer{Timeout: 4 * c.config.Patience}
	return &link{transport: &http.Transport{
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return dialer.DialContext(ctx, "tcp", m.Address)
		},
		TLSClientConfig: c.identity.client(m.ID), TLSHandshakeTimeout: dialer.Timeout,
		Protocols: onlyHTTP2(), HTTP2: c.http2(), DisableCompression: true, IdleConnTimeout: 5 * time.Minute,
	}}
}

// close lets the calls that are running finish.
func (l *link) close() {
	l.closed.Store(true)
	l.transport.CloseIdleConnections()
}

// A loss is a call that failed for a reason that is neither the caller's nor the procedure's.
type loss struct{ error }

func ignore([]byte) error { return nil }

// Call calls a procedure on a node, and gives receive each payload that it sends, which lasts until receive returns.
// The error is that of ctx, of receive or of the procedure. If the node cannot be reached, falls silent or
// breaks off its reply, it is Unavailable, and the node is given no more fragments until it answers a probe.
func (c *Cluster) Call(ctx context.Context, id, procedure string, request []byte, receive func(payload []byte) error) error {
	p := c.find(id)
	if p == nil {
		return fault.Unavailable.New("node_lost", "the node %s has left the cluster", id)
	}
	c.Stats.Calls.Add(1)
	p.calls.Add(1)
	defer p.calls.Add(-1)
	err := c.call(ctx, p, procedure, request, receive)
	lost, isLost := errors.AsType[loss](err)
	if !isLost {
		return err
	}
	if c.Stats.Lost.Add(1); !p.avoided.Swap(true) {
		c.config.Log.Warn("a call to a node was lost; it is avoided until it answers", "node", id, "address", p.Address, "error", lost.error)
	}
	return fault.Unavailable.New("node_lost", "the node %s does not answer", id) // a tenant may be shown this, so it has no address
}

func (c *Cluster) call(ctx context.Context, p *peer, procedure string, request []byte, receive func([]byte) error) error {
	if len(request) > maxRequest {
		return fault.Unavailable.New("too_large", "a request of %d bytes is too large for another node", len(request))
	}
	watched, watch := watchFor(ctx, c.config.Patience)
	defer func() {
		if watch.stop(); p.closed.Load() {
			p.transport.CloseIdleConnections()
		}
	}()
	err := c.exchange(watched, p, procedure, request, watch, receive)
	if _, isLost := errors.AsType[loss](err); isLost && ctx.Err() != nil {
		return ctx.Err()
	} else if isLost && watched.Err() != nil {
		return loss{context.Cause(watched)}
	}
	return err
}

func (c *Cluster) exchange(ctx context.Context, p *peer, procedure string, request []byte, watch *watch, receive func([]byte) error) error {
	post, err := http.NewRequestWithContext(ctx, http.MethodPost, "https://"+p.ID+pathOf(procedure), bytes.NewReader(request))
	if err != nil {
		return loss{err}
	}
	response, err := p.transport.RoundTrip(post)
	if err != nil {
		return loss{err}
	}
	defer response.Body.Close() //nolint:errcheck // it was only read
	if response.StatusCode != http.StatusOK {
		return loss{fmt.Errorf("it answers %s", response.Status)}
	}
	watch.source = response.Body
	var kind byte
	for payload := []byte(nil); ; {
		if kind, payload, err = readFrame(watch, payload); err != nil {
			return loss{err}
		}
		switch kind {
		case beatFrame:
			others, _ := binary.Uvarint(payload)
			p.reported.Store(int64(others))
			p.heard.Store(time.Now().UnixNano())
		case dataFrame:
			c.Stats.Received.Add(int64(len(payload)))
			if err := watch.during(receive, payload); err != nil {
				return err
			}
		case doneFrame:
			_, _ = io.Copy(io.Discard, watch) // so that the stream ends, and need not be reset
			return nil
		case failedFrame:
			failure := new(fault.Error)
			if err := json.Unmarshal(payload, failure); err != nil {
				return loss{err}
			}
			return failure
		}
	}
}
