package delta

import (
	"cmp"
	"math"
	"slices"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/function"
	"github.com/varve-db/varve/internal/schema"
)

// Eras say which versions may be folded together: those that no readable version lies between.
type Eras struct {
	// Horizon is the earliest version from which all are readable.
	Horizon int64
	Named   []schema.NamedVersion
}

// Latest leaves only the latest version readable.
func Latest() Eras { return Eras{Horizon: math.MaxInt64} }

// Of returns the first readable version that shows a row of this one.
func (e Eras) Of(version int64) int64 {
	if version >= e.Horizon {
		return version
	}
	if i, _ := slices.BinarySearchFunc(e.Named, version, func(n schema.NamedVersion, v int64) int { return cmp.Compare(n.Version, v) }); i < len(e.Named) {
		return max(version, min(e.Named[i].Version, e.Horizon))
	}
	return max(version, e.Horizon)
}

// A folding is some rows in order, cut into groups.
type folding struct {
	order, ends []uint32
	// last has the latest row of each group.
	last []uint32
}

// Sorted is rows and their order by key, in which the rows of a key stay as they came.
type Sorted struct {
	rows        *Rows
	order, ends []uint32
}

// Sort orders the rows.
func (r *Rows) Sort() *Sorted {
	if r.N == 0 {
		return &Sorted{rows: r}
	}
	s := sortBy(r.N, r.keys())
	return &Sorted{r, s.order, s.ends()}
}

// Keys returns how many distinct keys there are.
func (s *Sorted) Keys() int { return len(s.ends) }

// Fold returns the rows sorted by key, with one for each key and era.
func (r *Rows) Fold(eras Eras) (*Rows, error) { return r.Sort().Fold(eras) }

// Fold makes one row of the neighbours that have one key and era. That is all of them if the rows came in the order of their versions.
//
// It cannot fail for the values: where a sum would leave its type's range, the key gets a further row, and a query adds them in a wider one.
func (s *Sorted) Fold(eras Eras) (folded *Rows, err error) {
	r, f := s.rows, &folding{order: s.order, ends: s.ends}
	if r.N == 0 {
		return r, nil
	} else if eras.Horizon < math.MaxInt64 || len(eras.Named) > 0 {
		f.splitEras(r.versions().Words, eras)
	}
	values := slices.Clone(r.Vectors[len(r.layout.Keys):])
	for i, value := range r.layout.Values {
		if values[i] = unmixed(values[i], value.Fold); value.Fold == schema.Sum {
			f.splitOverflows(values[i])
		}
	}
	f.findLast(r.versions().Words, r.orders().Words)

	folded = &Rows{Batch: column.Batch{N: len(f.ends)}, layout: r.layout}
	for _, v := range r.keys() {
		folded.Vectors = append(folded.Vectors, taken(v, f.last))
	}
	for i, v := range values {
		switch {
		case i >= len(r.layout.Values) || len(f.ends) == r.N:
			v = taken(v, f.last)
		case r.layout.Values[i].Fold == schema.Last:
			v = f.lastOf(v, r.versions().Words, r.orders().Words)
		case r.layout.Values[i].Fold == schema.Sum && v.Type.IsWord():
			v = f.sumWords(v)
		default:
			if v, err = f.accumulate(v, r.layout.Values[i].Fold); err != nil {
				return nil, err
			}
		}
		folded.Vectors = append(folded.Vectors, v)
	}
	return folded, nil
}

// unmixed gives one type to the values of a materialized view whose source's field has changed its own. Numbers win over the rest, as in a query.
func unmixed(v *column.Vector, fold schema.Fold) *column.Vector {
	var kinds column.Kinds
	for i := 0; v.Type == column.Mixed && i < v.N; i++ {
		kinds |= v.Value(i).Type.Kind()
	}
	to := StateType(kinds&^column.Unknown.Kind(), fold)
	if v.Type != column.Mixed || to == column.Mixed {
		return v
	}
	out := column.New(to)
	for i := range v.N {
		value, err := v.Value(i), error(nil)
		if !value.IsNull() {
			value, err = function.Convert(value, to)
		}
		if err != nil {
			value = column.Value{}
		}
		out.Append(value)
	}
	return out
}

// StateType returns the type in which a fold takes values that have been stored as these kinds.
func StateType(kinds column.Kinds, fold schema.Fold) column.Type {
	for _, t := range []column.Type{column.Float, column.Numeric, column.Int} {
		if kinds.Has(t) && fold != schema.Last {
			return t
		}
	}
	return kinds.Type()
}

func (f *folding) splitEras(versions []int64, eras Eras) {
	ends, from := make([]uint32, 0, len(f.order)), uint32(0)
	for _, end := range f.ends {
		for i := from + 1; i < end; i++ {
			if a, b := versions[f.order[i-1]], versions[f.order[i]]; a != b && eras.Of(a) != eras.Of(b) {
				ends = append(ends, i)
			}
		}
		ends, from = append(ends, end), end
	}
	f.ends = ends
}

