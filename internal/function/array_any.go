package function

import "github.com/varve-db/varve/internal/column"

// AnyElement returns x op ANY(array) for a test f, which has its kernel. With sought false, it asks whether some element fails the test.
func AnyElement(f *Scalar, sought bool) *Scalar {
	const enough = 1 << 18 // bytes of pairs to test at once
	name := f.Name + " ANY"
	if !sought {
		name = "NOT " + name
	}
	return takingNulls(define(name, boolean, func(c Context, args []*column.Vector, out *column.Vector) error {
		clear(out.SetWords(args[0].N))
		var rows []uint32
		elements, size := c.New(args[1].Type.Element()), 0
		test := func() error {
			defer c.Rewind(c.Mark())
			results, err := f.Call(c, []*column.Vector{c.Take(args[0], rows), elements})
			for i := 0; err == nil && i < len(rows); i++ {
				if row := rows[i]; !results.IsNull(i) && results.Word(i) == column.Bit(sought) {
					if out.Words[row] = 1; len(out.Nulls) > 0 {
						out.Nulls[row] = false
					}
				} else if results.IsNull(i) && out.Words[row] == 0 {
					out.SetNull(int(row))
				}
			}
			if err == nil {
				err = c.pace(size + len(elements.Data))
			}
			rows, size = rows[:0], 0
			elements.Reset(elements.Type)
			return err
		}
		for row := range out.N {
			array, subject := args[1].Value(row), 32+len(args[0].Value(row).Bytes)
			if array.IsNull() {
				out.SetNull(row)
			}
			for i := range array.Len() {
				elements.Append(array.At(i))
				if rows, size = append(rows, uint32(row)), size+subject; size+len(elements.Data) < enough {
					continue
				} else if err := test(); err != nil {
					return err
				}
			}
		}
		if len(rows) == 0 {
			return nil
		}
		return test()
	})).from("any", f, column.BoolValue(sought))
}
