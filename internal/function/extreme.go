package function

import "github.com/varve-db/varve/internal/column"

// Names of the aggregates that a footer can answer.
const (
	MinName = "min"
	MaxName = "max"
)

func extremes() []*Aggregate {
	least, greatest := extreme(-1), extreme(1)
	return []*Aggregate{
		aggregate(MinName, Any, least, Any), aggregate(MaxName, Any, greatest, Any), aggregate("any_value", Any, least, Any),
		aggregate("bool_and", boolean, least, boolean), aggregate("every", boolean, least, boolean), aggregate("bool_or", boolean, greatest, boolean),
	}
}

func extreme(sign int) func(Call) Accumulator {
	return func(call Call) Accumulator {
		if call.Type.IsWord() {
			return &wordExtreme{t: call.Type, flip: int64(sign >> 1)}
		}
		return &valueExtreme{t: call.Type, sign: sign}
	}
}

type best struct {
	key  int64
	seen bool
}

func (b *best) offer(key int64) {
	if key > b.key || !b.seen {
		*b = best{key, true}
	}
}

// wordExtreme keeps the greatest key. Flipping all bits turns the order round, for the least.
type wordExtreme struct {
	states[best]
	t    column.Type
	flip int64
}

func (a *wordExtreme) Add(c Context, groups Groups, values *column.Vector) error {
	keys := c.words(values)
	if a.t == double {
		words := keys
		keys = c.New(bigint).SetWords(len(words))
		for i, word := range words {
			keys[i] = column.FloatKey(word)
		}
	}
	if groups.IDs == nil {
		most := keys[0] ^ a.flip
		for _, key := range keys {
			most = max(most, key^a.flip)
		}
		a.of[groups.One].offer(most)
	}
	for i, g := range groups.IDs {
		a.of[g].offer(keys[i] ^ a.flip)
	}
	return nil
}

func (a *wordExtreme) Merge(other Accumulator, groups []uint32) error {
	for i, b := range other.(*wordExtreme).of {
		if b.seen {
			a.of[groups[i]].offer(b.key)
		}
	}
	return nil
}

func (a *wordExtreme) Result(Context) (*column.Vector, error) {
	return a.results(a.t, func(b *best) column.Value {
		switch {
		case !b.seen:
			return column.Value{}
		case a.t == double:
			return column.Value{Type: a.t, Word: column.FloatFromKey(b.key ^ a.flip)}
		}
		return column.Value{Type: a.t, Word: b.key ^ a.flip}
	})
}

type valueExtreme struct {
	states[column.Value]
	t    column.Type
	sign int
}

func (a *valueExtreme) offer(group uint32, v column.Value) {
	if kept := &a.of[group]; !v.IsNull() && (kept.IsNull() || column.Compare(v, *kept) == a.sign) {
		a.extra -= cap(kept.Bytes)
		v.Bytes = append(kept.Bytes[:0], v.Bytes...)
		*kept, a.extra = v, a.extra+cap(v.Bytes)
	}
}

func (a *valueExtreme) Add(_ Context, groups Groups, values *column.Vector) error {
	for i := range values.N {
		a.offer(groups.Of(i), values.Value(i))
	}
	return nil
}

func (a *valueExtreme) Merge(other Accumulator, groups []uint32) error {
	for i, v := range other.(*valueExtreme).of {
		a.offer(groups[i], v)
	}
	return nil
}

func (a *valueExtreme) Result(Context) (*column.Vector, error) {
	return a.results(a.t, func(v *column.Value) column.Value { return *v })
}

func bitwises() (list []*Aggregate) {
	for name, combine := range map[string]func(a, b int64) int64{
		"bit_and": func(a, b int64) int64 { return a & b }, "bit_or": func(a, b int64) int64 { return a | b }, "bit_xor": func(a, b int64) int64 { return a ^ b },
	} {
		list = append(list, aggregate(name, bigint, func(Call) Accumulator { return &bitwise{combine: combine} }, bigint))
	}
	return list
}

type bitwise struct {
	states[best]
	combine func(a, b int64) int64
}

func (a *bitwise) add(group uint32, word int64) {
	if kept := a.of[group]; kept.seen {
		word = a.combine(kept.key, word)
	}
	a.of[group] = best{word, true}
}

func (a *bitwise) Add(c Context, groups Groups, values *column.Vector) error {
	for i, word := range c.words(values) {
		a.add(groups.Of(i), word)
	}
	return nil
}

func (a *bitwise) Merge(other Accumulator, groups []uint32) error {
	for i, b := range other.(*bitwise).of {
		if b.seen {
			a.add(groups[i], b.key)
		}
	}
	return nil
}

func (a *bitwise) Result(Context) (*column.Vector, error) {
	return a.results(bigint, func(b *best) column.Value {
		if !b.seen {
			return column.Value{}
		}
		return column.IntValue(b.key)
	})
}
