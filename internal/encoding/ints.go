package encoding

import (
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/simd"
)

// maxDepth bounds how deeply runs nest. The encoder turns to plain packing well before it.
const maxDepth = 16

// maxTable is the most entries in a table run.
const maxTable = 256

type integer interface{ uint32 | int64 }

// Ints appends a run of integers in the encoding that suits them.
func (e *Encoder) Ints(dst []byte, values []int64) []byte {
	n := len(values)
	if n == 0 {
		return dst
	}
	survey := simd.SurveyOf(values)
	low, high, runs, falls := survey.Low, survey.High, int64(n)-survey.Repeats, min(survey.Falls, 1)
	if low == high {
		return binary.AppendVarint(append(dst, byte(Constant)), low)
	}
	widest := bits.Len64(uint64(high - low))
	if n < 8 || e.words.used >= 8 {
		return e.packed(dst, values, low, widest)
	}

	step := commonStep(values, low)
	saved := n * (bits.Len64(step) - 1)
	// A sample is enough to choose by: packing takes any outliers that it missed.
	const sample = 256
	var plain, deltas widths
	stride := n/sample | 1
	for i := 1; i < n; i += stride {
		plain[bits.Len64(uint64(values[i]-low))] += stride
		deltas[bits.Len64(uint64(zigzag(values[i]-values[i-1])))] += stride
	}
	plain[widest]++
	width, size := plain.best(n)
	size -= saved

	// Packing is the fastest to read, so the others must win by a margin.
	_, deltaSize := deltas.best(n)
	deltaSize += 64 + n - saved - n*int(1-falls)
	runsSize := 64 + int(runs)*(widest+bits.Len(uint(n/int(runs)))+3)
	switch {
	case runsSize < min(size, deltaSize) && int(runs) <= n/4:
		return e.runs(dst, values, int(runs))
	case deltaSize < size:
		return e.delta(dst, values, step, falls == 0)
	}
	if widest > 2 && e.Effort == Best {
		limit := size - n
		if step > 1 { // a table is quicker to read than scaling
			limit = size + n/2
		}
		if out, ok := e.table(dst, values, widest, limit); ok {
			return out
		}
	}
	if step > 1 {
		return e.scaled(dst, values, low, step)
	}
	return e.packed(dst, values, low, width)
}

// commonStep returns the greatest common divisor of the values' distances from low.
func commonStep(values []int64, low int64) uint64 {
	var step uint64
	for _, value := range values {
		if value-low < 0 {
			return 1
		}
		for rest := uint64(value - low); rest != 0 && (step == 0 || rest%step != 0); {
			step, rest = rest, step%rest
		}
		if step == 1 {
			break
		}
	}
	return step
}

func (e *Encoder) scaled(dst []byte, values []int64, low int64, step uint64) []byte {
	scaled := e.words.push(len(values))
	defer e.words.pop()
	for i, value := range values {
		scaled[i] = (value - low) / int64(step)
	}
	dst = binary.AppendUvarint(binary.AppendVarint(append(dst, byte(Scaled)), low), step)
	return e.Ints(dst, scaled)
}

func (e *Encoder) delta(dst []byte, values []int64, step uint64, ascending bool) []byte {
	deltas := e.words.push(len(values) - 1)
	defer e.words.pop()
	for i, value := range values[1:][:len(deltas)] {
		deltas[i] = value - values[i]
	}
	for i := 0; step > 1 && i < len(deltas); i++ {
		deltas[i] /= int64(step)
	}
	for i := 0; !ascending && i < len(deltas); i++ {
		deltas[i] = zigzag(deltas[i])
	}
	dst = binary.AppendUvarint(binary.AppendVarint(append(dst, byte(Delta)), values[0]), step)
	return e.Ints(append(dst, byte(column.Bit(!ascending))), deltas)
}

func (e *Encoder) runs(dst []byte, values []int64, runs int) []byte {
	heads, lengths := e.words.push(runs)[:0], e.words.push(runs)[:0]
	defer e.words.pop()
	defer e.words.pop()
	for i, value := range values {
		if i == 0 || value != values[i-1] {
			heads, lengths = append(heads, value), append(lengths, 0)
		}
		lengths[len(lengths)-1]++
	}
	return e.Ints(e.Ints(AppendCount(append(dst, byte(Runs)), runs), heads), lengths)
}

