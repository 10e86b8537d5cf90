// Package encoding holds the codecs for one run of values.
//
// A run starts with the number of its encoding, and may hold further runs, so that encodings
// compose: a delta run holds a packed run, say. The count of values is not stored; the container
// knows it. docs/format.md has the layouts.
package encoding

import (
	"encoding/binary"
	"fmt"

	"github.com/varve-db/varve/internal/fault"
)

// ID numbers an encoding. The numbers are stored, and never reused.
type ID uint8

// The encodings of integers, floats, byte strings and blobs.
const (
	Constant ID = 1
	Packed   ID = 2
	Delta    ID = 3
	Runs     ID = 4
	Table    ID = 5
	Scaled   ID = 6

	Decimal ID = 16
	Planes  ID = 17

	Lengths    ID = 32
	Hex        ID = 33
	Terminated ID = 34

	Raw  ID = 48
	S2   ID = 49
	Zstd ID = 50
)

var names = map[ID]string{
	Constant: "constant", Packed: "packed", Delta: "delta", Runs: "runs", Table: "table", Scaled: "scaled",
	Decimal: "decimal", Planes: "planes", Lengths: "lengths", Hex: "hex", Terminated: "terminated",
	Raw: "raw", S2: "s2", Zstd: "zstd",
}

func (id ID) String() string {
	if name, ok := names[id]; ok {
		return name
	}
	return fmt.Sprintf("encoding %d", uint8(id))
}

// Effort is how much time an Encoder spends to save space.
type Effort uint8

// Fast is for data that will soon be rewritten; Best is for data that stays.
const (
	Fast Effort = iota
	Best
)

// An Encoder appends runs to a buffer. It keeps scratch memory, and belongs to one goroutine.
type Encoder struct {
	Effort Effort

	words              stack[int64]
	places             []uint32
	bytes, packedBytes []byte
}

// A Decoder reads runs and plain numbers from a buffer. It keeps its first error and then returns
// zeros, so that a caller reads straight through and checks Err before it trusts the values.
// It keeps scratch memory, and belongs to one goroutine.
type Decoder struct {
	// Trace, if set, is told each encoding that is read.
	Trace func(ID)

	rest  []byte
	err   error
	depth int
	words stack[int64]
	codes stack[uint32]
	bytes []byte
}

// Reset starts reading src.
func (d *Decoder) Reset(src []byte) { d.rest, d.err = src, nil }

// Err returns the first error since Reset.
func (d *Decoder) Err() error { return d.err }

// Left returns the number of unread bytes.
func (d *Decoder) Left() int { return len(d.rest) }

// Fail records that the data is corrupt.
func (d *Decoder) Fail(format string, args ...any) {
	if d.err == nil {
		d.Abort(fault.Corruption(format, args...))
	}
}

// Abort records an error, unless it is nil or there is one already.
func (d *Decoder) Abort(err error) {
	if d.err == nil && err != nil {
		d.rest, d.err = nil, err
	}
}

// Take returns the next n bytes, or nil if there are fewer.
func (d *Decoder) Take(n int) []byte {
	if n < 0 || n > len(d.rest) {
		d.Fail("data ends early")
		return nil
	}
	taken := d.rest[:n:n]
	d.rest = d.rest[n:]
	return taken
}

// Byte reads one byte.
func (d *Decoder) Byte() byte {
	if b := d.Take(1); b != nil {
		return b[0]
	}
	return 0
}

// Uvarint reads an unsigned variable-length number.
func (d *Decoder) Uvarint() uint64 {
	value, n := binary.Uvarint(d.rest)
	if n <= 0 {
		d.Fail("bad number")
		return 0
	}
	d.rest = d.rest[n:]
	return value
}

// Varint reads a signed variable-length number.
func (d *Decoder) Varint() int64 { return unzigzag(int64(d.Uvarint())) }

// Count reads an unsigned number that cannot be above most.
func (d *Decoder) Count(most int) int {
	n := d.Uvarint()
	if n > uint64(max(most, 0)) {
		d.Fail("a count of %d where at most %d fit", n, most)
		return 0
	}
	return int(n)
}

// Sized reads what AppendSized wrote.
func (d *Decoder) Sized() []byte { return d.Take(d.Count(len(d.rest))) }

// AppendSized appends the length of b, and b.
func AppendSized[T string | []byte](dst []byte, b T) []byte {
	return append(AppendCount(dst, len(b)), b...)
}

// AppendCount appends a number for Count to read.
func AppendCount(dst []byte, n int) []byte { return binary.AppendUvarint(dst, uint64(n)) }

func (d *Decoder) id() ID {
	id := ID(d.Byte())
	if d.Trace != nil {
		d.Trace(id)
	}
	return id
}

// next reads the number of an encoding only if it is this one.
func (d *Decoder) next(id ID) bool { return len(d.rest) > 0 && ID(d.rest[0]) == id && d.id() == id }

func (d *Decoder) unknown(id ID) {
	d.Fail("%v is unknown here; a newer release may have written it", id)
}

// A stack lends scratch slices to nested runs.
type stack[T any] struct {
	slices [][]T
	used   int
}

func (s *stack[T]) push(n int) []T {
	if s.used == len(s.slices) {
		s.slices = append(s.slices, nil)
	}
	if cap(s.slices[s.used]) < n {
		s.slices[s.used] = make([]T, n+n/4)
	}
	s.used++
	return s.slices[s.used-1][:n]
}

func (s *stack[T]) pop() { s.used-- }

func zigzag(n int64) int64   { return n<<1 ^ n>>63 }
func unzigzag(n int64) int64 { return int64(uint64(n)>>1) ^ -(n & 1) }
