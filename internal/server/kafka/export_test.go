package kafka

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/varve-db/varve/internal/catalog"
)

// Read is a session without a broker. It is given all partitions of the server's one topic, as logs, and stores them from where the
// catalog says. It calls fetched before each fetch, which says how many records that has.
func (s *Server) Read(ctx context.Context, topic string, logs [][]*kgo.Record, fetched func() int) error {
	n, ctx := s.newSession(ctx)
	defer n.working.Wait()
	defer n.end(nil)
	known, err := n.readOffsets(ctx, s.sources[topic].tenant)
	var starts []start
	for number, log := range logs {
		starts = append(starts, n.judge(catalog.Partition{Group: s.config.Group, Topic: topic, Number: int32(number)}, known, 0, int64(len(log))))
	}
	if err := errors.Join(err, n.record(ctx, s.sources[topic], starts)); err != nil {
		return err
	}
	left := slices.Clone(logs)
	for number, at := range starts {
		n.own(at)
		left[number] = left[number][at.Next:]
	}
	for slices.ContainsFunc(left, func(log []*kgo.Record) bool { return len(log) > 0 }) {
		for number, log := range left {
			count := min(fetched(), len(log))
			n.deal(ctx, n.partitions[place{topic, int32(number)}], log[:count])
			left[number] = log[count:]
		}
	}
	for slices.ContainsFunc(n.progress(), func(p catalog.Progress) bool { return p.Next < p.End }) && pause(ctx, time.Millisecond) {
	}
	return context.Cause(ctx)
}
