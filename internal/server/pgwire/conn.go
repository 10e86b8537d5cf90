package pgwire

import (
	"bufio"
	"cmp"
	"context"
	"net"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/varve-db/varve/internal/access"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/statement"
)

// A conn is one client's connection.
type conn struct {
	*Server
	// stream is the socket, or TLS over it.
	socket, stream net.Conn
	grant          *access.Grant
	session        *statement.Session
	secret         []byte

	in           *bufio.Reader
	scratch, out []byte
	unwritable   bool
	// fatal, once set, is why the connection ends.
	fatal error

	reported map[string]string // the settings as the client has been told them
	// unsynced says that the client has begun something since it was told that the server is ready,
	// and busy that it has not paused since, which it does with Flush.
	unsynced, busy bool
	// skipping says that an extended query has failed, so that messages count for nothing until Sync.
	skipping bool
	// undescribed is the portal that the last message asked about. If the next one runs it, one plan serves both.
	undescribed *statement.Portal

	mu       sync.Mutex
	stopping error         // why, once it is to end
	patience time.Duration // while it awaits the client
}

func newConn(s *Server, socket net.Conn) *conn {
	c := &conn{Server: s, socket: socket, stream: socket, reported: map[string]string{}}
	c.in = bufio.NewReaderSize(c, bufferSize/4)
	return c
}

func (c *conn) serve(ctx context.Context) {
	defer func() { _ = c.stream.Close() }() // all that matters has been flushed
	if err := c.converse(ctx); err != nil {
		c.sendError("FATAL", err)
	}
	_ = c.flush(farewell) // the client may have gone
}

// converse returns why the connection ends, or nil if the client ended it.
func (c *conn) converse(ctx context.Context) (err error) {
	defer func() {
		if err != nil && fault.From(err).Code == "internal" {
			c.out = nil // it may end in part of a message
		}
	}()
	defer fault.Recover(&err)
	defer func() {
		if c.session != nil {
			c.dismiss(c)
			c.session.Close()
		}
	}()
	if err := c.startUp(ctx); err != nil || c.session == nil {
		return err
	}
	valid, release := c.whileValid(ctx)
	defer release()
	for c.fatal == nil {
		if err := c.idle(); err != nil {
			return err
		}
		kind, size, err := c.header()
		if err != nil || kind == 'X' {
			return err
		}
		if err := c.grant.Err(); err != nil {
			return err
		}
		started, ctx := time.Now(), access.With(valid, c.grant.Caller()) // its limits may have changed
		if err = c.handle(ctx, kind, size); c.fatal != nil {
			return cmp.Or(err, c.fatal)
		} else if err != nil {
			c.fail(err)
			c.skipping = kind != 'Q' && kind != 'F' && kind != 'S'
			c.durations.WithLabelValues(fault.From(err).Code).Observe(time.Since(started).Seconds())
		} else if (kind == 'Q' || kind == 'E') && !c.skipping {
			c.durations.WithLabelValues("ok").Observe(time.Since(started).Seconds())
		}
		if kind == 'S' || (kind == 'Q' || kind == 'F') && !c.skipping {
			c.ready(ctx)
		} else if kind == 'H' || err != nil || len(c.out) >= bufferSize {
			_ = c.flush(c.runner.Limits.MaxQueryTime) // a failure is in c.fatal
		}
	}
	return c.fatal
}

// idle waits for the next message, unless the client is in the middle of something.
func (c *conn) idle() error {
	if c.busy {
		return nil
	}
	limit, flag, code := c.limits.MaxIdleTime, "--max-idle-time", "idle"
	setting := "idle_session_timeout"
	if c.session.Status() != 'I' || c.unsynced {
		limit, flag, code = c.limits.MaxIdleInTransaction, "--max-idle-in-transaction", "idle_in_transaction"
		setting = "idle_in_transaction_session_timeout"
	}
	if own := c.session.IdleTimeout(); own > 0 && own < limit {
		limit, flag = own, setting
	}
	late, err := c.await(limit)
	if late {
		return fault.Exhausted.New(code, "the connection was idle for %v (%s)", limit, flag)
	}
	return err
}

