package httpapi

import (
	"encoding/json"
	"mime"
	"net/http"
	"strconv"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/ingest"
	"github.com/varve-db/varve/internal/intake/otlp"
)

const (
	protobufType    = "application/x-protobuf"
	unsupportedType = "unsupported_format"
)

// rejectedNames has each signal's name for the count in a partial success.
var rejectedNames = map[otlp.Signal]string{otlp.Logs: "rejectedLogRecords", otlp.Traces: "rejectedSpans", otlp.Metrics: "rejectedDataPoints"}

func (a *API) otlpRoutes() map[string]route {
	routes := map[string]route{}
	for signal := range rejectedNames {
		for _, prefix := range []string{"", "/otlp"} {
			routes["POST "+prefix+"/v1/"+signal.String()] = speaking(otlpError, func(w http.ResponseWriter, r *http.Request) error { return a.export(w, r, signal) })
		}
	}
	return routes
}

func (a *API) export(w http.ResponseWriter, r *http.Request, signal otlp.Signal) error {
	decode := signal.Protobuf
	switch contentType, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); contentType {
	case protobufType, "application/protobuf", "":
	case jsonType:
		decode = signal.JSON
	default:
		return fault.Invalid.New(unsupportedType, "OTLP has the Content-Type %s or %s, not %s", protobufType, jsonType, fault.Quote(contentType))
	}
	reply, err := a.receive(w, r, signal.Table(), r.Header.Get("Content-Encoding"), decode)
	if err != nil {
		return err
	}
	rejected, warnings := reply.Unintended()
	switch {
	case !isJSON(r):
		send(w, http.StatusOK, protobufType, exportResponse(reply))
		return nil
	case len(warnings) == 0:
		return sendJSON(w, struct{}{})
	}
	return sendJSON(w, map[string]any{"partialSuccess": map[string]string{
		rejectedNames[signal]: strconv.Itoa(rejected), "errorMessage": strings.Join(warnings, "; "),
	}})
}

// exportResponse is empty for a whole success. A partial success that rejects nothing is how OTLP warns.
// A sender logs each one as trouble, so what rules were meant to drop is left out.
func exportResponse(reply *ingest.Reply) []byte {
	rejected, warnings := reply.Unintended()
	if len(warnings) == 0 {
		return nil
	}
	return protowire.AppendBytes(protowire.AppendTag(nil, 1, protowire.BytesType), numberAndText(rejected, strings.Join(warnings, "; ")))
}

// numberAndText is the form of both a partial success and a google.rpc.Status.
func numberAndText(number int, text string) []byte {
	message := protowire.AppendVarint(protowire.AppendTag(nil, 1, protowire.VarintType), uint64(number))
	return protowire.AppendString(protowire.AppendTag(message, 2, protowire.BytesType), strings.ToValidUTF8(text, "\ufffd"))
}

func otlpError(r *http.Request, e *fault.Error, status int) (int, string, []byte) {
	if e.Code == unsupportedType {
		status = http.StatusUnsupportedMediaType
	}
	if contentType := r.Header.Get("Content-Type"); contentType == "" || strings.Contains(contentType, "protobuf") {
		return status, protobufType, numberAndText(grpcCode(e), e.Message)
	}
	body, _ := json.Marshal(map[string]any{"code": grpcCode(e), "message": e.Message}) // these types cannot fail
	return status, jsonType, append(body, '\n')
}
