package column

// A Vector is N values of one type, in one of three shapes:
//
//   - flat: the values are in Words, or in Data between Offsets;
//   - coded: row i holds Dict's value number Codes[i];
//   - constant: there is a Dict but no Codes, and every row holds Dict's first value.
//
// Dict is always flat, and holds the NULLs of the other two shapes.
// The methods that add values need a flat vector; the ones that read take any shape.
type Vector struct {
	Type Type
	N    int

	Words   []int64
	Offsets []int // N+1 of them, starting at 0
	Data    []byte
	Nulls   []bool // empty if there are none

	Dict  *Vector
	Codes []uint32
	// Ends, if there are any, says that the codes are runs of 0, then 1, and so on, and where each run ends.
	Ends []uint32

	// Lasting marks a dictionary that never changes, so that what was
	// worked out for its entries may be remembered under its address.
	Lasting bool
}

// New returns an empty flat vector.
func New(t Type) *Vector { return new(Vector).Reset(t) }

// Of returns a flat vector of the given values.
func Of(t Type, values ...Value) *Vector {
	v := New(t)
	for _, value := range values {
		v.Append(value)
	}
	return v
}

// Reset empties the vector, keeping its memory.
func (v *Vector) Reset(t Type) *Vector {
	*v = Vector{Type: t, Words: v.Words[:0], Offsets: v.Offsets[:0], Data: v.Data[:0], Nulls: v.Nulls[:0], Codes: v.Codes[:0]}
	if !t.IsWord() {
		v.Offsets = append(v.Offsets, 0)
	}
	return v
}

// Resize returns s with length n and undefined contents, reusing its memory where that is enough.
func Resize[T any](s []T, n int) []T {
	if cap(s) < n {
		return make([]T, n, n+n/8)
	}
	return s[:n]
}

// Reserve returns s with room for n more elements. Growth doubles,
// unlike append's, which copies a large slice five times over.
func Reserve[T any](s []T, n int) []T {
	if n <= cap(s)-len(s) {
		return s
	}
	return append(make([]T, 0, max(len(s)+n, 2*len(s))), s...)
}

// Extend returns s with at least length n; the new elements are zero.
func Extend[T any](s []T, n int) []T {
	if n <= len(s) {
		return s
	}
	s = Reserve(s, n-len(s))
	clear(s[len(s):n])
	return s[:n]
}

// SetWords makes an empty vector hold n words, and returns them to be filled.
func (v *Vector) SetWords(n int) []int64 {
	v.N, v.Words = n, Resize(v.Words, n)
	return v.Words
}

// SetCodes makes an empty vector hold n codes into dict, and returns them to be filled.
func (v *Vector) SetCodes(dict *Vector, n int) []uint32 {
	v.N, v.Dict, v.Codes = n, dict, Resize(v.Codes, n)
	return v.Codes
}

// IsConstant reports whether the vector has the constant shape.
func (v *Vector) IsConstant() bool { return v.Dict != nil && len(v.Codes) == 0 }

// MayHaveNulls reports whether any value could be NULL.
func (v *Vector) MayHaveNulls() bool {
	return len(v.Nulls) > 0 || v.Dict != nil && len(v.Dict.Nulls) > 0
}

// locate returns the flat vector that holds row i, and the place there.
func (v *Vector) locate(i int) (*Vector, int) {
	switch {
	case v.Dict == nil:
		return v, i
	case len(v.Codes) == 0:
		return v.Dict, 0
	}
	return v.Dict, int(v.Codes[i])
}

// IsNull reports whether row i is NULL.
func (v *Vector) IsNull(i int) bool {
	v, i = v.locate(i)
	return len(v.Nulls) > 0 && v.Nulls[i]
}

// Word returns row i of a vector of words.
func (v *Vector) Word(i int) int64 {
	v, i = v.locate(i)
	return v.Words[i]
}

// Bytes returns row i of a vector of bytes.
func (v *Vector) Bytes(i int) []byte {
	v, i = v.locate(i)
	return v.Data[v.Offsets[i]:v.Offsets[i+1]]
}

// Value returns row i. A mixed value comes out under its own type.
func (v *Vector) Value(i int) Value {
	v, i = v.locate(i)
	switch {
	case len(v.Nulls) > 0 && v.Nulls[i]:
		return Value{}
	case v.Type.IsWord():
		return Value{Type: v.Type, Word: v.Words[i]}
	case v.Type == Mixed:
		return Untag(v.Data[v.Offsets[i]:v.Offsets[i+1]])
	}
	return Value{Type: v.Type, Bytes: v.Data[v.Offsets[i]:v.Offsets[i+1]]}
}

// AppendWord adds a word.
func (v *Vector) AppendWord(word int64) {
	v.Words = append(v.Words, word)
	v.added()
}

// AppendBytes adds a copy of b.
func (v *Vector) AppendBytes(b []byte) {
	v.Data = append(v.Data, b...)
	v.EndBytes()
}

// EndBytes adds, as one value, what was appended to Data since the last.
func (v *Vector) EndBytes() {
	v.Offsets = append(v.Offsets, len(v.Data))
	v.added()
}

func (v *Vector) added() {
	v.N++
	if len(v.Nulls) > 0 {
		v.Nulls = append(v.Nulls, false)
	}
}

// AppendNull adds a NULL.
func (v *Vector) AppendNull() {
	if v.Type.IsWord() {
		v.AppendWord(0)
	} else {
		v.EndBytes()
	}
	v.SetNull(v.N - 1)
}

// SetNull makes row i of a flat vector NULL.
func (v *Vector) SetNull(i int) {
	v.Nulls = Extend(v.Nulls, v.N)
	v.Nulls[i] = true
}

// Append adds a value of the vector's type. A vector of floats also takes integers, and a mixed
// one anything; there a whole float becomes an integer, so that equal numbers have equal bytes.
func (v *Vector) Append(value Value) {
	switch {
	case value.IsNull():
		v.AppendNull()
	case v.Type == Mixed:
		v.Data = value.Whole().AppendTagged(v.Data)
		v.EndBytes()
	case v.Type == Float:
		v.AppendWord(FloatValue(value.Float()).Word)
	case v.Type.IsWord():
		v.AppendWord(value.Word)
	default:
		v.AppendBytes(value.Bytes)
	}
}

// Truncate keeps the first n rows of a flat vector.
func (v *Vector) Truncate(n int) {
	v.N, v.Nulls = n, v.Nulls[:min(n, len(v.Nulls))]
	if v.Type.IsWord() {
		v.Words = v.Words[:n]
	} else {
		v.Offsets, v.Data = v.Offsets[:n+1], v.Data[:v.Offsets[n]]
	}
}

// Reserve makes room for n more values, of size bytes together if they are not words.
func (v *Vector) Reserve(n, size int) {
	if v.Type.IsWord() {
		v.Words = Reserve(v.Words, n)
	} else {
		v.Offsets, v.Data = Reserve(v.Offsets, n), Reserve(v.Data, size)
	}
}

// Size returns the bytes of memory that the vector holds, less its dictionary.
func (v *Vector) Size() int {
	const header = 160
	return header + 8*(cap(v.Words)+cap(v.Offsets)) + cap(v.Data) + cap(v.Nulls) + 4*cap(v.Codes)
}

// FlatSize returns about how many bytes the values would take in the flat shape.
func (v *Vector) FlatSize() int {
	size := 8*v.N + len(v.Data)
	for i := 0; v.Dict != nil && !v.Type.IsWord() && i < v.N; i++ {
		if v.IsConstant() {
			return size + v.N*len(v.Bytes(0))
		}
		size += len(v.Bytes(i))
	}
	return size
}
