// Package textevents reads each line of text as an event with a message.
package textevents

import (
	"bytes"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/intake/event"
)

// Parse reads UTF-8 text. Blank lines are not events.
func Parse(text []byte, b *event.Builder) error {
	message, at := b.Field([]byte(event.MessageName)), 0
	for line := range bytes.Lines(text) {
		start := at
		if at += len(line); len(bytes.TrimSpace(line)) == 0 {
			continue
		}
		line = bytes.TrimSuffix(bytes.TrimSuffix(line, []byte("\n")), []byte("\r"))
		b.Add(message, column.Value{Type: column.Text, Bytes: line})
		if err := b.End(start, start+len(line)); err != nil {
			return err
		}
	}
	return nil
}
