package shape

import (
	"net/url"
	"strings"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/intake/event"
	"github.com/varve-db/varve/internal/intake/lines"
)

// Defaults are values that a request gives to each of its events that lacks them.
type Defaults []struct {
	field *event.Field
	value column.Value
}

// DefaultsOf returns the parameters of a URL that have these names.
func DefaultsOf(b *event.Builder, query url.Values, names ...string) Defaults {
	defaults := make(Defaults, len(names))
	for i, name := range names {
		defaults[i].field, defaults[i].value = b.Named(name), column.Value{Type: column.Text, Bytes: event.Text([]byte(query.Get(name)))}
	}
	return defaults
}

// Fill gives them to the current event.
func (d Defaults) Fill(b *event.Builder) {
	for i := range d {
		b.Fill(d[i].field, d[i].value)
	}
}

// EachLine visits the lines that are not blank, without their ends.
func EachLine(text []byte, visit func(line []byte, offset int) error) error {
	for offset, line := range lines.All(text) {
		if err := visit(line, offset); err != nil {
			return err
		}
	}
	return nil
}

// Unreadable keeps as a malformed event a record that nests too deeply or has too long a name.
// Most protocols cannot refuse one record, and their senders drop a request that is refused.
func (l *Log) Unreadable(record []byte, offset int, limit error) error {
	_, cause, _ := strings.Cut(limit.Error(), ": ") // the line's number would mean nothing later
	return l.b.Malformed(record, offset, cause)
}
