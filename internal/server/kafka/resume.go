package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/ingest"
	"github.com/varve-db/varve/internal/intake/event"
)

// The kinds of incident.
const (
	dropped   = "offsets_dropped"
	cutBack   = "log_truncated"
	recreated = "topic_recreated"
)

// A start is where a partition is to be read from.
type start struct {
	catalog.Advance
	end            int64
	incident, what string // if it is not where the catalog says
}

// assigned replaces the group's offsets for the partitions that the session has been given with the catalog's.
func (n *session) assigned(ctx context.Context, topics map[string]map[int32]kgo.Offset) (map[string]map[int32]kgo.Offset, error) {
	<-n.started
	for topic, partitions := range topics {
		for wait := time.Duration(0); len(partitions) > 0; wait = backOff(wait) {
			if !pause(ctx, wait) {
				return nil, ctx.Err()
			}
			starts, err := n.findStarts(ctx, n.sources[topic], slices.Sorted(maps.Keys(partitions)))
			if err == nil {
				err = n.record(ctx, n.sources[topic], starts)
			}
			if err != nil {
				n.complain("cannot find where to go on in a Kafka topic", "topic", topic, "error", err)
				continue
			}
			for _, s := range starts {
				partitions[s.Number] = kgo.NoResetOffset().At(s.Next).WithEpoch(-1)
				n.own(s)
			}
			break
		}
	}
	return topics, nil
}

func (n *session) own(s start) {
	n.mu.Lock()
	defer n.mu.Unlock()
	p := n.partitions[place{s.Topic, s.Number}]
	if p == nil {
		p = &partition{Partition: s.Partition, source: n.sources[s.Topic], open: map[*run]bool{}}
		n.partitions[place{s.Topic, s.Number}] = p
	} else if p.TopicID != s.TopicID || s.incident == cutBack {
		n.end(fmt.Errorf("what was read of %s no longer holds", s.Topic))
		return
	}
	p.owned, p.fetched, p.end = true, max(p.fetched, s.Next), s.end
}

// describe asks the brokers about a topic, and not the client's cache.
func describe(ctx context.Context, admin *kadm.Client, topic string) (kadm.TopicDetail, error) {
	found, err := admin.Metadata(kadm.WithAuthorizedOps(ctx), topic)
	return found.Topics[topic], cmp.Or(err, found.Topics[topic].Err)
}

// findStarts reads the catalog before it asks for the ends, or another writer's progress could look like a log that has been cut back.
func (n *session) findStarts(ctx context.Context, src *source, numbers []int32) (starts []start, err error) {
	known := offsets{}
	if !src.isBuffer() {
		known, err = n.readOffsets(ctx, src.tenant)
	} else if progress, problem := catalog.ReadProgress(ctx, n.config.Catalog); problem != nil {
		err = problem
	} else {
		for _, p := range progress {
			known[p.Partition] = p.Next
		}
	}
	if err != nil {
		return nil, err
	}
	topic, err := describe(ctx, n.admin, src.topic)
	if err != nil {
		return nil, err
	}
	firsts, err := n.admin.ListStartOffsets(ctx, src.topic)
	if err != nil {
		return nil, err
	}
	ends, err := n.admin.ListEndOffsets(ctx, src.topic)
	for i := 0; i < len(numbers) && err == nil; i++ {
		first, hasFirst := firsts.Lookup(src.topic, numbers[i])
		end, hasEnd := ends.Lookup(src.topic, numbers[i])
		if err = cmp.Or(first.Err, end.Err); err == nil && (!hasFirst || !hasEnd) {
			err = fmt.Errorf("the brokers do not list partition %d", numbers[i])
		}
		starts = append(starts, n.judge(catalog.Partition{Group: n.config.Group, Topic: src.topic, TopicID: topic.ID.String(), Number: numbers[i]}, known, first.Offset, end.Offset))
	}
	if err != nil {
		return nil, err
	} else if again, err := describe(ctx, n.admin, src.topic); err != nil || again.ID != topic.ID { // offsets are asked for by name
		return nil, cmp.Or(err, errors.New("the topic has just been recreated"))
	}
	return starts, nil
}

