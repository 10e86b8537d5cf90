// Package loki reads Loki's push requests: streams, each with labels and entries.
package loki

import (
	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/intake/event"
	"github.com/varve-db/varve/internal/intake/shape"
)

// NoStreams is the code of the error for a request without any.
const NoStreams = "no_streams"

// maxPairs is the most labels of a stream, and the most metadata of an entry. Loki allows a few dozen.
const maxPairs = 4096

var errNoStreams = fault.Invalid.New(NoStreams, "the request has no streams")

// A pair is a label, or an item of structured metadata.
type pair struct {
	name  []byte
	value column.Value
	field *event.Field // of a label, if it lasts
}

func textPair(name, value []byte) pair {
	return pair{name: event.Text(name), value: column.Value{Type: column.Text, Bytes: event.Text(value)}}
}

type decoder struct {
	b                *event.Builder
	log              *shape.Log
	labels, metadata []pair // of the current stream, and of the current entry
	scratch          []byte
}

func newDecoder(tables event.Tables) (*decoder, error) {
	b, err := tables.Table("")
	if err != nil {
		return nil, err
	}
	return &decoder{b: b, log: shape.New(b)}, nil
}

// beginStream finds the fields of the labels. If those could not be read, each entry keeps their text instead.
func (d *decoder) beginStream(text []byte, ok bool) {
	for _, label := range d.labels {
		ok = ok && len(label.name) <= int(d.b.Limits.MaxNameSize)
	}
	if !ok {
		d.labels = append(d.labels[:0], textPair([]byte("_labels"), text), textPair([]byte(event.ErrorName), []byte("the stream's labels cannot be read")))
	}
	for i, label := range d.labels {
		if f := d.b.Field(label.name); f.Lasting() {
			d.labels[i].field = f
		}
	}
}

// entry completes an event, which lies between two offsets of the input.
func (d *decoder) entry(line []byte, from, to int) error {
	for i := range d.labels {
		label := &d.labels[i]
		if label.field != nil {
			d.b.Add(label.field, label.value)
		} else {
			d.b.Add(d.b.Field(label.name), label.value)
		}
	}
	if len(d.metadata) > 0 {
		d.b.BeginExtracting()
		for _, item := range d.metadata {
			if err := d.b.CheckName(item.name, from); err != nil {
				d.b.EndExtracting()
				return d.log.Unreadable(line, from, err)
			}
			d.b.Add(d.b.Field(item.name), item.value)
		}
		d.b.EndExtracting()
	}
	d.log.Line(line)
	d.log.Finish()
	return d.b.End(from, to)
}
