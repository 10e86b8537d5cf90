package sql

// arrayOfRows binds ARRAY(subquery). The value is the one column of the plan.
func (b *binder) arrayOfRows(_ *scope, _ *Step, _ *Expr, at int) *Expr {
	b.refuse(true, "ARRAY", at)
	return nil
}
