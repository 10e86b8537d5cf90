//go:build integration

package integration

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/store/s3"
	"github.com/varve-db/varve/internal/store/storetest"
)

func openS3(t *testing.T, address string, stall time.Duration) *s3.Store {
	t.Helper()
	s, err := s3.Open(t.Context(), address, s3.Options{Stall: stall})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = s.Close() })
	return s
}

func TestS3(t *testing.T) {
	t.Parallel()
	server, ctx := startS3(t), t.Context()
	address := server.Bucket()
	s := openS3(t, address, time.Minute)

	t.Run("contract", func(t *testing.T) { storetest.Run(t, s) })

	t.Run("a large object", func(t *testing.T) {
		data, read := make([]byte, 17<<20+5), make([]byte, 17<<20+5)
		_, _ = rand.NewChaCha8([32]byte{}).Read(data)
		if err := s.Put(ctx, "large/1", data); err != nil {
			t.Fatal(err)
		}
		if err := s.ReadWhole(ctx, "large/1", read); err != nil || !bytes.Equal(read, data) {
			t.Errorf("it came back otherwise: %v", err)
		}
		if err := s.ReadAt(ctx, "large/1", read[:9<<20], 7<<20+1); err != nil || !bytes.Equal(read[:9<<20], data[7<<20+1:][:9<<20]) {
			t.Errorf("a range came back otherwise: %v", err)
		}
	})

	t.Run("a listing of several pages", func(t *testing.T) {
		var group errgroup.Group
		group.SetLimit(8)
		for i := range 1010 {
			group.Go(func() error { return s.Put(ctx, fmt.Sprint("many/", i), nil) })
		}
		if err := group.Wait(); err != nil {
			t.Fatal(err)
		}
		if n := len(storetest.Names(t, s, "many")); n != 1010 {
			t.Errorf("listed %d", n)
		}
	})

	t.Run("outages", func(t *testing.T) {
		between := startProxy(t, server.Endpoint)
		far, part := openS3(t, between.Via(address), time.Second), make([]byte, 6)
		for name, outage := range map[string][2]func(){"hung": {between.Hang, between.Heal}, "cut": {between.Cut, between.Heal}} {
			outage[0]()
			if err := far.ReadAt(ctx, "a/1", part, 0); !fault.Is(err, fault.Unavailable) {
				t.Errorf("%s: a read gave %v", name, err)
			}
			outage[1]()
			before := between.Requests()
			if err := far.ReadAt(ctx, "a/1", part, 0); err != nil || string(part) != "object" || between.Requests() == before {
				t.Errorf("%s: afterwards a read gave %q, %v", name, part, err)
			}
		}
	})

	t.Run("a missing bucket", func(t *testing.T) {
		if _, err := s3.Open(ctx, strings.Replace(address, "bucket-", "absent-", 1), s3.Options{}); !fault.Is(err, fault.NotFound) {
			t.Errorf("got %v", err)
		}
	})
}
