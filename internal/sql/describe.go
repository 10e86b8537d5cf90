package sql

import (
	"cmp"
	"fmt"
	"strings"
	"unicode"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/function"
)

// maxDescription is about where the description of an expression is cut off.
const maxDescription = 400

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
	return k.Expr.describe() + direction(k.Descending, k.NullsFirst)
}

func direction(descending, nullsFirst bool) (text string) {
	if descending {
		text += " DESC"
	}
	if nullsFirst != descending {
		text += map[bool]string{true: " NULLS FIRST", false: " NULLS LAST"}[nullsFirst]
	}
	return text
}

func (a *Aggregate) describe() string {
	args := describeAll(a.Args)
	for _, param := range a.Call.Params {
		args = append(args, string(param.Text(nil)))
	}
	text := cmp.Or(strings.Join(args, ", "), "*")
	for i, key := range a.Call.Order {
		text += map[bool]string{true: " ORDER BY ", false: ", "}[i == 0] + fmt.Sprint(key.Place+1) + direction(key.Descending, key.NullsFirst)
	}
	if a.Distinct {
		text = "DISTINCT " + text
	}
	if text = a.Func.Name + "(" + text + ")"; len(a.Where) > 0 {
		text += " FILTER (WHERE " + strings.Join(describeAll(a.Where), " AND ") + ")"
	}
	return text
}

func (w *WindowFunc) describe() string {
	if w.Aggregate != nil {
		return w.Aggregate.describe()
	}
	return w.Func.Name + "(" + strings.Join(describeAll(w.Args), ", ") + ")"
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
	case e.Op == Column || e.Op == Outer:
		text.WriteString(e.name[:min(len(e.name), maxDescription+1)])
	case e.Op == Constant && e.Value.IsNull():
		text.WriteString("NULL")
	case e.Op == Constant && (e.Value.Type.IsNumber() || e.Type == column.Bool):
		text.Write(e.Value.Text(nil))
	case e.Op == Constant:
		shown := e.Value.Bytes
		if e.Value.Type != column.Text {
			shown = e.Value.Text(nil)
		}
		text.WriteString("'" + strings.ReplaceAll(string(shown[:min(len(shown), maxDescription)]), "'", "''") + "'")
	case e.Op == aggregateCall:
		text.WriteString(e.aggregate.describe())
	case e.Op == windowCall:
		text.WriteString(e.window.describe())
	case e.Op == SetCall:
		list(e.Set.Name+"(", ", ", ")")
	case e.Op == Subquery:
		list(fmt.Sprintf("%s %d(", [...]string{OneValue: "subquery", Exists: "exists", In: "in subquery", AllRows: "subquery"}[e.Sub.Kind], e.Index), ", ", ")")
	case e.Op == And || e.Op == Or:
		list("(", map[Op]string{And: " AND ", Or: " OR "}[e.Op], ")")
	case e.Op != Call:
		list(map[Op]string{Case: "case(", Coalesce: "coalesce(", groupingCall: "grouping("}[e.Op], ", ", ")")
	case strings.HasSuffix(e.Func.PlainName(), function.CastName):
		list("", "", "::"+e.Type.String())
	case e.Calls(function.IsNullName):
		list("", "", " IS NULL")
	case e.Calls(function.InName):
		list("", "", fmt.Sprintf(" IN (%d values)", len(e.List)))
	case len(e.Args) == 2 && !isPlain(e.Func.PlainName()):
		list("(", " "+cmp.Or(operatorWords[e.Func.PlainName()], e.Func.PlainName())+" ", ")")
	default:
		list(e.Func.PlainName()+"(", ", ", ")")
	}
}
