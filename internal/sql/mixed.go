package sql

import (
	"bytes"
	"encoding/json"
	"slices"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/function"
)

// A stray value makes a field mixed, and must not change what a query gives for the other rows. A mixed value does
// not say what type its field had: 2.0 is held as 2. So these go by the kinds that the field has held.

// isFractional reports whether e would be a float or a numeric but for stray values, so that dividing it keeps the fraction.
func (e *Expr) isFractional() bool {
	return e.Type == column.Float || e.Type == column.Numeric || e.Type == column.Mixed && (e.fractional || e.field != nil && e.field.Kinds.Has(column.Float))
}

// hasFractionalParts is isFractional for a mixed expression that is being made.
func (e *Expr) hasFractionalParts() bool {
	if e.Op == Subquery { // whose arguments are its parameters
		return false
	}
	a, parts := e.aggregate, e.Args
	if e.Op == windowCall {
		a, parts = e.window.Aggregate, e.window.Args
	}
	if a != nil {
		parts = a.Args
	}
	return a != nil && a.Func.Name == "sum" || slices.ContainsFunc(parts, (*Expr).isFractional)
}

// fractionalOperands makes floats of the operands of a division, if they are of fields and either is fractional.
func (b *binder) fractionalOperands(left, right *Expr) (*Expr, *Expr) {
	isNumber := func(e *Expr) bool { return isLoose(e) || e.Type.IsNumber() || e.Type == column.Unknown }
	if (isLoose(left) || isLoose(right)) && isNumber(left) && isNumber(right) && (left.isFractional() || right.isFractional()) {
		return b.convert(left, column.Float), b.convert(right, column.Float)
	}
	return left, right
}

// otherSpellings returns the values of a mixed field that equal a quoted literal, though their text is another: 19.9 for '19.90', or true for 't'.
func otherSpellings(subject, literal *Expr) (values []column.Value) {
	if subject.Type != column.Mixed || subject.field == nil || literal.Type != column.Unknown || literal.Value.IsNull() {
		return nil
	}
	try := func(held bool, t column.Type) {
		if value, err := function.Convert(literal.Value, t); held && err == nil && !bytes.Equal(value.Whole().Text(nil), literal.Value.Bytes) {
			values = append(values, value)
		}
	}
	// Only the usual spellings count, since the field may be one of text with a stray false or 7, which is not 'no' or '007'.
	if text := literal.Value.Bytes; isNumeral(literal) {
		try(hasHeldNumbers(subject.field) && json.Valid(text), function.Number)
	} else {
		try(subject.field.Kinds.Has(column.Bool) && slices.Contains([]string{"t", "f", "true", "false"}, string(bytes.ToLower(text))), column.Bool)
		try(subject.field.Kinds.Has(column.JSON), column.JSON)
	}
	return values
}

// isLongInteger reports whether e is a constant whole number that no bigint holds. A float would not tell it from its neighbours.
func isLongInteger(e *Expr) bool {
	const bigintDigits = 19
	return e.Op == Constant && e.Type == column.Numeric && len(e.Value.Bytes) >= bigintDigits && !bytes.ContainsRune(e.Value.Bytes, '.')
}
