package column

// Gather sets dst[i] to src[rows[i]].
func Gather[T any](dst, src []T, rows []uint32) {
	dst = dst[:len(rows)]
	for i, row := range rows {
		dst[i] = src[row]
	}
}

// Fill sets every element of dst to value.
func Fill[T any](dst []T, value T) {
	n := min(len(dst), 64)
	head := dst[:n]
	for ; len(head) >= 4; head = head[4:] {
		head[0], head[1], head[2], head[3] = value, value, value, value
	}
	for i := range head {
		head[i] = value
	}
	for ; n < len(dst); n *= 2 {
		copy(dst[n:], dst[:n])
	}
}

// AppendShort is append for bytes that are usually few. It may change what dst has beyond its new length.
func AppendShort(dst, src []byte) []byte {
	const wide = 16
	if n := len(dst); len(src) <= wide && cap(src) >= wide && cap(dst)-n >= wide {
		*(*[wide]byte)(dst[n : n+wide]) = [wide]byte(src[:wide])
		return dst[:n+len(src)]
	}
	return append(dst, src...)
}

// ToFloats sets dst to the bits of the floats that are nearest to some integers.
func ToFloats(dst, ints []int64) {
	floats := Floats(dst)[:len(ints)]
	for i, n := range ints {
		floats[i] = float64(n)
	}
}

// Sequence fills dst with from, from+1, ... and returns it.
func Sequence(dst []uint32, from int) []uint32 {
	i := 0
	if from == 0 {
		i = copy(dst, counting[:])
	}
	for ; i < len(dst); i++ {
		dst[i] = uint32(from + i)
	}
	return dst
}

var counting = func() (numbers [8192]uint32) {
	for i := range numbers {
		numbers[i] = uint32(i)
	}
	return numbers
}()

// AppendVector adds every row of src, which has v's type.
func (v *Vector) AppendVector(src *Vector) {
	switch {
	case src.IsConstant():
		v.appendRepeated(src.Dict, src.N)
	case src.Dict != nil:
		v.AppendRows(src.Dict, src.Codes)
	default:
		v.AppendRange(src, 0, src.N)
	}
}

// AppendRange adds some consecutive rows of the flat vector src, which has v's type.
func (v *Vector) AppendRange(src *Vector, from, to int) {
	start := v.N
	v.N += to - from
	if v.Type.IsWord() {
		v.Words = append(v.Words, src.Words[from:to]...)
	} else {
		shift := len(v.Data) - src.Offsets[from]
		v.Data = append(v.Data, src.Data[src.Offsets[from]:src.Offsets[to]]...)
		v.Offsets = append(v.Offsets, src.Offsets[from+1:to+1]...)
		added := v.Offsets[start+1:]
		for i := range added {
			added[i] += shift
		}
	}
	if len(v.Nulls)+len(src.Nulls) > 0 {
		v.Nulls = Extend(v.Nulls, v.N)
		copy(v.Nulls[start:], src.Nulls[min(from, len(src.Nulls)):])
	}
}

func (v *Vector) appendRepeated(one *Vector, n int) {
	start := v.N
	v.N += n
	if v.Type.IsWord() {
		v.Words = Extend(v.Words, v.N)
		Fill(v.Words[start:], one.Words[0])
	} else {
		value := one.Bytes(0)
		for range n {
			v.Data = append(v.Data, value...)
			v.Offsets = append(v.Offsets, len(v.Data))
		}
	}
	if len(v.Nulls) > 0 || one.IsNull(0) {
		v.Nulls = Extend(v.Nulls, v.N)
		Fill(v.Nulls[start:], one.IsNull(0))
	}
}

// AppendRows adds the given rows of src, which has v's type.
func (v *Vector) AppendRows(src *Vector, rows []uint32) {
	if src.IsConstant() {
		v.appendRepeated(src.Dict, len(rows))
		return
	}
	start := v.N
	v.N += len(rows)
	switch {
	case !v.Type.IsWord():
		for _, row := range rows {
			v.Data = AppendShort(v.Data, src.Bytes(int(row)))
			v.Offsets = append(v.Offsets, len(v.Data))
		}
	case src.Dict == nil:
		v.Reserve(len(rows), 0)
		v.Words = v.Words[:v.N]
		Gather(v.Words[start:], src.Words, rows)
	default:
		for _, row := range rows {
			v.Words = append(v.Words, src.Dict.Words[src.Codes[row]])
		}
	}
	if len(v.Nulls) > 0 {
		v.Nulls = Extend(v.Nulls, v.N)
	}
	if src.MayHaveNulls() {
		for i, row := range rows {
			if src.IsNull(int(row)) {
				v.SetNull(start + i)
			}
		}
	}
}

// Clone returns a flat copy that shares no memory with v.
func (v *Vector) Clone() *Vector {
	clone := New(v.Type)
	clone.AppendVector(v)
	return clone
}
