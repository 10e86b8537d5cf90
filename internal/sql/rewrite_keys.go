package sql

import (
	"bytes"
	"slices"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/function"
)

// extractKeys gives the scan of an aggregate table the range of keys that its filter allows: that of
// the first keys which must each equal a constant, and within it that of the bounds on the next.
func extractKeys(step *Step) {
	if step.Scan == nil || step.Scan.Table.Aggregate == nil {
		return
	}
	var prefix []byte
	for _, field := range step.Scan.Table.Aggregate.Keys {
		keys, only := step.keysOf(field, prefix)
		if step.Scan.Keys = keys; only == nil {
			return
		}
		prefix = only
	}
}

// keysOf returns the keys that start with a prefix, and that the filter allows in the next field; and if that has one value, the prefix with it.
func (s *Step) keysOf(field string, prefix []byte) (keys column.KeyRange, only []byte) {
	if keys.Low = prefix; prefix != nil {
		keys.High = column.KeysAfter(prefix)
	}
	with := func(value column.Value) []byte { return value.AppendKey(slices.Clone(prefix)) }
	clip := func(low, high []byte) {
		if bytes.Compare(low, keys.Low) > 0 {
			keys.Low = low
		}
		if high != nil && (keys.High == nil || bytes.Compare(high, keys.High) < 0) {
			keys.High = high
		}
	}
	for _, e := range s.Where {
		if e.Op != Call || len(e.Args) == 0 || e.Args[0].Op != Column || s.Scan.Columns[e.Args[0].Index].Name != field || !isKeyType(e.Args[0].Type) {
			continue
		}
		values := slices.DeleteFunc(slices.Clone(e.List), column.Value.IsNull)
		switch {
		case e.Calls(function.InName) && len(values) > 0:
			clip(with(slices.MinFunc(values, column.Compare)), column.KeysAfter(with(slices.MaxFunc(values, column.Compare))))
		case !e.IsBound() || e.Args[1].Type != e.Args[0].Type:
		case e.Func.Name == "=":
			only = with(e.Args[1].Value)
			clip(only, column.KeysAfter(only))
		case e.Func.Name[0] == '>':
			clip(with(e.Args[1].Value), nil)
		default:
			clip(nil, column.KeysAfter(with(e.Args[1].Value)))
		}
	}
	return keys, only
}
