package catalog

import (
	"context"
	"encoding/json"
	"fmt"
)

// A Partition is one of a Kafka topic's, as one consumer group reads it.
type Partition struct {
	Group string `json:"group"`
	Topic string `json:"topic"`
	// TopicID tells a topic from an earlier one of its name, whose offsets mean nothing in it.
	TopicID string `json:"topic_id"`
	Number  int32  `json:"partition"`
}

// An Offset says that a tenant has all of its records in a partition that lie before Next, and none of the others.
type Offset struct {
	Partition
	Next int64 `json:"next"`
}

// An Advance moves an offset, which must be at From.
type Advance struct {
	Offset
	From int64
}

// NoOffset is the From of an offset that the tenant does not have yet.
const NoOffset = -1

// OffsetMoved is the code of the Conflict that an Advance gives.
const OffsetMoved = "offset_moved"

const progressKind = "kafka progress"

// Progress is how far a partition had been read when its consumer last said. Next may be behind the truth, but never ahead.
type Progress struct {
	Offset
	End int64 `json:"end"`
	// Tenant and Table are where its records go. They are empty for the buffer, whose records name their own.
	Tenant string `json:"tenant,omitempty"`
	Table  string `json:"table,omitempty"`
	At     int64  `json:"at"` // by the consumer's clock
}

// WriteProgress replaces what the registry has for a partition, or for the one of that number in an earlier topic of the name.
func WriteProgress(ctx context.Context, r Registry, p Progress) error {
	value, err := json.Marshal(p)
	if err == nil {
		_, err = r.Register(ctx, Registration{Kind: progressKind, Name: fmt.Sprintf("%s/%s/%d", p.Group, p.Topic, p.Number), Value: value, Revision: AnyRevision}, 0)
	}
	return err
}

// ReadProgress lists that of all partitions.
func ReadProgress(ctx context.Context, r Registry) ([]Progress, error) {
	records, err := r.Registered(ctx, progressKind, "")
	all := make([]Progress, len(records))
	for i := 0; i < len(records) && err == nil; i++ {
		err = json.Unmarshal(records[i].Value, &all[i])
	}
	return all, err
}
