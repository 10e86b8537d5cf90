package function

import (
	"bytes"
	"cmp"
	"math"
	"slices"

	"github.com/varve-db/varve/internal/column"
)

// tallies lists the aggregates that are worked out from how often each value came.
func tallies() []*Aggregate {
	list := []*Aggregate{{Name: "mode", Args: []column.Type{Any}, Result: Any, Ordered: true,
		New: func(call Call) Accumulator { return &tally{Call: call, result: call.Type, finish: commonest} }}}
	for name, between := range map[string]bool{"percentile_cont": true, "percentile_disc": false} {
		list = append(list, percentileForms(name, interval, func(call Call) Accumulator {
			return &tally{Call: call, result: call.percentileType(), finish: func(sorted []counted) column.Value {
				return call.eachFraction(func(fraction float64) column.Value { return spanPercentile(sorted, fraction, between) })
			}}
		})...)
	}
	return list
}

// counted is a value, and how many are up to and including it in the order.
type counted struct {
	value column.Value
	upTo  int64
}

type tally struct {
	states[map[string]*int64] // by the value, tagged
	Call
	result column.Type
	finish func(sorted []counted) column.Value
}

func (a *tally) add(group uint32, tagged []byte, n int64) {
	const perGroup, perValue = 320, 64
	if a.of[group] == nil {
		a.of[group], a.extra = map[string]*int64{}, a.extra+perGroup
	}
	if count := a.of[group][string(tagged)]; count != nil {
		*count += n
	} else {
		a.of[group][string(tagged)], a.extra = new(n), a.extra+perValue+len(tagged)
	}
}

func (a *tally) Add(_ Context, groups Groups, values *column.Vector) error {
	var tagged []byte
	for i := range values.N {
		tagged = values.Value(i).AppendTagged(tagged[:0])
		a.add(groups.Of(i), tagged, 1)
	}
	return nil
}

func (a *tally) Merge(other Accumulator, groups []uint32) error {
	for i, counts := range other.(*tally).of {
		for tagged, n := range counts {
			a.add(groups[i], []byte(tagged), *n)
		}
	}
	return nil
}

func (a *tally) Result(Context) (*column.Vector, error) {
	var sorted []counted
	return a.results(a.result, func(counts *map[string]*int64) column.Value {
		sorted = sorted[:0]
		for tagged, n := range *counts {
			sorted = append(sorted, counted{column.Untag([]byte(tagged)), *n})
		}
		if len(sorted) == 0 {
			return column.Value{}
		}
		slices.SortFunc(sorted, func(x, y counted) int {
			return cmp.Or(column.Compare(x.value, y.value)*int(1-2*column.Bit(a.Descending)), bytes.Compare(x.value.Bytes, y.value.Bytes))
		})
		for i := 1; i < len(sorted); i++ {
			sorted[i].upTo += sorted[i-1].upTo
		}
		return a.finish(sorted)
	})
}

func commonest(sorted []counted) (best column.Value) {
	var most, before int64
	for i, c := range sorted {
		if i > 0 && column.Compare(sorted[i-1].value, c.value) != 0 { // one value may have several spellings
			before = sorted[i-1].upTo
		}
		if c.upTo-before > most {
			best, most = c.value, c.upTo-before
		}
	}
	return best
}

func spanPercentile(sorted []counted, fraction float64, between bool) column.Value {
	at := func(rank float64) column.Value {
		i, _ := slices.BinarySearchFunc(sorted, int64(rank)+1, func(c counted, upTo int64) int { return cmp.Compare(c.upTo, upTo) })
		return sorted[i].value
	}
	rank, part := rankOf(fraction, int(sorted[len(sorted)-1].upTo), between)
	if part == 0 {
		return at(rank)
	}
	low, high := column.SpanOf(at(rank).Bytes), column.SpanOf(at(rank+1).Bytes)
	gap, _ := carried(part*(float64(high.Months)-float64(low.Months)), part*(float64(high.Days)-float64(low.Days)), part*(float64(high.Nanos)-float64(low.Nanos)))
	sum, _ := addSpans(low, gap) // which lies between two intervals
	return spanValue(sum)
}

// rankOf returns the place, from 0, of a percentile among n values, and how far it lies towards the next.
func rankOf(fraction float64, n int, between bool) (rank, part float64) {
	if between {
		return math.Modf(fraction * float64(n-1))
	}
	return math.Max(math.Ceil(fraction*float64(n))-1, 0), 0
}
