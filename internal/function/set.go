package function

import (
	"slices"
	"sync"

	"github.com/varve-db/varve/internal/column"
)

// A Set is one signature of a function that gives rows.
type Set struct {
	Name    string
	Args    []column.Type
	Columns []column.Heading
	// Each passes the rows to yield, which copies them, until that returns false.
	// Unless it TakesNulls, it gives no rows if an argument is NULL.
	Each       func(args []column.Value, yield func(row []column.Value) bool) error
	TakesNulls bool
}

var sets = sync.OnceValue(func() map[string][]*Set {
	byName := map[string][]*Set{}
	for _, s := range slices.Concat(series()) {
		byName[s.Name] = append(byName[s.Name], s)
	}
	return byName
})

// Sets returns the signatures of a function that gives rows, in the order of preference.
func Sets(name string) []*Set { return sets()[name] }

// Once returns the Set that gives its argument as a single row.
func Once(name string, t column.Type) *Set {
	return &Set{Name: name, Columns: []column.Heading{{Name: name, Type: t}}, TakesNulls: true, Each: func(args []column.Value, yield func([]column.Value) bool) error {
		yield(args)
		return nil
	}}
}

func series() []*Set {
	const name = "generate_series"
	columns := []column.Heading{{Name: name, Type: bigint}}
	return []*Set{
		{Name: name, Args: []column.Type{bigint, bigint}, Columns: columns, Each: integers},
		{Name: name, Args: []column.Type{bigint, bigint, bigint}, Columns: columns, Each: integers},
	}
}

func integers(args []column.Value, yield func([]column.Value) bool) error {
	row, last, step := []column.Value{args[0]}, args[1].Word, int64(1)
	if len(args) > 2 {
		if step = args[2].Word; step == 0 {
			return badArgument("the step of a series cannot be 0")
		}
	}
	var overflow error
	for n := &row[0].Word; overflow == nil && (step > 0 && *n <= last || step < 0 && *n >= last) && yield(row); {
		*n, overflow = addInts(*n, step)
	}
	return nil
}
