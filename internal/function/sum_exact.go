package function

import "github.com/varve-db/varve/internal/column"

// An exactTotal is the sum of its two parts.
type exactTotal struct {
	quick fixed
	rest  *decimal // what would not fit; never changed in place
	seen  bool
}

type decimalSum struct{ states[exactTotal] }

func (a *decimalSum) addQuick(t *exactTotal, f fixed) error {
	sum, ok := addFixed(t.quick, f)
	if t.seen = true; !ok {
		return a.addRest(t, f.decimal())
	}
	t.quick = sum
	return nil
}

func (a *decimalSum) addRest(t *exactTotal, d *decimal) (err error) {
	if t.seen = true; t.rest == nil {
		t.rest, a.extra = d, a.extra+128
	} else {
		t.rest, err = addDecimals(t.rest, d)
	}
	return err
}

func (a *decimalSum) Add(_ Context, groups Groups, values *column.Vector) (err error) {
	for i := 0; i < values.N && err == nil; i++ {
		if f, ok := fixedOf(values.Bytes(i)); ok {
			err = a.addQuick(&a.of[groups.Of(i)], f)
		} else {
			err = a.addRest(&a.of[groups.Of(i)], decimalOf(values.Value(i)))
		}
	}
	return err
}

func (a *decimalSum) Merge(other Accumulator, groups []uint32) (err error) {
	for i, t := range other.(*decimalSum).of {
		if t.seen && err == nil {
			err = a.addQuick(&a.of[groups[i]], t.quick)
		}
		if t.rest != nil && err == nil {
			err = a.addRest(&a.of[groups[i]], t.rest)
		}
	}
	return err
}

func (a *decimalSum) Result(Context) (*column.Vector, error) {
	out := column.New(numeric)
	for _, t := range a.of {
		switch {
		case !t.seen:
			out.AppendNull()
		case t.rest == nil:
			out.Data = t.quick.append(out.Data)
			out.EndBytes()
		default:
			sum, err := addDecimals(t.rest, t.quick.decimal())
			if err != nil || !inRange(sum) {
				return nil, outOfRange(numeric)
			}
			out.Append(decimalValue(sum))
		}
	}
	return out, nil
}

type spanTotal struct {
	months, days int64
	nanos        wide
}

// spanSum has room for more nanoseconds than an interval does, so that a mean of many can be taken.
type spanSum struct {
	states[spanTotal]
	mean bool
}

func (a *spanSum) Add(_ Context, groups Groups, values *column.Vector) error {
	for i := range values.N {
		t, s := &a.of[groups.Of(i)], column.SpanOf(values.Bytes(i))
		t.months, t.days = t.months+int64(s.Months), t.days+int64(s.Days)
		t.nanos.add(uint64(s.Nanos), s.Nanos>>63, 1)
	}
	return nil
}

func (a *spanSum) Merge(other Accumulator, groups []uint32) error {
	for i, from := range other.(*spanSum).of {
		t := &a.of[groups[i]]
		t.months, t.days = t.months+from.months, t.days+from.days
		t.nanos.add(from.nanos.low, from.nanos.high, from.nanos.count)
	}
	return nil
}

func (a *spanSum) Result(Context) (*column.Vector, error) {
	out := column.New(interval)
	for _, t := range a.of {
		sum, ok := spanOf(float64(t.months), float64(t.days), 0)
		switch n := float64(t.nanos.count); {
		case n == 0:
			out.AppendNull()
			continue
		case a.mean:
			sum, ok = carried(float64(t.months)/n, float64(t.days)/n, t.nanos.float()/n)
		default:
			sum.Nanos, ok = int64(t.nanos.low), ok && t.nanos.fits()
		}
		if !ok {
			return nil, outOfRange(interval)
		}
		out.Append(spanValue(sum))
	}
	return out, nil
}
