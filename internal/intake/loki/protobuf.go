package loki

import (
	"time"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/intake/event"
	"github.com/varve-db/varve/internal/moment"
)

// The numbers of the fields of each message.
const (
	requestStreams                      = 1
	streamLabels, streamEntries         = 1, 2
	entryTime, entryLine, entryMetadata = 1, 2, 3
	timeSeconds, timeNanos              = 1, 2
	pairName, pairValue                 = 1, 2
)

var errProtobuf = fault.Invalid.New("malformed", "the body is not a PushRequest in protobuf")

// A message is read a field at a time. One that is damaged sets *damaged, and ends there.
type message struct {
	rest    []byte
	damaged *bool

	number protowire.Number
	bytes  []byte
	word   uint64
}

func (m *message) next() bool {
	if len(m.rest) == 0 {
		return false
	}
	number, kind, n := protowire.ConsumeTag(m.rest)
	if m.number, m.bytes, m.word = number, nil, 0; n >= 0 {
		switch m.rest = m.rest[n:]; kind {
		case protowire.BytesType:
			m.bytes, n = protowire.ConsumeBytes(m.rest)
		case protowire.VarintType:
			m.word, n = protowire.ConsumeVarint(m.rest)
		default:
			n = protowire.ConsumeFieldValue(number, kind, m.rest)
		}
	}
	if n < 0 {
		*m.damaged = true
		return false
	}
	m.rest = m.rest[n:]
	return true
}

// inner returns the current field as a message.
func (m *message) inner() message { return message{rest: m.bytes, damaged: m.damaged} }

// Protobuf is the event.Decoder for a request in protobuf, once its snappy has been undone.
func Protobuf(data []byte, tables event.Tables) error {
	d, err := newDecoder(tables)
	damaged, streams := false, 0
	for request := (message{rest: data, damaged: &damaged}); err == nil && !damaged && request.next(); {
		if request.number == requestStreams {
			streams++
			err = d.protobufStream(request.inner(), len(data)-len(request.rest))
		}
	}
	switch {
	case damaged:
		return errProtobuf
	case err == nil && streams == 0:
		return errNoStreams
	}
	return err
}

// protobufStream reads the stream that ends at an offset of the input.
func (d *decoder) protobufStream(stream message, end int) error {
	labels := []byte("{}")
	for m := stream; m.next(); { // they may come after the entries
		if m.number == streamLabels && len(m.bytes) > 0 {
			labels = m.bytes
		}
	}
	var ok bool
	d.labels, ok = appendLabels(d.labels[:0], labels)
	d.beginStream(labels, ok)
	for stream.next() {
		if stream.number != streamEntries {
			continue
		}
		to := end - len(stream.rest)
		from, line := to-len(stream.bytes), d.protobufEntry(stream.inner())
		if len(d.metadata) > maxPairs {
			return fault.TooLarge.New("event_too_large", "an entry may have %d items of metadata", maxPairs)
		} else if err := d.entry(line, from, to); err != nil {
			return err
		}
	}
	return nil
}

// protobufEntry takes an entry's time and metadata, and returns its line.
func (d *decoder) protobufEntry(entry message) (line []byte) {
	for d.metadata = d.metadata[:0]; entry.next(); {
		switch m := entry.inner(); entry.number {
		case entryLine:
			line = event.Text(entry.bytes)
		case entryTime:
			d.protobufTime(m)
		case entryMetadata:
			var name, value []byte
			for m.next() {
				switch m.number {
				case pairName:
					name = m.bytes
				case pairValue:
					value = m.bytes
				}
			}
			if len(d.metadata) <= maxPairs {
				d.metadata = append(d.metadata, textPair(name, value))
			}
		}
	}
	return line
}

func (d *decoder) protobufTime(m message) {
	var seconds, nanos int64
	for m.next() {
		switch m.number {
		case timeSeconds:
			seconds = int64(m.word)
		case timeNanos:
			nanos = int64(int32(m.word))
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
