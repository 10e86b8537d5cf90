package cache

import (
	"bytes"
	"context"
)

// An extent is kept in memory only if it takes no more than this share of it.
const largestShare = 8

// Holds reports whether the cache has all of a range.
func (s *Store) Holds(name string, offset, end int64) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.objects[name].covering(offset, end) != nil
}

// ReadHeld fills dst from an offset of an object if the cache has all those bytes, and reports whether it did.
func (s *Store) ReadHeld(name string, dst []byte, offset int64) bool {
	end := offset + int64(len(dst))
	parts := make([]extent, 0, 2)
	s.mu.Lock()
	o := s.objects[name]
	for _, e := range o.covering(offset, end) {
		if parts = append(parts, *e); e.held != nil {
			s.held.MoveToFront(e.held)
		}
		s.used.MoveToFront(o.used)
	}
	s.mu.Unlock()
	for i := range parts {
		e := &parts[i]
		from, to := max(offset, e.offset), min(end, e.end)
		if into := dst[from-offset : to-offset]; e.data != nil {
			copy(into, e.data[from-e.offset:])
		} else if !s.load(e, into, from) {
			return false
		}
	}
	if len(parts) > 0 {
		s.counts.hit.Add(int64(len(dst)))
	}
	return len(parts) > 0
}

// Fetch is ReadAt through the cache. It waits for the bytes that others are fetching, and asks for the rest in one request.
func (s *Store) Fetch(ctx context.Context, name string, dst []byte, offset int64) error {
	for end := offset + int64(len(dst)); len(dst) > 0 && !s.ReadHeld(name, dst, offset); {
		var awaited chan struct{}
		s.mu.Lock()
		o, claimed := s.claim(name, offset, end)
		for _, e := range o.within(offset, end) {
			if e.arriving != nil {
				awaited = e.arriving
			}
		}
		s.mu.Unlock()
		if len(claimed) > 0 {
			from, to := claimed[0].offset, claimed[len(claimed)-1].end
			if err := s.fill(ctx, claimed, dst[from-offset:to-offset]); err != nil {
				return err
			} else if err := s.Fetch(ctx, name, dst[:from-offset], offset); err != nil {
				return err
			}
			dst, offset = dst[to-offset:], to
		} else if awaited != nil {
			select {
			case <-awaited: // if that caller failed or gave up, this one tries for itself
			case <-ctx.Done():
				return ctx.Err()
			}
		}
	}
	return nil
}

// fill reads from the start of the first extent to the end of the last, and keeps what it can.
func (s *Store) fill(ctx context.Context, claimed []*extent, dst []byte) error {
	o, offset := claimed[0].object, claimed[0].offset
	err := s.ReadAt(ctx, o.name, dst, offset)
	if err == nil {
		s.counts.missed.Add(int64(len(dst)))
	}
	for _, e := range claimed {
		var kept []byte
		var sums []uint32
		if data := dst[e.offset-offset : e.end-offset]; err == nil {
			if sums = s.save(e, data); len(data) <= int(s.config.Memory)/largestShare {
				kept = bytes.Clone(data)
			}
		}
		s.mu.Lock()
		dropped := s.settle(e, kept, sums)
		if o.used == nil { // perhaps before save made its file again
			dropped = append(dropped, o)
		}
		s.mu.Unlock()
		s.unlink(dropped...)
	}
	return err
}
