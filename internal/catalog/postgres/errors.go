package postgres

import (
	"context"
	"errors"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/varve-db/varve/internal/fault"
)

// A callersError came from a function that a call was given, and says nothing of the server.
type callersError struct{ error }

func (e callersError) Unwrap() error { return e.error }

func serverError(err error) *pgconn.PgError {
	refusal, _ := errors.AsType[*pgconn.PgError](err)
	return refusal
}

// isContended reports whether a transaction was rolled back over a lock.
func isContended(err error) bool {
	const deadlock, lockNotAvailable = "40P01", "55P03"
	refusal := serverError(err)
	return refusal != nil && (refusal.Code == deadlock || refusal.Code == lockNotAvailable)
}

// isLost reports whether an error says that the connection no longer leads to a primary.
func isLost(err error) bool {
	const readOnly = "25006"
	if _, callers := errors.AsType[callersError](err); err == nil || callers {
		return false
	} else if refusal := serverError(err); refusal != nil {
		return refusal.SeverityUnlocalized != "ERROR" || refusal.Code == readOnly
	}
	return fault.Is(err, fault.Internal)
}

// classify gives an error its kind. It leaves out the server's details, which can quote stored values.
// What may name a host or a user goes on a second line, which is logged and never sent to a client.
func (db *database) classify(ctx context.Context, err error) error {
	if err == nil {
		return nil
	} else if ctx.Err() != nil {
		return ctx.Err()
	} else if errors.As(err, new(callersError)) && fault.Is(err, fault.Canceled) {
		return err
	} else if known, ok := errors.AsType[*fault.Error](err); ok && known.Kind != fault.Internal {
		return err
	} else if errors.Is(err, errSilent) {
		return fault.Unavailable.New("catalog_unavailable", "the catalog did not answer within %v", db.Timeout)
	}
	if refusal := serverError(err); refusal != nil {
		switch refusal.Code {
		case "22021": // character_not_in_repertoire
			return fault.Invalid.New("invalid_text", "a name has a zero byte, or is not UTF-8")
		case "53100": // disk_full
			return fault.DiskFull("the catalog cannot be written")
		case "XX001", "XX002": // data_corrupted, index_corrupted
			return fault.Corruption("the catalog is damaged: %s", refusal.Message)
		}
	}
	return fault.Unavailable.New("catalog_unavailable", "the catalog is out of reach, or has failed; try again\n%s", strings.Join(strings.Fields(err.Error()), " "))
}
