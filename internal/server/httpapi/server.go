package httpapi

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/varve-db/varve/internal/fault"
)

const (
	// Each name takes some hundred bytes for as long as its request lasts, however short it is.
	maxHeaderSize, maxHeaderNames = 64 << 10, 500
	// spareConnections is how many connections over the limit are kept for long enough to be told so. More are closed at once.
	spareConnections = 64
)

// crowdedKey marks the context of a request that is over the limit on connections.
type crowdedKey struct{}

// newServer returns a server that bounds its connections, their calls together under HTTP/2, and how long each may be silent.
func (a *API) newServer(routes http.Handler) *http.Server {
	var open, running atomic.Int64
	most := int64(a.MaxConnections)
	return &http.Server{
		ReadHeaderTimeout: patience / 4, IdleTimeout: 2 * patience, MaxHeaderBytes: maxHeaderSize,
		ErrorLog: slog.NewLogLogger(a.Log.Handler(), slog.LevelWarn),
		ConnContext: func(ctx context.Context, conn net.Conn) context.Context {
			over := open.Add(1) - most
			if over > spareConnections {
				_ = conn.Close() // its first read then fails, and so it is counted out
			} else if over > 0 {
				return context.WithValue(ctx, crowdedKey{}, true)
			}
			return ctx
		},
		ConnState: func(_ net.Conn, state http.ConnState) {
			if state == http.StateClosed {
				open.Add(-1)
			}
		},
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if len(r.Header) > maxHeaderNames {
				_ = http.NewResponseController(w).SetReadDeadline(time.Now()) // so that its body is not awaited
				w.Header().Set("Connection", "close")
				send(w, http.StatusRequestHeaderFieldsTooLarge, textType, fmt.Appendf(nil, "a request may have %d headers\n", maxHeaderNames))
				return
			}
			defer running.Add(-1)
			if running.Add(1) > most {
				r = r.WithContext(context.WithValue(r.Context(), crowdedKey{}, true))
			}
			// Near the limit none is kept idle, so that any number of senders can take turns.
			if open.Load() > most-most/8 || r.Context().Value(crowdedKey{}) != nil {
				w.Header().Set("Connection", "close")
			}
			if r.ContentLength != 0 { // net/http waits without end for a body that a route leaves unread
				_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(patience))
			}
			routes.ServeHTTP(w, r)
		}),
	}
}

// checkRoom refuses a request that newServer has no room for.
func (a *API) checkRoom(r *http.Request) error {
	if r.Context().Value(crowdedKey{}) == nil {
		return nil
	}
	return fault.Unavailable.New("busy", "the server has %d connections or calls already (--max-http-connections); try again", a.MaxConnections)
}
