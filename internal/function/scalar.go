// Package function holds SQL's functions, operators and casts, each signature with its kernel.
// To add one, write it in the file for its kind and list it there.
package function

import (
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/match"
)

// Short names, for signatures.
const (
	boolean  = column.Bool
	bigint   = column.Int
	double   = column.Float
	text     = column.Text
	numeric  = column.Numeric
	instant  = column.Time
	local    = column.LocalTime
	date     = column.Date
	interval = column.Interval
	jsonb    = column.JSON
	inet     = column.Inet
)

// Types that only signatures have.
const (
	// Number takes the number in a value of any kind, and is held as Mixed. Arithmetic on it stays
	// whole while its operands are, so a stray value in a field of integers changes no other row.
	Number column.Type = 100
	// Any takes a value as it is.
	Any column.Type = 101
	// AsJSON takes a value as to_jsonb gives it.
	AsJSON column.Type = 102
)

// A Context is what a kernel works with. It belongs to one goroutine.
type Context struct {
	*column.Arena
	// MaxSize bounds the bytes of a kernel's result.
	MaxSize int
	// Zone is the session's time zone, for a function that is Zoned. It is nil for UTC.
	Zone *time.Location
	// Pacer may be nil.
	Pacer Pacer
}

// Fits refuses a result of this many bytes if it is too large.
func (c Context) Fits(size int) error {
	if size > c.MaxSize || size < 0 {
		return fault.Exhausted.New("memory_limit", "a function's result needs more memory than the query has (--max-query-memory, or its tenant's --memory)")
	}
	return nil
}

func (c Context) words(v *column.Vector) []int64 { return c.Flat(v).Words }

// A Kernel fills the empty vector out with a result for each row of args. All may have any shape.
type Kernel func(c Context, args []*column.Vector, out *column.Vector) error

// A Scalar is one signature of a function or operator.
type Scalar struct {
	Name     string
	Args     []column.Type
	Variadic bool // whether the last argument may repeat
	Result   column.Type
	// TakesNulls gives the kernel every row. Otherwise a NULL argument makes the result NULL.
	TakesNulls bool
	// Zoned says that the kernel reads the Context's Zone, if it is given or gives a timestamptz.
	Zoned bool
	// Volatile says that equal arguments need not give equal results.
	Volatile bool
	// ForFields, if set, is used in its place when the first argument is a field, so that a stray value gives NULL.
	ForFields *Scalar

	Kernel Kernel
	// Prepare, in place of Kernel, makes one from the values of the arguments listed in Fixed.
	Prepare func(fixed []column.Value) (Kernel, error)
	Fixed   []int
	// Compile, in place of both, makes the pattern that the first argument is tested with.
	Compile func(pattern []byte) (*match.Pattern, error)

	// Pattern is set if the function is a test of its first argument against a known pattern.
	Pattern *match.Pattern
	// Weight is about the bytes of memory that Bind has made of the fixed arguments.
	Weight int

	takesRegexp bool    // as the first of Fixed
	recipe      *recipe // nil in a listed function
}

func define(name string, result column.Type, kernel Kernel, args ...column.Type) *Scalar {
	return &Scalar{Name: name, Args: args, Result: result, Kernel: kernel}
}

// Define returns a function that is worked out a row at a time. f may return the bytes of
// its arguments. It is not called for a row that has a NULL, unless TakesNulls is then set.
func Define(name string, result column.Type, f func(args []column.Value) (column.Value, error), args ...column.Type) *Scalar {
	return define(name, result, eachValue(f), args...)
}

// In returns a bound function as it is in a time zone. Its name then has the zone's, since names key the result cache.
func (s *Scalar) In(zone *time.Location) *Scalar {
	zoned := *s
	zoned.Name += "\x00" + zone.String()
	zoned.Kernel = func(c Context, args []*column.Vector, out *column.Vector) error {
		c.Zone = zone
		return s.Kernel(c, args, out)
	}
	return zoned.from("zoned", s, zoneValues(zone)...)
}

