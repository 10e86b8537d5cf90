package s3

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"

	"github.com/minio/minio-go/v7"
	"golang.org/x/sync/errgroup"

	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/store"
)

// One connection to S3 carries less than a machine can, so what is large moves in parts, several at once.
const (
	partSize    = 8 << 20
	partsAtOnce = 8
)

// inParts calls do with the offset and bytes of each part.
func inParts(ctx context.Context, data []byte, do func(ctx context.Context, at int, part []byte) error) error {
	if len(data) <= partSize {
		return do(ctx, 0, data)
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(partsAtOnce)
	for at := 0; at < len(data); at += partSize {
		group.Go(func() error { return do(ctx, at, data[at:min(at+partSize, len(data))]) })
	}
	return group.Wait()
}

// ReadAt implements store.Store.
func (s *Store) ReadAt(ctx context.Context, name string, dst []byte, offset int64) error {
	if len(dst) == 0 {
		return ctx.Err()
	}
	return inParts(ctx, dst, func(ctx context.Context, at int, part []byte) error {
		size, err := s.read(ctx, name, part, offset+int64(at))
		if err == nil && size < offset+int64(at+len(part)) {
			return store.Missing(name)
		}
		return err
	})
}

// ReadWhole implements store.Store.
func (s *Store) ReadWhole(ctx context.Context, name string, dst []byte) (err error) {
	var wrong atomic.Bool
	if len(dst) > 0 {
		err = inParts(ctx, dst, func(ctx context.Context, at int, part []byte) error {
			size, err := s.read(ctx, name, part, int64(at))
			wrong.CompareAndSwap(false, size != int64(len(dst)))
			return err
		})
		if err != nil || !wrong.Load() {
			return err
		}
	}
	switch size, err := s.Size(ctx, name); {
	case fault.Is(err, fault.Corrupt):
		return store.ErrAbsent
	case err != nil:
		return err
	case size != int64(len(dst)):
		return fault.Corruption("it has %d bytes, and should have %d", size, len(dst))
	case wrong.Load():
		return fault.Unavailable.New("store_unavailable", "the object %s changed while it was read", name)
	}
	return nil
}

// read returns the object's size, and fills dst if that is enough. The size is 0 if the object is missing, or ends before the offset.
func (s *Store) read(ctx context.Context, name string, dst []byte, offset int64) (size int64, err error) {
	key, err := s.key(name)
	if err != nil {
		return 0, err
	} else if err := s.reads.Acquire(ctx, 1); err != nil {
		return 0, err
	}
	defer s.reads.Release(1)
	end := offset + int64(len(dst))
	err = s.retry(ctx, "read from", func() error {
		r := s.hedged(ctx, func(ctx context.Context) (r reply) {
			var options minio.GetObjectOptions
			options.Set("Range", fmt.Sprintf("bytes=%d-%d", offset, end-1))
			r.body, r.info, r.header, r.err = s.client.GetObject(ctx, s.address.Bucket, key, options)
			return r
		})
		defer r.close()
		if refused := replyOf(r.err); refused.Code == minio.NoSuchKey || refused.StatusCode == http.StatusRequestedRangeNotSatisfiable {
			size = 0
			return nil
		} else if r.err != nil {
			return r.err
		}
		// A server may send the whole object in place of a range.
		first, span := int64(0), r.header.Get("Content-Range")
		if size = r.info.Size; span != "" {
			if _, err := fmt.Fscanf(strings.NewReader(span), "bytes %d-%d/%d", &first, new(int64), &size); err != nil {
				size = -1
			}
		}
		if size < 0 || first > offset {
			return fmt.Errorf("it replied with the range %s", fault.Quote(span))
		} else if size < end {
			return nil
		} else if _, err := io.CopyN(io.Discard, r.body, offset-first); err != nil {
			return err
		}
		_, err := io.ReadFull(r.body, dst)
		return err
	})
	return size, err
}
