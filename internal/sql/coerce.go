package sql

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/function"
	"github.com/varve-db/varve/internal/schema"
)

// widening lists, in order, the types that each turn into the later ones of their list unasked.
var widening = [][]column.Type{{column.Int, column.Numeric, column.Float}, {column.Date, column.LocalTime, column.Time}}

// common returns the type that two can both become.
func common(a, b column.Type) (column.Type, bool) {
	switch {
	case a == b || a == column.Unknown || b == column.Unknown:
		return cmp.Or(a, b), true
	case a == column.Mixed || b == column.Mixed:
		return column.Mixed, true
	case a.IsArray() && b.IsArray():
		t, ok := common(a.Element(), b.Element())
		return t.Array(), ok
	}
	for _, list := range widening {
		if i, j := slices.Index(list, a), slices.Index(list, b); i >= 0 && j >= 0 {
			return list[max(i, j)], true
		}
	}
	return 0, false
}

// isLoose reports whether e holds values as they were sent, some of which may serve as numbers.
func isLoose(e *Expr) bool {
	return e.Type == column.Mixed || e.field != nil && (e.Type == column.Text || e.Type == column.JSON)
}

const (
	// lastResort is the cost of a conversion that is unlikely to be meant, or is bound to fail with a message that helps.
	lastResort = 100
	impossible = 1 << 20
)

// cost ranks the conversions that happen unasked. The signature whose arguments cost least is chosen.
func cost(e *Expr, to column.Type) int {
	from := e.Type
	switch wider, ok := common(from, to); {
	case from == to || to == function.Any || to == function.AsJSON:
		return 0
	case to.IsArray():
		return costAsArray(e, to)
	case from.IsArray() && to == column.Text:
		return lastResort
	case from.IsArray():
		return impossible
	case from == column.Unknown:
		return costOfLiteral(e.Value, to)
	case to == column.Inet && (from == column.Text || from == column.Mixed):
		return 11
	case to == column.JSON && isLoose(e):
		return 25
	case from == column.Mixed && to == column.Text:
		return 1
	case to == function.Number && isLoose(e):
		return 2
	case to == function.Number && from.IsNumber():
		return 5
	case isLoose(e) && to == column.Float, from == column.Mixed && to == column.Bool, isLoose(e) && to == column.Sketch:
		return 10
	case isLoose(e) && to == column.Int:
		return 11
	case from == column.Float && to == column.Int && e.field != nil && e.field.Kinds.Has(column.Int): // where nothing else fits
		return 30
	case isLoose(e) && to == column.Numeric:
		return 12
	case to == column.Text:
		return 20
	case !ok || wider != to:
		return impossible
	case from == column.Numeric:
		return 3
	case to == column.Numeric || to == column.LocalTime:
		return 2
	}
	return 1
}

// costOfLiteral is cost for quoted text or NULL. Its spelling decides between such operators as those of tags - 'a' and n - '1'.
func costOfLiteral(v column.Value, to column.Type) int {
	switch {
	case to == column.Text || to == column.Inet && (v.IsNull() || bytes.ContainsAny(v.Bytes, ".:")):
		return 1
	case !v.IsNull() && (to == column.JSON || to == column.Inet || to == function.Number || to.IsNumber()):
		if _, err := function.Convert(v, to); err != nil {
			return lastResort
		}
	}
	return 2
}

// costAsArray is cost for an array type. JSON serves as one, but only where no other signature fits.
func costAsArray(e *Expr, to column.Type) int {
	element := to.Element()
	switch {
	case e.Type == column.Unknown && !e.Value.IsNull() && !function.LooksLikeArray(e.Value.Bytes):
		return lastResort
	case e.Type == column.Unknown && element == column.Mixed, e.Type.IsArray() && element == column.Mixed:
		return 6
	case e.Type == column.Unknown:
		return 2 - int(column.Bit(element == column.Text))
	case e.Type == column.Mixed.Array() && element == column.Text:
		return 4
	case e.Type.IsArray() && element != column.Text:
		return cost(&Expr{Type: e.Type.Element()}, element)
	case e.Type != column.JSON && !isLoose(e):
		return impossible
	case element == column.Mixed:
		return 41
	case element == column.Text:
		return 43
	}
	return 50
}