// PlainName returns the name without what In added.
func (s *Scalar) PlainName() string {
	name, _, _ := strings.Cut(s.Name, "\x00")
	return name
}

func variadic(s *Scalar) *Scalar {
	s.Variadic = true
	return s
}

func zoned(s *Scalar) *Scalar {
	s.Zoned = true
	return s
}

func ofRegexp(s *Scalar) *Scalar {
	s.takesRegexp = true
	return s
}

func prepared(name string, result column.Type, fixed []int, prepare func([]column.Value) (Kernel, error), args ...column.Type) *Scalar {
	return &Scalar{Name: name, Args: args, Result: result, Prepare: prepare, Fixed: fixed}
}

var scalars = sync.OnceValue(func() map[string][]*Scalar {
	byName := map[string][]*Scalar{}
	for _, s := range slices.Concat(arithmetic(), maths(), texts(), patterns(), calendar(), intervals(),
		edits(), digests(), regexps(), quotes(), splits(), templates(), makers(), addresses(), integerFunctions(), randoms(), sketchScalars(),
		jsonReaders(), jsonBuilders(), arrays()) {
		byName[s.Name] = append(byName[s.Name], s)
	}
	return byName
})

// Scalars returns the signatures of a function. Among those that fit a call equally well, the first is meant.
func Scalars(name string) []*Scalar { return scalars()[name] }

// BoundNames lists the functions that have no signature, because binding works them out.
var BoundNames = []string{"now", "transaction_timestamp", "statement_timestamp", "field", "pg_typeof"}

// Names lists the functions of all kinds.
func Names() []string {
	names := slices.Concat(BoundNames, slices.Collect(maps.Keys(scalars())), slices.Collect(maps.Keys(aggregates())), slices.Collect(maps.Keys(sets())))
	for _, w := range windows {
		names = append(names, w.Name)
	}
	return names
}

// Bind returns the function with a Kernel. constant gives the value of an argument, if that is known.
func (s *Scalar) Bind(constant func(arg int) (column.Value, bool)) (*Scalar, error) {
	if s.Kernel != nil {
		return s, nil
	}
	bound := *s
	if s.Compile != nil {
		bound.Fixed, bound.takesRegexp = []int{1}, true
		bound.Prepare = func(fixed []column.Value) (Kernel, error) {
			pattern, err := s.Compile(fixed[0].Bytes)
			if err != nil {
				return nil, err
			}
			return matching(pattern), nil
		}
	}
	var fixed []column.Value
	for _, arg := range bound.Fixed {
		value, known := constant(arg)
		if !known || value.IsNull() {
			bound.Kernel = bound.prepareEachRow
			return bound.from("bound", s), nil
		}
		fixed = append(fixed, value)
	}
	if s.Compile == nil {
		var err error
		bound.Kernel, err = s.Prepare(fixed)
		bound.Weight = s.weigh(fixed)
		return bound.from("bound", s, fixed...), err
	}
	pattern, err := s.Compile(fixed[0].Bytes)
	if err != nil {
		return nil, err
	}
	if bound.Kernel, bound.Weight = matching(pattern), pattern.Weight; pattern.Program == nil || pattern.Program.Size <= maxScannedProgram {
		bound.Pattern = pattern
	}
	return bound.from("bound", s, fixed...), nil
}

// maxScannedProgram is the size of the largest match.Program that a scan may run by itself. It cannot stop within a block, as the kernel can.
const maxScannedProgram = 64

// weigh returns about the bytes of memory that Prepare makes of some values.
func (s *Scalar) weigh(fixed []column.Value) int {
	parts := 0
	for _, v := range fixed {
		parts += len(v.Bytes)
	}
	if s.takesRegexp {
		parts += match.Size(fixed[0].Bytes)
	}
	return parts * match.PartWeight
}

