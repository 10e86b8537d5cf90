package sql

import (
	"slices"
	"strings"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/schema"
)

func (b *binder) dedupeKey(d *schema.Definition, text string, at int) {
	if d.Dedupe.Key = (schema.FieldName{Name: text}); text == "" {
		return
	}
	b.refuse(d.Kind() != schema.Events, "dedupe_key on a declared table", at)
	key := &d.Dedupe.Key
	if len(text) > 2 && text[0] == '"' && text[len(text)-1] == '"' {
		*key = schema.FieldName{Name: text[1 : len(text)-1], Quoted: true}
	}
	if !key.Quoted && strings.Contains(text, ",") || key.Is(column.TimeName) || slices.Contains(hiddenNames, key.Name) {
		b.fail(at, "invalid_definition", "dedupe_key takes the name of the one field that has an event's id, not %s", fault.Quote(text))
	}
}

func (b *binder) dedupeWindow(d *schema.Definition, text string, at int) {
	b.refuse(text != "" && d.Kind() != schema.Events, "dedupe_window on a declared table", at)
	if d.Dedupe.Window = b.age(text, at); d.Dedupe.Lasts() > schema.MaxDedupeWindow {
		b.fail(at, "invalid_value", "dedupe_window can be at most %d days", int(schema.MaxDedupeWindow.Hours()/24))
	}
}
