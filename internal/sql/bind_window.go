package sql

import (
	"bytes"
	"fmt"
	"math"
	"slices"

	"github.com/sqlc-dev/oliphant/ast"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/function"
	"github.com/varve-db/varve/internal/schema"
)

// The bits of PostgreSQL's frame options.
const (
	frameGiven = 1 << iota
	_
	frameRows
	frameGroups
	_
	startUnbounded
	_
	_
	endUnbounded
	_
	_
	startPreceding
	endPreceding
	_
	_
	excludeRow
	excludeGroup
	excludeTies
)

// A windowUse is a window function with its window. The Args of its Expr are all its parts, so that grouping can rewrite them.
type windowUse struct {
	WindowFunc
	order      []SortKey
	partitions int
	key        string // what tells it from another with the same parts
}

// step returns a Window step that has just this function, with parts in place of its own unless they are nil.
func (w *windowUse) step(parts []*Expr) *Step {
	step := (&Step{Kind: Window, Order: w.order, Partitions: w.partitions, Windows: []*WindowFunc{&w.WindowFunc}, Limit: NoLimit}).copy()
	step.eachExpr(func(e *Expr) *Expr {
		if parts != nil {
			e, parts = parts[0], parts[1:]
		}
		return e
	})
	return step
}

func (w *windowUse) call(field *schema.Field) *Expr {
	e := &Expr{Op: windowCall, Type: w.Type, window: w, field: field}
	w.step(nil).eachExpr(func(part *Expr) *Expr {
		e.Args = append(e.Args, part)
		return part
	})
	frame := w.Frame
	frame.Start.Value, frame.Start.Key, frame.End.Value, frame.End.Key = nil, nil, nil, nil
	if w.key = fmt.Sprint(frame, w.Frame.Start.Value == nil, string(w.step(nil).windowKey())); w.Func != nil {
		w.key += w.Func.Name
	} else {
		w.key += string(w.Aggregate.appendKey(nil))
	}
	return finish(e)
}

// windowKey is equal for two Window steps that have the same partitions and order.
func (s *Step) windowKey() []byte {
	key := appendIDs(fmt.Append(nil, s.Partitions), order(s.Order)...)
	for _, k := range s.Order {
		key = fmt.Append(key, k.Descending, k.NullsFirst)
	}
	return key
}

func (b *binder) windowCall(s *scope, n *ast.FuncCall, name string, at int) *Expr {
	if n.Over == nil {
		b.fail(at, "syntax_error", "%s needs an OVER clause", name)
	}
	w, field := new(windowUse), (*schema.Field)(nil)
	if w.Func = function.WindowOf(name); w.Func == nil {
		b.refuse(n.AggDistinct || len(n.AggOrder) > 0, "DISTINCT or ORDER BY in an aggregate with OVER", at)
		e := b.aggregate(s, n, name, at)
		w.Aggregate, w.Type, field = e.aggregate, e.Type, e.field
	} else {
		field = b.windowArgs(s, n, w, at)
	}
	definition := b.windowDefinition(s.windows, n.Over)
	for _, e := range b.exprs(s, flattened(definition.PartitionClause)) {
		w.order = append(w.order, SortKey{Expr: b.typed(e)})
	}
	w.partitions, w.order = len(w.order), append(w.order, b.orderBy(s, definition.OrderClause, nil)...)
	w.Frame = b.frame(s, definition, w.order[w.partitions:])
	e := w.call(field)
	b.forbid(e.Args, "a window function", windowCall, SetCall)
	return e
}

// windowArgs takes a value if the function has one, then a count, and then the value to give where there is no row.
func (b *binder) windowArgs(s *scope, n *ast.FuncCall, w *windowUse, at int) (field *schema.Field) {
	f, args := w.Func, b.exprs(s, n.Args)
	if len(args) < f.MinArgs || len(args) > f.MaxArgs || n.AggFilter != nil || n.AggDistinct || n.AggStar || len(n.AggOrder) > 0 {
		b.fail(at, "syntax_error", "%s takes from %d to %d arguments, and nothing else in its brackets", f.Name, f.MinArgs, f.MaxArgs)
	}
	w.Type, w.Args = f.Result, args
	count := 0
	if f.Result == function.Any {
		values := []*Expr{args[0], args[2*column.Bit(len(args) > 2)]}
		w.Type, field, count = b.unify(values, f.Name), args[0].field, 1
		args[2*column.Bit(len(args) > 2)], args[0] = values[1], values[0]
	}
	if count < len(args) {
		if args[count] = b.coerce(args[count], column.Int); args[count].Op == Constant {
			b.check(f.CheckCount(args[count].Value), at)
		}
	}
	return field
}

