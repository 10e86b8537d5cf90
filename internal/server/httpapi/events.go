package httpapi

import (
	"cmp"
	"fmt"
	"mime"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/ingest"
	"github.com/varve-db/varve/internal/intake"
	"github.com/varve-db/varve/internal/intake/event"
)

// ReplayedHeader marks the reply to a write whose key had been used, so that nothing was stored.
const ReplayedHeader = "Idempotent-Replayed"

// formatsByType has the content types that name a format. Clients send the others by default, whatever the body is.
var formatsByType = map[string]string{"text/csv": "csv", "text/tab-separated-values": "csv"}

func (a *API) events(w http.ResponseWriter, r *http.Request) error {
	values, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return fault.Invalid.New("invalid_option", "the options in the URL cannot be read: %.200v", err)
	}
	options, err := intake.OptionsOf(values)
	if err != nil {
		return err
	}
	if contentType, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); options.FormatName() == "" {
		options.Format = formatsByType[contentType]
		if contentType == "application/x-ndjson" { // several formats are lines of JSON, but a wrapper is not
			options.Records = cmp.Or(options.Records, intake.NoRecords)
		}
	}
	reply, err := a.Writer.Write(r.Context(), ingest.Request{
		Tenant: tenantOf(r), Table: r.PathValue("table"), Body: bodyOf(w, r), Size: r.ContentLength,
		Coding: r.Header.Get("Content-Encoding"), Options: options, Key: r.Header.Get("Idempotency-Key"),
	})
	if err != nil {
		return err
	}
	if reply.Replayed {
		w.Header().Set(ReplayedHeader, "true")
	}
	return sendJSON(w, reply)
}

// TableHeader names the table for a shipper's events, in place of its protocol's own.
const TableHeader = "X-Varve-Table"

// shippedLogs is the table for the logs of a protocol that names none.
const shippedLogs = "logs"

// namedTable returns the table that a shipper asks for, or "".
func namedTable(r *http.Request) string {
	return cmp.Or(r.Header.Get(TableHeader), r.URL.Query().Get("table"))
}

// receive stores the events of a request in a shipper's protocol. The sender may name another table, and say how
// to read its times. Other parameters are the protocol's own.
func (a *API) receive(w http.ResponseWriter, r *http.Request, table, coding string, decode event.Decoder) (*ingest.Reply, error) {
	query := r.URL.Query()
	return a.Writer.Write(r.Context(), ingest.Request{
		Tenant: tenantOf(r), Table: cmp.Or(namedTable(r), table), Body: bodyOf(w, r), Size: r.ContentLength, Coding: coding, Decode: decode,
		Options: intake.Options{TimeField: query.Get("time_field"), Timezone: query.Get("timezone"), DateOrder: query.Get("date_order")},
	})
}

// Loads is the reply that says how often the load of a file into a table has been begun.
type Loads struct {
	Runs int `json:"runs"`
	// Last is the greatest name of a batch that the last run stored.
	Last string `json:"last,omitempty"`
	// AtOnce is how many batches in flight keep the server busy.
	AtOnce int `json:"at_once"`
}

// LoadKey returns the idempotency key for one batch of one run of a file's load. Keys sort by run.
func LoadKey(file string, run int, batch string) string {
	return fmt.Sprintf("%s%s:%09d:%s", ingest.LoadKeyPrefix, file, run, batch)
}

func (a *API) load(w http.ResponseWriter, r *http.Request) error {
	prefix := ingest.LoadKeyPrefix + r.PathValue("file") + ":"
	last, err := a.Storage.Catalog.LastKey(r.Context(), tenantOf(r), r.PathValue("table"), prefix)
	if err != nil {
		return err
	}
	run, batch, _ := strings.Cut(strings.TrimPrefix(last, prefix), ":")
	runs, _ := strconv.Atoi(run) // 0 if there is no key
	return sendJSON(w, Loads{runs, batch, a.Writer.AtOnce()})
}
