package sql

import (
	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/function"
)

// maxParams is the most that PostgreSQL's protocol can send.
const maxParams = 1<<16 - 1

// param binds $1 and the like. While a statement is only described, one that has
// no type yet is a NULL whose Index is its number, for infer to find.
func (b *binder) param(number, at int) *Expr {
	if b.ParamTypes != nil && number > len(b.Params) && number <= maxParams {
		*b.ParamTypes = column.Extend(*b.ParamTypes, number)
		if t := (*b.ParamTypes)[number-1]; t != column.Unknown && t != column.Text {
			return null(t)
		}
		return finish(&Expr{Op: Constant, Index: number})
	}
	if number < 1 || number > len(b.Params) {
		b.fail(at, "missing_parameter", "there is no value for $%d: the query came with %d parameters", number, len(b.Params))
	}
	b.spend(len(b.Params[number-1].Bytes)*stepsPerByte, at)
	if value := b.Params[number-1]; value.Type != column.Text {
		return literal(value)
	}
	return constant(column.Unknown, b.Params[number-1])
}

// infer records the type that e is used as, if e is a parameter that has none.
func (b *binder) infer(e *Expr, t column.Type) {
	if e.Op != Constant || e.Index == 0 || (*b.ParamTypes)[e.Index-1] != column.Unknown {
		return
	}
	switch t {
	case function.Number:
		t = column.Numeric
	case column.Mixed:
		t = column.Text
	case column.Mixed.Array():
		t = column.Text.Array()
	}
	(*b.ParamTypes)[e.Index-1] = t
}

// isMissing reports whether a constant may be NULL only because the statement is being described.
func (b *binder) isMissing(value column.Value) bool { return b.ParamTypes != nil && value.IsNull() }
