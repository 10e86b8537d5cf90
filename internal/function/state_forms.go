package function

import (
	"encoding/binary"
	"slices"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/sketch"
)

// These are the forms in which states go between nodes. A change to one needs a new cluster.Protocol.
// What load leaves is only merged from, and may hold the piece's bytes if Merge copies them.

// itemSize is the most bytes of a long state that go in one item of a list.
const itemSize = 16 << 10

func (a *counter) save(w *stateWriter, g uint32) {
	n := a.of[g]
	if int(g) < len(a.low) {
		n += int64(a.low[g])
	}
	w.ints(n)
}
func (a *counter) load(r *stateReader, g uint32) { a.of[g] = r.Varint() }

func (a *intSum) save(w *stateWriter, g uint32) { w.wide(a.of[g]) }
func (a *intSum) load(r *stateReader, g uint32) { a.of[g] = r.wide() }

func (a *floatSum) save(w *stateWriter, g uint32) { w.total(a.of[g]) }
func (a *floatSum) load(r *stateReader, g uint32) { a.of[g] = r.total() }

func (a *numberSum) save(w *stateWriter, g uint32) {
	w.wide(a.of[g].ints)
	w.total(a.of[g].floats)
}
func (a *numberSum) load(r *stateReader, g uint32) {
	a.of[g].ints, a.of[g].floats = r.wide(), r.total()
}

func (a *decimalSum) save(w *stateWriter, g uint32) {
	t := &a.of[g]
	w.ints(int64(t.quick.high), int64(t.quick.low), int64(t.quick.scale))
	w.flag(t.quick.negative)
	w.flag(t.seen)
	if w.flag(t.rest != nil); t.rest != nil {
		w.built(func(dst []byte) []byte { return t.rest.Append(dst, 'f') })
	}
}

func (a *decimalSum) load(r *stateReader, g uint32) {
	t := &a.of[g]
	t.quick, t.seen = fixed{uint64(r.Varint()), uint64(r.Varint()), int32(r.Varint()), r.flag()}, r.flag()
	if r.flag() {
		t.rest = new(decimal)
		_, _, err := t.rest.SetString(string(r.Sized()))
		r.Abort(err)
	}
}

func (a *spanSum) save(w *stateWriter, g uint32) {
	w.ints(a.of[g].months, a.of[g].days)
	w.wide(a.of[g].nanos)
}
func (a *spanSum) load(r *stateReader, g uint32) {
	a.of[g] = spanTotal{r.Varint(), r.Varint(), r.wide()}
}

func (a *wordExtreme) save(w *stateWriter, g uint32) { w.best(a.of[g]) }
func (a *wordExtreme) load(r *stateReader, g uint32) { a.of[g] = r.best() }

func (a *bitwise) save(w *stateWriter, g uint32) { w.best(a.of[g]) }
func (a *bitwise) load(r *stateReader, g uint32) { a.of[g] = r.best() }

func (a *valueExtreme) save(w *stateWriter, g uint32) { w.built(a.of[g].AppendTagged) }
func (a *valueExtreme) load(r *stateReader, g uint32) { a.of[g] = r.value(a.t) }

func (a *spread) save(w *stateWriter, g uint32) { w.moments(a.of[g]) }
func (a *spread) load(r *stateReader, g uint32) { a.of[g] = r.moments() }

func (a *regression) save(w *stateWriter, g uint32) {
	w.moments(a.of[g].x)
	w.moments(a.of[g].y)
	w.floats(a.of[g].products)
}

func (a *regression) load(r *stateReader, g uint32) {
	a.of[g] = pairMoments{r.moments(), r.moments(), r.float()}
}

// A row may be cut anywhere, since merging puts its parts together again.
func (a *collector) save(w *stateWriter, g uint32) {
	for some := range slices.Chunk(a.of[g], itemSize) {
		w.item()
		w.sized(some)
	}
	w.flag(false)
}

func (a *collector) load(r *stateReader, g uint32) {
	for r.flag() {
		a.of[g] = append(a.of[g], r.Sized()...)
	}
}

func (a *percentile) save(w *stateWriter, g uint32) {
	p := &a.of[g]
	for _, chunk := range append(slices.Clip(p.closed), p.open[:p.n]) {
		for keys := range slices.Chunk(chunk, itemSize/8) {
			w.item()
			w.count(len(keys))
			for _, key := range keys {
				w.piece = binary.LittleEndian.AppendUint64(w.piece, uint64(key))
			}
		}
	}
	w.flag(false)
}

func (a *percentile) load(r *stateReader, g uint32) {
	for r.flag() {
		data := r.Take(8 * r.Count(itemSize/8))
		keys := make([]int64, len(data)/8)
		for i := range keys {
			keys[i] = int64(binary.LittleEndian.Uint64(data[8*i:]))
		}
		a.of[g].closed, a.extra = append(a.of[g].closed, keys), a.extra+len(data)+24
	}
}

func (a *tally) save(w *stateWriter, g uint32) {
	for tagged, n := range a.of[g] {
		w.item()
		w.sized([]byte(tagged))
		w.ints(*n)
	}
	w.flag(false)
}

func (a *tally) load(r *stateReader, g uint32) {
	for r.flag() {
		if value, n := r.value(a.Type), r.Varint(); value.IsNull() || n <= 0 {
			r.Fail("a value is counted %d times, or is NULL", n)
		} else {
			a.add(g, value.AppendTagged(nil), n)
		}
	}
}

func (a *distinctEstimate) save(w *stateWriter, g uint32) { w.built(a.of[g].Append) }
func (a *distinctEstimate) load(r *stateReader, g uint32) { r.Abort(a.of[g].MergeStored(r.Sized())) }

func (a *quantileEstimate) save(w *stateWriter, g uint32) { w.built(a.of[g].Append) }
func (a *quantileEstimate) load(r *stateReader, g uint32) { r.Abort(a.of[g].Decode(r.Sized())) }

func (a *sketchOfNumbers) save(w *stateWriter, g uint32) {
	w.built(a.of[g].Append)
	w.floats(a.of[g].sum)
}

func (a *sketchOfNumbers) load(r *stateReader, g uint32) {
	r.Abort(a.of[g].Decode(r.Sized()))
	a.of[g].sum = r.float()
}

func (a *sketchOfSketches) save(w *stateWriter, g uint32) {
	if w.flag(a.of[g] != nil); a.of[g] == nil {
		return
	}
	d := a.of[g].Into(&a.scratch)
	if w.built(d.Append); d.Check() != nil && w.err == nil { // nothing that is added later can mend an overflow
		w.err = outOfRange(column.Float)
	}
}

func (a *sketchOfSketches) load(r *stateReader, g uint32) {
	if r.flag() {
		a.of[g] = new(sketch.Total)
		r.Abort(a.of[g].AddStored(r.Sized(), &a.scratch))
	}
}
