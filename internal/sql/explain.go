package sql

import (
	"fmt"
	"slices"
	"strings"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/schema"
)

// Explain returns the lines that show a plan, the last step first. note adds to the heading of a step.
func (s *Step) Explain(note func(*Step) string) []string {
	e := explainer{note: note, shown: map[*Step]bool{}}
	e.step(s, 0, "")
	return e.lines
}

type explainer struct {
	lines []string
	note  func(*Step) string
	shown map[*Step]bool
}

// maxIndent keeps the text of a long chain of steps from growing with the square of its length.
const maxIndent = 100

func (x *explainer) add(depth int, text string) {
	x.lines = append(x.lines, strings.Repeat("  ", min(depth, maxIndent))+text)
}

func (x *explainer) step(s *Step, depth int, label string) {
	if x.shown[s] {
		x.add(depth, label+"as above")
		return
	}
	x.shown[s] = true
	heading, details := s.describe()
	x.add(depth, label+heading+x.note(s))
	for _, detail := range details {
		x.add(depth+2, detail)
	}
	s.eachInput(func(input *Step) { x.step(input, depth+1, "") })
	if s.Shared != nil {
		x.step(s.Shared, depth+1, "Shared: ")
	}
	for i, j := range s.Joins {
		if j.Input != nil {
			x.step(j.Input, depth+1, fmt.Sprintf("For join %d: ", i+1))
		}
	}
	s.visit(func(e *Expr) {
		if e.Op == Subquery && !x.shown[e.Sub.Plan] {
			x.step(e.Sub.Plan, depth+1, fmt.Sprintf("Subquery %d: ", e.Index))
		}
	})
}

func (j *Join) describe() string {
	text := [...]string{Inner: "inner", Left: "left", Right: "right", Full: "full", Semi: "semi", Anti: "anti"}[j.Kind]
	if j.Lateral != nil {
		text += ", to " + j.Lateral.describe()
	} else if j.Calls != nil {
		text += ", to " + strings.Join(describeAll(j.Calls), ", ")
	}
	for i, exprs := range [][]*Expr{j.Keys, j.On, j.Where} {
		if len(exprs) > 0 {
			text += [...]string{", hashed on ", ", on ", ", then where "}[i] + strings.Join(describeAll(exprs), " AND ")
		}
	}
	return text
}

func (s *Step) describe() (heading string, details []string) {
	add := func(label string, items []string) {
		const most = 12
		if len(items) > most {
			items = append(items[:most], fmt.Sprintf("and %d more", len(items)-most))
		}
		if len(items) > 0 {
			details = append(details, label+": "+strings.Join(items, ", "))
		}
	}
	heading = [...]string{Project: "Project", Group: "Group", Sort: "Sort", Window: "Window"}[s.Kind]
	if s.Kind == Group {
		add("Keys", describeAll(s.Exprs))
	} else {
		add("Output", describeAll(s.Exprs))
	}
	add("Aggregates", describeAll(s.Aggregates))
	add("Windows", describeAll(s.Windows))
	add("Partition", describeAll(s.Order[:s.Partitions]))
	add("Order", describeAll(s.Order[s.Partitions:]))
	for i, j := range s.Joins {
		add(fmt.Sprintf("Join %d", i+1), []string{j.describe()})
	}
	if len(s.Where) > 0 {
		details = append(details, "Filter: "+strings.Join(describeAll(s.Where), " AND "))
	}
	if s.Limit != NoLimit {
		heading += fmt.Sprintf(", limit %d", s.Limit)
	}
	if s.Offset > 0 {
		heading += fmt.Sprintf(", offset %d", s.Offset)
	}
	switch {
	case s.Union != nil:
		heading += ", on the rows of each of these"
	case s.Rows != nil:
		heading += fmt.Sprintf(", on %d rows of VALUES", s.Rows.N)
	case s.Virtual != nil:
		heading += ", on " + s.Virtual.Name
	case s.Recursion != nil:
		heading += ", on a recursion"
	case s.Working != 0:
		heading += ", on the last round's rows"
	case s.Scan != nil:
		heading += ", on each fragment of " + quoted(s.Scan.Table.Name)
		add("Time", describeRange(s.Scan.Times, column.Time))
		add("Versions", describeRange(s.Scan.Versions, column.Int))
		for i, conditions := range [][]*Expr{s.Scan.ranging, s.Scan.others} {
			if len(conditions) > 0 {
				add([...]string{"Key range", "Key seek"}[i], []string{strings.Join(slices.Compact(describeAll(conditions)), " AND ")})
			}
		}
	}
	if s.Sweep != nil {
		heading += ", a range of keys at a time"
	}
	return heading, append(details, s.notes...)
}

func describeRange(r schema.Range, t column.Type) (ends []string) {
	if r.Low != schema.Everything().Low {
		ends = append(ends, "from "+string(column.Value{Type: t, Word: r.Low}.Text(nil)))
	}
	if r.High != schema.Everything().High {
		ends = append(ends, "to "+string(column.Value{Type: t, Word: r.High}.Text(nil)))
	}
	return ends
}
