package archive

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fragment"
	"github.com/varve-db/varve/internal/schema"
)

const (
	// restName is the column that has, as a JSON object, each value that no other column holds exactly.
	restName = "_rest"
	// maxColumns is how many fields get columns. maxTallied bounds the names that are weighed for that.
	maxColumns, maxTallied = 256, 1 << 16
	// firstField is the number of the first column of fields, after the time, the version and the rule.
	firstField = 3
)

// A tally counts the values that some fragments have under each name.
type tally map[string]*usage

type usage struct {
	count int
	kinds column.Kinds
}

func (t tally) add(r *fragment.Reader) {
	for _, c := range r.Named() {
		if t[c.Name] == nil && len(t) < maxTallied {
			t[c.Name] = new(usage)
		}
		if u := t[c.Name]; u != nil {
			u.count, u.kinds = u.count+c.Count, u.kinds|c.Type.Kind()
		}
	}
}

// A layout is the columns of a file.
type layout struct {
	headings []column.Heading
	// hasColumn has the fields among them.
	hasColumn map[string]bool
}

// layout gives columns to the commonest names, and among equals to lower case. Readers ignore case, and take date for the folder's.
func (t tally) layout() *layout {
	taken := map[string]bool{"": true, "date": true, restName: true, column.RestoredName: true}
	l := &layout{hasColumn: map[string]bool{}, headings: []column.Heading{
		{Name: column.TimeName, Type: column.Time}, {Name: column.VersionName, Type: column.Int}, {Name: schema.RuleField, Type: column.Text},
	}}
	for _, h := range l.headings {
		taken[h.Name] = true
	}
	names := slices.SortedFunc(maps.Keys(t), func(a, b string) int { return cmp.Or(cmp.Compare(t[b].count, t[a].count), strings.Compare(b, a)) })
	for _, name := range names {
		folded := strings.ToLower(name)
		if !taken[name] && !taken[folded] && !isLike(name, schema.RuleField) && !isLike(name, schema.SampledField) &&
			len(l.hasColumn) < maxColumns && !strings.ContainsFunc(name, unicode.IsControl) {
			l.headings, l.hasColumn[name], taken[folded] = append(l.headings, column.Heading{Name: name, Type: typeFor(t[name].kinds)}), true, true
		}
	}
	slices.SortFunc(l.headings[firstField:], func(a, b column.Heading) int { return strings.Compare(a.Name, b.Name) })
	l.headings = append(l.headings, column.Heading{Name: restName, Type: column.JSON})
	return l
}

// isLike reports whether a name is one that rules use, with any more _ in front. They add one to a sender's that is in their way.
func isLike(name, reserved string) bool {
	prefix, ok := strings.CutSuffix(name, reserved)
	return ok && strings.Trim(prefix, "_") == ""
}

func typeFor(kinds column.Kinds) column.Type {
	switch t := kinds.Type(); t {
	case column.Bool, column.Int, column.Float, column.JSON:
		return t
	case column.Sketch:
		return column.JSON
	}
	return column.Text
}

// put adds a value to a column as well as it can, and reports whether reading that gives the value back.
func put(v *column.Vector, value column.Value) (exact bool) {
	switch {
	case value.IsNull():
		v.AppendNull()
	case v.Type == value.Type:
		v.Append(value)
		return value.Type != column.Float || isFinite(value)
	case v.Type == column.Float && value.Type == column.Int:
		v.Append(value)
		return value.Word > -1<<53 && value.Word < 1<<53
	case v.Type == column.JSON && value.Type == column.Sketch:
		v.Data = value.AppendJSON(v.Data)
		v.EndBytes()
	case v.Type == column.Text:
		var scratch [32]byte
		v.AppendBytes(value.Text(scratch[:0]))
		return false
	default:
		v.AppendNull()
		return false
	}
	return true
}
