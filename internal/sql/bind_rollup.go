package sql

import (
	"slices"
	"strconv"
	"strings"

	"github.com/sqlc-dev/oliphant/ast"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/schema"
)

// newRollup completes a command that creates a rollup of a table.
func (b *binder) newRollup(d *Define, source schema.Table, query string, layout schema.Aggregate) {
	if len(source.Rollups) == maxRollups {
		b.fail(b.at, "invalid_definition", "a table may have %d materialized views and indexes", maxRollups)
	} else if source.Aggregate != nil {
		layout.History = source.Aggregate.History
	}
	d.Definition.Aggregate, d.Definition.Rollup, d.Await = &layout, &schema.Rollup{Source: source.Name, Query: query}, true
	redefined := d.redefine(source)
	redefined.Rollups = append(redefined.Rollups, d.Table.Name)
}

func (b *binder) createMaterializedView(stmt *ast.CreateTableAsStmt) Command {
	into, query := stmt.Into, stmt.Query.GetSelectStmt()
	b.refuseStorage(into.OnCommit, into.TableSpaceName, into.AccessMethod)
	if len(into.ColNames) > 0 {
		b.fail(b.at, "unsupported", "a list of names after a materialized view's is not supported; name its columns with AS")
	}
	d, needed := b.create(into.Rel, stmt.IfNotExists)
	if d.tag = "CREATE MATERIALIZED VIEW"; !needed {
		return d
	}
	first, last := b.seek(b.tokenAfter(into.Rel), ast.Token_AS)+1, b.lastToken()
	if b.tokens[last].Token == ast.Token_DATA_P && (into.SkipData || b.tokens[last-1].Token == ast.Token_WITH) {
		last -= 2 + int(column.Bit(into.SkipData))
	}
	source := b.viewSource(query, first, last)
	view, text := b.immutableView(query, first, last, source)
	if source.Aggregate != nil {
		b.checkFoldable(view, source)
	}
	names := map[string]bool{}
	for _, c := range view.Columns {
		if names[c.Name] {
			b.fail(b.at, "duplicate_column", "the view has two columns named %s; give each its own name", fault.Quote(c.Name))
		}
		names[c.Name] = true
	}
	b.newRollup(d, source, text, view.Layout())
	b.tableOptions(d.Definition, into.Options, false)
	b.checkView(d.Definition, view)
	d.Await, d.Warnings = !into.SkipData, b.warnings
	return d
}

// checkView is checkAggregateTable for a materialized view.
func (b *binder) checkView(d *schema.Definition, view *View) {
	if b.checkAggregateTable(d, b.at); d.Retention.Age.IsSet() && (len(view.Keys) == 0 || !isTimeType(view.Columns[view.Keys[0]].Key.Type)) {
		b.fail(b.at, "invalid_definition", "retention needs a key that is a bucket of time, such as time_bucket('1 minute', timestamp)")
	}
}

// viewSource checks the form of a materialized view's query, which lies between two tokens, and returns the table that it reads.
func (b *binder) viewSource(query *ast.SelectStmt, first, last int) schema.Table {
	if query == nil || len(query.FromClause) != 1 || query.FromClause[0].GetRangeVar() == nil || len(query.FromClause[0].GetRangeVar().Alias.GetColnames()) > 0 ||
		query.WithClause != nil || query.HavingClause != nil || query.LimitCount != nil || query.LimitOffset != nil ||
		len(query.DistinctClause)+len(query.SortClause)+len(query.WindowClause)+len(query.LockingClause) > 0 {
		b.fail(int(b.tokens[first].Start), "invalid_definition", "the query of a materialized view is SELECT, FROM one table, WHERE and GROUP BY; put the rest in a plain view over it")
	}
	for i := first + 1; i <= last; i++ {
		if t := b.tokens[i]; t.Token == ast.Token_PARAM {
			b.fail(int(t.Start), "invalid_definition", "a materialized view cannot have parameters")
		}
	}
	from := query.FromClause[0].GetRangeVar()
	source := b.table(from)
	if _, excluded := source.ExcludedFrom(); excluded || source.Kind() != schema.Events && source.Kind() != schema.Declared {
		b.fail(int(from.Location), "wrong_object_type", "a materialized view reads a table, and %s is not one", source.Name)
	}
	return source
}