// splitOverflows ends a group wherever the sum of a vector's values would overflow. It goes by their
// sizes, so that it stays right however another vector then splits the groups. Decimals are of any size.
func (f *folding) splitOverflows(v *column.Vector) {
	if v.Type == column.Numeric {
		return
	}
	size := func(row uint32) float64 { // as a share of the range
		switch {
		case v.Type == column.Int:
			return math.Abs(float64(v.Words[row])) / math.MaxInt64
		case v.Type == column.Float:
			return math.Abs(math.Float64frombits(uint64(v.Words[row]))) / math.MaxFloat64
		case v.Type != column.Interval || v.IsNull(int(row)):
			return 0
		}
		span := column.SpanOf(v.Bytes(int(row)))
		return max(math.Abs(float64(span.Months))/math.MaxInt32, math.Abs(float64(span.Days))/math.MaxInt32, math.Abs(float64(span.Nanos))/math.MaxInt64)
	}
	const safe = 0.99
	total := 0.0
	for row := range uint32(v.N) {
		total += size(row)
	}
	if total < safe {
		return
	}
	var ends []uint32
	from := uint32(0)
	for _, end := range f.ends {
		for sum, i := 0.0, from; i < end; i++ {
			if next := size(f.order[i]); next <= 1 { // NaN and the infinities cannot overflow
				if sum += next; sum >= safe && i > from {
					ends, sum = append(ends, i), next
				}
			}
		}
		ends, from = append(ends, end), end
	}
	f.ends = ends
}

func (f *folding) findLast(versions, orders []int64) {
	f.last = make([]uint32, len(f.ends))
	from := uint32(0)
	for g, end := range f.ends {
		last := f.order[from]
		for _, row := range f.order[from+1 : end] {
			if versions[row] > versions[last] || versions[row] == versions[last] && orders[row] >= orders[last] {
				last = row
			}
		}
		f.last[g], from = last, end
	}
}

func (f *folding) sumWords(v *column.Vector) *column.Vector {
	out, from := column.New(v.Type), uint32(0)
	sums := out.SetWords(len(f.ends))
	for g, end := range f.ends {
		whole, fractional, seen := int64(0), 0.0, false
		for _, row := range f.order[from:end] {
			if len(v.Nulls) == 0 || !v.Nulls[row] {
				whole, fractional, seen = whole+v.Words[row], fractional+math.Float64frombits(uint64(v.Words[row]*column.Bit(v.Type == column.Float))), true
			}
		}
		if sums[g], from = whole, end; !seen {
			out.SetNull(g)
		} else if v.Type == column.Float {
			sums[g] = int64(math.Float64bits(fractional))
		}
	}
	return out
}

// accumulate folds with the aggregate function of that name. A group of one row keeps its value as it is.
func (f *folding) accumulate(v *column.Vector, fold schema.Fold) (*column.Vector, error) {
	var rows, groups []uint32
	picks, from, crowded := slices.Clone(f.last), uint32(0), uint32(0)
	for g, end := range f.ends {
		if end-from > 1 {
			for _, row := range f.order[from:end] {
				if !v.IsNull(int(row)) {
					rows, groups = append(rows, row), append(groups, crowded)
				}
			}
			picks[g], crowded = uint32(v.N)+crowded, crowded+1
		}
		from = end
	}
	signatures := function.Aggregates(string(fold))
	i := slices.IndexFunc(signatures, func(a *function.Aggregate) bool { return a.Args[0] == v.Type || a.Args[0] == function.Any })
	if len(rows) == 0 {
		return taken(v, f.last), nil
	} else if i < 0 {
		return nil, fault.Corruption("values of the type %v cannot be folded by %s", v.Type, fold)
	}
	c, state := function.Context{Arena: new(column.Arena), MaxSize: math.MaxInt}, signatures[i].New(function.Call{Type: v.Type})
	state.Grow(int(crowded))
	if err := state.Add(c, function.Groups{Rows: len(rows), IDs: groups}, taken(v, rows)); err != nil {
		return nil, err
	}
	results, err := state.Result(c)
	if err != nil {
		return nil, err
	}
	out := column.New(v.Type)
	out.Reserve(len(picks), len(v.Data)/v.N*len(picks)+len(results.Data))
	for from, i := 0, 1; i <= len(picks); i++ {
		if own := int(picks[from]) < v.N; i < len(picks) && own && int(picks[i]) < v.N {
			continue
		} else if own {
			out.AppendRows(v, picks[from:i])
		} else {
			out.Append(results.Value(int(picks[from]) - v.N))
		}
		from = i
	}
	return out, nil
}
