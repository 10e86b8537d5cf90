package sql

import (
	"slices"
	"time"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/function"
)

// These vary the step of a materialized view, for the work that recomputes some of its rows.

// clockChange is more than any zone has put its clocks back by at once, the date line aside.
const clockChange = 3 * time.Hour

// ByVersion returns the step with the version of the source's rows as a further key.
func (s *Step) ByVersion() *Step {
	step := *s
	step.Scan = new(*s.Scan)
	step.Scan.Columns = append(slices.Clone(s.Scan.Columns), column.Heading{Name: column.VersionName, Type: column.Int})
	step.Exprs = append(slices.Clone(s.Exprs), reference(len(s.Scan.Columns), literal(column.IntValue(0))))
	return &step
}

// Bucketing returns the step that gives the first key for each row, and the place in the scan of the time that this is made of.
// Of two times that are more than slack apart, the later never has the earlier key. The step is nil if the view has no such key.
func (s *Step) Bucketing() (step *Step, place int, slack time.Duration) {
	if len(s.Exprs) == 0 || !(&View{Scan: s.Scan}).isTime(s.Exprs[0]) {
		return nil, 0, 0
	}
	e := s.Exprs[0]
	for e.Op != Column {
		varying := slices.DeleteFunc(slices.Clone(e.Args), func(arg *Expr) bool { return arg.Op == Constant })
		rises := e.Op == Try || e.Op == Call && slices.Contains([]string{"time_bucket", "date_trunc", "date_bin", function.CastName}, e.Func.PlainName())
		if !rises || len(varying) != 1 || !isTimeType(varying[0].Type) {
			return nil, 0, 0
		} else if len(e.Args) == 3 && e.Args[2].Type == column.Text {
			slack = clockChange
		}
		e = varying[0]
	}
	return &Step{Source: Source{Scan: s.Scan}, Kind: Project, Exprs: s.Exprs[:1], Limit: NoLimit}, e.Index, slack
}