// immutableView binds a new view, and refuses one whose value for a row could depend on anything but that row. It also returns the query to store.
func (b *binder) immutableView(query *ast.SelectStmt, first, last int, source schema.Table) (view *View, text string) {
	own := viewBinder(b.source, b.Tables, b.Fields)
	own.at, own.Progress, own.respellings = b.at, b.Progress, map[int]respelling{}
	view = own.viewQuery(query, source)
	if view.Step().contains(volatileCall) {
		b.failMutable()
	}
	for _, c := range view.Scan.Columns {
		if c.Name == column.VersionName {
			b.fail(b.at, "invalid_definition", "a materialized view cannot use _version: it is computed before the commit")
		}
	}
	text = own.respelled(first, last)
	stored := schema.Table{Name: "being created", Definition: schema.Definition{Rollup: &schema.Rollup{Source: source.Name, Query: text}}}
	_, err := (&Env{Tables: b.Tables, Fields: noFields}).BindView(stored) // which is its last resort, so that no write can fail
	b.check(err, b.at)
	if b.warnings = append(b.warnings, own.warnings...); b.zone() != nil {
		b.warn("a materialized view is computed in UTC, whatever the session's time zone; name a zone in its query for another")
	}
	return view, text
}

func (b *binder) failMutable() {
	b.fail(b.at, "invalid_definition", "a materialized view cannot use now(), random() or the like: it is computed once, when each row comes")
}

// checkFoldable refuses a view of an aggregate table that would differ with how the table's rows are cut into deltas.
func (b *binder) checkFoldable(view *View, source schema.Table) {
	valueIn := func(e *Expr) (value *Expr) {
		e.each(func(part *Expr) {
			if part.Op == Column && !slices.Contains(source.Aggregate.Keys, view.Scan.Columns[part.Index].Name) {
				value = part
			}
		})
		return value
	}
	onKeys := func(exprs ...*Expr) {
		for _, e := range exprs {
			if value := valueIn(e); value != nil {
				b.fail(value.at, "invalid_definition", "a view of an aggregate table filters and groups by its keys, and %s is a value", value.name)
			}
		}
	}
	onKeys(view.Where...)
	for _, c := range view.Columns {
		if c.Key != nil {
			onKeys(c.Key)
			continue
		}
		a, fold := c.States[0].Aggregate, c.States[0].Fold
		onKeys(c.Aggregate.Where...)
		switch {
		case len(a.Args) == 1 && a.Args[0].Op == Column && len(c.States) == 1 && a.Func.Name == string(source.Aggregate.FoldOf(view.Scan.Columns[a.Args[0].Index].Name)):
		case len(a.Args) == 1 && (fold == schema.Min || fold == schema.Max || fold == schema.HLLMerge) && valueIn(a.Args[0]) == nil: // repeats do not count
		default:
			b.fail(b.at, "invalid_definition", "a view of an aggregate table gives each value the function that it has there, which cannot be last; %s does not", c.Aggregate.describe())
		}
	}
}