// prepareEachRow is the kernel for when the fixed arguments vary. It prepares once for each distinct set of them.
func (s *Scalar) prepareEachRow(c Context, args []*column.Vector, out *column.Vector) error {
	const maxKept = 64
	kernels, weight := map[string]Kernel{}, 0
	var key []byte
	var arena column.Arena
	one, fixed := make([]*column.Vector, len(args)), make([]column.Value, len(s.Fixed))
	for row := range args[0].N {
		key = key[:0]
		for i, arg := range s.Fixed {
			fixed[i] = args[arg].Value(row)
			key = fixed[i].AppendJSON(key)
		}
		kernel, steps := kernels[string(key)], len(key)
		if kernel == nil {
			var err error
			if kernel, err = s.Prepare(fixed); err != nil {
				return err
			}
			if len(kernels) < maxKept && weight < c.MaxSize {
				kernels[string(key)], weight = kernel, weight+s.weigh(fixed)
			}
			steps += paceSteps
		}
		if err := c.pace(steps); err != nil {
			return err
		}
		arena.Reset()
		for i, arg := range args {
			one[i] = arena.Take(arg, []uint32{uint32(row)})
		}
		result := arena.New(out.Type)
		if err := kernel(Context{&arena, c.MaxSize - len(out.Data), c.Zone, c.Pacer}, one, result); err != nil {
			return err
		}
		out.AppendVector(result)
	}
	return nil
}

// Call applies a bound function to its arguments, which have at least one row.
func (s *Scalar) Call(c Context, args []*column.Vector) (*column.Vector, error) {
	n, out := args[0].N, c.New(s.Result)
	if n > 1 && !s.Volatile && !slices.ContainsFunc(args, func(v *column.Vector) bool { return !v.IsConstant() }) {
		first := make([]*column.Vector, len(args))
		for i, arg := range args {
			first[i] = c.Repeat(arg.Dict, 1)
		}
		one, err := s.Call(c, first)
		if err != nil {
			return nil, err
		}
		return c.Repeat(c.Flat(one), n), nil
	}
	if runs := s.runsAmong(args); runs != nil {
		return s.callOnRuns(c, args, runs)
	}
	if s.TakesNulls || !slices.ContainsFunc(args, (*column.Vector).MayHaveNulls) {
		return out, s.Kernel(c, args, out)
	}
	rows := c.Present(n, args...)
	if len(rows) == 0 {
		return c.Constant(s.Result, column.Value{}, n), nil
	}
	present := make([]*column.Vector, len(args))
	for i, arg := range args {
		if present[i] = c.Take(arg, rows); s.Variadic { // which may copy one column thousands of times
			if err := c.pace(present[i].Size()); err != nil {
				return nil, err
			}
		}
	}
	if err := s.Kernel(c, present, out); err != nil || len(rows) == n {
		return out, err
	}
	return c.Spread(c.Flat(out), rows, n), nil
}

// runsAmong returns the only argument that is not constant, if it comes in runs that are few.
func (s *Scalar) runsAmong(args []*column.Vector) (runs *column.Vector) {
	for _, arg := range args {
		if arg.IsConstant() {
			continue
		} else if len(arg.Ends) == 0 || runs != nil || s.Volatile || 2*len(arg.Ends) > arg.N || arg.Dict.N != len(arg.Ends) {
			return nil
		}
		runs = arg
	}
	return runs
}

// callOnRuns works out one result for each run, and keeps the runs for grouping to use.
func (s *Scalar) callOnRuns(c Context, args []*column.Vector, runs *column.Vector) (*column.Vector, error) {
	each := make([]*column.Vector, len(args))
	for i, arg := range args {
		if each[i] = arg.Dict; arg != runs {
			each[i] = c.Repeat(arg.Dict, runs.Dict.N)
		}
	}
	results, err := s.Call(c, each)
	if err != nil {
		return nil, err
	}
	out := c.Coded(c.Flat(results), runs.Codes)
	out.Ends = runs.Ends
	return out, nil
}