// coerce converts e to a type that it may become unasked.
func (b *binder) coerce(e *Expr, to column.Type) *Expr {
	if cost(e, to) == impossible {
		b.fail(e.at, "type_mismatch", "%s is %v, where %v is needed", e.describe(), e.Type, to)
	}
	return b.convert(e, to)
}

// typed gives a literal that nothing else has typed the type text.
func (b *binder) typed(e *Expr) *Expr { return b.convert(e, cmp.Or(e.Type, column.Text)) }

// convert casts e. A field's values that do not convert become NULL, so that one stray value breaks no query.
func (b *binder) convert(e *Expr, to column.Type) *Expr {
	b.spend(len(e.Value.Bytes)*stepsPerByte, e.at)
	if to == function.Any {
		return b.typed(e)
	} else if to == function.AsJSON {
		return b.scalar(function.ToJSONName, []*Expr{e}, e.at)
	} else if e.Type == to || to == function.Number && e.Calls(function.NumberName) {
		return e
	}
	b.infer(e, to)
	onFailure := function.Fail
	if (isLoose(e) || e.Type == column.Mixed.Array() || e.Type == column.JSON && to == column.Mixed.Array()) && to != column.Text && to != column.Mixed {
		onFailure = function.GiveNull
		if e.field != nil && e.field.Kinds != 0 && (e.Type != column.JSON || !to.IsArray()) {
			wanted := to.String()
			if to == function.Number || to == column.Float {
				wanted = "a number"
			} else if to == column.Mixed.Array() {
				wanted = "an array"
			}
			b.warn("the field %s is %v; a value of it that is not %s counts as NULL", fault.Quote(e.field.Name), e.Type, wanted)
		}
	}
	cast := function.Cast(e.Type, to, onFailure)
	if e.Op == Constant && e.Value.IsNull() {
		return null(cast.Result)
	} else if e.Type != column.Unknown {
		converted := *b.call(cast, e)
		converted.fractional = e.isFractional() // which a constant would not show
		return &converted
	}
	if relative := b.relativeTime(e, to); relative != nil {
		return relative
	}
	value, err := function.ConvertIn(e.Value, to, b.zone())
	b.check(err, e.at)
	return constant(cast.Result, value)
}

// cast converts e to a type that the query asks for.
func (b *binder) cast(e *Expr, to column.Type) *Expr {
	if !function.CanCast(e.Type, to) {
		help := ""
		if e.Type.IsNumber() && to == column.Time {
			help = "; to_timestamp takes seconds since 1970"
		}
		b.fail(e.at, "type_mismatch", "cannot cast %v to %v%s", e.Type, to, help)
	}
	return b.convert(e, to)
}

func hasHeldNumbers(f *schema.Field) bool {
	return f != nil && (f.Kinds.Has(column.Int) || f.Kinds.Has(column.Float))
}

// comparable returns the numbers of a mixed field that has held any, and otherwise e.
func (b *binder) comparable(e *Expr) *Expr {
	if e.Type == column.Mixed && hasHeldNumbers(e.field) {
		return b.convert(e, function.Number)
	}
	return e
}

// unify converts alternatives to one type, and returns it. Fields of unlike types make it mixed.
func (b *binder) unify(exprs []*Expr, where string) column.Type {
	t := column.Unknown
	for _, e := range exprs {
		wider, ok := common(t, e.Type)
		if !ok && !slices.ContainsFunc(exprs, isLoose) {
			b.fail(e.at, "type_mismatch", "%s cannot mix %v and %v", where, t, e.Type)
		} else if !ok {
			wider = column.Mixed
		}
		t = wider
	}
	t = cmp.Or(t, column.Text)
	for i, e := range exprs {
		exprs[i] = b.convert(e, t)
	}
	return t
}
