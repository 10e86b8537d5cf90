package httpapi

import (
	"cmp"
	"mime"
	"net/http"
	"strconv"
	"strings"

	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/intake/otlp"
	"github.com/varve-db/varve/internal/intake/remotewrite"
)

// remoteWriteVersions has the version that each value of the Content-Type's parameter proto stands for.
var remoteWriteVersions = map[string]int{"": 1, "prometheus.WriteRequest": 1, "io.prometheus.write.v2.Request": 2}

// remoteWriteRoutes has Prometheus's own path, and those of Mimir, Cortex, Thanos and VictoriaMetrics.
func (a *API) remoteWriteRoutes() map[string]route {
	routes := map[string]route{}
	for _, path := range []string{"/api/v1/write", "/api/v1/push", "/api/prom/push", "/api/v1/receive", "/prometheus/api/v1/write"} {
		routes["POST "+path] = speaking(remoteWriteError, a.remoteWrite)
	}
	return routes
}

func (a *API) remoteWrite(w http.ResponseWriter, r *http.Request) error {
	given := cmp.Or(r.Header.Get("Content-Type"), protobufType)
	contentType, parameters, err := mime.ParseMediaType(given)
	request := remotewrite.Request{Version: remoteWriteVersions[parameters["proto"]]}
	if err != nil || contentType != protobufType || request.Version == 0 {
		return fault.Invalid.New(unsupportedType, "remote write has the Content-Type %s, with ;proto=io.prometheus.write.v2.Request for version 2, not %s",
			protobufType, fault.Quote(given))
	}
	reply, err := a.receive(w, r, otlp.Metrics.Table(), cmp.Or(r.Header.Get("Content-Encoding"), "snappy"), request.Decode)
	if err != nil {
		return err
	}
	for name, n := range map[string]int{"Samples": request.Samples, "Histograms": request.Histograms, "Exemplars": request.Exemplars} {
		w.Header().Set("X-Prometheus-Remote-Write-"+name+"-Written", strconv.Itoa(n))
	}
	if reply.Unusable() > 0 {
		return fault.Invalid.New("malformed", "%d stored, %d not: %s", reply.Accepted, reply.Dropped, strings.Join(reply.Warnings, "; "))
	}
	sendNoContent(w)
	return nil
}

// remoteWriteError is plain text, of which Prometheus logs the first line.
func remoteWriteError(_ *http.Request, e *fault.Error, status int) (int, string, []byte) {
	if e.Code == unsupportedType {
		status = http.StatusUnsupportedMediaType
	}
	return status, textType, []byte(e.Message + "\n")
}