// table lists the distinct values, commonest first, and packs their places in that list.
// It declines if there are many, or if that would take more than limit bits.
func (e *Encoder) table(dst []byte, values []int64, widest, limit int) ([]byte, bool) {
	const most, slots = maxTable, 4 * maxTable
	type entry struct {
		value int64
		count int
		seen  int
	}
	var index [slots]uint16
	entries := make([]entry, 0, most)
	codes := e.words.push(len(values))
	defer e.words.pop()
	for i, value := range values {
		slot := uint64(value) * 0x9e3779b97f4a7c15 >> 54
		for index[slot] != 0 && entries[index[slot]-1].value != value {
			slot = (slot + 1) % slots
		}
		if index[slot] == 0 {
			if len(entries) == most {
				return dst, false
			}
			entries = append(entries, entry{value: value, seen: len(entries)})
			index[slot] = uint16(len(entries))
		}
		entries[index[slot]-1].count++
		codes[i] = int64(index[slot] - 1)
	}
	slices.SortStableFunc(entries, func(a, b entry) int { return b.count - a.count })
	var rank, distinct [most]int64
	var counts widths
	for i, entry := range entries {
		rank[entry.seen], distinct[i] = int64(i), entry.value
		counts[bits.Len(uint(i))] += entry.count
	}
	width, size := counts.best(len(values))
	if size+len(entries)*widest+64 > limit {
		return dst, false
	}
	for i, code := range codes {
		codes[i] = rank[code]
	}
	dst = e.Ints(AppendCount(append(dst, byte(Table)), len(entries)), distinct[:len(entries)])
	return e.packed(dst, codes, 0, width), true
}

// Ints fills dst from a run of as many integers.
func (d *Decoder) Ints(dst []int64) { readInts(d, dst) }

// Codes fills dst from a run of as many integers, all of which must be below limit.
func (d *Decoder) Codes(dst []uint32, limit int) {
	if readInts(d, dst); len(dst) > 0 && int(simd.Max(dst)) >= limit {
		d.Fail("a code is out of range")
	}
}

func readInts[T integer](d *Decoder, dst []T) {
	if len(dst) == 0 || d.err != nil {
		return
	}
	if d.depth++; d.depth > maxDepth {
		d.Fail("runs nest too deeply")
	}
	switch id := d.id(); id {
	case Constant:
		column.Fill(dst, T(d.Varint()))
	case Packed:
		readPacked(d, dst)
	case Delta:
		readDelta(d, dst)
	case Runs:
		readRuns(d, dst)
	case Table:
		readTable(d, dst)
	case Scaled:
		base, step := T(d.Varint()), T(d.Uvarint())
		readInts(d, dst)
		for i, value := range dst {
			dst[i] = base + value*step
		}
	default:
		d.unknown(id)
	}
	d.depth--
}

func readDelta[T integer](d *Decoder, dst []T) {
	value, step, signed := T(d.Varint()), T(d.Uvarint()), d.Byte() != 0
	dst[0], dst = value, dst[1:]
	if signed { // its sign takes a bit more than T may have
		deltas := d.words.push(len(dst))
		defer d.words.pop()
		d.Ints(deltas)
		for i, delta := range deltas[:len(dst)] {
			value += T(unzigzag(delta)) * step
			dst[i] = value
		}
		return
	}
	readInts(d, dst)
	switch dst := any(dst).(type) {
	case []int64:
		simd.Accumulate(dst, int64(value), int64(step))
	case []uint32:
		simd.AccumulateCodes(dst, uint32(value), uint32(step))
	}
}

func readRuns[T integer](d *Decoder, dst []T) {
	runs := d.Count(len(dst))
	heads, lengths := d.words.push(runs), d.codes.push(runs)
	defer d.words.pop()
	defer d.codes.pop()
	d.Ints(heads)
	readInts(d, lengths)
	for i, length := range lengths {
		if int(length) > len(dst) {
			d.Fail("runs are too long")
			return
		}
		column.Fill(dst[:length], T(heads[i]))
		dst = dst[length:]
	}
	if len(dst) > 0 {
		d.Fail("runs are too short")
	}
}

func readTable[T integer](d *Decoder, dst []T) {
	var table [maxTable]T
	n := d.Count(maxTable)
	distinct, codes := d.words.push(n), d.codes.push(len(dst))
	defer d.words.pop()
	defer d.codes.pop()
	d.Ints(distinct)
	if d.Codes(codes, n); d.err != nil {
		return
	}
	for i, value := range distinct {
		table[i] = T(value)
	}
	if narrow, ok := any(&table).(*[maxTable]uint32); ok {
		simd.Lookup(any(dst).([]uint32), narrow[:n], codes, 0)
		return
	}
	for i, code := range codes[:len(dst)] {
		dst[i] = table[uint8(code)]
	}
}

// Table reads the next run of n integers if it is a table, and reports whether it is. The
// entries go in the empty vector dict, and the empty vector v gets a code into that for each value.
func (d *Decoder) Table(v, dict *column.Vector, n int) bool {
	if !d.next(Table) {
		return false
	}
	d.Ints(dict.SetWords(d.Count(maxTable)))
	d.Codes(v.SetCodes(dict, n), dict.N)
	return true
}
