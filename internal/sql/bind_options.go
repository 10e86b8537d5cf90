package sql

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sqlc-dev/oliphant/ast"

	"github.com/varve-db/varve/internal/budget"
	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/function"
	"github.com/varve-db/varve/internal/schema"
)

const (
	// maxSortFields bounds sort_by, since compaction sorts once for each field.
	maxSortFields = 8
	// Each step, and each field with a retention, rewrites the table once.
	maxThinnings, maxFieldRetentions = 8, 64
	maxRate                          = 1_000_000_000
	maxYears                         = 200 // so that a cutoff is a time that an event can have
)

// A tableOption sets itself in a definition, from its text. The text is "" for RESET.
type tableOption func(b *binder, d *schema.Definition, text string, at int)

func tableOptions() map[string]tableOption {
	return map[string]tableOption{
		"sort_by":        (*binder).sortBy,
		"retention":      func(b *binder, d *schema.Definition, text string, at int) { d.Retention.Age = b.age(text, at) },
		"retention_size": func(b *binder, d *schema.Definition, text string, at int) { d.Retention.Size = b.size(text, at) },
		"daily_quota":    (*binder).dailyQuota,
		"dedupe_key":     (*binder).dedupeKey,
		"dedupe_window":  (*binder).dedupeWindow,
		"archive":        (*binder).archiveOption,
		"aggregate":      (*binder).folds,
		"history":        (*binder).history,
		"downsample":     (*binder).downsample,
	}
}

// tableOptions applies WITH, SET or RESET.
func (b *binder) tableOptions(d *schema.Definition, options []*ast.Node, reset bool) {
	known, given := tableOptions(), map[string]bool{}
	for _, node := range options {
		option := node.GetDefElem()
		at, set := int(option.Location), known[option.Defname]
		if set == nil || option.Defnamespace != "" {
			b.fail(at, "unsupported", "the table option %s is not supported; there are %s", option.Defname, strings.Join(slices.Sorted(maps.Keys(known)), ", "))
		} else if given[option.Defname] {
			b.fail(at, "invalid_definition", "%s is given twice", option.Defname)
		}
		given[option.Defname] = true
		set(b, d, b.optionText(option, reset), at)
	}
}

func (b *binder) optionText(option *ast.DefElem, reset bool) string {
	var text string
	switch arg := option.Arg; {
	case arg == nil && reset:
		return ""
	case arg.GetInteger() != nil:
		text = strconv.Itoa(int(arg.GetInteger().Ival))
	case arg.GetTypeName() != nil: // a bare word
		text = lastName(arg.GetTypeName().Names)
	default:
		text = strings.TrimSpace(cmp.Or(arg.GetString_().GetSval(), arg.GetFloat().GetFval()))
	}
	if text == "" || reset {
		b.fail(int(option.Location), "invalid_definition", "give %s a value with SET (%[1]s = '...'), or take it away with RESET (%[1]s)", option.Defname)
	}
	return text
}

// age reads an interval. A bare number would be seconds, and so expire a table whose owner meant days.
func (b *binder) age(text string, at int) schema.Age {
	if text == "" {
		return schema.Age{}
	}
	value, err := function.Convert(column.TextValue(text), column.Interval)
	if err != nil || !strings.ContainsFunc(text, func(r rune) bool { return r > '9' }) {
		b.fail(at, "invalid_value", "%s is not a length of time such as '30 days'", fault.Quote(text))
	}
	span := column.SpanOf(value.Bytes)
	if days, nanos := span.Length(); span.Months < 0 || span.Days < 0 || span.Nanos < 0 || days == 0 && nanos < int64(time.Second) || days > 365*maxYears {
		b.fail(at, "invalid_value", "%s must be from a second to %d years", fault.Quote(text), maxYears)
	}
	return schema.Age{Months: int(span.Months), Nanos: time.Duration(int64(span.Days)*column.Day + span.Nanos), Text: text}
}

// size reads a number of bytes, which must have a unit.
func (b *binder) size(text string, at int) int64 {
	var size budget.Size
	if text != "" && (size.UnmarshalText([]byte(text)) != nil || size < 1 || text[len(text)-1] <= '9') {
		b.fail(at, "invalid_value", "%s is not a size such as '100 GB'", fault.Quote(text))
	}
	return int64(size)
}

var stepForm = regexp.MustCompile(`^(?i)\s*1\s*/\s*(\d{1,10})\s+after\s+(\S.*?)\s*$`)