func (b *binder) createIndex(stmt *ast.IndexStmt) Command {
	source := b.table(stmt.Relation)
	if source.Aggregate == nil || source.Rollup != nil {
		b.fail(int(stmt.Relation.Location), "unsupported", "CREATE INDEX is for aggregate tables; any field of %s can be searched without one", source.Name)
	}
	b.refuse(stmt.Unique || stmt.WhereClause != nil || len(stmt.IndexIncludingParams)+len(stmt.Options) > 0 || stmt.AccessMethod != "btree" || stmt.TableSpace != "", "an index that is more than a list of columns", b.at)
	layout, words := schema.Aggregate{Values: source.Aggregate.Values}, []string{source.Name}
	for _, node := range stmt.IndexParams {
		param := node.GetIndexElem()
		b.refuse(param.Name == "" || param.Ordering == ast.SortByDir_SORTBY_DESC || len(param.Opclass)+len(param.Collation) > 0, "an index that is more than a list of columns", b.at)
		c := source.Columns[b.columnOf(&source.Definition, fromTree(param.Name), b.at)]
		if !slices.Contains(source.Aggregate.Keys, c.Field) || slices.Contains(layout.Keys, c.Field) {
			b.fail(b.at, "invalid_definition", "an index holds a table's rows with its keys in another order, so it takes only keys, each once; not %s", fault.Quote(c.Name))
		}
		layout.Keys, words = append(layout.Keys, c.Field), append(words, c.Name)
	}
	for _, field := range source.Aggregate.Keys {
		if !slices.Contains(layout.Keys, field) {
			layout.Keys = append(layout.Keys, field)
		}
	}
	d := &Define{tag: "CREATE INDEX", Table: schema.Table{Name: stmt.Idxname}, IfAbsent: stmt.IfNotExists}
	if stmt.Idxname == "" {
		d.Table.Name = b.unusedName(strings.Join(words, "_"), "_idx")
	}
	b.check(schema.CheckTableName(d.Table.Name), b.at)
	if _, err := b.findTable([]name{{text: d.Table.Name}}); err == nil && stmt.IfNotExists {
		d.Warnings = []string{d.Table.Name + " already exists, and was left as it is"}
		return d
	} else if err == nil {
		b.fail(b.at, "table_exists", "%s already exists", d.Table.Name)
	}
	d.Definition = new(schema.Definition)
	b.newRollup(d, source, "", layout)
	d.Await = !stmt.Concurrent
	return d
}

// unusedName returns a name that no table has, made of a stem and a suffix.
func (b *binder) unusedName(stem, suffix string) string {
	stem = strings.Map(func(r rune) rune {
		if schema.CheckTableName(string(r)) != nil {
			return '_'
		}
		return r
	}, strings.ToValidUTF8(stem[:min(len(stem), 50)], ""))
	text := stem + suffix
	for i := 1; ; i++ {
		if _, err := b.findTable([]name{{text: text}}); err != nil {
			return text
		}
		text = stem + suffix + strconv.Itoa(i)
	}
}

// redefine returns the definition that the command is to give another table.
func (d *Define) redefine(table schema.Table) *schema.Definition {
	if d.Definition != nil && d.Table.Name == table.Name {
		return d.Definition
	}
	i := slices.IndexFunc(d.Also, func(r Redefinition) bool { return r.Table.ID == table.ID })
	if i < 0 {
		i, d.Also = len(d.Also), append(d.Also, Redefinition{table, new(table.Clone())})
	}
	return d.Also[i].Definition
}

// followSource makes a command keep tables and their rollups in step: an index goes with its table and has its values, and a table lists its rollups.
func (b *binder) followSource(d *Define) {
	for _, rollup := range b.Tables {
		if rollup.Rollup == nil {
			continue
		}
		source := b.sourceOf(rollup, b.at)
		switch isIndex := rollup.Kind() == schema.Index; {
		case holds(d.Drop, source):
			if isIndex && !holds(d.Drop, rollup) {
				d.Drop = append(d.Drop, rollup)
			}
		case holds(d.Drop, rollup):
			redefined := d.redefine(source)
			redefined.Rollups = slices.DeleteFunc(redefined.Rollups, func(name string) bool { return name == rollup.Name })
		case isIndex && d.Definition != nil && d.Table.ID == source.ID && d.Definition.Aggregate != source.Aggregate:
			layout := *d.Definition.Aggregate
			layout.Named = rollup.Aggregate.Named
			layout.Keys = slices.DeleteFunc(slices.Clone(rollup.Aggregate.Keys), func(field string) bool { return !slices.Contains(layout.Keys, field) })
			d.redefine(rollup).Aggregate = &layout
		}
	}
}
