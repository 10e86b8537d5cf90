package delta

import (
	"slices"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/function"
	"github.com/varve-db/varve/internal/schema"
)

// Retype gives a column's values the type that it now has. It fails for one that would not convert back
// to what it was, since the outcome would then depend on how far the rows had been folded.
func (r *Rows) Retype(c schema.Column) error {
	place := slices.Index(fieldsOf(r.layout), c.Field)
	from, to := r.Vectors[place], column.New(c.Type)
	var assigner function.Assigner
	for row := range r.N {
		old := from.Value(row)
		if old.IsNull() {
			to.Append(old)
			continue
		}
		value, err := assigner.Assign(old, &c.SQLType)
		if err != nil {
			return err
		} else if back, err := function.Convert(value, old.Type); err != nil || column.Compare(back, old) != 0 {
			return fault.Invalid.New("lossy_conversion", "%s would become %s", fault.Quote(old.Text(nil)), fault.Quote(value.Text(nil)))
		}
		to.Append(value)
	}
	r.Vectors[place] = to
	return nil
}
