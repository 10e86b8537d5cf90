package pgwire

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"io"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/varve-db/varve/internal/access"
	"github.com/varve-db/varve/internal/fault"
)

// secure answers a request for TLS, and shakes hands if the server has a certificate.
func (c *conn) secure(ctx context.Context) error {
	if c.TLS == nil {
		c.out = append(c.out, 'N')
		return c.flush(startupTime)
	} else if c.in.Buffered() > 0 { // it would be taken to have come through TLS
		return violation("the client sent more before it had an answer to its request for TLS")
	}
	c.out = append(c.out, 'S')
	if err := c.flush(startupTime); err != nil {
		return err
	}
	secured := tls.Server(c.socket, c.TLS)
	if err := secured.HandshakeContext(ctx); err != nil {
		c.unwritable = true
		return c.lost(err)
	}
	c.stream = secured
	return nil
}

// authenticate asks for the token as a password, if one is needed, and checks the database against its tenant.
// The password comes as it is: SCRAM would need more of each token to be stored than its hash.
func (c *conn) authenticate(ctx context.Context, database string) error {
	if c.TLS != nil && c.stream == c.socket {
		return fault.Forbidden.New("tls_required", "this server takes only connections with TLS; use sslmode=verify-full or require")
	}
	grant, err := c.access.Authenticate(ctx, "")
	if err != nil && fault.From(err).Code == access.MissingToken {
		var secret string
		if secret, err = c.askPassword(); err == nil {
			grant, err = c.access.Authenticate(ctx, secret)
		}
	}
	if err != nil {
		return err
	} else if c.grant = grant; grant.Caller().Token == "" {
		return nil
	}
	return cmp.Or(grant.Caller().CheckTenant(database, "the database"), grant.Caller().NeedData("a connection"))
}

func (c *conn) askPassword() (string, error) {
	c.send(new(pgproto3.AuthenticationCleartextPassword))
	if err := c.flush(startupTime); err != nil {
		return "", err
	} else if _, err := c.await(startupTime); err != nil {
		return "", err
	}
	kind, size, err := c.header()
	if err != nil {
		return "", err
	} else if kind != 'p' || size > maxStartupSize {
		return "", violation("the server asked for a password, which is a token")
	}
	body := make([]byte, size)
	if _, err := io.ReadFull(c.in, body); err != nil {
		return "", c.lost(err)
	}
	return string(bytes.TrimSuffix(body, []byte{0})), nil
}

// whileValid returns the context of the connection's statements. When the token ends they are canceled, and the connection ends.
func (c *conn) whileValid(ctx context.Context) (_ context.Context, release func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	stop := c.grant.OnEnd(func(why error) {
		c.stopFor(why)
		cancel(why)
		time.AfterFunc(farewell, func() { _ = c.socket.Close() }) // it may be in the middle of something, and so not look
	})
	return ctx, func() {
		stop()
		cancel(nil)
	}
}