// windowDefinition returns a window with what it takes from a named one.
func (b *binder) windowDefinition(named []*ast.Node, w *ast.WindowDef) *ast.WindowDef {
	base, at := w.Refname, int(w.Location)
	whole := w.Name != "" && !slices.ContainsFunc(named, func(node *ast.Node) bool { return node.GetWindowDef() == w })
	if whole {
		base = w.Name
	} else if base == "" {
		return w
	}
	b.spend(len(named), at)
	isBase := func(node *ast.Node) bool { return node.GetWindowDef().Name == base }
	i := slices.IndexFunc(named, isBase)
	if i < 0 || named[i].GetWindowDef() == w {
		b.fail(at, "syntax_error", "no window %s", fault.Quote(base))
	} else if again := slices.IndexFunc(named[i+1:], isBase); again >= 0 {
		b.fail(b.position(named[i+1+again]), "syntax_error", "the window %s is defined twice", fault.Quote(base))
	}
	from := b.windowDefinition(named[:i+1], named[i].GetWindowDef())
	if whole {
		return from
	} else if len(w.PartitionClause) > 0 || len(from.OrderClause) > 0 && len(w.OrderClause) > 0 || from.FrameOptions&frameGiven != 0 {
		b.fail(at, "syntax_error", "a window may only add ORDER BY and a frame to %s, and only if that has none", fault.Quote(base))
	}
	return &ast.WindowDef{PartitionClause: from.PartitionClause, OrderClause: slices.Concat(from.OrderClause, w.OrderClause),
		FrameOptions: w.FrameOptions, StartOffset: w.StartOffset, EndOffset: w.EndOffset, Location: w.Location}
}

func (b *binder) frame(s *scope, w *ast.WindowDef, order []SortKey) Frame {
	has := func(options int32) bool { return w.FrameOptions&options != 0 }
	f := Frame{ExcludeRow: has(excludeRow | excludeGroup), ExcludePeers: has(excludeGroup | excludeTies)}
	if has(frameRows) {
		f.Unit = ByRows
	} else if has(frameGroups) {
		if f.Unit = ByGroups; len(order) == 0 {
			b.fail(int(w.Location), "syntax_error", "a frame of GROUPS needs ORDER BY")
		}
	}
	bound := func(unbounded, preceding bool, node *ast.Node) FrameBound {
		if node == nil {
			return FrameBound{Unbounded: unbounded}
		}
		offset, at := b.expr(s, node), b.position(node)
		if f.Unit != ByRange {
			offset = b.cast(offset, column.Int)
		} else if len(order) != 1 {
			b.fail(at, "syntax_error", "a RANGE with an offset needs one term in ORDER BY")
		} else if offset.Type == column.Unknown {
			offset = b.convert(offset, map[bool]column.Type{true: column.Numeric, false: column.Interval}[isNumeral(offset)])
		}
		value := b.known(offset, "the offset of a frame")
		if b.isMissing(value) {
			return FrameBound{}
		} else if value.IsNull() || bytes.HasPrefix(value.Text(nil), []byte("-")) {
			b.fail(at, "invalid_argument", "the offset of a frame must not be NULL or negative")
		} else if f.Unit != ByRange {
			return FrameBound{Offset: min(value.Word, math.MaxInt32) * (1 - 2*column.Bit(preceding))}
		}
		key := order[0].Expr
		moved := b.scalar(map[bool]string{true: "-", false: "+"}[preceding != order[0].Descending], []*Expr{key, offset}, at)
		t := b.comparedAs("<", key, moved, at)
		return FrameBound{Value: b.operand(moved, t), Key: b.operand(key, t)}
	}
	f.Start, f.End = bound(has(startUnbounded), has(startPreceding), w.StartOffset), bound(has(endUnbounded), has(endPreceding), w.EndOffset)
	return f
}

// windows adds a sort and a Window step for each window of last, and rewrites last to read the step that it returns.
func (b *binder) windows(step, last *Step) *Step {
	for last.contains(windowCall) {
		pass(step, last, windowCall)
		var window *Step
		columns, width := places{}, len(step.Exprs)
		last.transform(func(e *Expr) *Expr {
			if b.build(1, e.at); e.Op != windowCall || slices.ContainsFunc(e.Args, func(arg *Expr) bool { return arg.contains(windowCall) }) {
				return nil
			}
			own := e.window.step(e.Args)
			if window == nil {
				window = &Step{Source: Source{Input: step}, Kind: Window, Order: own.Order, Partitions: own.Partitions, Limit: NoLimit}
			} else if !bytes.Equal(own.windowKey(), window.windowKey()) {
				return nil
			}
			place, isNew := columns.add(e)
			if isNew {
				window.Windows = append(window.Windows, own.Windows...)
			}
			return reference(width+place, e)
		})
		for i, e := range step.Exprs {
			window.Exprs = append(window.Exprs, reference(i, e))
		}
		for _, key := range window.Order {
			if key.Expr.Op == Column { // and otherwise a constant
				key.Expr = step.Exprs[key.Expr.Index]
				step.Kind, step.Order = Sort, append(step.Order, key)
			}
		}
		step = after(window)
	}
	return step
}
