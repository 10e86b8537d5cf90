package sql

import (
	"cmp"
	"slices"
	"strings"

	"github.com/sqlc-dev/oliphant/ast"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/schema"
)

func (b *binder) createView(stmt *ast.ViewStmt) Command {
	at := int(stmt.View.Location)
	b.refuse(len(stmt.Options) > 0, "a view with options", b.at)
	b.refuse(stmt.WithCheckOption > ast.ViewCheckOption_NO_CHECK_OPTION, "WITH CHECK OPTION", b.at)
	if b.tokens[b.tokenAt(at)-2].Token == ast.Token_RECURSIVE {
		b.fail(b.at, "unsupported", "CREATE RECURSIVE VIEW is not supported; put WITH RECURSIVE in a plain view")
	}
	text, existing := b.newName(stmt.View)
	d := &Define{tag: "CREATE VIEW", Table: schema.Table{Name: text}, Definition: new(schema.Definition)}
	switch {
	case existing == nil:
	case !stmt.Replace:
		b.fail(at, "table_exists", "%s already exists", text)
	case existing.Kind() != schema.View:
		b.fail(at, "wrong_object_type", "%s is a table, and a view cannot replace it", text)
	default:
		d.Table = *existing
	}

	first, last := b.seek(b.tokenAfter(stmt.View), ast.Token_AS)+1, b.lastToken()
	for _, token := range b.tokens[first : last+1] {
		if token.Token == ast.Token_PARAM {
			b.fail(int(token.Start), "invalid_definition", "a view cannot have parameters")
		}
	}
	d.Definition.View = b.text[b.tokens[first].Start:b.tokens[last].End]
	var names []string
	for _, out := range b.renamed(outputsOf(b.query(stmt.Query.GetSelectStmt()).Headings), stmt.Aliases, at) {
		names = append(names, inQuotes(out.name))
	}
	if len(stmt.Aliases) > 0 {
		d.Definition.View = "SELECT * FROM (" + d.Definition.View + ") AS " + inQuotes(text) + " (" + strings.Join(names[:len(stmt.Aliases)], ", ") + ")"
	}
	slices.Sort(names)
	for i := 1; i < len(names); i++ {
		if names[i] == names[i-1] {
			b.fail(at, "duplicate_column", "the view has two columns named %s; give each its own name", names[i])
		}
	}
	// Its own name now means the view, which may close a circle, or make a chain too long.
	after, view := b.after(d), d.Table
	view.Definition = *d.Definition
	if _, err := after.Headings(view); err != nil {
		b.check(fault.Invalid.New("invalid_definition", "%v", err), at)
	} else if existing == nil {
		d.Warnings = b.warnings
		return d
	}
	return b.finishDefine(d, ast.DropBehavior_DROP_RESTRICT)
}

func inQuotes(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

// after returns what names would be bound to once a command had run.
func (b *binder) after(d *Define) *Env {
	env := b.Env
	env.Tables = slices.DeleteFunc(slices.Clone(b.Tables), func(t schema.Table) bool {
		owner, _ := t.ExcludedFrom()
		return slices.ContainsFunc(d.Drop, func(dropped schema.Table) bool { return dropped.Name == owner }) || t.Name == d.Table.Name && d.Definition != nil
	})
	if table := d.Table; d.Definition != nil {
		table.Definition = *d.Definition
		env.Tables = append(env.Tables, table)
	}
	return &env
}

// finishDefine refuses a command that would break views, or with CASCADE drops them too.
// A view is kept as text, so it depends on whatever it cannot be bound without.
func (b *binder) finishDefine(d *Define, behavior ast.DropBehavior) Command {
	b.followSource(d)
	after := b.after(d)
	for _, view := range slices.SortedStableFunc(slices.Values(b.Tables), materializedFirst) {
		if view.Kind() != schema.View && view.Kind() != schema.Materialized || holds(d.Drop, view) || view.ID == d.Table.ID || d.Definition == nil && len(d.Drop) == 0 {
			continue
		}
		_, broken := after.Headings(view)
		if broken == nil {
			broken = b.checkReplaced(d, after, view)
		}
		if broken == nil {
			continue
		} else if !fault.Is(broken, fault.Invalid) && !fault.Is(broken, fault.NotFound) {
			b.check(broken, b.at)
		} else if _, err := b.Headings(view); err != nil {
			continue
		}
		if behavior != ast.DropBehavior_DROP_CASCADE {
			b.failDependent(d, view, broken)
		}
		d.Drop = append(d.Drop, view)
		after = b.after(d)
		b.warn("the view %s was dropped too", view.Name)
	}
	b.followSource(d)
	d.Warnings = b.warnings
	return d
}

// checkReplaced refuses a change after which a materialized view could still be bound, but would read other columns than it has.
func (b *binder) checkReplaced(d *Define, after *Env, view schema.Table) error {
	if d.Definition == nil || view.Rollup == nil || view.Rollup.Source != d.Table.Name {
		return nil
	}
	read := func(env *Env, columns []schema.Column) (ids []int, names []string) {
		bound, err := env.BindView(view)
		for _, c := range columns {
			if err == nil && bound.reads(c.Field) {
				ids, names = append(ids, c.ID), append(names, fault.Quote(c.Name))
			}
		}
		return ids, names
	}
	had, names := read(&b.Env, d.Table.Columns)
	if has, _ := read(after, d.Definition.Columns); !slices.Equal(had, has) {
		return fault.Invalid.New("unknown_field", "it would read other columns than it has, which are: %s", cmp.Or(strings.Join(names, ", "), "none"))
	}
	return nil
}

func (d *Define) dropsColumn(c schema.Column) bool {
	return !slices.ContainsFunc(d.Definition.Columns, func(kept schema.Column) bool { return kept.ID == c.ID })
}

func (b *binder) failDependent(d *Define, view schema.Table, cause error) {
	why, cascade := " ("+cause.Error()+")", ""
	if d.Definition == nil {
		why = "" // it is only that what is dropped would be missing
	}
	if d.Definition == nil || slices.ContainsFunc(d.Table.Columns, d.dropsColumn) {
		cascade = ", or DROP with CASCADE"
	}
	b.fail(b.at, "dependent_objects", "that would break the view %s%s; drop or replace the view first%s", view.Name, why, cascade)
}

// materializedFirst orders views so that a plain one is looked at after the materialized ones that it may read.
func materializedFirst(a, b schema.Table) int {
	return int(column.Bit(a.Rollup == nil) - column.Bit(b.Rollup == nil))
}
