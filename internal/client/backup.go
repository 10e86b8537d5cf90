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
	"github.com/varve-db/varve/internal/server/httpapi"
)

// Backup calls use with a checkpoint of the server's latest version. The server keeps its fragments, for ReadAt, until use returns.
func (c *Client) Backup(ctx context.Context, use func(catalog.Records) error) error {
	var draining sync.WaitGroup
	defer draining.Wait()
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	reply, err := c.call(ctx, http.MethodGet, "backup", nil, nil) //nolint:bodyclose // it is, below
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
	const attempts, firstPause = 4, 250 * time.Millisecond
	for part := range slices.Chunk(dst, httpapi.MaxFragmentRead) {
		err := c.readPart(ctx, name, part, offset)
		for i := 1; i < attempts && fault.Is(err, fault.Unavailable); i++ {
			select {
			case <-time.After(firstPause << i):
			case <-ctx.Done():
			}
			err = c.readPart(ctx, name, part, offset)
		}
		if err != nil {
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
	reply, err := c.call(ctx, http.MethodGet, fmt.Sprintf("backup/fragments/%s?offset=%d&length=%d", url.PathEscape(path.Base(name)), offset, len(dst)), nil, nil)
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
