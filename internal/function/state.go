package function

import (
	"encoding/binary"
	"math"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/encoding"
	"github.com/varve-db/varve/internal/fault"
)

// The states of an aggregate go from a reader to the root in pieces, each of which is merged on its own.
//
//	piece: (place of the group | state) ...
//	list:  (1 | item) ... | 0
//
// A state that grows with its rows is a list, and may go on in the next piece. So neither end needs memory for a second copy of it.

// A stateWriter fills pieces. It keeps its first error.
type stateWriter struct {
	piece, scratch []byte
	size           int // at which a piece is full
	place          int
	send           func([]byte) error
	err            error
}

// SendStates passes send the states of some groups, in pieces of about a size, which last until it returns. It may change how a holds them.
func SendStates(a Accumulator, groups []uint32, size int, send func(piece []byte) error) error {
	w := &stateWriter{size: size, send: send}
	for ; w.place < len(groups) && w.err == nil; w.place++ {
		w.count(w.place)
		if a.save(w, groups[w.place]); len(w.piece) >= size || w.place == len(groups)-1 {
			w.flush()
		}
	}
	return w.err
}

// MergeStates merges a piece that SendStates made. Its groups are these here, in the same order. It uses up an empty Accumulator of the same call.
func MergeStates(into, empty Accumulator, groups []uint32, piece []byte) error {
	if len(groups) == 0 {
		return fault.Corruption("the states of an aggregate are for no group")
	}
	r := new(stateReader)
	var targets []uint32
	for r.Reset(piece); r.Left() > 0; {
		place := r.Count(len(groups) - 1)
		empty.Grow(len(targets) + 1)
		empty.load(r, uint32(len(targets)))
		targets = append(targets, groups[place])
	}
	if r.Err() != nil {
		return fault.Corruption("the states of an aggregate are damaged: %v", r.Err())
	}
	return into.Merge(empty, targets)
}

func (w *stateWriter) flush() {
	if w.err == nil {
		w.err = w.send(w.piece)
	}
	w.piece = w.piece[:0]
}

// item starts the next of a list, in a new piece if this one is full.
func (w *stateWriter) item() {
	if len(w.piece) >= w.size {
		w.flag(false)
		w.flush()
		w.count(w.place)
	}
	w.flag(true)
}

func (w *stateWriter) flag(b bool) {
	if w.piece = append(w.piece, 0); b {
		w.piece[len(w.piece)-1] = 1
	}
}

func (w *stateWriter) count(n int)    { w.piece = encoding.AppendCount(w.piece, n) }
func (w *stateWriter) sized(b []byte) { w.piece = encoding.AppendSized(w.piece, b) }

// built writes, as sized does, what a function appends.
func (w *stateWriter) built(build func([]byte) []byte) {
	w.scratch = build(w.scratch[:0])
	w.sized(w.scratch)
}

func (w *stateWriter) ints(ints ...int64) {
	for _, n := range ints {
		w.piece = binary.AppendVarint(w.piece, n)
	}
}

func (w *stateWriter) floats(floats ...float64) {
	for _, f := range floats {
		w.piece = binary.LittleEndian.AppendUint64(w.piece, math.Float64bits(f))
	}
}

func (w *stateWriter) wide(s wide)       { w.ints(int64(s.low), s.high, s.count) }
func (w *stateWriter) moments(m moments) { w.floats(m.count, m.mean, m.squares) }

func (w *stateWriter) total(t total) {
	w.floats(t.sum)
	w.ints(t.count)
}

func (w *stateWriter) best(b best) {
	w.ints(b.key)
	w.flag(b.seen)
}

type stateReader struct{ encoding.Decoder }

func (r *stateReader) flag() bool { return r.Byte() == 1 }

func (r *stateReader) float() float64 {
	if b := r.Take(8); b != nil {
		return math.Float64frombits(binary.LittleEndian.Uint64(b))
	}
	return 0
}

func (r *stateReader) value(t column.Type) column.Value {
	value := readValue(&r.Decoder)
	if !value.Suits(t) {
		r.Fail("a value is of the type %v, not %v", value.Type, t)
	}
	return value
}

func (r *stateReader) wide() wide       { return wide{uint64(r.Varint()), r.Varint(), r.Varint()} }
func (r *stateReader) moments() moments { return moments{r.float(), r.float(), r.float()} }
func (r *stateReader) total() total     { return total{r.float(), r.Varint()} }
func (r *stateReader) best() best       { return best{r.Varint(), r.flag()} }
