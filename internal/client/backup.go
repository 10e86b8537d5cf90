package client

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path"
	"slices"
	"sync"
	"time"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/catalog/checkpoint"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/maintain/backup"
	"github.com/varve-db/varve/internal/server/httpapi"
)

// Roll says what a backup of a tenant holds; or for "", one of all that the token may back up.
func (c *Client) Roll(ctx context.Context, tenant string) (roll backup.Roll, err error) {
	err = c.get(ctx, "backup/roll?tenant="+url.QueryEscape(tenant), &roll)
	return roll, err
}

// patiently calls the server again, a few times, while it is busy or away.
func patiently(ctx context.Context, call func() error) error {
	const attempts, firstPause = 5, 125 * time.Millisecond
	err := call()
	for i := 1; i < attempts && fault.Is(err, fault.Unavailable); i++ {
		select {
		case <-time.After(firstPause << i):
		case <-ctx.Done():
		}
		err = call()
	}
	return err
}

// Backup calls use with a checkpoint of the latest version of a tenant, or of the token's for "". The server keeps its fragments, for ReadAt, until use returns.
func (c *Client) Backup(ctx context.Context, tenant string, use func(catalog.Records) error) error {
	var draining sync.WaitGroup
	defer draining.Wait()
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	var reply *http.Response
	err := patiently(ctx, func() (err error) { // the server may have yet to notice that the calls for earlier tenants have ended
		reply, err = c.call(ctx, http.MethodGet, "backup?tenant="+url.QueryEscape(tenant), nil, nil) //nolint:bodyclose // it is, below
		return err
	})
	if err != nil {
		return err
	}
	defer reply.Body.Close() //nolint:errcheck // it was only read
	if reply.Header.Get("Content-Type") != httpapi.CheckpointType {
		return fmt.Errorf("%s does not answer as a Varve server does", c.URL)
	}
	return use(func(yield func(*catalog.Record, error) bool) {
		for record, err := range checkpoint.Decode(reply.Body) {
			if err != nil {
				err = fmt.Errorf("read the catalog from %s: %w", c.URL, err)
			}
			if !yield(record, err) || err != nil {
				return
			}
		}
		draining.Go(func() { _, _ = io.Copy(io.Discard, reply.Body) }) // the server's signs of life
	})
}

// ReadAt fills dst from an offset of a stored fragment.
func (c *Client) ReadAt(ctx context.Context, name string, dst []byte, offset int64) error {
	for part := range slices.Chunk(dst, httpapi.MaxFragmentRead) {
		if err := patiently(ctx, func() error { return c.readPart(ctx, name, part, offset) }); err != nil {
			return err
		}
		offset += int64(len(part))
	}
	return nil
}

func (c *Client) readPart(outer context.Context, name string, dst []byte, offset int64) error {
	const patience = 5 * time.Minute // so that a backup that nobody watches does not hang for good
	ctx, cancel := context.WithTimeout(outer, patience)
	defer cancel()
	route := fmt.Sprintf("backup/fragments/%s?tenant=%s&offset=%d&length=%d", url.PathEscape(path.Base(name)), url.QueryEscape(path.Dir(name)), offset, len(dst))
	reply, err := c.call(ctx, http.MethodGet, route, nil, nil)
	if err == nil {
		defer reply.Body.Close() //nolint:errcheck // it was only read
		if _, err = io.ReadFull(reply.Body, dst); err == nil {
			return nil
		}
	} else if e := fault.From(err); e.Code == "corrupt_data" {
		return fault.Corruption("%s", e.Message)
	} else if ctx.Err() == nil {
		return err
	}
	return c.unreachable(outer, err)
}
