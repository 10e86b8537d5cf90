package function

import (
	"encoding/binary"
	"slices"

	"github.com/varve-db/varve/internal/column"
)

var collectManual = Topic{"Aggregates that collect", "Without `ORDER BY` inside the brackets, the order of the values is not defined.", []Entry{
	{"array_agg(x)", "An array of the values, with the NULLs.", "array_agg(n ORDER BY n DESC) FROM generate_series(1, 3) n", "{3,2,1}"},
	{"string_agg(text, separator)", "The texts, joined.", "string_agg(DISTINCT s, '+') FROM unnest(ARRAY['b', 'a', 'b']) s", "a+b"},
	{"jsonb_agg(x), json_agg(x)", "A JSON array of the values.", "jsonb_agg(n ORDER BY n) FROM generate_series(1, 3) n", "[1,2,3]"},
	{"jsonb_object_agg(key, x), json_object_agg(key, x)", "A JSON object. The last value for a key wins.", "jsonb_object_agg(n, n > 1 ORDER BY n) FROM generate_series(1, 2) n", `{"1":false,"2":true}`},
}}

func collectors() (list []*Aggregate) {
	add := func(name string, result column.Type, finish finisher, args ...column.Type) {
		list = append(list, &Aggregate{Name: name, Args: args, Result: result, Packed: true, KeepsOrder: true,
			New: func(call Call) Accumulator { return &collector{result: result, order: call.Order, finish: finish} }})
	}
	for _, t := range elementTypes {
		add(ArrayAggName, t.Array(), finishArray, t)
	}
	add("string_agg", text, finishText, text, text)
	for _, prefix := range jsonPrefixes {
		add(prefix+"agg", jsonb, finishJSONArray, AsJSON)
		add(prefix+"object_agg", jsonb, finishJSONObject, text, AsJSON)
	}
	return list
}

// ArrayAggName is the name of the aggregate behind ARRAY(subquery).
const ArrayAggName = "array_agg"

// Row returns the function that packs values of any types into one, as they are.
func Row() *Scalar {
	row := MakeArray(column.Mixed)
	row.Name = RowName
	return row.from("row", nil)
}

// RowName is the name of what Row returns.
const RowName = "row"

// A finisher adds to out what some packed rows, which it may overwrite, come to.
type finisher func(rows []column.Value, out *column.Vector) error

// A collector keeps every row of a group, each after its length, until the end.
type collector struct {
	states[[]byte]
	result column.Type
	order  []SortOrder
	finish finisher
}

func (a *collector) reserve(group uint32, size int) error {
	kept := &a.of[group]
	if len(*kept)+size > maxValueSize {
		return badArgument("an aggregate may collect at most 1 GiB for a group")
	}
	a.extra -= cap(*kept)
	*kept = column.Reserve(*kept, size)
	a.extra += cap(*kept)
	return nil
}

func (a *collector) Add(_ Context, groups Groups, values *column.Vector) error {
	for i := range values.N {
		g, row := groups.Of(i), values.Bytes(i)
		if err := a.reserve(g, binary.MaxVarintLen32+len(row)); err != nil {
			return err
		}
		a.of[g] = append(binary.AppendUvarint(a.of[g], uint64(len(row))), row...)
	}
	return nil
}

func (a *collector) Merge(other Accumulator, groups []uint32) error {
	for i, rows := range other.(*collector).of {
		if err := a.reserve(groups[i], len(rows)); err != nil {
			return err
		}
		a.of[groups[i]] = append(a.of[groups[i]], rows...)
	}
	return nil
}

func (a *collector) Result(c Context) (*column.Vector, error) {
	out := column.New(a.result)
	var rows []column.Value
	for _, kept := range a.of {
		for rows = rows[:0]; len(kept) > 0; {
			size, n := binary.Uvarint(kept)
			rows, kept = append(rows, column.Value{Type: column.Mixed.Array(), Bytes: kept[n:][:size]}), kept[n+int(size):]
			if err := c.Fits(valueSize * len(rows)); err != nil {
				return nil, err
			}
		}
		if len(a.order) > 0 {
			slices.SortStableFunc(rows, a.compare)
		}
		if len(rows) == 0 {
			out.AppendNull()
		} else if err := a.finish(rows, out); err != nil {
			return nil, err
		}
	}
	return out, nil
}

func (a *collector) compare(left, right column.Value) int {
	for _, key := range a.order {
		x, y, flipped := left.At(key.Place), right.At(key.Place), key.Descending
		if x.IsNull() || y.IsNull() {
			flipped = key.NullsFirst
		}
		if c := column.CompareNullsLast(x, y); c != 0 {
			return c * int(1-2*column.Bit(flipped))
		}
	}
	return 0
}

func finishArray(rows []column.Value, out *column.Vector) error {
	for i, row := range rows {
		rows[i] = row.At(0)
	}
	out.Data = column.AppendArray(out.Data, rows)
	out.EndBytes()
	return nil
}

func finishText(rows []column.Value, out *column.Vector) error {
	rows = slices.DeleteFunc(rows, func(row column.Value) bool { return row.At(0).IsNull() })
	for i, row := range rows {
		if i > 0 {
			out.Data = append(out.Data, row.At(1).Bytes...)
		}
		out.Data = append(out.Data, row.At(0).Bytes...)
	}
	if out.EndBytes(); len(rows) == 0 {
		out.SetNull(out.N - 1)
	}
	return nil
}

func finishJSONArray(rows []column.Value, out *column.Vector) error {
	out.Data = append(out.Data, '[')
	for _, row := range rows {
		out.Data = append(row.At(0).AppendJSON(out.Data), ',')
	}
	out.Data = closeJSON(out.Data, ']')
	out.EndBytes()
	return nil
}

func finishJSONObject(rows []column.Value, out *column.Vector) error {
	var o object
	for _, row := range rows {
		if row.At(0).IsNull() {
			return nullKey()
		}
		o.set(row.At(0).Bytes, row.At(1).AppendJSON(nil))
	}
	out.Data = o.append(out.Data)
	out.EndBytes()
	return nil
}
