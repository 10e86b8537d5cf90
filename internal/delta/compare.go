package delta

import (
	"bytes"
	"math"
	"math/big"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/schema"
	"github.com/varve-db/varve/internal/sketch"
)

// Sums of floats may differ by this share of themselves, and by a thousandth of it of the largest term, which covers cancellation.
const rounding = 1e-9

// Differences visits each key for which two tables' rows do not agree. Both are as Fold(Latest()) gave them.
// Scale is the size of the largest float that went into them.
func Differences(a, b *Rows, scale float64, visit func(key []column.Value)) {
	left, right := &group{rows: a}, &group{rows: b}
	left.next()
	for right.next(); left.from < a.N || right.from < b.N; {
		order := bytes.Compare(left.key, right.key)
		switch {
		case right.from == b.N || left.from < a.N && order < 0:
			visit(left.values())
			left.next()
		case left.from == a.N || order > 0:
			visit(right.values())
			right.next()
		default:
			if !agree(left, right, scale) {
				visit(left.values())
			}
			left.next()
			right.next()
		}
	}
}

// A group is the rows of one key. There are several where a sum would overflow.
type group struct {
	rows       *Rows
	from, to   int
	key, spare []byte
}

func (g *group) next() {
	if g.from = g.to; g.from == g.rows.N {
		return
	}
	g.key = g.rows.Key(g.key[:0], g.from)
	for g.to++; g.to < g.rows.N; g.to++ {
		if g.spare = g.rows.Key(g.spare[:0], g.to); !bytes.Equal(g.spare, g.key) {
			break
		}
	}
}

func (g *group) values() (key []column.Value) {
	for _, v := range g.rows.keys() {
		key = append(key, v.Value(g.from))
	}
	return key
}

// value returns something that stands for the fold of a vector's values: the same, or for a sketch how many it holds.
func (g *group) value(place int, fold schema.Fold) (result column.Value) {
	v := g.rows.Vectors[place]
	if fold == schema.Last {
		latest := &folding{order: column.Sequence(make([]uint32, g.to-g.from), g.from), ends: []uint32{uint32(g.to - g.from)}}
		latest.findLast(g.rows.versions().Words, g.rows.orders().Words)
		return v.Value(int(latest.last[0]))
	}
	var distinct sketch.Distinct
	for row := g.from; row < g.to; row++ {
		switch value := v.Value(row); {
		case value.IsNull():
		case fold == schema.HLLMerge && distinct.MergeStored(value.Bytes) == nil:
			result = column.IntValue(distinct.Count())
		case fold == schema.SketchMerge:
			if d := new(sketch.Distribution); d.Decode(value.Bytes) == nil {
				result = column.FloatValue(d.Count() + math.Float64frombits(uint64(result.Word)))
			}
		case result.IsNull() || fold == schema.Min && column.Compare(value, result) < 0 || fold == schema.Max && column.Compare(value, result) > 0:
			result = value
		case fold == schema.Sum:
			result = plus(result, value)
		}
	}
	return result
}

func plus(a, b column.Value) column.Value {
	switch a.Type {
	case column.Float:
		return column.FloatValue(a.Float() + b.Float())
	case column.Interval: // which may wrap, and does so alike on both sides
		x, y := column.SpanOf(a.Bytes), column.SpanOf(b.Bytes)
		return column.Value{Type: a.Type, Bytes: column.Span{Months: x.Months + y.Months, Days: x.Days + y.Days, Nanos: x.Nanos + y.Nanos}.Append(nil)}
	}
	decimals := max(len(a.Bytes), len(b.Bytes))
	return column.Value{Type: column.Numeric, Bytes: []byte(new(big.Rat).Add(exactly(a), exactly(b)).FloatString(decimals))}
}

func exactly(number column.Value) *big.Rat {
	exact := new(big.Rat)
	exact.SetString(string(number.Text(nil)))
	return exact
}

func roughly(number column.Value) float64 {
	if number.Type != column.Numeric {
		return number.Float()
	}
	f, _ := exactly(number).Float64()
	return f
}

func agree(left, right *group, scale float64) bool {
	layout := left.rows.layout
	for i, folded := range layout.Values {
		a, b := left.value(len(layout.Keys)+i, folded.Fold), right.value(len(layout.Keys)+i, folded.Fold)
		same := a.Type == b.Type && a.IsNull() == b.IsNull() && (a.IsNull() || column.Compare(a, b) == 0)
		switch {
		case same || a.IsNull() || b.IsNull() || !a.Type.IsNumber() || !b.Type.IsNumber():
		case (a.Type == column.Float || b.Type == column.Float) && (folded.Fold == schema.Sum || folded.Fold == schema.SketchMerge):
			x, y := roughly(a), roughly(b)
			same = math.Abs(x-y) <= rounding*(min(math.Abs(x), math.Abs(y))+scale/1000)
		case a.Type != b.Type:
			same = exactly(a).Cmp(exactly(b)) == 0
		}
		if !same {
			return false
		}
	}
	return true
}
