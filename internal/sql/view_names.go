package sql

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/sqlc-dev/oliphant/ast"

	"github.com/varve-db/varve/internal/fault"
)

// A materialized view is kept as text, and is bound again for writes and queries. What a name means elsewhere depends on the
// fields that there are, but the view's rows must all come from the same ones. So in its stored query each name is exactly a
// field's, less the table's alias. Where the query as it was written meant another, that is put in its place.

// A respelling replaces the text of a name, up to an offset, with a field's own or an output's number.
type respelling struct {
	end  int
	text string
}

// noteSpelling records the field that a name has been found to mean in a new view.
func (b *binder) noteSpelling(s *scope, parts []name, at int, field string) {
	if _, rest := qualifier(s.from, parts); field != cmp.Or(joined(rest).text, joined(parts).text) {
		b.respellings[at] = respelling{int(b.tokens[b.tokenAt(at)+2*(len(parts)-1)].End), inQuotes(field)}
	}
}

// noteOutput records that a term of a new view's GROUP BY names an output, as it would not once a field has that name.
func (b *binder) noteOutput(node *ast.Node, outputs []output) {
	if out, ref := b.selected(node, outputs, "GROUP BY"), node.GetColumnRef(); out != nil && ref != nil {
		place := slices.IndexFunc(outputs, func(o output) bool { return o.expr == out.expr })
		b.respellings[int(ref.Location)] = respelling{int(b.tokens[b.tokenAt(int(ref.Location))].End), strconv.Itoa(place + 1)}
	}
}

// respelled returns the query to store for a new view, which lies between two tokens.
func (b *binder) respelled(first, last int) string {
	var text strings.Builder
	from := int(b.tokens[first].Start)
	for _, at := range slices.Sorted(maps.Keys(b.respellings)) {
		r := b.respellings[at]
		if text.WriteString(b.text[from:at]); strings.HasSuffix(b.text[:at], "&") { // or u& would begin a name with escapes
			text.WriteByte(' ')
		}
		if text.WriteString(r.text); strings.HasPrefix(b.text[r.end:], `"`) {
			text.WriteByte(' ')
		}
		from = r.end
	}
	return text.String() + b.text[from:b.tokens[last].End]
}

// hasExactNames reports whether the binder has a view's stored query.
func (b *binder) hasExactNames() bool { return b.ofRollup && b.respellings == nil }

func (b *binder) refuseObject(n string) {
	b.fail(b.at, "invalid_definition", "%s stands for several fields, and which those are can change; a materialized view must name each that it reads", fault.Quote(n))
}
