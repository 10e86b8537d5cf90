// Package textevents reads each line of text as an event with a message.
package textevents

import (
	"bytes"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/intake/event"
)

// Parse reads UTF-8 text. Blank lines are not events.
func Parse(text []byte, b *event.Builder) error {
	message := b.Field([]byte(event.MessageName))
	return eachLine(text, func(line []byte, start int) error {
		b.Add(message, column.Value{Type: column.Text, Bytes: line})
		return b.End(start, start+len(line))
	})
}

// ParseRows is Parse for a declared table, which needs a column for the message.
func ParseRows(text []byte, b *event.Builder, rows event.Rows) error {
	message := rows.Find([]byte(event.MessageName))
	return eachLine(text, func(line []byte, start int) error {
		if message < 0 {
			return b.At(start, rows.Unknown([]byte(event.MessageName)))
		} else if err := rows.Set(message, event.Bare, line); err != nil {
			return b.At(start, err)
		}
		return b.EndRow(rows, start, start+len(line))
	})
}

func eachLine(text []byte, visit func(line []byte, start int) error) error {
	at := 0
	for line := range bytes.Lines(text) {
		start := at
		if at += len(line); len(bytes.TrimSpace(line)) == 0 {
			continue
		}
		if err := visit(bytes.TrimSuffix(bytes.TrimSuffix(line, []byte("\n")), []byte("\r")), start); err != nil {
			return err
		}
	}
	return nil
}
