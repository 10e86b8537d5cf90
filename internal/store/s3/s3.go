// Package s3 is a store in a bucket of S3, or of a service that speaks its protocol.
// It relies on what S3 promises: once a write has returned, every read and listing sees it.
package s3

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"golang.org/x/sync/semaphore"

	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/store"
)

// Options change how a Store works. The zero value is for production.
type Options struct {
	// Stall is how long a request may go without a byte moving.
	Stall time.Duration
}

const (
	defaultStall = 4 * time.Second
	// maxReads bounds the connections of a process, however many queries read ahead.
	maxReads = 1024
)

// Store keeps each object under its name, after the address's prefix.
type Store struct {
	address   Address
	client    *minio.Core
	transport *transport
	hedging   hedging
	reads     *semaphore.Weighted
}

// Open returns the store at an address, once it has seen that the bucket is there and accepts the credentials.
func Open(ctx context.Context, address string, options Options) (*Store, error) {
	a, err := Parse(address)
	if err != nil {
		return nil, err
	}
	s := &Store{address: a, reads: semaphore.NewWeighted(maxReads), transport: newTransport(cmp.Or(options.Stall, defaultStall))}
	roles := &http.Client{Transport: s.transport.base, Timeout: s.transport.stall}
	keys := credentials.New(&chain{client: roles})
	if _, err := keys.GetWithContext(&credentials.CredContext{Context: ctx}); err != nil {
		return nil, errors.Join(fault.Forbidden.New("store_refused", "open %s: %v", a, err), s.Close())
	}
	s.client, err = minio.NewCore(a.Host, &minio.Options{Creds: keys, Secure: a.Secure, Region: a.Region, Transport: s.transport, MaxRetries: 1})
	if err != nil {
		return nil, badAddress("has an endpoint that is not a host's name")
	}
	s.client.SetS3EnableDualstack(false) // private endpoints, and lists of allowed hosts, often lack those names
	if err := s.check(ctx); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// check lists, since without the right to do that S3 says "denied" for an object that is missing.
func (s *Store) check(ctx context.Context) error {
	err := s.retry(ctx, "open", func() error {
		for object := range s.client.ListObjectsIter(ctx, s.address.Bucket, minio.ListObjectsOptions{Prefix: s.address.Prefix, MaxKeys: 1}) {
			return object.Err
		}
		return ctx.Err()
	})
	refused, _ := errors.AsType[refusal](err)
	switch reply := refused.reply; {
	case reply.Code == minio.NoSuchBucket:
		return fault.NotFound.New("no_bucket", "there is no bucket %s at %s; create it first", s.address.Bucket, s.address.Host)
	case reply.Region != "" && s.address.Region != "" && reply.Region != s.address.Region:
		return fault.Invalid.New("invalid_store", "the bucket %s is in the region %s; give that as the address's region", s.address.Bucket, fault.Quote(reply.Region))
	case reply.StatusCode == http.StatusForbidden || reply.StatusCode == http.StatusUnauthorized:
		return fault.Forbidden.New("store_refused", "open %s at %s: it replied %s; check the credentials, that they may list the bucket, and this machine's clock",
			s.address, s.address.Host, fault.Quote(reply.Code))
	}
	return err
}

func (s *Store) key(name string) (string, error) {
	if !isName(name) {
		return "", fmt.Errorf("%q is not an object name", name)
	}
	return s.address.Prefix + name, nil
}

// Size implements store.Store.
func (s *Store) Size(ctx context.Context, name string) (size int64, err error) {
	key, err := s.key(name)
	if err != nil {
		return 0, err
	}
	err = s.retry(ctx, "read from", func() error {
		info, err := s.client.StatObject(ctx, s.address.Bucket, key, minio.StatObjectOptions{})
		if size = info.Size; replyOf(err).Code == minio.NoSuchKey {
			return store.Missing(name)
		}
		return err
	})
	return size, err
}

// Delete implements store.Store.
func (s *Store) Delete(ctx context.Context, name string) error {
	key, err := s.key(name)
	if err != nil {
		return err
	}
	return s.retry(ctx, "delete from", func() error {
		if err := s.client.RemoveObject(ctx, s.address.Bucket, key, minio.RemoveObjectOptions{}); replyOf(err).Code != minio.NoSuchKey {
			return err
		}
		return nil
	})
}

// List implements store.Store. After a failure it goes on from the last page that it had.
func (s *Store) List(ctx context.Context, folder string, visit func(name string) error) (err error) {
	options := minio.ListObjectsOptions{Prefix: s.address.Prefix, FetchOwner: new(false)}
	if folder != store.Top {
		if options.Prefix, err = s.key(folder); err != nil {
			return err
		}
		options.Prefix += "/"
	}
	var visitErr error
	for again := true; again && err == nil; {
		again = false
		err = s.retry(ctx, "list", func() error {
			from := options.StartAfter
			for object := range s.client.ListObjectsIter(ctx, s.address.Bucket, options) {
				if again = object.Err != nil && options.StartAfter != from; again {
					return nil // it got somewhere, so its attempts count anew
				} else if object.Err != nil {
					return object.Err
				} else if object.Key == options.Prefix || object.Key == from { // some tools mark a folder with an empty object
					continue
				}
				options.StartAfter = max(options.StartAfter, object.Key)
				if visitErr = visit(strings.TrimSuffix(strings.TrimPrefix(object.Key, s.address.Prefix), "/")); visitErr != nil {
					return nil
				}
			}
			return ctx.Err() // the library ends a listing without a word when it is canceled
		})
	}
	return cmp.Or(visitErr, err)
}

// Remote implements store.Store.
func (s *Store) Remote() bool { return true }

// Close implements store.Store.
func (s *Store) Close() error {
	s.transport.base.CloseIdleConnections()
	return nil
}
