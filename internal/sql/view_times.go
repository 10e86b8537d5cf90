package sql

import (
	"math"
	"slices"
	"time"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/delta"
	"github.com/varve-db/varve/internal/function"
	"github.com/varve-db/varve/internal/schema"
)

// findTimes finds the view's buckets and the query's times, and returns the query's other conditions.
func (m *substitution) findTimes() (where []*Expr) {
	scan := m.query.Scan
	m.wanted, m.whole = scan.Times, scan.Times
	if len(m.view.Keys) == 0 || !m.view.isTime(m.view.Columns[m.view.Keys[0]].Key) {
		return m.query.Where
	}
	c := m.view.Columns[m.view.Keys[0]]
	key := m.translated(c.Key)
	m.time = finish(&Expr{Op: Column, Type: m.columns[key.Only].Type, Index: key.Only})
	if !isTimeType(m.time.Type) {
		return m.query.Where
	}
	grid, starts, _ := m.gridOf(key, nil)
	if m.isTimeItself(key) {
		grid, starts = function.EvenGrid(m.unit(), nil), true
	}
	if !starts || !grid.IsOrderly() {
		return m.query.Where
	} else if m.time.Type == column.Date && !grid.StartsAtMidnight() { // or the start of a bucket would be no date
		return m.query.Where
	}
	m.grid, m.bucket = grid, m.folder.viewKey(c)
	for _, e := range m.query.Where { // an aggregate table's bounds are conditions on its first key
		if !e.IsBound() || !e.Args[0].equals(m.time) || m.among(m.view.Where, e) {
			where = append(where, e)
			continue
		}
		r := Between(e.Func.Name, e.Args[1].Value.Word, e.Args[1].Value.Word)
		if m.time.Type == column.Date && r.Low != math.MinInt64 {
			r.Low = delta.TimeOf(column.Value{Type: column.Date, Word: r.Low})
		}
		if m.time.Type == column.Date && r.High != math.MaxInt64 {
			r.High = delta.TimeOf(column.Value{Type: column.Date, Word: r.High + 1}) - 1
		}
		if m.wanted = m.wanted.Clip(r); key.equals(m.time) {
			where = append(where, e)
		}
	}
	m.whole = m.wanted
	return where
}

// spansQuery reports whether a condition of the view is a bound on time that all the query's times meet.
func (m *substitution) spansQuery(e *Expr) bool {
	return e.IsBound() && e.Args[0].Op == Column && m.view.Scan.Columns[e.Only].Name == column.TimeName &&
		Between(e.Func.Name, e.Args[1].Value.Word, e.Args[1].Value.Word).Covers(m.wanted)
}

// unit returns the nanoseconds between two values of the source's time.
func (m *substitution) unit() int64 {
	if m.time.Type == column.Date {
		return column.Day
	}
	return 1
}

// isTimeItself reports whether e is the source's time, perhaps as another type that has the same instant in UTC.
func (m *substitution) isTimeItself(e *Expr) bool {
	return e.equals(m.time) || e.Calls(function.CastName) && (e.Type == column.Time || e.Type == column.LocalTime) && e.Args[0].equals(m.time)
}

// gridOf returns the buckets within which a call on the source's time is constant, and whether it gives their starts. session is the zone that it was bound in.
func (m *substitution) gridOf(e *Expr, session *time.Location) (grid function.Grid, starts, ok bool) {
	if e.Op != Call || e.Only != m.time.Index {
		return grid, false, false
	}
	name := e.Func.PlainName()
	if name == e.Func.Name {
		session = nil
	}
	if name == function.CastName {
		ok = e.Type == column.Date && m.isTimeItself(e.Args[0])
		return function.EvenGrid(column.Day, session), ok, ok
	} else if len(e.Args) < 2 || !m.isTimeItself(e.Args[1]) {
		return grid, false, false
	}
	var fixed []column.Value
	for _, arg := range slices.Delete(slices.Clone(e.Args), 1, 2) {
		if fixed = append(fixed, arg.Value); arg.Op != Constant || arg.Value.IsNull() {
			return grid, false, false
		}
	}
	grid, starts, ok = function.GridOf(name, fixed, session)
	return grid, starts && ok, ok
}

// fromBucket returns, for an expression of the source's time that is constant within each of the view's buckets, the same of the bucket's start. Otherwise it returns nil.
func (m *substitution) fromBucket(e *Expr) *Expr {
	if m.bucket == nil {
		return nil
	}
	if coarse, _, ok := m.gridOf(e, m.zone()); ok {
		from, ok := m.grid.Refines(coarse, m.whole.Low, m.whole.High)
		if m.whole.Low = from; !ok {
			m.reject("its buckets do not each lie within one of %s", e.describe())
		}
	} else if !e.IsBound() || !e.Args[0].equals(m.time) || !m.isBetweenBuckets(e) {
		return nil
	}
	start := m.bucket
	if start.Type != m.time.Type { // in UTC, as the view was computed
		start = fold(&Expr{Op: Call, Type: m.time.Type, Func: function.Cast(start.Type, m.time.Type, function.Fail), Args: []*Expr{start}})
	}
	return e.transform(func(part *Expr) *Expr {
		if part.Op == Column {
			return start
		}
		return nil
	})
}

// isBetweenBuckets reports whether a bound on the source's time cuts no bucket.
func (m *substitution) isBetweenBuckets(e *Expr) bool {
	t := delta.TimeOf(e.Args[1].Value)
	return (e.Calls(">=") || e.Calls("<")) && m.grid.Floor(t) == t
}

// settleTimes decides which of the query's times the view gives.
func (m *substitution) settleTimes() {
	source, own := m.query.Scan.Table.State, m.definition.State
	intact := max(source.IntactFrom(), own.IntactFrom(), own.Earliest())
	if m.bucket == nil {
		if intact != math.MinInt64 {
			m.reject("retention or downsampling has taken rows, and it has no bucket of time to tell which")
		} else if m.wanted != schema.Everything() {
			m.reject("the query has bounds on time, and it has no bucket of time")
		}
		return
	}
	if m.whole.Low = max(m.whole.Low, intact); !m.whole.IsEmpty() {
		m.whole = wholeBuckets(m.grid, m.whole)
	}
	if m.deltas.Scan.Times = m.whole; m.whole.IsEmpty() {
		m.reject("none of its buckets is whole within the query's times, and intact in both it and the table")
	}
}
