package httpapi

import (
	"fmt"
	"net/http"

	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/intake/datadog"
)

func (a *API) datadogRoutes() map[string]route {
	return map[string]route{
		"POST /api/v2/logs":    a.datadogLogs(http.StatusAccepted),
		"POST /v1/input":       a.datadogLogs(http.StatusOK),
		"POST /v1/input/{key}": a.datadogLogs(http.StatusOK),
		"GET /api/v1/validate": speaking(datadogError, a.ifReady(jsonType, `{"valid":true}`)),
	}
}

func (a *API) datadogLogs(success int) route {
	return speaking(datadogError, func(w http.ResponseWriter, r *http.Request) error {
		request := datadog.Request{JSON: isJSON(r), Query: r.URL.Query()}
		_, err := a.receive(w, r, shippedLogs, r.Header.Get("Content-Encoding"), request.Decode)
		if err == nil {
			send(w, success, jsonType, []byte("{}"))
		}
		return err
	})
}

func datadogError(_ *http.Request, e *fault.Error, status int) (int, string, []byte) {
	return status, jsonType, fmt.Appendf(nil, `{"errors":[{"status":"%d","title":%s,"detail":%s}]}`, status, jsonString(http.StatusText(status)), jsonString(e.Message))
}
