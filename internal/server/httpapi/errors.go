package httpapi

import (
	"errors"
	"net/http"
	"strconv"
	"time"

	"github.com/varve-db/varve/internal/access"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/render"
)

const wrongMethod = "wrong_method"

// maxRetryAfter, in seconds, lets senders learn soon that a limit has been raised.
const maxRetryAfter = 60

var statuses = map[fault.Kind]int{
	fault.Invalid: http.StatusBadRequest, fault.Exhausted: http.StatusBadRequest, fault.NotFound: http.StatusNotFound,
	fault.Forbidden: http.StatusForbidden, fault.TooLarge: http.StatusRequestEntityTooLarge,
	fault.Mismatch: http.StatusUnprocessableEntity, fault.Conflict: http.StatusConflict,
	fault.Unavailable: http.StatusServiceUnavailable, fault.Canceled: http.StatusServiceUnavailable,
	fault.Internal: http.StatusInternalServerError, fault.Corrupt: http.StatusInternalServerError,
}

// A dialect spells an error as a protocol's clients expect it. It is given the status that Varve's own routes would send.
type dialect func(r *http.Request, e *fault.Error, status int) (newStatus int, contentType string, body []byte)

type spokenError struct {
	error
	dialect dialect
}

func (e spokenError) Unwrap() error { return e.error }

// speaking returns a route whose errors are sent in a dialect.
func speaking(d dialect, serve route) route {
	return func(w http.ResponseWriter, r *http.Request) error {
		if err := serve(w, r); err != nil {
			return spokenError{err, d}
		}
		return nil
	}
}

// fail sends an error, and returns its code.
func (a *API) fail(w http.ResponseWriter, r *http.Request, err error) string {
	e := a.logged(r, err)
	status := statuses[e.Kind]
	if e.Code == wrongMethod {
		status = http.StatusMethodNotAllowed
	} else if access.IsUnauthenticated(e) { // not Basic, for which a browser would keep a password and send it for any page
		status = http.StatusUnauthorized
		w.Header().Set("WWW-Authenticate", `Bearer realm="varve"`)
	} else if status == http.StatusServiceUnavailable {
		w.Header().Set("Retry-After", strconv.Itoa(int(min(e.Wait/time.Second+1, maxRetryAfter))))
	}
	contentType, body := jsonType, append(render.AppendProblem([]byte("{"), e), "}\n"...)
	if spoken, ok := errors.AsType[spokenError](err); ok {
		status, contentType, body = spoken.dialect(r, e, status)
	}
	if r.Header.Get("Expect") == "" && e.Kind != fault.Canceled {
		drain(w, r)
	}
	send(w, status, contentType, body)
	return e.Code
}

// logged logs an error that is the server's own trouble. The client gets its outline.
func (a *API) logged(r *http.Request, err error) *fault.Error {
	e := fault.From(err)
	log := func() { a.Log.Error("request failed", "route", r.Pattern, "error", e.Message) }
	switch e.Message = access.Mask(e.Message); {
	case e.Kind == fault.Internal || e.Kind == fault.Corrupt:
		log()
	case e.Kind == fault.Unavailable && e.Code != "busy" && !fault.IsDiskFull(e):
		if now := time.Now().Unix(); a.outageLogged.Swap(now) != now {
			log()
		}
	default:
		return e
	}
	e.Message = a.Access.Outline(e)
	return e
}
