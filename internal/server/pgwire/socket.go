package pgwire

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"os"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"
	"golang.org/x/sys/unix"

	"github.com/varve-db/varve/internal/budget"
	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
)

// Messages are framed here rather than by pgproto3.Backend, so that one that is too large can be skipped,
// a large one is accounted for, and rows are written in place.

const (
	// bufferSize is how much is gathered before it is sent, and about the most that an idle connection keeps.
	bufferSize = 64 << 10
	// farewell is how long a client is waited for when it is told why its connection ends.
	farewell = time.Second
)

var be = binary.BigEndian

func violation(format string, args ...any) error {
	return fault.Invalid.New("protocol_violation", format, args...)
}

// lost records that the socket can no longer be read, and returns why.
func (c *conn) lost(err error) error {
	if c.mu.Lock(); c.stopping != nil {
		err = c.stopping
	} else if errors.Is(err, os.ErrDeadlineExceeded) {
		err = fault.Exhausted.New("stalled", "the client sent nothing for %v (--max-query-time)", c.runner.Limits.MaxQueryTime)
	} else {
		err = fault.Canceled.New("connection_lost", "the connection was lost")
	}
	c.mu.Unlock()
	c.fatal = cmp.Or(c.fatal, err)
	return err
}

// Read reads from the socket, for as long as the client may take: see await.
func (c *conn) Read(p []byte) (int, error) {
	c.mu.Lock()
	wait := cmp.Or(c.patience, c.runner.Limits.MaxQueryTime)
	if c.stopping != nil && c.patience > 0 {
		wait = 0
	}
	err := c.socket.SetReadDeadline(time.Now().Add(wait))
	if c.mu.Unlock(); err != nil {
		return 0, err
	}
	return c.stream.Read(p)
}

// await waits for the client to begin something. Only this wait is cut short when the server stops.
func (c *conn) await(patience time.Duration) (late bool, err error) {
	c.mu.Lock()
	c.patience = patience
	c.mu.Unlock()
	_, err = c.in.Peek(1)
	c.mu.Lock()
	c.patience = 0
	stopping := c.stopping != nil
	if c.mu.Unlock(); err == nil && !stopping {
		return false, nil
	}
	return !stopping && errors.Is(err, os.ErrDeadlineExceeded), c.lost(err)
}

// stopFor makes the connection end as soon as it is idle. Any goroutine may call it.
func (c *conn) stopFor(why error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.stopping = why; c.patience > 0 {
		_ = c.socket.SetReadDeadline(time.Now()) // it fails only on a closed socket
	}
}

// header reads the type of the next message, and the size of its body.
func (c *conn) header() (kind byte, size int, err error) {
	head, err := c.in.Peek(5)
	if err != nil {
		return 0, 0, c.lost(err)
	}
	if kind, size = head[0], int(int32(be.Uint32(head[1:])))-4; size < 0 {
		c.fatal = violation("a message has a negative length")
		return 0, 0, c.fatal
	}
	return kind, size, c.skip(len(head))
}

func (c *conn) skip(size int) error {
	if _, err := c.in.Discard(size); err != nil {
		return c.lost(err)
	}
	return nil
}

// body reads a message's body. That, and the memory for what is made of it, last until release.
func (c *conn) body(ctx context.Context, kind byte, size int) (body []byte, release func(), err error) {
	if limit := c.runner.Limits.MaxRequestSize; size > int(limit) {
		return nil, func() {}, cmp.Or[error](c.skip(size), fault.TooLarge.New("request_too_large", "a message is larger than %v (--max-request-size)", limit))
	} else if size <= budget.SmallRequest {
		body, err = c.take(size)
		return body, func() {}, err
	}
	const perByteOfValues = 16 // the elements of an array are at least 4 bytes each
	account, hasSQL, most := c.account(), kind == 'Q' || kind == 'P', perByteOfValues*size
	if hasSQL {
		most = c.runner.Limits.ToParse(size)
	}
	if size > int(account.Limit()) {
		err = fault.TooLarge.New("request_too_large", "a message is larger than the %v of memory that queries have (--memory)", account.Limit())
	} else {
		err = account.Reserve(ctx, most)
	}
	if err != nil {
		return nil, account.Close, cmp.Or(c.skip(size), err)
	} else if body, err = c.take(size); err == nil && hasSQL {
		err = account.Reserve(ctx, min(budget.Parsed(size, body), most))
	}
	return body, account.Close, err
}

// take reads some bytes, which last until the next call.
func (c *conn) take(size int) ([]byte, error) {
	data := column.Resize(c.scratch, size)
	if size <= bufferSize {
		c.scratch = data
	}
	if _, err := io.ReadFull(c.in, data); err != nil {
		return nil, c.lost(err)
	}
	return data, nil
}

// account opens one for what the connection holds beside its queries.
func (c *conn) account() *budget.Account {
	return c.runner.Root.Account(c.grant.Caller(), c.runner.Root.Memory.Limit())
}

func (c *conn) send(message pgproto3.BackendMessage) {
	if out, err := message.Encode(c.out); err != nil {
		c.fatal = cmp.Or(c.fatal, err)
	} else {
		c.out = out
	}
}

// begin starts a message whose body the caller appends, and returns what end needs.
func (c *conn) begin(kind byte) int {
	c.out = append(c.out, kind, 0, 0, 0, 0)
	return len(c.out) - 4
}

func (c *conn) end(start int) error {
	const largest = 1<<30 - 1 // that clients take
	if len(c.out)-start > largest {
		c.out = c.out[:start-1]
		return fault.TooLarge.New("row_too_large", "a row is larger than 1 GiB, which the protocol cannot carry")
	}
	if be.PutUint32(c.out[start:], uint32(len(c.out)-start)); len(c.out) < bufferSize {
		return nil
	}
	return c.flush(c.runner.Limits.MaxQueryTime)
}

func (c *conn) flush(patience time.Duration) error {
	if len(c.out) > 0 && !c.unwritable {
		err := c.socket.SetWriteDeadline(time.Now().Add(patience))
		if err == nil {
			_, err = c.stream.Write(c.out)
		}
		c.unwritable = err != nil
	}
	if c.out = c.out[:0]; cap(c.out) > 4*bufferSize {
		c.out = nil
	}
	if c.unwritable {
		return c.lost(nil)
	}
	return nil
}

// hasHungUp reports whether the other end of a socket is closed. It reads nothing and never waits.
func hasHungUp(socket net.Conn) (gone bool) {
	if system, ok := socket.(syscall.Conn); ok {
		if raw, err := system.SyscallConn(); err == nil {
			_ = raw.Control(func(fd uintptr) { // it fails only once the connection has ended
				var next [1]byte
				n, _, err := unix.Recvfrom(int(fd), next[:], unix.MSG_PEEK|unix.MSG_DONTWAIT)
				gone = n == 0 && err == nil || errors.Is(err, unix.ECONNRESET)
			})
		}
	}
	return gone
}
