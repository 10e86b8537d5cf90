package syslog

import (
	"bytes"
	"context"
	"time"

	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/ingest"
	"github.com/varve-db/varve/internal/intake"
)

// A write is tried until it succeeds if the writer is only busy, and otherwise, as when the disk is full, for failingTime.
const failingTime = time.Minute

// queueOf returns a tenant's queue, whose batches are written until it is closed and empty. After the grace they are only counted.
func (s *Server) queueOf(tenant string) *queue {
	found, known := s.queues.Load(tenant)
	if !known {
		found, known = s.queues.LoadOrStore(tenant, newQueue(s.now))
	}
	q := found.(*queue)
	if !known {
		s.writers.Go(func() {
			for b := q.take(nil); len(b) > 0; b = q.take(b) {
				s.write(s.writing, tenant, b)
			}
		})
	}
	return q
}

func (s *Server) write(ctx context.Context, tenant string, b batch) {
	for waited, wait := time.Duration(0), 50*time.Millisecond; ; wait = min(2*wait, 2*time.Second) {
		err := s.access.CheckStillTenant(ctx, tenant)
		if err == nil {
			_, err = s.writer.Write(ctx, ingest.Request{
				Tenant: tenant, Table: s.settings.SyslogTable, Body: bytes.NewReader(b), Size: int64(len(b)),
				Options: intake.Options{Timezone: s.settings.SyslogTimezone}, Decode: decode,
			})
		}
		if err == nil {
			return
		}
		switch n, middle := b.count(); {
		case ctx.Err() != nil:
			s.drop(n, stopping, "messages", n, "error", err)
			return
		case fault.Is(err, fault.TooLarge) && n > 1: // so that one message does not take the others with it
			s.write(ctx, tenant, b[:middle])
			s.write(ctx, tenant, b[middle:])
			return
		case fault.Is(err, fault.Unavailable):
		case fault.Is(err, fault.Internal) && waited < failingTime:
			waited += wait
		default:
			s.drop(n, failed, "messages", n, "error", err)
			return
		}
		s.retries.Inc()
		s.complain("syslog messages are waiting to be stored", "error", err)
		select {
		case <-time.After(wait):
		case <-ctx.Done():
		}
	}
}
