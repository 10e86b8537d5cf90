package column

// An Arena hands out the vectors needed for one batch, and reuses their memory for the next.
// What it returns is valid until Reset. It belongs to one goroutine.
type Arena struct {
	vectors, views []*Vector
	used, viewed   int
	// Size adds up again only the vectors that may have changed: the first reached. sizes has what it last saw.
	reached, size int
	sizes         []int
}

// Reset takes back everything that was handed out.
func (a *Arena) Reset() { a.Rewind(Mark{}) }

// A Mark is how much of an arena is in use.
type Mark struct{ used, viewed int }

// Mark returns the point to Rewind to.
func (a *Arena) Mark() Mark { return Mark{a.used, a.viewed} }

// Rewind takes back what was handed out since a Mark.
func (a *Arena) Rewind(m Mark) {
	a.used, a.viewed, a.reached = m.used, m.viewed, max(a.reached, a.used)
}

// Release resets the arena, drops its references to other vectors, and returns its Size.
func (a *Arena) Release() int {
	a.Reset()
	for _, v := range a.vectors {
		v.Dict = nil
	}
	for _, v := range a.views {
		*v = Vector{}
	}
	return a.Size()
}

// Size returns the bytes of memory that the arena holds.
func (a *Arena) Size() int {
	a.sizes = Extend(a.sizes, len(a.vectors))
	for i, v := range a.vectors[:max(a.reached, a.used)] {
		size := v.Size()
		a.size, a.sizes[i] = a.size+size-a.sizes[i], size
	}
	a.reached = 0
	return a.size
}

func next(list *[]*Vector, used *int) *Vector {
	if *used == len(*list) {
		*list = append(*list, new(Vector))
	}
	*used++
	return (*list)[*used-1]
}

// New returns an empty flat vector.
func (a *Arena) New(t Type) *Vector { return next(&a.vectors, &a.used).Reset(t) }

// Rows returns room for n row numbers.
func (a *Arena) Rows(n int) []uint32 { return a.New(Int).SetCodes(nil, n) }

// Coded returns a vector of the given codes into dict. It copies neither.
func (a *Arena) Coded(dict *Vector, codes []uint32) *Vector {
	v := next(&a.views, &a.viewed)
	*v = Vector{Type: dict.Type, N: len(codes), Dict: dict, Codes: codes}
	return v
}

// Repeat returns a constant vector: n times the first value of the flat vector one.
func (a *Arena) Repeat(one *Vector, n int) *Vector {
	v := a.Coded(one, nil)
	v.N = n
	return v
}

// Constant returns a vector of type t that holds value n times.
func (a *Arena) Constant(t Type, value Value, n int) *Vector {
	if value.IsNull() {
		return a.Repeat(nulls[t], n)
	}
	one := a.New(t)
	one.Append(value)
	return a.Repeat(one, n)
}

// nulls holds one NULL of each type.
var nulls = func() (all [int(arrays) + len(typeNames)]*Vector) {
	for t := range all {
		all[t] = Of(Type(t), Value{})
	}
	return all
}()

// Flat returns v in the flat shape.
func (a *Arena) Flat(v *Vector) *Vector {
	if v.Dict == nil {
		return v
	}
	flat := a.New(v.Type)
	if v.IsConstant() || !v.Type.IsWord() || v.MayHaveNulls() {
		flat.AppendVector(v)
	} else {
		Gather(flat.SetWords(v.N), v.Dict.Words, v.Codes)
	}
	return flat
}

// Take returns the given rows of v, in v's shape.
func (a *Arena) Take(v *Vector, rows []uint32) *Vector {
	if v.IsConstant() {
		return a.Repeat(v.Dict, len(rows))
	}
	out := a.New(v.Type)
	if v.Dict != nil {
		Gather(out.SetCodes(v.Dict, len(rows)), v.Codes, rows)
	} else {
		out.AppendRows(v, rows)
	}
	return out
}

// Present returns the rows, of n, in which none of the vectors is NULL.
func (a *Arena) Present(n int, vectors ...*Vector) []uint32 {
	rows := Sequence(a.Rows(n), 0)
	for _, v := range vectors {
		kept := 0
		switch {
		case !v.MayHaveNulls() || v.IsConstant() && !v.IsNull(0):
			continue
		case v.Dict == nil:
			for _, row := range rows {
				rows[kept] = row
				kept += int(Bit(!v.Nulls[row]))
			}
		case !v.IsConstant():
			for _, row := range rows {
				rows[kept] = row
				kept += int(Bit(!v.Dict.Nulls[v.Codes[row]]))
			}
		}
		rows = rows[:kept]
	}
	return rows
}

// Spread is the reverse of Take: it returns n rows, of which the given ones hold the values of
// the flat vector v, and the rest are NULL. It adds to v.
func (a *Arena) Spread(v *Vector, rows []uint32, n int) *Vector {
	codes := a.Rows(n)
	Fill(codes, uint32(v.N))
	v.AppendNull()
	for i, row := range rows {
		codes[row] = uint32(i)
	}
	return a.Coded(v, codes)
}
