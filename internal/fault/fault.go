// Package fault classifies errors by what the caller should do about them.
package fault

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"syscall"
	"time"
)

// Kind says what the receiver of an error should do.
type Kind uint8

const (
	// Internal is a bug or an unexpected failure: report it.
	Internal Kind = iota
	// Invalid means the request is wrong: change it.
	Invalid
	// NotFound means the request names something that does not exist.
	NotFound
	// Forbidden means the caller may not make this request.
	Forbidden
	// TooLarge means the request is over a size limit: send it in parts.
	TooLarge
	// Exhausted means a query ran into its time or memory limit: narrow it.
	Exhausted
	// Mismatch means an idempotency key was reused for another request.
	Mismatch
	// Conflict means a precondition of a commit no longer holds: read again, then rebuild.
	Conflict
	// Unavailable is temporary: send the same request again later.
	Unavailable
	// Canceled means the caller gave up.
	Canceled
	// Corrupt means stored data is damaged or missing: restore it.
	Corrupt
)

// Error is a failure that can be shown to a user.
type Error struct {
	Kind    Kind
	Code    string // stable, for programs
	Message string
	// Position counts from 1 into the SQL text, and is 0 where there is none. It counts
	// bytes until the statement package, which holds the text, turns it into characters.
	Position int
	// Wait is how long a retry will be in vain, if that is known.
	Wait time.Duration
}

func (e *Error) Error() string { return e.Message }

// New returns an error of this kind.
func (k Kind) New(code, format string, args ...any) *Error {
	return &Error{Kind: k, Code: code, Message: fmt.Sprintf(format, args...)}
}

// Corruption reports damaged stored data.
func Corruption(format string, args ...any) error {
	return Corrupt.New("corrupt_data", format, args...)
}

const diskFull = "disk_full"

// DiskFull reports a write for which there is no room.
func DiskFull(detail string) *Error {
	return Unavailable.New(diskFull, "the disk is full: %s; free some space, drop a table or shorten its retention, and try again", detail)
}

// IsDiskFull reports whether err is a DiskFull, or what the system says for one.
func IsDiskFull(err error) bool { return err != nil && From(err).Code == diskFull }

// At gives err the position of a byte offset in the SQL text, unless it has one.
func At(err error, offset int) error {
	e := From(err)
	if e.Position == 0 && offset >= 0 {
		e.Position = offset + 1
	}
	return e
}

// From describes any error, keeping the steps that wrap it in the message.
// The result is a copy, which the caller may change.
func From(err error) *Error {
	if e, ok := errors.AsType[*Error](err); ok {
		return &Error{Kind: e.Kind, Code: e.Code, Message: err.Error(), Position: e.Position, Wait: e.Wait}
	}
	if errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		return Canceled.New("canceled", "the request was canceled")
	}
	if errno, _ := errors.AsType[syscall.Errno](err); errno == syscall.ENOSPC || errno == syscall.EDQUOT {
		return DiskFull(errno.Error())
	}
	return Internal.New("internal", "%v", err)
}

// Is reports whether err is of the given kind.
func Is(err error, kind Kind) bool { return err != nil && From(err).Kind == kind }

// Recover is deferred to turn a panic into *err, so that a bug fails one request and not the process.
func Recover(err *error) {
	if cause := recover(); cause != nil {
		*err = Internal.New("internal", "internal error: %v\n%s", cause, debug.Stack())
	}
}

// Quote returns a user's text fit for a message: quoted, escaped and cut short.
func Quote[T string | []byte](text T) string {
	const most = 80
	if len(text) > most {
		return fmt.Sprintf("%.*q…", most/2, text[:most])
	}
	return fmt.Sprintf("%q", text)
}
