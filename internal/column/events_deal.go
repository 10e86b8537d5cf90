package column

import "slices"

// Deal parts the events, and uses them up: the largest part takes over their memory.
// Each row goes to the part that to numbers. A part without rows is nil.
func (e *Events) Deal(to []uint32, parts int) []*Events {
	dealt, counts, numbers := make([]*Events, parts), make([]uint32, parts), make([]uint32, len(to))
	for row, part := range to {
		numbers[row] = counts[part]
		counts[part]++
	}
	largest := uint32(slices.Index(counts, slices.Max(counts)))
	if int(counts[largest]) == len(to) {
		dealt[largest] = e
		return dealt
	}
	var used []uint32 // the parts that have rows, the largest last
	rows, picks := make([][]uint32, parts), make([][]uint32, parts)
	for part, n := range counts {
		if n > 0 {
			dealt[part], rows[part] = &Events{Times: make([]int64, n), Columns: make([]Sparse, 0, len(e.Columns)+2)}, make([]uint32, n)
		}
		if n > 0 && uint32(part) != largest {
			used = append(used, uint32(part))
		}
	}
	used = append(used, largest)
	for row, part := range to {
		rows[part][numbers[row]], dealt[part].Times[numbers[row]] = uint32(row), e.Times[row]
	}
	every := Sequence(make([]uint32, counts[largest]), 0)
	for _, c := range e.Columns {
		full := len(c.Rows) == len(to)
		for place := 0; !full && place < len(c.Rows); place++ {
			part := to[c.Rows[place]]
			picks[part] = append(picks[part], uint32(place))
		}
		for _, part := range used {
			out, own := Sparse{Name: c.Name, Rows: every[:counts[part]:counts[part]], Values: c.Values}, rows[part]
			if !full {
				if own, picks[part] = picks[part], picks[part][:0]; len(own) == 0 {
					continue
				} else if out.Rows = c.Rows[:len(own)]; part != largest {
					out.Rows = make([]uint32, len(own))
				}
				for i, place := range own {
					out.Rows[i] = numbers[c.Rows[place]]
				}
			}
			if part == largest {
				c.Values.compact(own)
			} else {
				out.Values = c.Values.taken(own)
			}
			dealt[part].Columns = append(dealt[part].Columns, out)
		}
	}
	for i, row := range e.Loose.Rows {
		dealt[to[row]].Loose.Add(numbers[row], e.Loose.Name(i), e.Loose.Value(i))
	}
	return dealt
}

// compact keeps some rows of a flat vector without NULLs, in its own memory.
func (v *Vector) compact(rows []uint32) {
	if len(rows) == v.N {
		return
	} else if v.Type.IsWord() {
		Gather(v.Words, v.Words, rows)
		v.Truncate(len(rows))
		return
	}
	offsets, size := v.Offsets, 0
	for i := 0; i < len(rows); {
		// An offset is overwritten only after it has been read, or by itself.
		from := offsets[rows[i]]
		end, shift := from, from-size
		for next := rows[i]; i < len(rows) && rows[i] == next; i, next = i+1, next+1 {
			end = offsets[next+1]
			offsets[i+1] = end - shift
		}
		size += copy(v.Data[size:], v.Data[from:end])
	}
	v.Truncate(len(rows))
}

// splice puts texts in place of some of a flat vector's, in its own memory.
func (v *Vector) splice(places []uint32, texts *Vector) {
	offsets, start := v.Offsets, v.Offsets[places[0]]
	growth, most := 0, 0
	for i, place := range places {
		growth += len(texts.Bytes(i)) - (offsets[place+1] - offsets[place])
		most = max(most, growth)
	}
	// The old bytes first move out of the way, so that the new never overtake them.
	data := append(v.Data, make([]byte, most)...)
	copy(data[start+most:], data[start:])
	size := start
	for i, place := range places {
		last := v.N
		if i+1 < len(places) {
			last = int(places[i+1])
		}
		size += copy(data[size:], texts.Bytes(i))
		from, to := offsets[place+1], offsets[last]
		for j := int(place) + 1; j <= last; j++ {
			offsets[j] += size - from
		}
		size += copy(data[size:], data[from+most:to+most])
	}
	v.Data = data[:size]
}

// Replace gives some places of a column other texts or JSON, or no values if those are nil.
// It changes the column's memory, may leave it empty, and may add another.
func (e *Events) Replace(index int, places []uint32, values *Vector) {
	c := e.Columns[index]
	if len(places) == 0 {
		return
	} else if values != nil && values.Type == c.Values.Type {
		c.Values.splice(places, values)
		return
	}
	moved, others := make([]uint32, len(places)), Without(Sequence(make([]uint32, len(c.Rows)), 0), places)
	Gather(moved, c.Rows, places)
	e.Columns[index].Values = c.Values.taken(others)
	Gather(others, c.Rows, others)
	if e.Columns[index].Rows = others; values != nil {
		e.Add(Sparse{Name: c.Name, Rows: moved, Values: values})
	}
}

// Add takes over a column, for rows that have no value under its name.
func (e *Events) Add(c Sparse) {
	index := slices.IndexFunc(e.Columns, func(other Sparse) bool { return other.Name == c.Name && other.Values.Type == c.Values.Type })
	if index < 0 {
		e.Columns = append(e.Columns, c)
		return
	}
	had, both := e.Columns[index], Sparse{Name: c.Name, Values: New(c.Values.Type)}
	for i, j := 0, 0; i < len(had.Rows) || j < len(c.Rows); {
		from, at := &had, &i
		if i == len(had.Rows) || j < len(c.Rows) && c.Rows[j] < had.Rows[i] {
			from, at = &c, &j
		}
		both.Rows = append(both.Rows, from.Rows[*at])
		both.Values.Append(from.Values.Value(*at))
		*at++
	}
	e.Columns[index] = both
}

// Without takes some of a list's rows out of it.
func Without(rows, some []uint32) []uint32 {
	if len(some) == 0 {
		return rows
	}
	kept, _ := slices.BinarySearch(rows, some[0])
	i := kept
	for j := 0; j < len(some); i++ {
		row := rows[i]
		gone := int(Bit(row == some[j]))
		rows[kept] = row
		kept, j = kept+1-gone, j+gone
	}
	return rows[:kept+copy(rows[kept:], rows[i:])]
}
