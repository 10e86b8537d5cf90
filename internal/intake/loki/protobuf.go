package loki

import (
	"time"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/intake/event"
	"github.com/varve-db/varve/internal/intake/wire"
	"github.com/varve-db/varve/internal/moment"
)

// The numbers of the fields of each message.
const (
	requestStreams                      = 1
	streamLabels, streamEntries         = 1, 2
	entryTime, entryLine, entryMetadata = 1, 2, 3
	timeSeconds, timeNanos              = 1, 2
)

// Protobuf is the event.Decoder for a request in protobuf, once its snappy has been undone.
func Protobuf(data []byte, tables event.Tables) error {
	d, err := newDecoder(tables)
	r, streams := &wire.Reader{Subject: "a PushRequest in protobuf", Err: err}, 0
	for request := r.Fields(data); request.Next(); {
		if request.Number == requestStreams {
			streams++
			r.Check(d.protobufStream(request.Message(), len(data)-request.Left()))
		}
	}
	if streams == 0 {
		r.Check(errNoStreams)
	}
	return r.Err
}

// protobufStream reads the stream that ends at an offset of the input.
func (d *decoder) protobufStream(stream wire.Fields, end int) error {
	labels := []byte("{}")
	for f := stream; f.Next(); { // they may come after the entries
		if f.Number == streamLabels && len(f.Bytes()) > 0 {
			labels = f.Bytes()
		}
	}
	var ok bool
	d.labels, ok = appendLabels(d.labels[:0], labels)
	d.beginStream(labels, ok)
	for stream.Next() {
		if stream.Number != streamEntries {
			continue
		}
		to := end - stream.Left()
		from, line := to-len(stream.Bytes()), d.protobufEntry(stream.Message())
		if len(d.metadata) > maxPairs {
			return fault.TooLarge.New("event_too_large", "an entry may have %d items of metadata", maxPairs)
		} else if err := d.entry(line, from, to); err != nil {
			return err
		}
	}
	return nil
}

// protobufEntry takes an entry's time and metadata, and returns its line.
func (d *decoder) protobufEntry(entry wire.Fields) (line []byte) {
	for d.metadata = d.metadata[:0]; entry.Next(); {
		switch entry.Number {
		case entryLine:
			line = event.Text(entry.Bytes())
		case entryTime:
			d.protobufTime(entry.Message())
		case entryMetadata:
			if name, value := entry.Message().Pair(); len(d.metadata) <= maxPairs {
				d.metadata = append(d.metadata, textPair(name, value))
			}
		}
	}
	return line
}

func (d *decoder) protobufTime(f wire.Fields) {
	var seconds, nanos int64
	for f.Next() {
		switch f.Number {
		case timeSeconds:
			seconds = int64(f.Varint())
		case timeNanos:
			nanos = int64(int32(f.Varint()))
		}
	}
	switch t := time.Unix(seconds, nanos); {
	case t.IsZero() || seconds == 0 && nanos == 0: // the sender did not set it
	case isStorable(t):
		d.b.SetTime(t.UnixNano())
	default:
		d.b.Add(d.b.Named(event.BadTimeName), column.IntValue(seconds))
	}
}

func isStorable(t time.Time) bool {
	_, ok := moment.Nanos(t)
	return ok
}
