package httpapi

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/varve-db/varve/internal/access"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/ingest"
	"github.com/varve-db/varve/internal/intake/otlp"
)

// A unary call of gRPC is a POST over HTTP/2 with one framed message each way, and a status in the trailers. Serving it with
// net/http lets the writer read the message under its memory budget; a gRPC library would first hold all of it.

const (
	grpcType = "application/grpc"
	// A frame starts with a byte that says whether it is compressed, and four of its length.
	frameHeadSize = 5
)

var grpcMethods = map[string]otlp.Signal{
	"/opentelemetry.proto.collector.logs.v1.LogsService/Export":       otlp.Logs,
	"/opentelemetry.proto.collector.trace.v1.TraceService/Export":     otlp.Traces,
	"/opentelemetry.proto.collector.metrics.v1.MetricsService/Export": otlp.Metrics,
}

// grpcCode returns the status for an error. Of these, senders retry only unavailable.
func grpcCode(e *fault.Error) int {
	const invalidArgument, permissionDenied, resourceExhausted, unimplemented, internal, unavailable, unauthenticated = 3, 7, 8, 12, 13, 14, 16
	switch {
	case access.IsUnauthenticated(e):
		return unauthenticated
	case e.Kind == fault.NotFound || e.Code == unsupportedType:
		return unimplemented
	case e.Kind == fault.Forbidden:
		return permissionDenied
	case e.Kind == fault.TooLarge:
		return resourceExhausted
	case e.Kind == fault.Unavailable || e.Kind == fault.Canceled:
		return unavailable
	case e.Kind == fault.Internal || e.Kind == fault.Corrupt:
		return internal
	}
	return invalidArgument
}

// GRPCServer returns a server for OTLP over gRPC, and its metrics.
func (a *API) GRPCServer() (*http.Server, prometheus.Collector) {
	durations := prometheus.NewHistogramVec(prometheus.HistogramOpts{
		Name: "varve_grpc_request_duration_seconds", Help: "Time taken to answer OTLP over gRPC, by signal and error code.",
		Buckets: prometheus.ExponentialBuckets(0.0005, 4, 10),
	}, []string{"signal", "outcome"})
	serve := func(w http.ResponseWriter, r *http.Request) {
		if r.ProtoMajor != 2 || r.Method != http.MethodPost || !strings.HasPrefix(r.Header.Get("Content-Type"), grpcType) {
			http.Error(w, "This port takes gRPC. OTLP over HTTP goes to the server's HTTP port (--listen).", http.StatusUnsupportedMediaType)
			return
		}
		started, outcome, signal := time.Now(), "ok", grpcMethods[r.URL.Path]
		w.Header().Set("Content-Type", grpcType)
		w.Header().Set("Grpc-Accept-Encoding", "gzip,zstd,deflate")
		var reply *ingest.Reply
		if err := a.guarded(section{needs: access.Write}, func(w http.ResponseWriter, r *http.Request) (err error) {
			reply, err = a.call(w, r, signal)
			return err
		})(w, r); err != nil {
			e := a.logged(r, err)
			outcome = e.Code
			w.Header().Set("Grpc-Status", strconv.Itoa(grpcCode(e)))
			w.Header().Set("Grpc-Message", percentEncoded(e.Message))
		} else {
			message := exportResponse(reply)
			w.Header().Set("Trailer", "Grpc-Status")
			_ = write(w, append(binary.BigEndian.AppendUint32([]byte{0}, uint32(len(message))), message...)) // a client that has gone needs no reply
			w.Header().Set("Grpc-Status", "0")
		}
		durations.WithLabelValues(signal.String(), outcome).Observe(time.Since(started).Seconds())
	}
	var protocols http.Protocols
	protocols.SetUnencryptedHTTP2(true)
	protocols.SetHTTP2(true)
	protocols.SetHTTP1(true) // to tell a sender that it has the wrong port
	server := a.newServer(http.HandlerFunc(serve))
	// A connection keeps a buffer of the largest frame that it has had.
	server.Protocols, server.IdleTimeout, server.HTTP2 = &protocols, 10*patience, &http.HTTP2Config{MaxReadFrameSize: 64 << 10}
	return server, durations
}

func (a *API) call(w http.ResponseWriter, r *http.Request, signal otlp.Signal) (*ingest.Reply, error) {
	if signal == 0 {
		return nil, fault.NotFound.New("unknown_route", "no method %s; this port takes OTLP's logs, traces and metrics", fault.Quote(r.URL.Path))
	}
	body, coding := bodyOf(w, r), "identity"
	var head [frameHeadSize]byte
	if _, err := io.ReadFull(body, head[:]); isStalled(err) {
		return nil, err
	} else if err != nil || head[0] > 1 {
		return nil, fault.Invalid.New("malformed", "the call does not start with a message")
	} else if head[0] == 1 {
		if coding = r.Header.Get("Grpc-Encoding"); coding != "gzip" && coding != "zstd" && coding != "deflate" {
			return nil, fault.Invalid.New(unsupportedType, "the compression %s is not supported; use gzip or zstd", fault.Quote(coding))
		}
	}
	size := int64(binary.BigEndian.Uint32(head[1:]))
	return a.Writer.Write(r.Context(), ingest.Request{
		Tenant: tenantOf(r), Table: cmp.Or(namedTable(r), signal.Table()),
		Body: &frame{body, size}, Size: size, Coding: coding, Decode: signal.Protobuf,
	})
}

// A frame is the one message of a call. It fails unless the call ends where the message does.
type frame struct {
	body io.Reader
	left int64
}

func (f *frame) Read(p []byte) (int, error) {
	n, err := f.body.Read(p)
	if f.left -= int64(n); f.left < 0 {
		return 0, errors.New("the call has more than one message")
	} else if err == io.EOF && f.left > 0 {
		return n, io.ErrUnexpectedEOF
	}
	return n, err
}

func percentEncoded(text string) string {
	var encoded []byte
	for _, c := range []byte(text) {
		if c < ' ' || c > '~' || c == '%' {
			encoded = fmt.Appendf(encoded, "%%%02X", c)
		} else {
			encoded = append(encoded, c)
		}
	}
	return string(encoded)
}
