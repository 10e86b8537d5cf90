package function

import (
	"reflect"
	"slices"
	"sync"

	"github.com/varve-db/varve/internal/column"
)

// Groups says which group each of some rows belongs to.
type Groups struct {
	Rows int
	IDs  []uint32 // nil if all the rows belong to One
	One  uint32
	// Ends, if there are any, are where runs of equal IDs end.
	Ends []uint32
}

// Of returns the group of row i.
func (g Groups) Of(i int) uint32 {
	if g.IDs == nil {
		return g.One
	}
	return g.IDs[i]
}

// An Accumulator holds the state of one aggregate for each group. It is a partial: two
// that saw different rows merge into the one that would have seen them all.
type Accumulator interface {
	// Grow makes room for this many groups.
	Grow(groups int)
	// Add takes a value, never NULL, for each row. A function without an argument gets nil.
	Add(c Context, groups Groups, values *column.Vector) error
	// Merge adds the state of other, whose group i is groups[i] here. It does not change other.
	// Where order matters, other's rows come after those here, and its groups in their order.
	Merge(other Accumulator, groups []uint32) error
	// Borrow makes an empty Accumulator stand for some groups of other. It may then only be merged from.
	Borrow(other Accumulator, groups []uint32)
	// Result returns the value for each group. The Accumulator cannot be used afterwards.
	Result(c Context) (*column.Vector, error)
	// Size returns the bytes of memory that it holds.
	Size() int

	// save writes the state of a group, and load reads that into a group that is empty. See SendStates.
	save(w *stateWriter, group uint32)
	load(r *stateReader, group uint32)
}

// An Aggregate is one signature of an aggregate function.
type Aggregate struct {
	Name string
	// Args has the type of the value, and then those of the parameters, which must be constants.
	Args []column.Type
	// Result is Any if it is the value's type.
	Result column.Type
	// Ordered says that the value is given by WITHIN GROUP (ORDER BY ...).
	Ordered bool
	// Packed says that no argument need be a constant, or other than NULL: the value is a Row of them all.
	Packed bool
	// KeepsOrder says that ORDER BY matters. The Row then also has the sort keys.
	KeepsOrder bool
	// IgnoresRepeats says that adding a value again changes nothing.
	IgnoresRepeats bool
	// New returns an empty state.
	New func(call Call) Accumulator
	// Check, if set, refuses bad parameters.
	Check func(params []column.Value) error
}

// A Call is what is known of an aggregate's use before it runs.
type Call struct {
	Type       column.Type // of the value
	Params     []column.Value
	Descending bool // the order within the group
	Order      []SortOrder
}

// A SortOrder is one term of the ORDER BY in an aggregate that KeepsOrder.
type SortOrder struct {
	Place                  int // in the Row
	Descending, NullsFirst bool
}

func aggregate(name string, result column.Type, create func(Call) Accumulator, args ...column.Type) *Aggregate {
	return &Aggregate{Name: name, Args: args, Result: result, New: create}
}

var aggregates = sync.OnceValue(func() map[string][]*Aggregate {
	byName := map[string][]*Aggregate{}
	for _, a := range slices.Concat(sums(), extremes(), spreads(), percentiles(), estimates(), collectors(), regressions(), tallies(), bitwises(), sketchAggregates(), hllAggregates()) {
		byName[a.Name] = append(byName[a.Name], a)
	}
	return byName
})

// Aggregates returns the signatures of an aggregate function, in the order of preference.
func Aggregates(name string) []*Aggregate { return aggregates()[name] }

// states is the part of an Accumulator that keeps a T for each group.
type states[T any] struct {
	of    []T
	extra int // bytes that the states refer to
}

func (s *states[T]) Grow(groups int) {
	if groups > 4*cap(s.of) { // after a leap, further groups tend to be few
		s.of = append(make([]T, 0, groups+groups/16), s.of...)
	}
	s.of = column.Extend(s.of, groups)
}

func (s *states[T]) all() []T { return s.of } //nolint:unused // Borrow calls it through an interface

func (s *states[T]) Borrow(other Accumulator, groups []uint32) {
	s.of = column.Resize(s.of, len(groups))
	column.Gather(s.of, other.(interface{ all() []T }).all(), groups)
}

func (s *states[T]) Size() int { return cap(s.of)*int(reflect.TypeFor[T]().Size()) + s.extra }

// floatResults is results for a sum of floats, which must not have overflowed.
func (s *states[T]) floatResults(f func(*T) column.Value) (*column.Vector, error) {
	out, err := s.results(double, f)
	if slices.ContainsFunc(column.Floats(out.Words), isNotFinite) {
		return nil, outOfRange(double)
	}
	return out, err
}

// results returns the vector of what f gives for each state.
func (s *states[T]) results(t column.Type, f func(*T) column.Value) (*column.Vector, error) {
	out := column.New(t)
	out.Reserve(len(s.of), 0)
	for i := range s.of {
		out.Append(f(&s.of[i]))
	}
	return out, nil
}
