package sql

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/sqlc-dev/oliphant/ast"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/function"
	"github.com/varve-db/varve/internal/schema"
)

// plainTypeNames has each type that can be stored, under the name that takes all its values.
var plainTypeNames = map[column.Type]string{
	column.Bool: "bool", column.Int: "int8", column.Float: "float8", column.Numeric: "numeric", column.Text: "text", column.JSON: "jsonb",
	column.Date: "date", column.LocalTime: "timestamp", column.Time: "timestamptz", column.Interval: "interval", column.Sketch: "sketch", column.HLL: "hll",
}

// modifierLimits has the least and the most of each modifier that a type may have. They are PostgreSQL's.
var modifierLimits = map[string][][2]int{
	"numeric": {{1, 1000}, {-1000, 1000}}, "varchar": {{1, 10 << 20}}, "timestamp": {{0, 6}}, "timestamptz": {{0, 6}},
}

func (b *binder) columnType(n *ast.TypeName) schema.SQLType {
	at, t := int(n.Location), schema.SQLType{TypeName: lastName(n.Names)}
	if t.Type = typeNames[t.TypeName]; t.TypeName == "sketch" {
		t.Type = column.Sketch
	} else if t.TypeName == "hll" {
		t.Type = column.HLL
	} else if t.Type == column.JSON {
		t.TypeName = "jsonb"
	}
	b.refuse(len(n.ArrayBounds) > 0 || n.Setof, "a column of an array type", at)
	if plainTypeNames[t.Type] == "" {
		b.fail(at, "unsupported", "a column of the type %s is not supported; there are boolean, smallint, integer, bigint, real, double precision, "+
			"numeric, text, varchar, jsonb, date, timestamp, timestamptz, interval, sketch and hll", b.spelling(b.tokenAt(at)))
	}
	limits := modifierLimits[t.TypeName]
	b.refuse(len(n.Typmods) > len(limits), "this form of the type "+t.TypeName, at)
	for i, node := range n.Typmods {
		number := node.GetAConst().GetIval()
		if number == nil || int(number.Ival) < limits[i][0] || int(number.Ival) > limits[i][1] {
			b.fail(at, "invalid_value", "%s takes a number from %d to %d there", t.TypeName, limits[i][0], limits[i][1])
		}
		t.Modifiers = append(t.Modifiers, int(number.Ival))
	}
	if t.Type == column.Numeric && len(t.Modifiers) == 1 {
		t.Modifiers = append(t.Modifiers, 0)
	}
	return t
}

func (b *binder) columnDef(n *ast.ColumnDef) schema.Column {
	at := int(n.Location)
	c := schema.Column{Name: b.names(n.Location, 1)[0].declared(), SQLType: b.columnType(n.TypeName)}
	b.refuse(n.Compression != "", "COMPRESSION", at)
	b.refuse(n.StorageName != "", "STORAGE", at)
	b.refuse(len(n.Fdwoptions) > 0, "OPTIONS", at)
	if n.CollClause != nil {
		collation := lastName(n.CollClause.Collname)
		b.refuse(c.Type != column.Text || collation != "C" && collation != "POSIX" && collation != "default", "the collation "+fault.Quote(collation), at)
	}
	var nullable, defaulted bool
	for _, node := range n.Constraints {
		constraint, twice := node.GetConstraint(), false
		switch constraint.Contype {
		case ast.ConstrType_CONSTR_NULL:
			nullable = true
		case ast.ConstrType_CONSTR_NOTNULL:
			c.NotNull = true
		case ast.ConstrType_CONSTR_DEFAULT:
			c.Default, twice, defaulted = b.columnDefault(&c, constraint.RawExpr), defaulted, true
		default:
			b.refuse(true, constraintName(constraint), int(constraint.Location))
		}
		if twice || nullable && c.NotNull {
			b.fail(int(constraint.Location), "invalid_definition", "what is said of the column %s conflicts", fault.Quote(c.Name))
		}
	}
	return c
}

