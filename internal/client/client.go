// Package client calls a server's HTTP routes.
package client

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/varve-db/varve/internal/access"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/ingest"
	"github.com/varve-db/varve/internal/intake"
	"github.com/varve-db/varve/internal/render"
	"github.com/varve-db/varve/internal/server/httpapi"
)

// A Client is safe for concurrent use.
type Client struct {
	URL   string
	Token string
	// Tenant, unless it is "", is checked against the token.
	Tenant string
	HTTP   *http.Client
}

var kinds = map[int]fault.Kind{
	http.StatusBadRequest: fault.Invalid, http.StatusNotFound: fault.NotFound, http.StatusUnprocessableEntity: fault.Mismatch,
	http.StatusUnauthorized: fault.Forbidden, http.StatusForbidden: fault.Forbidden,
	http.StatusServiceUnavailable: fault.Unavailable, http.StatusBadGateway: fault.Unavailable, http.StatusGatewayTimeout: fault.Unavailable,
}

// call returns a reply of status 200, whose body the caller closes.
func (c *Client) call(ctx context.Context, method, path string, header http.Header, body []byte) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, method, strings.TrimSuffix(c.URL, "/")+"/api/v1/"+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	if header != nil {
		req.Header = header
	}
	if c.Token != "" {
		req.Header.Set("Authorization", "Bearer "+c.Token)
	}
	if c.Tenant != "" {
		req.Header.Set(httpapi.TenantHeader, c.Tenant)
	}
	reply, err := c.HTTP.Do(req)
	if err != nil {
		return nil, c.unreachable(ctx, err)
	} else if reply.StatusCode == http.StatusOK {
		return reply, nil
	}
	defer reply.Body.Close() //nolint:errcheck // it was only read
	var failure struct{ Error render.Problem }
	if json.NewDecoder(io.LimitReader(reply.Body, 1<<20)).Decode(&failure) != nil || failure.Error.Message == "" {
		failure.Error.Message = fmt.Sprintf("%s answered %s", c.URL, reply.Status)
		if reply.StatusCode == http.StatusBadRequest && reply.TLS == nil { // as a server with a certificate does
			failure.Error.Message += "; its address may start with https://"
		}
	}
	if failure.Error.Code == access.MissingToken {
		failure.Error.Message += "; give it as VARVE_TOKEN or --token"
	}
	return nil, problemError(kinds[reply.StatusCode], failure.Error)
}

func problemError(kind fault.Kind, p render.Problem) error {
	return &fault.Error{Kind: kind, Code: p.Code, Message: p.Message, Position: p.Position}
}

func (c *Client) unreachable(ctx context.Context, err error) error {
	if inner, ok := errors.AsType[*url.Error](err); ok {
		err = inner.Err
	}
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted { // which no retry mends
		return fault.Forbidden.New("untrusted", "%s cannot be trusted (%v); if its certificate is from an authority of your own, give that with --ca-cert", c.URL, err)
	}
	return cmp.Or[error](ctx.Err(), fault.Unavailable.New("unreachable", "no answer from %s (%v); start a server with varve serve, or work on a folder with --data", c.URL, err))
}

func (c *Client) decode(ctx context.Context, reply *http.Response, into any) error {
	defer reply.Body.Close() //nolint:errcheck // it was only read
	body, err := io.ReadAll(reply.Body)
	if err != nil {
		return c.unreachable(ctx, err)
	} else if json.Unmarshal(body, into) != nil {
		return fmt.Errorf("%s does not answer as a Varve server does", c.URL)
	}
	return nil
}

// Send stores events. The key may be "".
func (c *Client) Send(ctx context.Context, table string, data []byte, options intake.Options, key string) (*ingest.Reply, error) {
	header := http.Header{}
	if key != "" {
		header.Set("Idempotency-Key", key)
	}
	reply, err := c.call(ctx, http.MethodPost, "tables/"+url.PathEscape(table)+"/events?"+options.Values().Encode(), header, data)
	if err != nil {
		return nil, err
	}
	result := &ingest.Reply{Replayed: reply.Header.Get(httpapi.ReplayedHeader) != ""}
	return result, c.decode(ctx, reply, result)
}

// Loads says how often the load of a file into a table has been begun.
func (c *Client) Loads(ctx context.Context, table, file string) (loads httpapi.Loads, err error) {
	err = c.get(ctx, "tables/"+url.PathEscape(table)+"/loads/"+url.PathEscape(file), &loads)
	return loads, err
}
