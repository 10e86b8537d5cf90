package kafka

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/varve-db/varve/internal/catalog"
)

const (
	// The brokers are asked, and told, every watchPeriod. The catalog is told every publishPeriod, and when a partition has caught up.
	watchPeriod, publishPeriod = time.Second, 10 * time.Second
	watchPatience              = 5 * time.Second
)

// A watcher follows the ends of a session's partitions, and makes known how far they have been stored. Nothing is lost if it fails.
type watcher struct {
	*session
	mirrored  map[catalog.Partition]int64
	published map[catalog.Partition]catalog.Progress
}

func newWatcher(n *session) *watcher {
	return &watcher{n, map[catalog.Partition]int64{}, map[catalog.Partition]catalog.Progress{}}
}

// progress lists the partitions that the session has. It may be nil.
func (n *session) progress() (all []catalog.Progress) {
	if n == nil {
		return nil
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, p := range n.partitions {
		if p.owned {
			all = append(all, catalog.Progress{Offset: catalog.Offset{Partition: p.Partition, Next: p.stored()}, End: max(p.end, p.fetched), Tenant: p.source.tenant, Table: p.source.table})
		}
	}
	return all
}

func (w *watcher) run(ctx context.Context) {
	for pause(ctx, watchPeriod) {
		asking, cancel := context.WithTimeout(ctx, watchPatience)
		for topic := range w.sources {
			if err := w.look(asking, topic); err != nil && ctx.Err() == nil {
				w.complain("a Kafka topic cannot be read", "topic", topic, "error", err)
			}
		}
		w.report(asking, false)
		cancel()
	}
}

func (w *watcher) look(ctx context.Context, topic string) error {
	found, err := describe(ctx, w.admin, topic)
	if err != nil {
		return err
	}
	ends, err := w.admin.ListCommittedOffsets(ctx, topic)
	w.mu.Lock()
	defer w.mu.Unlock()
	for number := range found.Partitions {
		p := w.partitions[place{topic, number}]
		if end, listed := ends.Lookup(topic, number); p == nil {
			continue
		} else if p.TopicID != found.ID.String() {
			w.end(fmt.Errorf("the topic %s has been recreated", topic))
		} else if listed && end.Err == nil {
			p.end = end.Offset
		}
	}
	return err
}

// report mirrors the offsets to the group, for the tools that look there, and publishes them in the catalog.
func (w *watcher) report(ctx context.Context, last bool) {
	progress, changed := w.progress(), map[string]map[int32]kgo.EpochOffset{}
	for _, p := range progress {
		if told, found := w.mirrored[p.Partition]; found && told == p.Next {
			continue
		} else if changed[p.Topic] == nil {
			changed[p.Topic] = map[int32]kgo.EpochOffset{}
		}
		changed[p.Topic][p.Number], w.mirrored[p.Partition] = kgo.EpochOffset{Epoch: -1, Offset: p.Next}, p.Next
	}
	if len(changed) > 0 {
		w.client.CommitOffsetsSync(ctx, changed, func(_ *kgo.Client, _ *kmsg.OffsetCommitRequest, response *kmsg.OffsetCommitResponse, err error) {
			for i := 0; err == nil && i < len(response.Topics); i++ {
				for _, p := range response.Topics[i].Partitions {
					err = cmp.Or(err, kerr.ErrorForCode(p.ErrorCode))
				}
			}
			if err != nil { // as in any rebalance
				clear(w.mirrored)
			}
		})
	}
	now := w.config.Now().UnixNano()
	for _, p := range progress {
		told, found := w.published[p.Partition]
		due := last || !found || now-told.At >= int64(publishPeriod) || p.Next >= p.End && told.Next < told.End
		if p.At = told.At; p == told || !due {
			continue
		} else if err := w.publish(ctx, p); err != nil {
			return // the streams say what is wrong with the catalog
		}
		p.At = now
		w.published[p.Partition] = p
	}
}

func (s *Server) publish(ctx context.Context, p catalog.Progress) error {
	p.At = s.config.Now().UnixNano()
	return catalog.WriteProgress(ctx, s.config.Catalog, p)
}
