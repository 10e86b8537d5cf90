package kafka

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/ingest"
	"github.com/varve-db/varve/internal/ingest/shard"
)

const (
	// putPatience is how long a request waits for Kafka.
	putPatience = 15 * time.Second
	// batchOverhead is room for what a batch of one record has besides its value.
	batchOverhead = 1 << 10
)

// A buffer implements ingest.Buffer with a topic.
type buffer struct {
	*Server
	client     *kgo.Client
	router     *shard.Router
	partitions atomic.Int32
	ready      chan struct{} // closed once that is known
	topicID    kadm.TopicID
	answers    atomic.Bool
}

func newBuffer(s *Server) (b *buffer, err error) {
	c := s.config
	b = &buffer{Server: s, ready: make(chan struct{})}
	b.router = shard.NewRouter(c.Catalog, shard.Config{Topic: c.Buffer, Rate: int64(c.PartitionRate), Window: c.PlacementWindow, Now: c.Now})
	b.client, err = kgo.NewClient(append(slices.Clone(s.connection),
		kgo.DefaultProduceTopic(c.Buffer), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.RequiredAcks(kgo.AllISRAcks()), kgo.ProducerLinger(0),
		kgo.ProducerBatchCompression(kgo.SnappyCompression()), kgo.ProducerBatchMaxBytes(int32(c.MaxRecordSize)),
		kgo.MaxBufferedBytes(max(int(c.Memory), 2*int(c.MaxRecordSize))), kgo.AllowIdempotentProduceCancellation(),
	)...)
	return b, err
}

// run creates the topic if need be, and then keeps the placements up to date.
func (b *buffer) run(ctx context.Context) {
	admin := kadm.NewClient(b.client)
	patiently := func(trouble string, work func(context.Context) error) bool {
		asking, cancel := context.WithTimeout(ctx, watchPatience+b.router.Period()/2)
		defer cancel()
		err := work(asking)
		if err != nil && ctx.Err() == nil {
			b.complain(trouble, "topic", b.config.Buffer, "error", err)
		}
		return err == nil
	}
	const noTopic, noPlacements = "the buffer's topic cannot be used", "the tenants' placements in the buffer are not up to date"
	ensure := func(ctx context.Context) error {
		err := b.ensure(ctx, admin)
		b.answers.Store(err == nil)
		return err
	}
	patiently(noPlacements, b.router.Load)
	for wait := backOff(0); !patiently(noTopic, ensure); wait = backOff(wait) {
		if !pause(ctx, wait) {
			return
		}
	}
	close(b.ready)
	for pause(ctx, b.router.Period()) {
		patiently(noTopic, ensure)
		patiently(noPlacements, func(ctx context.Context) error { return b.router.Step(ctx, int(b.partitions.Load())) })
	}
}

func (b *buffer) ensure(ctx context.Context, admin *kadm.Client) error {
	const brokersDefault = -1
	topic, err := describe(ctx, admin, b.config.Buffer)
	if errors.Is(err, kerr.UnknownTopicOrPartition) {
		configs := map[string]*string{"cleanup.policy": new("delete"), "max.message.bytes": new(strconv.Itoa(int(b.config.MaxRecordSize) + batchOverhead))}
		if _, err = admin.CreateTopic(ctx, b.config.BufferPartitions, brokersDefault, configs, b.config.Buffer); err != nil && !errors.Is(err, kerr.TopicAlreadyExists) {
			return err
		}
		for wait := backOff(0); pause(ctx, wait); wait = backOff(wait) { // until the brokers have heard of it
			if topic, err = describe(ctx, admin, b.config.Buffer); !errors.Is(err, kerr.UnknownTopicOrPartition) {
				break
			}
		}
	}
	if err == nil && len(topic.Partitions) == 0 {
		err = errors.New("it has no partitions yet")
	}
	if err != nil {
		return err
	} else if b.topicID != topic.ID && b.partitions.Load() > 0 { // the client would go on producing to the one that is gone
		b.client.PurgeTopicsFromProducing(b.config.Buffer)
	} else if int(b.partitions.Load()) != len(topic.Partitions) {
		b.client.ForceMetadataRefresh()
	}
	b.topicID = topic.ID
	b.partitions.Store(int32(len(topic.Partitions)))
	return nil
}

// unavailable has the cause, which may name a broker, on a second line. That is logged and never sent to a client.
func unavailable(cause error) error {
	return fault.Unavailable.New("kafka_unavailable", "Kafka has not taken the events; try again\n%v", cause)
}

func (b *buffer) Placement(ctx context.Context, tenant string) (*shard.Placement, error) {
	select {
	case <-b.ready:
		return b.router.Placement(tenant, int(b.partitions.Load())), nil
	case <-time.After(putPatience):
		return nil, unavailable(errors.New("its brokers have not answered yet"))
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (b *buffer) Ready() bool { return b.answers.Load() }

func (b *buffer) MaxParcel() int { return int(b.config.MaxRecordSize) - batchOverhead }

func (b *buffer) Put(ctx context.Context, tenant string, parcels []ingest.Parcel) error {
	// A batch fails with the context of its first record, and takes those of other requests along. So no sender's leaving may end it.
	waiting, cancel := context.WithTimeout(context.WithoutCancel(ctx), putPatience)
	defer cancel()
	outcomes, size := make(chan error, len(parcels)), 0
	for _, p := range parcels {
		size += len(p.Data)
		b.client.Produce(waiting, &kgo.Record{Key: []byte(tenant), Value: p.Data, Partition: p.Partition % b.partitions.Load()}, func(_ *kgo.Record, err error) { outcomes <- err })
	}
	for range parcels {
		var err error
		select {
		case err = <-outcomes:
		case <-waiting.Done():
			err = errors.New("no answer in time")
		}
		if err != nil {
			b.complain("events cannot be buffered in Kafka", "error", err)
			return unavailable(err)
		}
	}
	b.router.Count(tenant, size)
	return nil
}
