package s3

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/url"
	"time"

	"github.com/minio/minio-go/v7"

	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/store"
)

// The pause before a retry is random, up to a bound that doubles. Nothing is remembered from one
// operation to the next, so the first one after an outage succeeds.
const (
	attempts   = 6
	firstPause = 50 * time.Millisecond
)

// retry calls attempt until it succeeds, or it is clear that it will not. An error
// of a known kind is final, and any other becomes a fault.Unavailable in the end.
func (s *Store) retry(ctx context.Context, step string, attempt func() error) error {
	began := time.Now()
	for n := 0; ctx.Err() == nil; n++ {
		err := attempt()
		if _, known := errors.AsType[*fault.Error](err); err == nil || known {
			return err
		} else if ctx.Err() != nil {
			break
		}
		if n == attempts-1 || !isPassing(err) || n > 0 && time.Since(began) > s.transport.stall {
			s.transport.failures.Inc()
			return s.unavailable(step, err)
		}
		s.transport.retries.Inc()
		select {
		case <-time.After(rand.N(firstPause << n)):
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

func replyOf(err error) minio.ErrorResponse {
	reply, _ := errors.AsType[minio.ErrorResponse](err)
	return reply
}

func isPassing(err error) bool {
	switch reply := replyOf(err); reply.Code {
	case "RequestTimeout", "BadDigest", "IncompleteBody", "OperationAborted", "InternalError", "SlowDown":
		return true
	default:
		status := reply.StatusCode
		return status < 300 || status >= 500 && status != http.StatusNotImplemented || status == http.StatusTooManyRequests || status == http.StatusRequestTimeout
	}
}

// A refusal is a fault.Unavailable that also tells what the service said.
type refusal struct {
	shown *fault.Error
	reply minio.ErrorResponse
}

func (r refusal) Error() string { return r.shown.Error() }
func (r refusal) Unwrap() error { return r.shown }

// unavailable gives the code of a reply and not its text, in which a server may repeat the request's signature or token.
// Even a refusal is temporary for the caller: its events and its query are good once the operator has put things right.
func (s *Store) unavailable(step string, err error) error {
	reply := replyOf(err)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		err = failed.Err
	}
	verdict, where := "it replied "+fault.Quote(reply.Code), fmt.Sprintf("%s at %s", s.address, s.address.Host)
	if reply.StatusCode == 0 {
		verdict, where = "it cannot be reached", fmt.Sprintf("%s: %v", where, err)
	}
	return refusal{store.Unavailable(fmt.Sprintf("%s the store: %s", step, verdict), where), reply}
}
