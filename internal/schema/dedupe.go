package schema

import (
	"strings"
	"time"
)

const (
	// IDsSuffix ends the name of the table that has the hashes of the ids that another has taken. SQL does not see it.
	IDsSuffix = "$ids"
	// DefaultDedupeWindow applies to a table that names none.
	DefaultDedupeWindow = time.Hour
	// MaxDedupeWindow is the longest that a table can name.
	MaxDedupeWindow = 400 * 24 * time.Hour
)

// Dedupe says which events of a table are the same one.
type Dedupe struct {
	// Key is the field that has an event's id. Without one, only the ids that a protocol gives count.
	Key FieldName `json:"key,omitzero"`
	// Window counts from when an id came, by the catalog's clock.
	Window Age `json:"window,omitzero"`
}

// Lasts returns how long an id is remembered.
func (d Dedupe) Lasts() time.Duration {
	if d.Window.IsSet() {
		return d.Window.Length()
	}
	return DefaultDedupeWindow
}

// IDsOf returns the name of the table whose ids this one holds, if it does.
func (t *Table) IDsOf() (name string, ok bool) { return strings.CutSuffix(t.Name, IDsSuffix) }

// IsHidden reports whether the table only serves another, and so is in no list of tables.
func (t *Table) IsHidden() bool { return strings.Contains(t.Name, "$") }
