package kafka

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/semaphore"

	"github.com/varve-db/varve/internal/access"
	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/schema"
)

const (
	// recordCost is the memory of a record besides its key and value.
	recordCost = 200
	// leaveTime is how long a session that is ending waits for Kafka and the catalog.
	leaveTime = 3 * time.Second
)

// A session is one membership of the group.
type session struct {
	*Server
	client  *kgo.Client
	admin   *kadm.Client
	started chan struct{} // closed once those are set
	end     context.CancelCauseFunc
	working sync.WaitGroup

	// Records wait in memory that is taken from room. A commit has about batchSize of them, and a stream that has share is not fetched for.
	room             *semaphore.Weighted
	batchSize, share int

	mu         sync.Mutex
	partitions map[place]*partition
	streams    map[streamKey]*stream
}

type place struct {
	topic  string
	number int32
}

// A partition is one that the session has been given. It stays after it has been taken away, as its records may. The session's lock guards it.
type partition struct {
	catalog.Partition
	source *source
	owned  bool
	// Every record before fetched has been stored, or is in an open run.
	fetched, end int64
	open         map[*run]bool
	pausedBy     int // streams
}

// stored returns the offset before which all records have been.
func (p *partition) stored() int64 {
	next := p.fetched
	for r := range p.open {
		next = min(next, r.after)
	}
	return next
}

// A run is records of one partition for one tenant, in order.
type run struct {
	partition *partition
	records   []*kgo.Record
	after     int64 // the offset that follows the record before them
	size      int
}

// newSession returns one that has no client yet, and the context that ends with it.
func (s *Server) newSession(ctx context.Context) (*session, context.Context) {
	memory := int(s.config.Memory)
	n := &session{Server: s, started: make(chan struct{}), partitions: map[place]*partition{}, streams: map[streamKey]*stream{},
		batchSize: min(16<<20, memory/16), share: memory / 4}
	if n.room = semaphore.NewWeighted(int64(memory)); len(s.sources) == 1 && s.buffer == nil { // there is one stream, and waiting is cheaper than pausing
		n.room, n.share = semaphore.NewWeighted(int64(min(memory, (s.config.Writer.AtOnce()+2)*n.batchSize))), memory
	}
	ctx, n.end = context.WithCancelCause(ctx)
	return n, ctx
}

// consume is a session, and returns why it ended.
func (s *Server) consume(ctx context.Context) (err error) {
	n, ctx := s.newSession(ctx)
	defer n.end(nil)
	connected, disconnect := context.WithCancel(context.WithoutCancel(ctx))
	defer disconnect()
	n.client, err = kgo.NewClient(append(slices.Clone(s.connection), kgo.WithContext(connected), kgo.WithPools(newPools()),
		kgo.ConsumerGroup(s.config.Group), kgo.ConsumeTopics(slices.Collect(maps.Keys(s.sources))...), kgo.DisableAutoCommit(),
		kgo.SessionTimeout(s.config.SessionTimeout), kgo.HeartbeatInterval(min(s.config.SessionTimeout/4, 3*time.Second)),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords(), kgo.ConsumeResetOffset(kgo.NoResetOffset()),
		// Logs are compressed about four times, so that a fetch makes about a batch.
		kgo.FetchMaxBytes(int32(n.batchSize/4)), kgo.FetchMaxPartitionBytes(int32(n.batchSize/4)), kgo.FetchMaxWait(500*time.Millisecond), kgo.MaxConcurrentFetches(4),
		kgo.AdjustFetchOffsetsFn(n.assigned), kgo.OnPartitionsRevoked(n.revoked), kgo.OnPartitionsLost(n.revoked),
	)...)
	if err != nil {
		return err
	}
	n.admin = kadm.NewClient(n.client)
	close(n.started)
	s.mu.Lock()
	s.session = n
	s.mu.Unlock()

	w := newWatcher(n)
	n.working.Go(func() { w.run(ctx) })
	for ctx.Err() == nil {
		n.take(ctx, n.client.PollFetches(ctx))
	}
	n.working.Wait()
	leaving, cancel := context.WithTimeout(connected, leaveTime)
	defer cancel()
	w.report(leaving, true)
	_ = n.client.LeaveGroupContext(leaving) // else the group waits for the session's timeout
	disconnect()
	n.client.Close()
	return context.Cause(ctx)
}

func (n *session) revoked(_ context.Context, _ *kgo.Client, topics map[string][]int32) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for topic, numbers := range topics {
		for _, number := range numbers {
			if p := n.partitions[place{topic, number}]; p != nil {
				p.owned = false
			}
		}
	}
}

// take hands the records of some fetches to their streams.
func (n *session) take(ctx context.Context, fetches kgo.Fetches) {
	for _, fetch := range fetches {
		for _, topic := range fetch.Topics {
			for _, fetched := range topic.Partitions {
				n.mu.Lock()
				p := n.partitions[place{topic.Topic, fetched.Partition}]
				n.mu.Unlock()
				switch id := kadm.TopicID(topic.TopicID); {
				case ctx.Err() != nil:
					return
				case p != nil && id != kadm.TopicID{} && id.String() != p.TopicID:
					n.end(fmt.Errorf("the topic %s has been recreated", p.Topic))
				case p == nil && len(fetched.Records) > 0:
					n.end(fmt.Errorf("records came from partition %d of %s, which had not been assigned", fetched.Partition, topic.Topic))
				default:
					n.deal(ctx, p, fetched.Records)
					n.failed(p, topic.Topic, fetched.Err)
				}
			}
		}
	}
}

func (n *session) failed(p *partition, topic string, err error) {
	if loss, cut := errors.AsType[*kgo.ErrDataLoss](err); cut && p != nil {
		n.Server.mu.Lock()
		n.truncated[p.Partition] = loss.ResetTo
		n.Server.mu.Unlock()
		n.end(err)
	} else if errors.Is(err, kerr.OffsetOutOfRange) {
		n.end(fmt.Errorf("%s: %w", topic, err))
	} else if err != nil {
		n.complain("records cannot be fetched from Kafka", "topic", topic, "error", err)
	}
}

// deal cuts records into runs. It waits while there is no room for them.
func (n *session) deal(ctx context.Context, p *partition, records []*kgo.Record) {
	for len(records) > 0 {
		r, tenant := &run{partition: p}, p.source.tenantOf(records[0])
		count := 0
		for ; count < len(records) && r.size < n.batchSize/8 && p.source.tenantOf(records[count]) == tenant; count++ {
			r.size += len(records[count].Key) + len(records[count].Value) + recordCost
		}
		r.records, r.size, records = records[:count], min(r.size, n.batchSize), records[count:]
		if n.room.Acquire(ctx, int64(r.size)) != nil {
			return
		}
		n.mu.Lock()
		r.after, p.fetched = min(p.fetched, r.records[0].Offset), max(p.fetched, r.records[count-1].Offset+1)
		p.open[r] = true
		n.enqueue(ctx, streamKey{p.source, tenant}, r)
		n.mu.Unlock()
	}
}

// tenantOf returns whose a record is. In the buffer its key says; one that somebody else has put there is kept for the default tenant.
func (s *source) tenantOf(r *kgo.Record) string {
	if !s.isBuffer() {
		return s.tenant
	} else if access.CheckName("tenant", string(r.Key)) != nil {
		return schema.DefaultTenant
	}
	return string(r.Key)
}
