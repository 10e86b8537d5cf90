package kafka

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/varve-db/varve/internal/ingest"
)

// linger is the least time between two commits of a stream that are not full, so that a trickle makes few fragments.
const linger = 100 * time.Millisecond

type streamKey struct {
	source *source
	tenant string
}

// A stream is the records of one topic for one tenant. Streams are stored side by side, so one that cannot be holds up only the partitions that it is in.
type stream struct {
	*session
	streamKey
	filled chan struct{} // is told when a batch is waiting

	// The session's lock guards these.
	waiting []*run
	size    int
	paused  []*partition
}

// enqueue needs the session's lock.
func (n *session) enqueue(ctx context.Context, key streamKey, r *run) {
	s := n.streams[key]
	if s == nil {
		s = &stream{session: n, streamKey: key, filled: make(chan struct{}, 1)}
		n.streams[key] = s
		n.working.Go(func() { s.pump(ctx) })
	}
	if s.waiting, s.size = append(s.waiting, r), s.size+r.size; s.size >= n.batchSize {
		select {
		case s.filled <- struct{}{}:
		default:
		}
	}
	if p := r.partition; s.size > n.share && !slices.Contains(s.paused, p) {
		s.paused, p.pausedBy = append(s.paused, p), p.pausedBy+1
		n.client.PauseFetchPartitions(map[string][]int32{p.Topic: {p.Number}})
	}
}

// next takes the runs for a commit: a full batch, or unless it must be full, whatever there is. If there is then nothing, the stream is over.
func (s *stream) next(full bool) (runs []*run) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if full && s.size < s.batchSize {
		return nil
	}
	count := 0
	for size := 0; count < len(s.waiting) && size < s.batchSize; count++ {
		size, s.size = size+s.waiting[count].size, s.size-s.waiting[count].size
	}
	runs = slices.Clone(s.waiting[:count])
	if s.waiting = slices.Delete(s.waiting, 0, count); count == 0 {
		delete(s.streams, s.streamKey)
	}
	for ; s.size <= s.share/2 && len(s.paused) > 0; s.paused = s.paused[1:] {
		if p := s.paused[0]; p.pausedBy == 1 {
			s.client.ResumeFetchPartitions(map[string][]int32{p.Topic: {p.Number}})
		}
		s.paused[0].pausedBy--
	}
	return runs
}

// A line is commits that are under way at once. Each counts on the offsets that those before it will leave.
type line struct {
	offsets reading
	last    *ingest.Place
	done    chan struct{} // closed when the last has ended, and so all have
	broken  atomic.Bool
}

// pump stores the stream's records until there are no more. Full batches follow each other in a line; anything less waits for the line to end.
func (s *stream) pump(ctx context.Context) {
	slots := make(chan struct{}, s.config.Writer.AtOnce())
	for ctx.Err() == nil {
		runs, due := s.next(false), time.Now().Add(linger)
		if len(runs) == 0 {
			return
		}
		l := &line{done: make(chan struct{})}
		close(l.done)
		var err error
		if l.offsets, err = s.read(ctx); err != nil {
			s.persist(ctx, runs)
			s.finish(ctx, runs)
			continue
		}
		for ; len(runs) > 0; runs = s.follow(ctx, l, due) {
			slots <- struct{}{}
			s.launch(ctx, l, runs, slots)
		}
		<-l.done
	}
}

// follow waits for a full batch to add to a line. It returns none if the line breaks, or has ended and is due to.
func (s *stream) follow(ctx context.Context, l *line, due time.Time) []*run {
	var ended <-chan struct{}
	lingered := time.After(time.Until(due))
	for !l.broken.Load() {
		if runs := s.next(true); runs != nil {
			return runs
		}
		select {
		case <-s.filled:
		case <-lingered:
			ended = l.done
		case <-ended:
			return nil
		case <-ctx.Done():
			return nil
		}
	}
	return nil
}

// launch starts the commit of some runs. If that fails, they are stored the slow way once those before them have been.
func (s *stream) launch(ctx context.Context, l *line, runs []*run, slots <-chan struct{}) {
	d, err := s.delivery(ctx, runs, l.offsets)
	before, done := l.done, make(chan struct{})
	if l.done = done; err == nil && len(d.Offsets) > 0 {
		l.last = ingest.Behind(l.last)
		d.Place = l.last
	} else if err != nil {
		l.broken.Store(true)
	}
	go func() {
		defer func() { <-slots; close(done) }()
		if err == nil {
			err = s.deliver(ctx, d)
		}
		if err != nil {
			l.broken.Store(true)
		}
		// Even with nothing to deliver: the records may have been skipped for a commit that has then failed.
		if <-before; l.broken.Load() {
			s.persist(ctx, runs)
		}
		s.finish(ctx, runs)
	}()
}

// finish lets go of runs that have been stored. After the session has ended they may not have been.
func (s *stream) finish(ctx context.Context, runs []*run) {
	if ctx.Err() != nil {
		return
	}
	for _, r := range runs {
		for _, record := range r.records {
			record.Recycle()
		}
		s.mu.Lock()
		delete(r.partition.open, r)
		s.mu.Unlock()
		s.room.Release(int64(r.size))
	}
}
