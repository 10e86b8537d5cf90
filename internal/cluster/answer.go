package cluster

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"io"
	"net/http"
	"path"
	"sync"
	"time"

	"github.com/varve-db/varve/internal/fault"
)

// A Procedure answers a call. It may send from several goroutines, and a payload need last only until send returns.
// ctx ends when the caller gives up or is lost.
type Procedure func(ctx context.Context, request []byte, send func(payload []byte) error) error

func (c *Cluster) procedure(name string) Procedure {
	switch name {
	case pingProcedure:
		return func(context.Context, []byte, func([]byte) error) error { return nil }
	case refreshProcedure:
		return func(ctx context.Context, _ []byte, _ func([]byte) error) error { return c.Refresh(ctx) }
	}
	return c.config.Procedures[name]
}

// A reply is the frames that answer one call.
type reply struct {
	mu sync.Mutex
	w  http.ResponseWriter
}

func (r *reply) send(kind byte, payload []byte) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := writeFrame(r.w, kind, payload); err != nil {
		return err
	}
	return http.NewResponseController(r.w).Flush()
}

func (c *Cluster) answer(w http.ResponseWriter, r *http.Request) {
	name := path.Base(r.URL.Path)
	procedure := c.procedure(name)
	if procedure == nil || r.Method != http.MethodPost || r.URL.Path != pathOf(name) {
		http.NotFound(w, r)
		return
	}
	c.running.Add(1)
	defer c.running.Add(-1)
	c.Stats.Answered.Add(1)

	out, ended := &reply{w: w}, make(chan struct{})
	var beating sync.WaitGroup
	beating.Go(func() { c.beat(out, ended) })
	err := func() (err error) {
		defer fault.Recover(&err)
		request, err := io.ReadAll(http.MaxBytesReader(nil, r.Body, maxRequest))
		if err != nil {
			return err
		}
		return procedure(r.Context(), request, func(payload []byte) error { return out.send(dataFrame, payload) })
	}()
	close(ended)
	beating.Wait()
	if err == nil {
		_ = writeFrame(w, doneFrame, nil) // a caller that does not get it retries
		return
	}
	if fault.Is(err, fault.Internal) && r.Context().Err() == nil {
		c.config.Log.Warn("a call from another node failed", "procedure", name, "error", err)
	}
	described, _ := json.Marshal(fault.From(err))
	_ = writeFrame(w, failedFrame, described) // likewise
}

// beat sends heartbeats, each with how many other calls the node has.
func (c *Cluster) beat(out *reply, ended <-chan struct{}) {
	ticker := time.NewTicker(Heartbeat)
	defer ticker.Stop()
	for out.send(beatFrame, binary.AppendUvarint(nil, uint64(c.running.Load()-1))) == nil {
		select {
		case <-ended:
			return
		case <-ticker.C:
		}
	}
}
