package httpapi

import (
	"fmt"
	"mime"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/ingest"
	"github.com/varve-db/varve/internal/intake"
)

// ReplayedHeader marks the reply to a write whose key had been used, so that nothing was stored.
const ReplayedHeader = "Idempotent-Replayed"

// formatsByType has the content types that say something. Clients send the others by default, whatever the body is.
var formatsByType = map[string]string{"text/csv": "csv", "text/tab-separated-values": "csv", "application/x-ndjson": "json"}

func (a *API) events(w http.ResponseWriter, r *http.Request) error {
	values, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return fault.Invalid.New("invalid_option", "the options in the URL cannot be read: %.200v", err)
	}
	options, err := intake.OptionsOf(values)
	if err != nil {
		return err
	}
	if contentType, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); options.Format == "" {
		options.Format = formatsByType[contentType]
	}
	switch coding := strings.ToLower(r.Header.Get("Content-Encoding")); coding {
	case "", "identity", "gzip", "x-gzip", "zstd":
	default:
		return fault.Invalid.New("unsupported_format", "the Content-Encoding %s is not supported; use gzip or zstd", fault.Quote(coding))
	}
	reply, err := a.Writer.Write(r.Context(), ingest.Request{
		Tenant: tenantOf(r), Table: r.PathValue("table"), Body: bodyOf(w, r), Size: r.ContentLength,
		Options: options, Key: r.Header.Get("Idempotency-Key"),
	})
	if err != nil {
		return err
	}
	if reply.Replayed {
		w.Header().Set(ReplayedHeader, "true")
	}
	return sendJSON(w, reply)
}

// Loads is the reply that says how often the load of a file into a table has been begun.
type Loads struct {
	Runs int `json:"runs"`
}

// LoadKey returns the idempotency key for one batch of one run of a file's load. Keys sort by run.
func LoadKey(file string, run, batch int) string {
	return fmt.Sprintf("%s%s:%09d:%d", ingest.LoadKeyPrefix, file, run, batch)
}

func (a *API) load(w http.ResponseWriter, r *http.Request) error {
	prefix := ingest.LoadKeyPrefix + r.PathValue("file") + ":"
	last, err := a.Storage.Catalog.LastKey(r.Context(), tenantOf(r), r.PathValue("table"), prefix)
	if err != nil {
		return err
	}
	run, _, _ := strings.Cut(strings.TrimPrefix(last, prefix), ":")
	runs, _ := strconv.Atoi(run) // 0 if there is no key
	return sendJSON(w, Loads{runs})
}
