package fragment

import (
	"context"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/simd"
)

// gather reads a whole column from all inputs. It is valid until the next call, and its rows need not
// ascend. Text that comes mostly as codes stays coded, so that each row's text is not copied and hashed again.
func (w *Writer) gather(ctx context.Context, key columnKey) (*column.Sparse, error) {
	parts := w.parts[key]
	if only, ok := parts[0].source.(*columnSource); ok && len(parts) == 1 && parts[0].first == 0 && key.name != column.TimeName {
		return &only.columns[parts[0].index], ctx.Err()
	}
	c := &w.gathered
	if c.Values == nil {
		c.Values = new(column.Vector)
	}
	count, coded, size := 0, 0, 0
	for _, p := range parts {
		count, coded, size = count+p.count, coded+p.count*int(column.Bit(p.coded)), size+p.rawSize-8*p.count
	}
	c.Name, c.Rows = key.name, column.Reserve(c.Rows[:0], count)
	add := c.Values.Reset(key.kind).AppendVector
	if coded > count/2 {
		union := &union{entries: column.NewInterner(key.kind), out: c.Values}
		c.Values.SetCodes(union.entries.Values, count)
		c.Values.N, add = 0, union.add
	} else {
		c.Values.Reserve(count, max(size, 0))
	}
	for _, p := range parts {
		err := p.scan(ctx, p.index, func(first int, places []uint32, values *column.Vector) {
			c.Rows = appendRows(c.Rows, p.first+first, places, values.N)
			add(values)
		})
		if err != nil {
			return nil, err
		}
	}
	return c, ctx.Err()
}

// appendRows appends the rows of a part that a source's scan gave. There must be room for them.
func appendRows(rows []uint32, first int, places []uint32, n int) []uint32 {
	added := rows[len(rows) : len(rows)+n]
	if places == nil {
		column.Sequence(added, first)
	}
	for i, place := range places {
		added[i] = uint32(first) + place
	}
	return rows[:len(rows)+n]
}

// A union fills a coded vector from vectors that have dictionaries of their own, or none.
type union struct {
	entries     *column.Interner
	out         *column.Vector
	dictionary  *column.Vector
	translation []uint32
}

func (u *union) add(v *column.Vector) {
	codes := u.out.Codes[u.out.N:][:v.N]
	switch u.out.N += v.N; {
	case v.IsConstant():
		column.Fill(codes, u.entries.Intern(v.Bytes(0)))
	case v.Dict == nil:
		for i := range codes {
			codes[i] = u.entries.Intern(v.Bytes(i))
		}
	default:
		if v.Dict != u.dictionary || !v.Dict.Lasting {
			u.dictionary, u.translation = v.Dict, u.translation[:0]
			for i := range v.Dict.N {
				u.translation = append(u.translation, u.entries.Intern(v.Dict.Bytes(i)))
			}
		}
		simd.Lookup(codes, u.translation, v.Codes, 0)
	}
}