func (b *binder) downsample(d *schema.Definition, text string, at int) {
	if d.Retention.Steps = nil; text == "" {
		return
	}
	b.refuse(d.Kind() != schema.Events, "downsample on a declared table", at)
	last := schema.Step{Rate: 1}
	for item := range strings.SplitSeq(text, ",") {
		parts := stepForm.FindStringSubmatch(item)
		if parts == nil {
			b.fail(at, "invalid_value", "downsample takes steps such as '1/10 after 7 days, 1/100 after 30 days', not %s", fault.Quote(item))
		}
		step := schema.Step{Age: b.age(parts[2], at)}
		step.Rate, _ = strconv.ParseInt(parts[1], 10, 64) // ten digits fit
		if step.Rate <= last.Rate || step.Rate > maxRate || step.Age.Length() <= last.Age.Length() || len(d.Retention.Steps) == maxThinnings {
			b.fail(at, "invalid_value", "downsample takes up to %d steps, each later than the one before and keeping fewer, from 1/2 to 1/%d", maxThinnings, maxRate)
		}
		d.Retention.Steps, last = append(d.Retention.Steps, step), step
	}
}

// fieldRetention applies the action at a token, if it sets or resets a column's retention.
func (b *binder) fieldRetention(d *Define, cmd *ast.AlterTableCmd, token int) bool {
	options, reset := cmd.Def.GetList().GetItems(), cmd.Subtype == ast.AlterTableType_AT_ResetOptions
	if !reset && cmd.Subtype != ast.AlterTableType_AT_SetOptions || len(options) != 1 || options[0].GetDefElem().Defname != "retention" {
		return false
	}
	n, at := b.alteredName(token, false)
	var field string
	if d.Table.Kind() == schema.Declared {
		c := &d.Definition.Columns[b.columnOf(d.Definition, n, at)]
		if field = c.Field; c.NotNull {
			b.fail(at, "invalid_definition", "%s cannot be NULL, and so cannot expire before its rows", fault.Quote(c.Name))
		}
	} else {
		t, known := b.openTable(d.Table, b.newRelation(new(scope), "", at)), false
		if field, known = b.fieldOf(t, n, at); field == column.TimeName || slices.Contains(hiddenNames, field) {
			b.fail(at, "invalid_definition", "%s cannot expire before its rows", field)
		} else if !known && !slices.ContainsFunc(t.names(), schema.FieldRetention{Field: field}.Covers) {
			b.warn("%s has no field %s yet%s", d.Table.Name, fault.Quote(field), suggest(field, t.names()))
		}
	}
	fields := withoutField(d.Definition.Retention.Fields, field)
	if age := b.age(b.optionText(options[0].GetDefElem(), reset), at); age.IsSet() {
		if fields = append(fields, schema.FieldRetention{Field: field, Age: age}); len(fields) > maxFieldRetentions {
			b.fail(at, "too_many_columns", "%d columns of a table may have a retention", maxFieldRetentions)
		}
	}
	d.Definition.Retention.Fields = fields
	return true
}

func withoutField(fields []schema.FieldRetention, field string) []schema.FieldRetention {
	return slices.DeleteFunc(slices.Clone(fields), func(r schema.FieldRetention) bool { return r.Field == field })
}

func (b *binder) sortBy(d *schema.Definition, list string, at int) {
	if d.SortBy = nil; list == "" {
		return
	}
	for text := range strings.SplitSeq(list, ",") {
		field := b.sortField(d, strings.TrimSpace(text), at)
		if slices.Contains(d.SortBy, field) || len(d.SortBy) == maxSortFields {
			b.fail(at, "invalid_definition", "sort_by takes up to %d fields, each once", maxSortFields)
		}
		d.SortBy = append(d.SortBy, field)
	}
}

func (b *binder) sortField(d *schema.Definition, text string, at int) string {
	n := name{text: text}
	if len(text) > 1 && text[0] == '"' && text[len(text)-1] == '"' {
		n = name{text[1 : len(text)-1], true}
	}
	if d.Kind() == schema.Events {
		if n.text == "" || n.text == column.TimeName || slices.Contains(hiddenNames, n.text) {
			b.fail(at, "invalid_definition", "sort_by takes the names of text fields, not %s; time always comes last", fault.Quote(n.text))
		}
		return n.text
	}
	c := &d.Columns[b.columnOf(d, n, at)]
	if c.Type != column.Text {
		b.fail(at, "invalid_definition", "sort_by takes text columns, and %s is %v; time always comes last", fault.Quote(c.Name), c.Type)
	}
	return c.Field
}
