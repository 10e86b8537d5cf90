package catalog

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

// ProgressKind is that of the registry's records of Progress.
const ProgressKind = "kafka progress"

// Progress is how far a partition had been read when its consumer last said. Next may be behind the truth, but never ahead.
type Progress struct {
	Offset
	End int64 `json:"end"`
	// Tenant and Table are where its records go. They are empty for the buffer, whose records name their own.
	Tenant string `json:"tenant,omitempty"`
	Table  string `json:"table,omitempty"`
	At     int64  `json:"at"` // by the consumer's clock
}
