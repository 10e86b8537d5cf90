package function

import (
	"slices"
	"sync"
	"time"

	"github.com/varve-db/varve/internal/column"
)

// A Set is one signature of a function that gives rows.
type Set struct {
	Name    string
	Args    []column.Type
	Columns []column.Heading
	// Each passes the rows to yield, which copies them, until that returns false.
	// Unless it TakesNulls, it gives no rows if an argument is NULL. The pacer may be nil.
	Each       func(pacer Pacer, args []column.Value, yield func(row []column.Value) bool) error
	TakesNulls bool
	// Bind, if set, returns the function for one use, in a time zone where nil is UTC.
	Bind func(zone *time.Location) *Set

	listed  bool           // whether Listed made it
	unbound *Set           // what In made it of
	zone    *time.Location // likewise
}

// In returns the function for one use, in a time zone where nil is UTC.
func (s *Set) In(zone *time.Location) *Set {
	if s.Bind == nil {
		return s
	}
	bound := *s.Bind(zone)
	bound.unbound, bound.zone = s, zone
	return &bound
}

var sets = sync.OnceValue(func() map[string][]*Set {
	byName := map[string][]*Set{}
	for _, s := range slices.Concat(series(), arraySets(), jsonSets(), splitSets(), regexpSets(), expandSets()) {
		byName[s.Name] = append(byName[s.Name], s)
	}
	return byName
})

// Sets returns the signatures of a function that gives rows, in the order of preference.
func Sets(name string) []*Set { return sets()[name] }

// Listed returns the Set whose arguments are the values of its rows, one row after another.
func Listed(name string, columns ...column.Heading) *Set {
	return &Set{Name: name, Columns: columns, TakesNulls: true, listed: true, Each: func(_ Pacer, args []column.Value, yield func([]column.Value) bool) error {
		for len(args) > 0 && yield(args[:len(columns)]) {
			args = args[len(columns):]
		}
		return nil
	}}
}

// A generator gives the values of a function whose rows have one column.
type generator func(args []column.Value, yield func(column.Value) bool) error

func setOf(name string, result column.Type, each generator, args ...column.Type) *Set {
	return &Set{Name: name, Args: args, Columns: []column.Heading{{Name: name, Type: result}}, Each: func(_ Pacer, args []column.Value, yield func([]column.Value) bool) error {
		return each(args, asRows(yield))
	}}
}

// asRows returns the function that yields a value as a row.
func asRows(yield func([]column.Value) bool) func(column.Value) bool {
	row := make([]column.Value, 1)
	return func(v column.Value) bool {
		row[0] = v
		return yield(row)
	}
}
