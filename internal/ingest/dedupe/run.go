package dedupe

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/bits"
	"os"
	"slices"
	"sort"

	"github.com/varve-db/varve/internal/sketch"
)

const (
	entrySize = 16
	tickBits  = 64 - lowBits
	// pageEntries is how many entries one look at the disk reads.
	pageEntries = 128
	// idsPerWord gives a filter 16 bits for an id, with which it lets through about one in 200 of those that a run lacks.
	idsPerWord, minWords = 4, 16
)

// An entry is an id, and when it came. The tick is in the last bits, so entries sort by id and then by time.
type entry struct{ high, rest uint64 }

func entryOf(id ID, came tick) entry { return entry{id.High, uint64(id.Low)<<tickBits | uint64(came)} }

func (e entry) id() ID     { return ID{e.high, uint32(e.rest >> tickBits)} }
func (e entry) came() tick { return tick(e.rest % (1 << tickBits)) }

func (e entry) compare(other entry) int {
	if e.high != other.high {
		return cmp.Compare(e.high, other.high)
	}
	return cmp.Compare(e.rest, other.rest)
}

func entryAt(data []byte) entry {
	return entry{binary.LittleEndian.Uint64(data), binary.LittleEndian.Uint64(data[8:])}
}

// A run is sorted entries, one for an id, in a temporary file. Only its filter and its fences are in memory. It is immutable.
type run struct {
	file    *os.File
	entries int
	newest  tick
	level   int // how many merges have made it
	filter  []uint64
	stride  int
	fences  []entry // every stride'th entry
}

// memory returns the bytes that the run holds.
func (r *run) memory() int64 { return int64(8*len(r.filter) + entrySize*cap(r.fences)) }

// probe returns the word of the filter that an id belongs to, and its bits there. Words ascend with ids, so filling them is sequential.
func (r *run) probe(id ID) (word, mask uint64) {
	word, _ = bits.Mul64(id.High, uint64(len(r.filter)))
	h := sketch.Mix(id.High)
	return word, 1<<(h&63) | 1<<(h>>6&63) | 1<<(h>>12&63) | 1<<(h>>18&63) | 1<<(h>>24&63) | 1<<(h>>30&63)
}

// find sets seen for those of the ids that came after a time.
func (r *run) find(ids []ID, seen []bool, after tick) error {
	var page [pageEntries * entrySize]byte
	for i, id := range ids {
		if word, mask := r.probe(id); r.filter[word]&mask != mask || seen[i] {
			continue
		}
		last := entryOf(id, 1<<tickBits-1)
		fence, _ := slices.BinarySearchFunc(r.fences, last, entry.compare)
		from, to := max(fence-1, 0)*r.stride, min(fence*r.stride, r.entries)
		for to-from > pageEntries {
			middle := (from + to) / 2
			if err := r.read(page[:entrySize], middle); err != nil {
				return err
			} else if entryAt(page[:]).compare(last) < 0 {
				from = middle
			} else {
				to = middle
			}
		}
		if err := r.read(page[:(to-from)*entrySize], from); err != nil {
			return err
		}
		if next := sort.Search(to-from, func(j int) bool { return entryAt(page[j*entrySize:]).compare(last) > 0 }); next > 0 {
			found := entryAt(page[(next-1)*entrySize:])
			seen[i] = found.id() == id && found.came() > after
		}
	}
	return nil
}

func (r *run) read(dst []byte, first int) error {
	if _, err := r.file.ReadAt(dst, int64(first)*entrySize); err != nil {
		return fmt.Errorf("read the spilled ids: %w", err)
	}
	return nil
}

// writeRun makes a run of up to so many entries, which each gives in order, with about so much memory.
func writeRun(folder string, most int, memory int64, each func(add func(entry)) error) (_ *run, err error) {
	words := max(min(most/idsPerWord, int(memory/9)), minWords)
	r := &run{filter: make([]uint64, words), stride: max(pageEntries, 16*most/words)}
	r.fences = make([]entry, 0, most/r.stride+1)
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return nil, fmt.Errorf("spill ids: %w", err)
	} else if r.file, err = os.CreateTemp(folder, "varve-ids-"); err != nil {
		return nil, fmt.Errorf("spill ids: %w", err)
	}
	out, err := bufio.NewWriterSize(r.file, 256<<10), os.Remove(r.file.Name())
	err = cmp.Or(err, each(func(e entry) {
		if r.entries%r.stride == 0 {
			r.fences = append(r.fences, e)
		}
		word, mask := r.probe(e.id())
		r.filter[word] |= mask
		r.entries, r.newest = r.entries+1, max(r.newest, e.came())
		_, _ = out.Write(binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(out.AvailableBuffer(), e.high), e.rest)) // Flush reports it
	}))
	if err = cmp.Or(err, out.Flush()); err != nil {
		return nil, errors.Join(fmt.Errorf("spill ids: %w", err), r.file.Close())
	}
	return r, nil
}

// merged gives, in order, the latest entry of each id in some runs, unless it is no later than a time.
func merged(runs []*run, after tick, add func(entry)) error {
	type cursor struct {
		entry
		*bufio.Reader
		left int
	}
	var open []*cursor
	advance := func(c *cursor) error {
		if c.left == 0 {
			open = slices.DeleteFunc(open, func(other *cursor) bool { return other == c })
			return nil
		}
		data, err := c.Peek(entrySize)
		if err == nil {
			c.entry, c.left = entryAt(data), c.left-1
			_, err = c.Discard(entrySize)
		}
		return err
	}
	for _, r := range runs {
		c := &cursor{Reader: bufio.NewReaderSize(io.NewSectionReader(r.file, 0, int64(r.entries)*entrySize), 256<<10), left: r.entries}
		open = append(open, c)
		if err := advance(c); err != nil {
			return err
		}
	}
	var held entry
	for len(open) > 0 {
		least := open[0]
		for _, c := range open[1:] {
			if c.compare(least.entry) < 0 {
				least = c
			}
		}
		if held.id() != least.id() && held.came() > after {
			add(held)
		}
		held = least.entry
		if err := advance(least); err != nil {
			return err
		}
	}
	if held.came() > after {
		add(held)
	}
	return nil
}

// sorted returns the entries for some ids. Hashes are spread evenly, so dealing them by their first bits nearly sorts them.
func sorted(ids *idTable) []entry {
	shift := 64 - bits.Len(uint(ids.count/8))
	starts := make([]int32, 1<<(64-shift)+1)
	for _, e := range ids.slots {
		if e.rest != 0 {
			starts[e.high>>shift+1]++
		}
	}
	for i := 1; i < len(starts); i++ {
		starts[i] += starts[i-1]
	}
	entries, from := make([]entry, ids.count), int32(0)
	for _, e := range ids.slots {
		if e.rest != 0 {
			entries[starts[e.high>>shift]] = e
			starts[e.high>>shift]++
		}
	}
	for _, end := range starts[:len(starts)-1] {
		slices.SortFunc(entries[from:end], entry.compare)
		from = end
	}
	return entries
}
