package httpapi

import (
	"mime"
	"net/http"

	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/intake/loki"
)

func (a *API) lokiRoutes() map[string]route {
	return map[string]route{"POST /loki/api/v1/push": speaking(lokiError, a.lokiPush)}
}

func isJSON(r *http.Request) bool {
	contentType, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
	return contentType == jsonType
}

func (a *API) lokiPush(w http.ResponseWriter, r *http.Request) error {
	decode, coding := loki.JSON, r.Header.Get("Content-Encoding")
	if !isJSON(r) { // protobuf is in snappy whether or not the header says so
		decode, coding = loki.Protobuf, coding+",snappy"
	}
	if _, err := a.receive(w, r, shippedLogs, coding, decode); err != nil {
		return err
	}
	sendNoContent(w)
	return nil
}

func lokiError(r *http.Request, e *fault.Error, status int) (int, string, []byte) {
	text := e.Message
	if e.Code == loki.NoStreams {
		status = http.StatusUnprocessableEntity
	} else if e.Code == "malformed" && !isJSON(r) {
		text += "; a body in JSON needs Content-Type: application/json"
	}
	return status, textType, []byte(text + "\n")
}
