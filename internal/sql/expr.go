package sql

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/encoding"
	"github.com/varve-db/varve/internal/function"
	"github.com/varve-db/varve/internal/schema"
)

// Op is the kind of an expression.
type Op uint8

// The kinds of expression. Those from And on evaluate an argument only for the rows that need it.
const (
	Column   Op = iota // column number Index of the source
	Constant           // Value
	Call               // Func of Args
	And
	Or
	Case // Args are conditions and their results in turn, and then the result otherwise
	Coalesce
	Try      // its argument, or NULL in a row where that fails
	Subquery // Sub, given Args
	Outer    // a value of an enclosing query, which is filled in before the plan runs
	SetCall  // Set of Args; only a Join has one

	// These last only until binding has moved them to steps of their own.
	aggregateCall
	windowCall
	groupingCall

	// volatileCall is no Op, but marks a Call that must be made once for each row, where it was written.
	volatileCall
)

// Values of Expr.Only that are not the number of a column.
const (
	NoColumn    = -1
	ManyColumns = -2
)

// An Expr is a typed expression. It is immutable, and may be shared.
type Expr struct {
	Op    Op
	Type  column.Type
	Args  []*Expr
	Index int
	Value column.Value
	Func  *function.Scalar
	List  []column.Value // of IN
	Sub   *Subplan
	Set   *function.Set

	// ID is equal for equal expressions.
	ID xxh3.Uint128
	// Only is the number of the one column that it reads.
	Only int

	name        string        // of a column
	field       *schema.Field // if its values are those of a field, as they are
	aggregate   *Aggregate
	window      *windowUse
	sources     uint64 // has a bit for the source of each column that it reads
	failure     error  // why a part that has only constants could not be worked out
	at          int    // in the SQL text
	size        int    // in nodes, counting a shared one each time
	has         uint16
	onlyNumbers bool // whether it is known to give no other values, though its type is mixed
	fractional  bool // see isFractional
	counts      bool // whether it is the Coalesce that finishes a count of a view
}

// finish works out what follows from an expression's parts.
func finish(e *Expr) *Expr {
	key := binary.AppendUvarint(append(make([]byte, 0, 96), byte(e.Op), byte(e.Type)), uint64(e.Index))
	e.Only, e.size, e.has, e.sources = NoColumn, 1, 1<<e.Op, 0
	switch e.Op {
	case Column:
		e.Only, e.sources = e.Index, 1<<SourceOf(e.Index)
	case Subquery:
		if len(e.Sub.Params) > 0 { // so that it is not run for values that no row has
			e.Only, e.has = ManyColumns, e.has|uint16(column.Bit(e.Sub.Volatile))<<volatileCall
		}
	case SetCall:
		key = append(key, e.Set.Name...)
	case Constant:
		key = e.Value.AppendTagged(key)
	case Call:
		if key = encoding.AppendSized(key, e.Func.Name); e.Func.Volatile {
			e.Only, e.has = ManyColumns, e.has|1<<volatileCall
		}
		for _, value := range e.List {
			key = encoding.AppendSized(key, value.AppendTagged(nil))
		}
	case aggregateCall:
		key = e.aggregate.appendKey(key)
		for _, part := range slices.Concat(e.aggregate.Args, e.aggregate.Where) {
			e.size += part.size
		}
	case windowCall:
		key = append(key, e.window.key...)
	}
	for _, arg := range e.Args {
		key = appendIDs(key, arg)
		e.size, e.has, e.sources = min(e.size+arg.size, 1<<40), e.has|arg.has, e.sources|arg.sources
		if e.failure == nil {
			e.failure = arg.failure
		}
		// A choice among a field's values treats the stray ones as the field does.
		if (e.Op == Case || e.Op == Coalesce) && arg.Type == e.Type && arg.field != nil && !hasHeldNumbers(e.field) {
			e.field = arg.field
		}
		if e.Only == NoColumn {
			e.Only = arg.Only
		} else if arg.Only != NoColumn && arg.Only != e.Only {
			e.Only = ManyColumns
		}
	}
	e.ID, e.fractional = xxh3.Hash128(key), e.fractional || e.Type == column.Mixed && e.hasFractionalParts()
	return e
}

func appendIDs(key []byte, exprs ...*Expr) []byte {
	key = encoding.AppendCount(key, len(exprs))
	for _, e := range exprs {
		key = binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(key, e.ID.Hi), e.ID.Lo)
	}
	return key
}

func (a *Aggregate) appendKey(key []byte) []byte {
	return appendIDs(appendIDs(fmt.Append(key, a.Func.Name, a.Call, a.Distinct), a.Args...), a.Where...)
}

// PartialID is equal for two Group steps that make the same partial of the same rows.
// It leaves out the scan's bounds, which the caller clips to the fragment.
func (s *Step) PartialID() xxh3.Uint128 {
	key := appendIDs(appendIDs(nil, s.Where...), s.Exprs...)
	for _, a := range s.Aggregates {
		key = a.appendKey(key)
	}
	for _, c := range s.Scan.Columns {
		key = append(encoding.AppendSized(key, c.Name), byte(c.Type))
	}
	return xxh3.Hash128(key)
}

func (e *Expr) equals(other *Expr) bool { return e.ID == other.ID }

func (e *Expr) contains(op Op) bool { return e.has&(1<<op) != 0 }

func constant(t column.Type, value column.Value) *Expr {
	return finish(&Expr{Op: Constant, Type: t, Value: value})
}

func literal(value column.Value) *Expr { return constant(value.Type, value) }

func null(t column.Type) *Expr { return constant(t, column.Value{}) }

// reference returns a column that holds what e gave in an earlier step.
func reference(index int, e *Expr) *Expr {
	return finish(&Expr{Op: Column, Type: e.Type, Index: index, name: e.describe(), field: e.field, fractional: e.fractional, at: e.at})
}

// transform returns e with subexpressions replaced. replace returns nil to look further inside one.
func (e *Expr) transform(replace func(*Expr) *Expr) *Expr {
	if replaced := replace(e); replaced != nil {
		return replaced
	}
	if len(e.Args) == 0 {
		return e
	}
	changed := *e
	changed.Args = slices.Clone(e.Args)
	for i, arg := range e.Args {
		changed.Args[i] = arg.transform(replace)
	}
	return finish(&changed)
}

// each visits e and all its parts.
func (e *Expr) each(visit func(*Expr)) {
	visit(e)
	for _, arg := range e.Args {
		arg.each(visit)
	}
}

// anyPart reports whether e, or any of its parts, is wanted.
func (e *Expr) anyPart(wanted func(*Expr) bool) bool {
	return wanted(e) || slices.ContainsFunc(e.Args, func(arg *Expr) bool { return arg.anyPart(wanted) })
}

// conjuncts returns the conditions that e is the AND of.
func conjuncts(e *Expr) (all []*Expr) {
	if e.Op != And {
		return []*Expr{e}
	}
	for _, arg := range e.Args {
		all = append(all, conjuncts(arg)...)
	}
	return all
}

// IsVolatile reports whether e may have another value each time that it is evaluated for a row.
func (e *Expr) IsVolatile() bool { return e.contains(volatileCall) }

// Calls reports whether e is a call of the function with this name.
func (e *Expr) Calls(name string) bool { return e.Op == Call && e.Func.Name == name }
