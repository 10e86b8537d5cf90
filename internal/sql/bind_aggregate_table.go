package sql

import (
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/sqlc-dev/oliphant/ast"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/schema"
)

const (
	// maxKeys is PostgreSQL's limit for an index.
	maxKeys = 32
	// maxRollups bounds the work of a write, which makes a delta for each.
	maxRollups = 64
)

func defaultHistory() schema.Age { return schema.Age{Nanos: 24 * time.Hour, Text: "24 hours"} }

// takePrimaryKey takes a table's PRIMARY KEY out of its elements, and returns the rest and the names in it.
func (b *binder) takePrimaryKey(elements []*ast.Node) (rest []*ast.Node, keys []string, at int) {
	take := func(c *ast.Constraint, names ...string) bool {
		if c.GetContype() != ast.ConstrType_CONSTR_PRIMARY {
			return false
		} else if keys != nil {
			b.fail(int(c.Location), "invalid_definition", "a table has one PRIMARY KEY")
		}
		b.refuse(len(c.Including)+len(c.Options) > 0 || c.Deferrable || c.WithoutOverlaps, "this form of PRIMARY KEY", int(c.Location))
		keys, at = names, int(c.Location)
		for _, key := range c.Keys {
			keys = append(keys, key.GetString_().Sval)
		}
		return true
	}
	for _, node := range elements {
		if def := node.GetColumnDef(); def != nil {
			others := slices.DeleteFunc(slices.Clone(def.Constraints), func(c *ast.Node) bool { return take(c.GetConstraint(), def.Colname) })
			rest = append(rest, &ast.Node{Node: &ast.Node_ColumnDef{ColumnDef: &ast.ColumnDef{
				Colname: def.Colname, TypeName: def.TypeName, Compression: def.Compression, StorageName: def.StorageName,
				CollClause: def.CollClause, Fdwoptions: def.Fdwoptions, Location: def.Location, Constraints: others,
			}}})
		} else if !take(node.GetConstraint()) {
			rest = append(rest, node)
		}
	}
	return rest, keys, at
}

// setKeys makes a table that is being created an aggregate one.
func (b *binder) setKeys(d *schema.Definition, names []string, at int) {
	d.Aggregate = &schema.Aggregate{History: defaultHistory()}
	for i := range d.Columns {
		if c := &d.Columns[i]; c.IsTime() { // here it is a column like any other
			c.Field = c.Name + "#0"
		}
	}
	for _, text := range names {
		c := &d.Columns[b.columnOf(d, fromTree(text), at)]
		if !isKeyType(c.Type) {
			b.fail(at, "invalid_definition", "%s is %v, which a key cannot be", fault.Quote(c.Name), c.Type)
		} else if slices.Contains(d.Aggregate.Keys, c.Field) || len(d.Aggregate.Keys) == maxKeys {
			b.fail(at, "invalid_definition", "a key takes up to %d columns, each once", maxKeys)
		}
		c.NotNull, d.Aggregate.Keys = true, append(d.Aggregate.Keys, c.Field)
	}
}

// isKeyType reports whether values of a type sort as their keys do.
func isKeyType(t column.Type) bool { return t.IsWord() || t == column.Text || t == column.Numeric }

var foldForm = regexp.MustCompile(`^\s*(\w+)\s*\(\s*("(?:[^"]|"")+"|[^\s"()]+)\s*\)\s*(?:,|$)`)

// folds reads the option aggregate. A column keeps the function that it has, since its stored values were folded by that.
func (b *binder) folds(d *schema.Definition, text string, at int) {
	if d.Aggregate == nil || d.Rollup != nil || text == "" {
		b.fail(at, "invalid_definition", "the option aggregate is for a table that was created with a PRIMARY KEY, and cannot be reset")
	}
	changed := *d.Aggregate
	changed.Values = slices.Clone(changed.Values)
	for text != "" {
		parts := foldForm.FindStringSubmatch(text)
		if parts == nil {
			b.fail(at, "invalid_value", "aggregate takes a list such as 'sum(clicks), max(seen)', not %s", fault.Quote(text))
		}
		n := name{text: parts[2]}
		if inner, quoted := strings.CutPrefix(n.text, `"`); quoted {
			n = name{strings.ReplaceAll(inner[:len(inner)-1], `""`, `"`), true}
		}
		c := &d.Columns[b.columnOf(d, n, at)]
		fold := b.fold(strings.ToLower(parts[1]), c, at)
		switch had := changed.FoldOf(c.Field); {
		case slices.Contains(changed.Keys, c.Field):
			b.fail(at, "invalid_definition", "%s is in the key, and so has no function", fault.Quote(c.Name))
		case had == "":
			changed.Values = append(changed.Values, schema.Folded{Field: c.Field, Fold: fold})
		case had != fold:
			b.fail(at, "invalid_definition", "%s has the function %s already; add another column for %s", fault.Quote(c.Name), had, fold)
		}
		text = text[len(parts[0]):]
	}
	d.Aggregate = &changed
}

func (b *binder) fold(function string, c *schema.Column, at int) schema.Fold {
	fold, fits := schema.Fold(function), true
	switch fold {
	case "sketch", schema.SketchMerge:
		fold, fits = schema.SketchMerge, c.Type == column.Sketch
	case "hll", "approx_count_distinct", schema.HLLMerge:
		fold, fits = schema.HLLMerge, c.Type == column.HLL
	case schema.Sum:
		fits = c.Type.IsNumber() || c.Type == column.Interval
	case schema.Min, schema.Max:
		fits = isKeyType(c.Type) || c.Type == column.Interval
	case schema.Last:
	default:
		b.fail(at, "invalid_definition", "%s cannot combine rows; there are sum, min, max, last, sketch_merge and hll_merge", fault.Quote(function))
	}
	if !fits {
		b.fail(at, "type_mismatch", "%s does not take %s, which is %v; sketch_merge takes a column of the type sketch, and hll_merge one of the type hll", function, fault.Quote(c.Name), c.Type)
	}
	return fold
}

func (b *binder) history(d *schema.Definition, text string, at int) {
	if d.Aggregate == nil {
		b.fail(at, "invalid_definition", "history is for aggregate tables and their views; any version of another table can be read")
	}
	changed := *d.Aggregate
	if changed.History = (schema.Age{}); text == "" {
		changed.History = defaultHistory()
	} else if !strings.EqualFold(text, "none") && text != "0" {
		changed.History = b.age(text, at)
	}
	d.Aggregate = &changed
}

// checkAggregateTable refuses a definition that has been created or altered into something that cannot be.
func (b *binder) checkAggregateTable(d *schema.Definition, at int) {
	a := d.Aggregate
	if a == nil {
		return
	}
	r := d.Retention
	b.refuse(len(d.SortBy)+len(r.Fields)+len(r.Steps) > 0 || r.Size > 0 || d.Archive, "on an aggregate table or a materialized view, an option other than aggregate, history and retention", at)
	if len(d.Columns) > schema.MaxAggregateColumns {
		b.fail(at, "too_many_columns", "an aggregate table may have %d columns", schema.MaxAggregateColumns)
	}
	for _, c := range d.Columns {
		if !slices.Contains(a.Keys, c.Field) && a.FoldOf(c.Field) == "" {
			b.fail(at, "invalid_definition", "%s is not in the key, so say how its values combine, as in (aggregate = '%s'); last keeps the latest", fault.Quote(c.Name), likelyFold(c))
		} else if r.Age.IsSet() && c.Field == a.Keys[0] && !isTimeType(c.Type) {
			b.fail(at, "invalid_definition", "retention needs a first key that is a date or a time")
		}
	}
}
