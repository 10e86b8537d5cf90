package s3

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

var errStalled = errors.New("it does not answer")

// transport counts every request, and ends one on which no byte has moved for too long.
// So a large object may take its time on a slow line, and a hung server is still found out soon.
type transport struct {
	base  *http.Transport
	stall time.Duration
	*metrics
}

func newTransport(stall time.Duration) *transport {
	const keptOpen = 256 // a cold query has about as many reads going at once
	return &transport{stall: stall, metrics: newMetrics(), base: &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         (&net.Dialer{Timeout: stall}).DialContext,
		TLSHandshakeTimeout: stall,
		MaxIdleConnsPerHost: keptOpen,
		IdleConnTimeout:     15 * time.Second, // before S3 closes them itself
		DisableCompression:  true,
	}}
}

func kindOf(r *http.Request) string {
	switch query := r.URL.Query(); {
	case r.Method == http.MethodGet && query.Has("list-type"):
		return "list"
	case r.Method == http.MethodGet:
		return "get"
	case r.Method == http.MethodHead:
		return "head"
	case r.Method == http.MethodDelete:
		return "delete"
	}
	return "put"
}

// RoundTrip implements http.RoundTripper.
func (t *transport) RoundTrip(r *http.Request) (*http.Response, error) {
	kind, patience, began := kindOf(r), t.stall, time.Now()
	if kind == "put" { // what the sockets have taken has yet to arrive, and to be made durable
		patience += t.stall * time.Duration(min(max(r.ContentLength, 0), partSize)) / partSize
	}
	t.requests.WithLabelValues(kind).Inc()
	ctx, cancel := context.WithCancelCause(r.Context())
	watch := time.AfterFunc(patience, func() {
		cancel(errStalled)
		t.base.CloseIdleConnections() // they may all lead nowhere, and each would take as long to say so
	})
	end := func() { watch.Stop(); cancel(nil) }
	if r = r.WithContext(ctx); r.Body != nil {
		r.Body = &watched{r.Body, t.bytes.WithLabelValues("sent"), func() { watch.Reset(patience) }, func() {}}
	}
	response, err := t.base.RoundTrip(r)
	if err != nil {
		end()
		return nil, err
	}
	t.seconds.WithLabelValues(kind).Add(time.Since(began).Seconds())
	watch.Reset(t.stall)
	response.Body = &watched{response.Body, t.bytes.WithLabelValues("received"), func() { watch.Reset(t.stall) }, end}
	return response, nil
}

type watched struct {
	io.ReadCloser
	count      prometheus.Counter
	moved, end func()
}

func (w *watched) Read(p []byte) (int, error) {
	n, err := w.ReadCloser.Read(p)
	if n > 0 {
		w.count.Add(float64(n))
		w.moved()
	}
	return n, err
}

func (w *watched) Close() error {
	defer w.end()
	return w.ReadCloser.Close()
}
