package httpapi

import (
	"bufio"
	"cmp"
	"encoding/json"
	"net/http"
	"slices"
	"strings"

	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/intake/otlp"
	"github.com/varve-db/varve/internal/server/jaeger"
)

func (a *API) jaegerRoutes() map[string]route {
	on := func(d dialect, serve func(http.ResponseWriter, *http.Request, jaeger.Table) error) route {
		return speaking(d, func(w http.ResponseWriter, r *http.Request) error {
			name, account := cmp.Or(namedTable(r), otlp.Traces.Table()), a.queryMemory(r)
			defer account.Close()
			return serve(w, r, jaeger.Table{Runner: a.Runner, Tenant: tenantOf(r), Name: name, Memory: account})
		})
	}
	return map[string]route{
		"GET /api/services":                      on(jaegerError, jaegerServices),
		"GET /api/services/{service}/operations": on(jaegerError, jaegerOperations),
		"GET /api/traces":                        on(jaegerError, jaegerSearch),
		"GET /api/traces/{id}":                   on(jaegerError, jaegerTrace(jaeger.WriteTraces)),
		"GET /api/dependencies":                  on(jaegerError, jaegerDependencies),
		"GET /api/v3/services":                   on(jaegerErrorV3, jaegerServicesV3),
		"GET /api/v3/operations":                 on(jaegerErrorV3, jaegerOperationsV3),
		"GET /api/v3/traces/{id}":                on(jaegerErrorV3, jaegerTrace(jaeger.WriteOTLP)),
	}
}

func sendList[T any](w http.ResponseWriter, list []T, err error) error {
	if err != nil {
		return err
	}
	return sendJSON(w, map[string]any{"data": list, "total": len(list), "limit": 0, "offset": 0, "errors": nil})
}

func jaegerServices(w http.ResponseWriter, r *http.Request, t jaeger.Table) error {
	services, err := t.Services(r.Context())
	return sendList(w, services, err)
}

func jaegerServicesV3(w http.ResponseWriter, r *http.Request, t jaeger.Table) error {
	services, err := t.Services(r.Context())
	if err != nil {
		return err
	}
	return sendJSON(w, map[string]any{"services": services})
}

func jaegerOperations(w http.ResponseWriter, r *http.Request, t jaeger.Table) error {
	operations, err := t.Operations(r.Context(), r.PathValue("service"), "")
	names := make([]string, len(operations))
	for i, operation := range operations {
		names[i] = operation.Name
	}
	return sendList(w, slices.Compact(names), err)
}

func jaegerOperationsV3(w http.ResponseWriter, r *http.Request, t jaeger.Table) error {
	values := r.URL.Query()
	if values.Get("service") == "" {
		return fault.Invalid.New("invalid_option", "the parameter service is missing")
	}
	operations, err := t.Operations(r.Context(), values.Get("service"), cmp.Or(values.Get("span_kind"), values.Get("spanKind")))
	if err != nil {
		return err
	}
	return sendJSON(w, map[string]any{"operations": operations})
}

func jaegerDependencies(w http.ResponseWriter, r *http.Request, t jaeger.Table) error {
	dependencies, err := t.Dependencies(r.Context(), r.URL.RawQuery)
	return sendList(w, dependencies, err)
}

// jaegerTrace ignores a time range, which clients give in different units, and which could only cut a trace short.
func jaegerTrace(render func(*bufio.Writer, []jaeger.Trace)) func(http.ResponseWriter, *http.Request, jaeger.Table) error {
	return func(w http.ResponseWriter, r *http.Request, t jaeger.Table) error {
		traces, err := t.Traces(r.Context(), r.PathValue("id"))
		if err != nil {
			return err
		} else if len(traces) == 0 {
			return fault.NotFound.New("unknown_trace", "trace not found")
		}
		sendTraces(w, traces, render)
		return nil
	}
}

func jaegerSearch(w http.ResponseWriter, r *http.Request, t jaeger.Table) error {
	traces, err := t.Search(r.Context(), r.URL.RawQuery)
	if err == nil {
		sendTraces(w, traces, jaeger.WriteTraces)
	}
	return err
}

func sendTraces(w http.ResponseWriter, traces []jaeger.Trace, render func(*bufio.Writer, []jaeger.Trace)) {
	w.Header().Set("Content-Type", jsonType)
	out := bufio.NewWriterSize(patientWriter{w}, 32<<10)
	render(out, traces)
	_ = out.Flush() // a client that has gone needs no reply
}

func jaegerRefusal(r *http.Request, e *fault.Error, status int) (int, string, []byte) {
	if strings.HasPrefix(r.URL.Path, "/api/v3/") {
		return jaegerErrorV3(r, e, status)
	}
	return jaegerError(r, e, status)
}

func jaegerError(_ *http.Request, e *fault.Error, status int) (int, string, []byte) {
	body, _ := json.Marshal(map[string]any{"data": nil, "errors": []any{map[string]any{"code": status, "msg": e.Message}}}) // these types cannot fail
	return status, jsonType, append(body, '\n')
}

func jaegerErrorV3(_ *http.Request, e *fault.Error, status int) (int, string, []byte) {
	body, _ := json.Marshal(map[string]any{"error": map[string]any{"httpCode": status, "message": e.Message}}) // as above
	return status, jsonType, append(body, '\n')
}