// handle reads the body of a message, and acts on it.
func (c *conn) handle(ctx context.Context, kind byte, size int) error {
	switch {
	case !strings.ContainsRune("QPBDECSHFdcf", rune(kind)):
		c.fatal = violation("there is no message of the type %q", kind)
		return c.fatal
	case kind == 'd' || kind == 'c' || kind == 'f' || c.skipping: // the first three are the rest of a COPY that has failed
		return c.skip(size)
	}
	c.busy, c.unsynced = kind != 'H', c.unsynced || kind != 'H'
	body, release, err := c.body(ctx, kind, size)
	defer release()
	if err != nil {
		return err
	}
	if kind != 'E' {
		if err := c.describePortal(ctx); err != nil {
			// The failure is that of the message before, after which only Sync counts.
			c.fail(err)
			c.skipping = true
			return c.flush(c.runner.Limits.MaxQueryTime)
		}
	}
	switch kind {
	case 'Q':
		return decoded(ctx, body, c.query)
	case 'P':
		return decoded(ctx, body, c.parse)
	case 'B':
		return decoded(ctx, body, c.bind)
	case 'D':
		return decoded(ctx, body, c.describe)
	case 'E':
		return decoded(ctx, body, c.execute)
	case 'C':
		return decoded(ctx, body, c.close)
	case 'F':
		return fault.Invalid.New("unsupported", "the FunctionCall message is not supported; use SELECT")
	}
	return nil
}

func decoded[M any, P interface {
	*M
	Decode([]byte) error
}](ctx context.Context, body []byte, handle func(context.Context, P) error) error {
	message := P(new(M))
	if err := message.Decode(body); err != nil {
		return violation("a message cannot be read: %v", err)
	}
	return handle(ctx, message)
}

// query runs the statements of a simple query.
func (c *conn) query(ctx context.Context, m *pgproto3.Query) error {
	c.session.Forget("")
	c.session.ClosePortal("")
	statements, err := c.session.Parse(m.String)
	if err != nil {
		return err
	} else if len(statements) == 0 {
		c.send(new(pgproto3.EmptyQueryResponse))
	}
	c.session.Gather = len(statements) > 1
	for i, s := range statements {
		result, err := c.session.Execute(ctx, s, nil, &output{conn: c, describe: true})
		if err == nil && i == len(statements)-1 {
			err = c.session.Sync(ctx) // so that the last tag is sent only once all is stored
		}
		if err != nil {
			return err
		}
		c.complete(result)
	}
	return nil
}

func (c *conn) complete(result statement.Result) {
	if c.sendWarnings(); result.Suspended {
		c.send(new(pgproto3.PortalSuspended))
	} else {
		c.send(&pgproto3.CommandComplete{CommandTag: []byte(result.Tag)})
	}
}

func (c *conn) fail(err error) {
	c.undescribed = nil
	c.session.Fail()
	c.sendWarnings()
	c.sendError("ERROR", err)
}

// ready ends what the client began, and tells it of the settings that have changed.
func (c *conn) ready(ctx context.Context) {
	if err := c.session.Sync(ctx); err != nil {
		c.fail(err)
	}
	c.sendWarnings()
	c.report()
	c.send(&pgproto3.ReadyForQuery{TxStatus: c.session.Status()})
	c.busy, c.unsynced, c.skipping = false, false, false
	_ = c.flush(c.runner.Limits.MaxQueryTime) // a failure is in c.fatal
}

func (c *conn) report() {
	for _, setting := range c.session.Reported() {
		if value, told := c.reported[setting.Name]; !told || value != setting.Value {
			c.reported[setting.Name] = setting.Value
			c.send(&pgproto3.ParameterStatus{Name: setting.Name, Value: safe(setting.Value)})
		}
	}
}