func constraintName(c *ast.Constraint) string {
	kind := strings.TrimPrefix(strings.TrimPrefix(c.Contype.String(), "CONSTR_"), "ATTR_")
	return cmp.Or(map[string]string{
		"PRIMARY": "PRIMARY KEY", "FOREIGN": "FOREIGN KEY or REFERENCES", "EXCLUSION": "EXCLUDE", "IDENTITY": "GENERATED AS IDENTITY",
		"NOTNULL": "NOT NULL as a constraint of the table",
	}[kind], strings.ReplaceAll(kind, "_", " "))
}

// columnDefault binds the time of the write, or else a constant. It returns nil for NULL.
func (b *binder) columnDefault(c *schema.Column, node *ast.Node) *schema.Default {
	at := b.position(node)
	if text := clockName(node, c.Type); text != "" {
		if !function.CanAssign(column.Time, c.Type) {
			b.fail(at, "type_mismatch", "the column %s is %v, but its default is a time", fault.Quote(c.Name), c.Type)
		}
		return &schema.Default{SQL: text, Now: true}
	}
	b.refuse(!isLiteral(node), "a DEFAULT other than a constant or now()", at)
	value := b.known(b.assigned(b.expr(new(scope), node), c, "the default"), "a default")
	if value.IsNull() {
		return nil
	}
	value, err := (&function.Assigner{Zone: b.Zone}).Assign(value, &c.SQLType)
	b.check(err, at)
	return defaultOf(c, value)
}

func defaultOf(c *schema.Column, value column.Value) *schema.Default {
	text := string(value.Text(nil))
	if c.Type != column.Bool && !c.Type.IsNumber() {
		text = "'" + strings.ReplaceAll(text, "'", "''") + "'::" + c.Type.String()
	}
	return &schema.Default{SQL: text, Value: value.AppendTagged(nil)}
}

// clockName returns the name of an expression that gives a column of some type the time of the write, or "".
func clockName(node *ast.Node, t column.Type) string {
	if call := node.GetFuncCall(); call != nil && len(call.Args) == 0 && call.Over == nil && lastName(call.Funcname) == "now" {
		return "now()"
	}
	switch op := node.GetSqlvalueFunction().GetOp(); {
	case op == ast.SQLValueFunctionOp_SVFOP_CURRENT_TIMESTAMP:
		return "CURRENT_TIMESTAMP"
	case op == ast.SQLValueFunctionOp_SVFOP_LOCALTIMESTAMP && t != column.Text:
		return "LOCALTIMESTAMP"
	case op == ast.SQLValueFunctionOp_SVFOP_CURRENT_DATE && t == column.Date:
		return "CURRENT_DATE"
	}
	return ""
}

// isLiteral reports whether an expression is only constants, casts and operators, and so the same at every write.
func isLiteral(node *ast.Node) bool {
	if operation := node.GetAExpr(); operation != nil {
		return (operation.Lexpr == nil || isLiteral(operation.Lexpr)) && isLiteral(operation.Rexpr)
	} else if cast := node.GetTypeCast(); cast != nil {
		return isLiteral(cast.Arg)
	}
	return node.GetAConst() != nil
}

// assigned converts e to a column's type. An error starts with where, and names the column.
func (b *binder) assigned(e *Expr, c *schema.Column, where string) *Expr {
	at := e.at
	err := attempt(func() {
		if b.checkAssignable(e, c); e.Type == column.Unknown {
			e = b.convert(e, c.Type)
		} else if e.Type == column.Mixed && c.Type == column.JSON {
			e = b.call(function.Sent(e.Type), e)
		} else if e.Type != c.Type {
			e = b.call(function.Cast(e.Type, c.Type, function.Fail), e)
		}
		if e.Only == NoColumn && !e.contains(Subquery) && !e.contains(Case) && !e.contains(Coalesce) && !e.contains(And) && !e.contains(Or) {
			b.check(e.failure, at)
		}
	})
	if err != nil {
		b.check(fmt.Errorf("%s: column %s: %w", where, fault.Quote(c.Name), err), at)
	}
	return e
}

// checkAssignable lets a field's values be of any type, since each is checked when it comes.
func (b *binder) checkAssignable(e *Expr, c *schema.Column) {
	if !isLoose(e) && !function.CanAssign(e.Type, c.Type) {
		b.fail(e.at, "type_mismatch", "it is %s, but the value is %v; cast the value", c.Declaration(), e.Type)
	}
}
