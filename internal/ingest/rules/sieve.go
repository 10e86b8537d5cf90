package rules

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/exec"
	"github.com/varve-db/varve/internal/intake/event"
	"github.com/varve-db/varve/internal/schema"
)

// A sieve is the work on one batch.
type sieve struct {
	*Engine
	Batch
	*Result
	run    *exec.EventRun
	places map[string]uint32 // of the event tables among the outlets

	to      []uint32 // for each row, its outlet, or one past the last if it is a repeat
	why     []uint32 // for each row that is dropped, its reason
	reasons column.Vector
	rates   []int64 // for each row that a sample has kept; nil if there is none

	redactions []redaction
}

// A redaction is a rule that is yet to be applied, and the rows that met its condition.
type redaction struct {
	*redactor
	outlet *Outlet
	rule   int
	rows   []uint32
}

// open makes the outlets of a table, and of those that it routes to.
func (s *sieve) open(table catalog.Table) {
	excluded, _ := catalog.Find(s.Tables, table.Name+schema.ExcludedSuffix, 0)
	excluded.Name = table.Name + schema.ExcludedSuffix
	s.places[table.Name], s.Outlets = uint32(len(s.Outlets)), append(s.Outlets, &Outlet{Table: table}, &Outlet{Table: excluded})
	for i := range table.Rules {
		rule := &table.Rules[i]
		if _, known := s.places[rule.To]; rule.Action == schema.Route && !known {
			if target, found := catalog.Find(s.Tables, rule.To, 0); found && target.Kind() == schema.Events {
				s.open(target)
			}
		}
	}
}

func (o *Outlet) count(c catalog.Count) {
	if c != (catalog.Count{Rule: c.Rule}) {
		o.Counts = catalog.AddCounts(o.Counts, c)
	}
}

// decide takes rows through the rules of a table, which they have reached by so many routes. It uses up the list.
func (s *sieve) decide(place uint32, rows []uint32, routes int) error {
	o := s.Outlets[place]
	o.reached, o.routing = true, true
	defer func() { o.routing = false }()
	if routes > 0 && s.Repeats != nil {
		repeats, err := s.Repeats(&o.Table.Table, rows)
		if err != nil {
			return err
		}
		for _, row := range repeats {
			s.to[row] = uint32(len(s.Outlets))
		}
		rows = column.Without(rows, repeats)
	}
	for _, row := range rows {
		s.to[row] = place
	}
	open, scratch := slices.Clone(rows), make([]uint32, 0, len(rows))
	for i := range o.Table.Rules {
		rule := &o.Table.Rules[i]
		among := open
		if rule.Action == schema.Redact {
			among = rows
		}
		c, matched, err := s.match(o, rule, scratch, among)
		if err != nil {
			return err
		} else if len(matched) == 0 {
			continue
		} else if rule.Action == schema.Redact {
			s.redactions, s.Redacts = append(s.redactions, redaction{c.redactor, o, rule.ID, slices.Clone(matched)}), true
			continue
		}
		// Statements refuse such routes, but two at once may each add half of one.
		target, found := s.places[rule.To]
		if rule.Action == schema.Route && (!found || s.Outlets[target].routing || routes == schema.MaxRoutes) {
			s.fail(o, rule, len(matched), fmt.Errorf("%s is not an event table, or the route to it is a circle or too long", rule.To))
			continue
		}
		switch open = column.Without(open, matched); rule.Action {
		case schema.Exclude:
			s.drop(place, rule.ID, rule.Name, matched)
		case schema.Sample:
			s.drop(place, rule.ID, rule.Name, s.sample(rule, matched))
		case schema.Route:
			if err := s.decide(target, matched, routes+1); err != nil {
				return err
			}
		}
	}
	if floor := o.Table.Floor(s.Now); floor > math.MinInt64 {
		old := slices.DeleteFunc(rows, func(row uint32) bool { return s.Events.Times[row] >= floor || s.to[row] != place })
		o.count(catalog.Count{Rule: schema.RetentionID, Matched: int64(len(old))})
		s.drop(place, schema.RetentionID, schema.ByRetention, old)
	}
	return nil
}