// hasAny reports whether there is an offset for a partition, in this topic or an earlier one of its name.
func (o offsets) hasAny(p catalog.Partition) bool {
	for other := range o {
		if other.TopicID = p.TopicID; other == p {
			return true
		}
	}
	return false
}

// judge returns the start in a partition that has the offsets from first up to end.
func (n *session) judge(p catalog.Partition, known offsets, first, end int64) start {
	s := start{Advance: catalog.Advance{Offset: catalog.Offset{Partition: p, Next: known.of(p)}, From: known.of(p)}, end: end}
	n.Server.mu.Lock()
	if cut, found := n.truncated[p]; found {
		end = max(min(end, cut), first)
	}
	n.Server.mu.Unlock()
	switch {
	case s.From == catalog.NoOffset:
		if s.Next = first; known.hasAny(p) {
			s.incident, s.what = recreated, "the topic was deleted and created again; any of its old records that had not been read are lost, and the new ones are read from the start"
		} else if first > 0 && n.sources[p.Topic].isBuffer() { // as after a restore
			s.incident, s.what = dropped, fmt.Sprintf("this catalog has not read the buffer, and Kafka has dropped the offsets before %d; any events there that it lacks are lost", first)
		}
	case s.From < first:
		s.Next, s.incident, s.what = first, dropped, fmt.Sprintf("Kafka dropped the offsets from %d to %d before they were read; their records are lost", s.From, first-1)
	case s.From > end:
		s.Next, s.incident, s.what = end, cutBack, fmt.Sprintf("the log had been read to offset %d, and has been cut back to %d; records that were written there since may be lost", s.From, end)
	}
	return s
}

// record commits the starts that are new, with a report of each incident. For the buffer, every tenant that has used the partition gets one.
func (n *session) record(ctx context.Context, src *source, starts []start) error {
	moved := slices.DeleteFunc(slices.Clone(starts), func(s start) bool { return s.Next == s.From })
	tenants := []string{src.tenant}
	if src.isBuffer() {
		var err error
		if tenants = nil; slices.ContainsFunc(moved, func(s start) bool { return s.incident != "" }) {
			tenants, err = n.config.Catalog.Tenants(ctx)
		}
		if err != nil {
			return err
		}
	}
	for i := 0; i < len(tenants) && len(moved) > 0; i++ {
		if err := n.recordFor(ctx, src, tenants[i], moved); err != nil {
			return err
		}
	}
	for _, s := range moved {
		if src.isBuffer() {
			if err := n.publish(ctx, catalog.Progress{Offset: s.Offset, End: s.end}); err != nil {
				return err
			}
		}
		if s.incident != "" {
			n.config.Log.Error(s.what, "topic", s.Topic, "partition", s.Number, "see", ingest.ErrorsTable)
			n.incidents.WithLabelValues(s.Topic, s.incident).Inc()
		}
		if s.incident == dropped && s.From != catalog.NoOffset {
			n.lost.WithLabelValues(s.Topic).Add(float64(s.Next - s.From))
		}
	}
	n.Server.mu.Lock()
	defer n.Server.mu.Unlock()
	for _, s := range starts {
		delete(n.truncated, s.Partition)
	}
	return nil
}

func (n *session) recordFor(ctx context.Context, src *source, tenant string, starts []start) error {
	own, err := n.readOffsets(ctx, tenant)
	if err != nil {
		return err
	}
	var advances []catalog.Advance
	var reports []map[string]any
	for _, s := range starts {
		if src.isBuffer() {
			s.From = own.of(s.Partition)
			if touched := s.incident == cutBack && s.From > s.Next || s.incident != cutBack && s.From < s.Next; !touched || s.incident == "" || !own.hasAny(s.Partition) {
				continue
			}
		}
		if advances = append(advances, s.Advance); s.incident != "" {
			reports = append(reports, map[string]any{"kind": s.incident, event.ErrorName: s.what, "topic": s.Topic, "partition": s.Number})
		}
	}
	if len(advances) == 0 {
		return nil
	}
	return n.note(ctx, tenant, advances, reports...)
}
