package column

// A Batch is N rows, as one vector a column.
type Batch struct {
	N       int
	Vectors []*Vector
}

// A Heading is the name and type of a result's column.
type Heading struct {
	Name string
	Type Type
}

// Append adds copies of the rows of src. The first call gives an empty batch its columns.
func (b *Batch) Append(src *Batch) {
	for i, v := range src.Vectors {
		if i == len(b.Vectors) {
			b.Vectors = append(b.Vectors, New(v.Type))
		}
		b.Vectors[i].AppendVector(v)
	}
	b.N += src.N
}

// Take returns the given rows, in the arena's memory.
func (b *Batch) Take(arena *Arena, rows []uint32) *Batch {
	out := &Batch{N: len(rows), Vectors: make([]*Vector, len(b.Vectors))}
	for i, v := range b.Vectors {
		out.Vectors[i] = arena.Take(v, rows)
	}
	return out
}

// Size returns the bytes of memory that the batch holds.
func (b *Batch) Size() int {
	size := 0
	for _, v := range b.Vectors {
		size += v.Size()
	}
	return size
}
