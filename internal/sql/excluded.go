package sql

import (
	"slices"
	"strings"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/schema"
)

// findExcluded returns the table of an event table's excluded events, if a name is of that form. It has no id until it has had one.
func (b *binder) findExcluded(parts []name) (_ schema.Table, found bool) {
	last, cut := parts[len(parts)-1], len(parts[len(parts)-1].text)-len(schema.ExcludedSuffix)
	if cut <= 0 || len((name{last.text[cut:], last.quoted}).among([]string{schema.ExcludedSuffix})) == 0 || strings.Contains(last.text[:cut], "$") {
		return schema.Table{}, false
	}
	owner, err := b.findTable(append(slices.Clone(parts[:len(parts)-1]), name{last.text[:cut], last.quoted}))
	table := b.tableNamed(owner.Name + schema.ExcludedSuffix)
	table.Pins = owner.Pins
	return table, err == nil && owner.Kind() == schema.Events
}

func (b *binder) tableNamed(name string) schema.Table {
	if i := slices.IndexFunc(b.Tables, func(t schema.Table) bool { return t.Name == name }); i >= 0 {
		return b.Tables[i]
	}
	return schema.Table{Name: name}
}

// fieldsOf lists the fields of an event table among those of its excluded events, so that a query of the one suits the other.
func (b *binder) fieldsOf(table schema.Table) (fields *schema.Fields, err error) {
	name, excluded := table.ExcludedFrom()
	if fields, err = b.Fields(table); err != nil || !excluded || b.asks != nil {
		return fields, err
	}
	kept, err := b.Fields(b.tableNamed(name))
	if err != nil {
		return nil, err
	}
	return fields.Including(append([]schema.Field{{Name: schema.RuleField, Kinds: column.Text.Kind()}}, kept.List...)), nil
}
