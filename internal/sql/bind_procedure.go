package sql

import (
	"slices"
	"strings"

	"github.com/sqlc-dev/oliphant/ast"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/schema"
)

// A Procedure is a CALL of one in the schema varve.
type Procedure struct {
	Name    string
	Args    []string
	Tables  []schema.Table  // that the arguments name, if they name tables
	Options map[string]bool // given as name => value
}

func (*Procedure) isCommand() {}

// A signature says what a procedure takes: any number of tables, or else one text; and options.
type signature struct {
	name    string
	takes   string // "" for tables
	options []string
}

func signatures() []signature {
	const fragment = "the name of a fragment"
	return []signature{
		{"verify", "", []string{"set_aside", "progress"}},
		{"set_aside", fragment, nil},
		{"put_back", fragment, nil},
		{"give_up", fragment, nil},
	}
}

func (b *binder) procedure(stmt *ast.CallStmt) Command {
	call := stmt.Funccall
	at := int(call.Location)
	var parts, known []string
	for _, part := range call.Funcname {
		parts = append(parts, part.GetString_().GetSval())
	}
	for _, s := range signatures() {
		known = append(known, "varve."+s.name)
	}
	found := slices.Index(known, strings.Join(parts, "."))
	if found < 0 {
		b.fail(at, "unknown_function", "no procedure %.80q; there are %s", strings.Join(parts, "."), strings.Join(known, ", "))
	}
	b.refuse(call.AggStar || call.AggDistinct || call.FuncVariadic || len(call.AggOrder) > 0, "this form of CALL", at)
	s := signatures()[found]
	p := &Procedure{Name: s.name, Options: map[string]bool{}}
	for _, node := range call.Args {
		if named := node.GetNamedArgExpr(); named != nil {
			if _, twice := p.Options[named.Name]; twice || !slices.Contains(s.options, named.Name) {
				b.fail(int(named.Location), "invalid_argument", "%s takes no option %.80q here; it has [%s], each once", known[found], named.Name, strings.Join(s.options, ", "))
			}
			p.Options[named.Name] = b.argument(named.Arg, column.Bool).Word != 0
			continue
		}
		value := b.argument(node, column.Text)
		if p.Args = append(p.Args, string(value.Bytes)); s.takes == "" && !value.IsNull() {
			table, err := b.findTable([]name{{text: string(value.Bytes)}})
			if b.check(err, b.position(node)); table.Kind() == schema.View {
				b.fail(b.position(node), "wrong_object_type", "%s is a view, and stores nothing", table.Name)
			}
			p.Tables = append(p.Tables, table)
		}
	}
	if s.takes != "" && len(p.Args) != 1 {
		b.fail(at, "invalid_argument", "%s takes %s", known[found], s.takes)
	}
	return p
}

// argument returns a constant, which is NULL only while the statement is being described.
func (b *binder) argument(node *ast.Node, t column.Type) column.Value {
	const what = "an argument of CALL"
	e := b.cast(b.plain(b.expr(new(scope), node), what), t)
	e.at = b.position(node)
	value := b.known(e, what)
	if value.IsNull() && b.ParamTypes == nil {
		b.fail(e.at, "invalid_argument", "%s cannot be NULL", what)
	}
	return value
}
