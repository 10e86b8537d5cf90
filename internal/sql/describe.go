package sql

import (
	"cmp"
	"fmt"
	"strings"
	"unicode"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/function"
	"github.com/varve-db/varve/internal/schema"
)

// maxDescription is about where the description of an expression is cut off.
const maxDescription = 400

// Describe returns a heading for the step and lines of detail, for EXPLAIN.
func (s *Step) Describe() (heading string, details []string) {
	add := func(label string, items []string) {
		const most = 12
		if len(items) > most {
			items = append(items[:most], fmt.Sprintf("and %d more", len(items)-most))
		}
		if len(items) > 0 {
			details = append(details, label+": "+strings.Join(items, ", "))
		}
	}
	heading = [...]string{Project: "Project", Group: "Group", Sort: "Sort", Window: "Window"}[s.Kind]
	if s.Kind == Group {
		add("Keys", describeAll(s.Exprs))
	} else {
		add("Output", describeAll(s.Exprs))
	}
	add("Aggregates", describeAll(s.Aggregates))
	add("Windows", describeAll(s.Windows))
	add("Order", describeAll(s.Order))
	if len(s.Where) > 0 {
		details = append(details, "Filter: "+strings.Join(describeAll(s.Where), " AND "))
	}
	if s.Limit != NoLimit {
		heading += fmt.Sprintf(", limit %d", s.Limit)
	}
	if s.Offset > 0 {
		heading += fmt.Sprintf(", offset %d", s.Offset)
	}
	if s.Scan != nil {
		heading += ", on each fragment of " + quoted(s.Scan.Table.Name)
		add("Time", describeRange(s.Scan.Times, column.Time))
		add("Versions", describeRange(s.Scan.Versions, column.Int))
	}
	return heading, details
}

func describeRange(r schema.Range, t column.Type) (ends []string) {
	if r.Low != schema.Everything().Low {
		ends = append(ends, "from "+string(column.Value{Type: t, Word: r.Low}.Text(nil)))
	}
	if r.High != schema.Everything().High {
		ends = append(ends, "to "+string(column.Value{Type: t, Word: r.High}.Text(nil)))
	}
	return ends
}

func describeAll[T interface{ describe() string }](items []T) (all []string) {
	for _, item := range items {
		all = append(all, item.describe())
	}
	return all
}

func isPlain(name string) bool {
	return name != "" && !unicode.IsDigit(rune(name[0])) && !strings.ContainsFunc(name, func(r rune) bool {
		return r != '_' && r != '.' && !unicode.IsLetter(r) && !unicode.IsDigit(r)
	})
}

func quoted(name string) string {
	if name == AnyField {
		return "any field"
	} else if isPlain(name) {
		return name
	}
	return `"` + strings.ReplaceAll(name, `"`, `""`) + `"`
}

func (k SortKey) describe() string {
	text := k.Expr.describe()
	if k.Descending {
		text += " DESC"
	}
	if k.NullsFirst != k.Descending {
		text += map[bool]string{true: " NULLS FIRST", false: " NULLS LAST"}[k.NullsFirst]
	}
	return text
}

func (a *Aggregate) describe() string {
	args := describeAll(a.Args)
	for _, param := range a.Call.Params {
		args = append(args, string(param.Text(nil)))
	}
	text := cmp.Or(strings.Join(args, ", "), "*")
	if a.Distinct {
		text = "DISTINCT " + text
	}
	if text = a.Func.Name + "(" + text + ")"; len(a.Where) > 0 {
		text += " FILTER (WHERE " + strings.Join(describeAll(a.Where), " AND ") + ")"
	}
	return text
}

func (r *Ranking) describe() string {
	var clauses []string
	for i, keys := range [][]SortKey{r.Order[:r.Partitions], r.Order[r.Partitions:]} {
		if len(keys) > 0 {
			clauses = append(clauses, [...]string{"PARTITION BY ", "ORDER BY "}[i]+strings.Join(describeAll(keys), ", "))
		}
	}
	return r.Name + "() OVER (" + strings.Join(clauses, " ") + ")"
}

func (e *Expr) describe() string {
	var text strings.Builder
	if e.write(&text); text.Len() > maxDescription {
		return strings.ToValidUTF8(text.String()[:maxDescription], "") + "…"
	}
	return text.String()
}

var operatorWords = map[string]string{"~~": "LIKE", "~~*": "ILIKE"}

func (e *Expr) write(text *strings.Builder) {
	list := func(opening, separator, closing string) {
		text.WriteString(opening)
		for i := 0; i < len(e.Args) && text.Len() <= maxDescription; i++ {
			if i > 0 {
				text.WriteString(separator)
			}
			e.Args[i].write(text)
		}
		text.WriteString(closing)
	}
	switch {
	case e.Op == Column:
		text.WriteString(e.name)
	case e.Op == Constant && e.Value.IsNull():
		text.WriteString("NULL")
	case e.Op == Constant && (e.Value.Type.IsNumber() || e.Type == column.Bool):
		text.Write(e.Value.Text(nil))
	case e.Op == Constant:
		fmt.Fprintf(text, "'%.*s'", maxDescription, strings.ReplaceAll(string(e.Value.Text(nil)), "'", "''"))
	case e.Op == aggregateCall:
		text.WriteString(e.aggregate.describe())
	case e.Op == rankingCall:
		text.WriteString(e.ranking.describe())
	case e.Op == And || e.Op == Or:
		list("(", map[Op]string{And: " AND ", Or: " OR "}[e.Op], ")")
	case e.Op != Call:
		list(map[Op]string{Case: "case(", Coalesce: "coalesce("}[e.Op], ", ", ")")
	case strings.HasSuffix(e.Func.Name, function.CastName):
		list("", "", "::"+e.Type.String())
	case e.Calls(function.IsNullName):
		list("", "", " IS NULL")
	case e.Calls(function.InName):
		list("", "", fmt.Sprintf(" IN (%d values)", len(e.List)))
	case len(e.Args) == 2 && !isPlain(e.Func.Name):
		list("(", " "+cmp.Or(operatorWords[e.Func.Name], e.Func.Name)+" ", ")")
	default:
		list(e.Func.Name+"(", ", ", ")")
	}
}
