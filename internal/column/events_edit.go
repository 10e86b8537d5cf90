package column

import "slices"

// The edits replace columns and never change them, so a copy of an Events can be edited apart from it. Lists of rows ascend.

// Take returns some of the rows.
func (e *Events) Take(rows []uint32) *Events {
	taken := &Events{Times: e.Times, Columns: slices.Clone(e.Columns), Loose: e.Loose}
	taken.Keep(rows)
	return taken
}

// Keep drops all but some rows, a column at a time.
func (e *Events) Keep(rows []uint32) {
	if len(rows) == len(e.Times) {
		return
	}
	numbers, times := make([]uint32, len(e.Times)), make([]int64, len(rows)) // the new number of each row, from 1
	for i, row := range rows {
		numbers[row], times[i] = uint32(i+1), e.Times[row]
	}
	e.Times = times
	e.filter(func(string) bool { return true }, numbers)
}

// Clear takes from some rows the fields whose names match. It reports whether they had any.
func (e *Events) Clear(matches func(name string) bool, rows []uint32) (had bool) {
	numbers := Sequence(make([]uint32, len(e.Times)), 1)
	for _, row := range rows {
		numbers[row] = 0
	}
	e.Columns = slices.Clone(e.Columns)
	return e.filter(matches, numbers)
}

// filter renumbers the rows of some fields, from 1, and drops the values of those that get 0.
func (e *Events) filter(matches func(name string) bool, numbers []uint32) (dropped bool) {
	var places []uint32
	for i, c := range e.Columns {
		if !matches(c.Name) {
			continue
		}
		rows := make([]uint32, 0, min(len(c.Rows), len(e.Times)))
		places = places[:0]
		for place, row := range c.Rows {
			if number := numbers[row]; number > 0 {
				rows, places = append(rows, number-1), append(places, uint32(place))
			}
		}
		if e.Columns[i].Rows = rows; len(rows) < len(c.Rows) {
			e.Columns[i].Values, dropped = c.Values.taken(places), true
		}
	}
	e.Columns = slices.DeleteFunc(e.Columns, func(c Sparse) bool { return len(c.Rows) == 0 })
	var loose Loose
	for i, row := range e.Loose.Rows {
		if name := e.Loose.Name(i); !matches(View(name)) {
			loose.Add(row, name, e.Loose.Value(i))
		} else if numbers[row] > 0 {
			loose.Add(numbers[row]-1, name, e.Loose.Value(i))
		}
	}
	dropped, e.Loose = dropped || len(loose.Rows) < len(e.Loose.Rows), loose
	return dropped
}

// taken returns some rows of a flat vector without NULLs.
func (v *Vector) taken(rows []uint32) *Vector {
	out := &Vector{Type: v.Type, N: len(rows)}
	if v.Type.IsWord() {
		out.Words = make([]int64, len(rows))
		Gather(out.Words, v.Words, rows)
		return out
	}
	offsets, size := make([]int, len(rows)+1), 0
	for i, row := range rows {
		size += v.Offsets[row+1] - v.Offsets[row]
		offsets[i+1] = size
	}
	data := make([]byte, 0, size)
	for _, row := range rows {
		data = AppendShort(data, v.Data[v.Offsets[row]:v.Offsets[row+1]])
	}
	out.Offsets, out.Data = offsets, data
	return out
}

// Values returns each row's value for a name. Their bytes are the events' own.
func (e *Events) Values(name string) []Value {
	values := make([]Value, len(e.Times))
	for _, c := range e.Columns {
		for i := 0; c.Name == name && i < len(c.Rows); i++ {
			values[c.Rows[i]] = c.Values.Value(i)
		}
	}
	for i, row := range e.Loose.Rows {
		if string(e.Loose.Name(i)) == name {
			values[row] = e.Loose.Value(i)
		}
	}
	return values
}

// Set gives each row its value for a name, or none for NULL, in place of what it had.
func (e *Events) Set(name string, values []Value) {
	e.Clear(func(other string) bool { return other == name }, Sequence(make([]uint32, len(e.Times)), 0))
	var byType [HLL + 1]Sparse
	for row, value := range values {
		if c := &byType[value.Type]; !value.IsNull() {
			if c.Values == nil {
				c.Name, c.Values = name, New(value.Type)
			}
			c.Rows = append(c.Rows, uint32(row))
			c.Values.Append(value)
		}
	}
	for _, c := range byType {
		if c.Values != nil {
			e.Columns = append(e.Columns, c)
		}
	}
}