// match appends those of some rows that meet a rule's condition. A redaction also gets those on which it fails, since a leak cannot be undone.
func (s *sieve) match(o *Outlet, rule *schema.Rule, dst, rows []uint32) (c *compiled, matched []uint32, err error) {
	if len(rows) == 0 {
		return nil, nil, nil
	} else if c, err = s.compile(&o.Table.Table, rule); err != nil {
		return nil, nil, err
	} else if c.where == nil {
		matched = append(dst, rows...)
	} else if matched, err = s.run.Match(dst, c.where, rows); s.run.Failed > 0 {
		s.fail(o, rule, s.run.Failed, s.run.Failure)
		if rule.Action == schema.Redact {
			matched = append(matched, s.run.FailedRows...)
			slices.Sort(matched)
		}
		s.run.Failed, s.run.Failure, s.run.FailedRows = 0, nil, nil
	}
	o.count(catalog.Count{Rule: rule.ID, Matched: int64(len(matched))})
	return c, matched, err
}

func (s *sieve) fail(o *Outlet, rule *schema.Rule, events int, cause error) {
	o.count(catalog.Count{Rule: rule.ID, Errors: int64(events)})
	s.note(note{table: o.Table.Name, reason: rule.Name, events: events, failure: cause.Error(), applied: rule.Action == schema.Redact})
}

// drop sends rows to a table's excluded events.
func (s *sieve) drop(place uint32, rule int, reason string, rows []uint32) {
	if len(rows) == 0 {
		return
	} else if s.why == nil {
		s.why = make([]uint32, len(s.to))
		s.reasons.Reset(column.Text)
	}
	for _, row := range rows {
		s.to[row], s.why[row] = place+1, uint32(s.reasons.N)
	}
	s.reasons.AppendBytes([]byte(reason))
	s.Outlets[place].count(catalog.Count{Rule: rule, Dropped: int64(len(rows))})
	s.note(note{table: s.Outlets[place].Table.Name, reason: reason, events: len(rows)})
}

// deal gives each outlet its events, with the fields that say what was done to them.
func (s *sieve) deal() {
	e := s.Events
	e.Columns = slices.DeleteFunc(e.Columns, func(c column.Sparse) bool { return len(c.Rows) == 0 })
	for _, c := range e.Columns {
		for i := 0; c.Name == event.ErrorName && i < len(c.Rows); i++ {
			s.Malformed += int(s.to[c.Rows[i]] % 2)
		}
	}
	// Of each outlet's rows, which a sample has kept, at what rates; or why they were dropped.
	places := len(s.Outlets) + 1
	rows, rates, why, counts := make([][]uint32, places), make([][]int64, places), make([][]uint32, places), make([]uint32, places)
	for row := 0; (s.why != nil || s.rates != nil) && row < len(s.to); row++ {
		place := s.to[row]
		if place%2 == 1 {
			why[place] = append(why[place], s.why[row])
		} else if s.rates != nil && s.rates[row] > 0 {
			rows[place], rates[place] = append(rows[place], counts[place]), append(rates[place], s.rates[row])
		}
		counts[place]++
	}
	for place, events := range e.Deal(s.to, places)[:len(s.Outlets)] {
		o, owner := s.Outlets[place], &s.Outlets[place&^1].Table
		if o.Events = events; events == nil {
			continue
		} else if owner.Archive || slices.ContainsFunc(owner.Rules, func(r schema.Rule) bool { return r.Action == schema.Sample }) {
			reserve(events, schema.SampledField)
		}
		if place%2 == 0 {
			weigh(events, rows[place], rates[place])
			continue
		}
		reserve(events, schema.RuleField)
		reasons := column.Sparse{Name: schema.RuleField, Rows: column.Sequence(make([]uint32, len(why[place])), 0), Values: column.New(column.Text)}
		reasons.Values.AppendRows(&s.reasons, why[place])
		events.Add(reasons)
	}
}

// reserve frees a name. A sender's field that has it gets one more _ in front, as does any that would then be in the way.
func reserve(e *column.Events, name string) {
	clashes := func(other string) bool {
		prefix, ok := strings.CutSuffix(other, name)
		return ok && strings.Trim(prefix, "_") == ""
	}
	for i, c := range e.Columns {
		if clashes(c.Name) {
			e.Columns[i].Name = "_" + c.Name
		}
	}
	var loose column.Loose
	for i, row := range e.Loose.Rows {
		own := e.Loose.Name(i)
		if clashes(column.View(own)) {
			own = append([]byte("_"), own...)
		}
		loose.Add(row, own, e.Loose.Value(i))
	}
	e.Loose = loose
}
