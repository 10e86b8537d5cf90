package kafka

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/ingest"
	"github.com/varve-db/varve/internal/intake"
	"github.com/varve-db/varve/internal/intake/event"
)

// maxKept is how much of a record the table of errors keeps.
const maxKept = 1 << 20

var errRewound = errors.New("an offset in the catalog has gone back, as after a restore")

// offsets are a tenant's.
type offsets map[catalog.Partition]int64

func (s *Server) readOffsets(ctx context.Context, tenant string) (offsets, error) {
	listed, err := s.config.Catalog.Offsets(ctx, tenant)
	found := make(offsets, len(listed))
	for _, o := range listed {
		found[o.Partition] = o.Next
	}
	return found, err
}

func (o offsets) of(p catalog.Partition) int64 {
	if next, found := o[p]; found {
		return next
	}
	return catalog.NoOffset
}

// A reading is a stream's offsets, as the catalog gave them in a generation.
type reading struct {
	offsets
	generation int64
}

func (s *stream) read(ctx context.Context) (r reading, err error) {
	r.generation = s.config.Catalog.Generation()
	r.offsets, err = s.readOffsets(ctx, s.tenant)
	return r, err
}

// delivery returns the records of some runs that lie at or after the offsets, and moves those past them.
// The others are skipped only once no failover can lose the commit that has them.
func (s *stream) delivery(ctx context.Context, runs []*run, at reading) (ingest.Delivery, error) {
	d := ingest.Delivery{Tenant: s.tenant, Topic: s.source.topic, Table: s.source.table, Options: s.source.options}
	if slices.ContainsFunc(runs, func(r *run) bool { return r.records[0].Offset < at.of(r.partition.Partition) }) {
		if err := s.config.Catalog.Confirm(ctx, at.generation); err != nil {
			return d, err
		}
	}
	count, advances := 0, map[*partition]int{}
	for _, r := range runs {
		count += len(r.records)
	}
	d.Messages = make([]intake.Message, 0, count)
	for _, r := range runs {
		p := r.partition.Partition
		from, next := at.of(p), r.records[len(r.records)-1].Offset+1
		if from < r.after && !s.source.isBuffer() {
			return d, errRewound
		} else if next <= from {
			continue
		}
		for _, record := range r.records {
			if record.Offset >= from && len(record.Value) > 0 && !record.Attrs.IsControl() {
				d.Messages = append(d.Messages, intake.Message{Data: record.Value, Time: record.Timestamp, Partition: p.Number, Offset: record.Offset})
			}
		}
		if _, found := advances[r.partition]; !found {
			advances[r.partition], d.Offsets = len(d.Offsets), append(d.Offsets, catalog.Advance{Offset: catalog.Offset{Partition: p}, From: from})
		}
		d.Offsets[advances[r.partition]].Next, at.offsets[p] = next, next
	}
	return d, nil
}

func (s *stream) deliver(ctx context.Context, d ingest.Delivery) error {
	if len(d.Offsets) == 0 {
		return nil
	} else if !s.source.isBuffer() { // whose events have been acknowledged
		if err := s.config.Access.CheckStillTenant(ctx, d.Tenant); err != nil {
			return err
		}
	}
	reply, err := s.config.Writer.Deliver(ctx, d)
	if err == nil {
		s.records.WithLabelValues(d.Topic).Add(float64(len(d.Messages)))
		s.unreadable.WithLabelValues(d.Topic).Add(float64(reply.Malformed))
	}
	return err
}

// isRecordsFault reports whether some record will always give an error. A wrong table or option, or
// stored data that needs a newer release, is waited out, since all records would.
func isRecordsFault(err error) bool {
	waitedOut := []string{"wrong_object_type", "invalid_option", fault.NewerFormat}
	return (fault.Is(err, fault.Invalid) || fault.Is(err, fault.TooLarge)) && !slices.Contains(waitedOut, fault.From(err).Code)
}

// persist stores some runs, whatever it takes, unless the session ends.
func (s *stream) persist(ctx context.Context, runs []*run) {
	for wait := time.Duration(0); ctx.Err() == nil && pause(ctx, wait); wait = backOff(wait) {
		var d ingest.Delivery
		at, err := s.read(ctx)
		if err == nil {
			d, err = s.delivery(ctx, runs, at)
		}
		if err == nil {
			err = s.deliver(ctx, d)
		}
		if isRecordsFault(err) && len(d.Messages) > 1 {
			first, second := halves(runs)
			s.persist(ctx, first)
			s.persist(ctx, second)
			return
		} else if isRecordsFault(err) && len(d.Messages) == 1 {
			err = s.keep(ctx, d, err)
		}
		if errors.Is(err, errRewound) {
			s.end(err)
		}
		if err == nil || ctx.Err() != nil {
			return
		} else if s.retries.WithLabelValues(s.source.topic).Inc(); !fault.Is(err, fault.Conflict) {
			s.complain("records from Kafka are waiting to be stored", "topic", s.source.topic, "tenant", s.tenant, "error", err)
		}
	}
}

// halves parts runs that have at least two records.
func halves(runs []*run) (first, second []*run) {
	if len(runs) > 1 {
		return runs[:len(runs)/2], runs[len(runs)/2:]
	}
	head, tail, middle := *runs[0], *runs[0], len(runs[0].records)/2
	head.records, tail.records, tail.after = head.records[:middle], tail.records[middle:], head.records[middle-1].Offset+1
	return []*run{&head}, []*run{&tail}
}

// keep stores, in the table of errors, the one message of a delivery that has failed.
func (s *stream) keep(ctx context.Context, d ingest.Delivery, cause error) error {
	m := d.Messages[0]
	fields := map[string]any{"kind": "unreadable", event.ErrorName: cause.Error(), intake.OriginName: m.Origin(d.Topic), "topic": d.Topic, "bytes": len(m.Data)}
	if d.Table != "" {
		fields["table"] = d.Table
	}
	if data := m.Data[:min(len(m.Data), maxKept)]; utf8.Valid(m.Data) {
		fields[event.MessageName] = string(data)
	} else {
		fields["base64"] = base64.StdEncoding.EncodeToString(data)
	}
	if err := s.note(ctx, d.Tenant, d.Offsets, fields); err != nil {
		return fmt.Errorf("keep an unreadable record in %s: %w", ingest.ErrorsTable, err)
	}
	s.unreadable.WithLabelValues(d.Topic).Inc()
	s.complain("a record from Kafka does not fit its table, and is kept in "+ingest.ErrorsTable, "record", m.Origin(d.Topic), "tenant", d.Tenant)
	return nil
}

// note commits some offsets together with events for the table of errors.
func (s *Server) note(ctx context.Context, tenant string, advances []catalog.Advance, events ...map[string]any) error {
	d := ingest.Delivery{Tenant: tenant, Table: ingest.ErrorsTable, Offsets: advances}
	for _, fields := range events {
		data, err := json.Marshal(fields)
		if err != nil {
			return err
		}
		d.Messages = append(d.Messages, intake.Message{Data: data})
	}
	_, err := s.config.Writer.Deliver(ctx, d)
	return err
}
