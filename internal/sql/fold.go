package sql

import (
	"errors"
	"slices"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/function"
)

// Constants are worked out while planning, outside the query's account and its limit of time. A call
// with a larger result than this, larger arguments or more work is left for the query to make.
const maxFoldedSize, maxFoldedArguments, maxFoldedSteps = 4 << 10, 16 << 20, 1 << 24

var errTooCostly = errors.New("too costly to fold")

// A stepCount is the function.Pacer of a fold.
type stepCount int

func (n *stepCount) Pace(steps int) error {
	if *n += stepCount(steps); *n > maxFoldedSteps {
		return errTooCostly
	}
	return nil
}

// fold works out a call of constants. One that fails is left to fail when it runs, if it ever does.
func fold(e *Expr) *Expr {
	size := 0
	for _, arg := range e.Args {
		size += len(arg.Value.Bytes)
	}
	if size > maxFoldedArguments || slices.ContainsFunc(e.Args, func(arg *Expr) bool { return arg.Op != Constant }) {
		return finish(e)
	}
	args := make([]*column.Vector, len(e.Args))
	for i, arg := range e.Args {
		args[i] = column.Of(arg.Type, arg.Value)
	}
	room := maxFoldedSize
	if len(e.Args) == 1 {
		room += size
	}
	if e.Type.IsArray() && (len(e.Args) == 1 || e.Func.Name == function.ArrayName) { // a list of any length stays a constant
		room = function.ArrayGrowth*(room+len(e.Args)) + size
	}
	result, err := e.Func.Call(function.Context{Arena: new(column.Arena), MaxSize: room, Pacer: new(stepCount)}, args)
	if err != nil {
		if fault.Is(err, fault.Invalid) {
			e.failure = err
		}
		return finish(e)
	}
	folded := constant(e.Type, result.Value(0))
	folded.at = e.at
	return folded
}
