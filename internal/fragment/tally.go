package fragment

import (
	"slices"

	"github.com/varve-db/varve/internal/encoding"
)

// A tally says how many of a templated page's values have each code. The tallies follow the templates in the
// dictionary, so that a search can tell which pages hold a match, and how many, without reading them.
type tally struct{ codes, counts []uint32 } // the codes ascend

// appendTallies writes the tally of each block in which the run has values.
func (w *Writer) appendTallies(out *output, r *run, codes []uint32, entries int) {
	counts := make([]int64, entries)
	var used, held []int64
	r.eachPage(out.footer.Blocks, func(_, _, from, to int) {
		used, held = used[:0], held[:0]
		for _, at := range r.order[from:to] {
			if counts[codes[at]]++; counts[codes[at]] == 1 {
				used = append(used, int64(codes[at]))
			}
		}
		slices.Sort(used)
		for _, code := range used {
			held, counts[code] = append(held, counts[code]), 0
		}
		out.Data = w.encoder.Ints(w.encoder.Ints(encoding.AppendCount(out.Data, len(used)), used), held)
	})
}

// readTallies returns them by block, with the bytes that they hold.
func readTallies(d *encoding.Decoder, c *Column, blocks int) (tallies []tally, size int) {
	tallies = make([]tally, blocks)
	for _, page := range c.Pages {
		n := d.Count(int(page.Count))
		both := make([]uint32, 2*n)
		t, sum := tally{both[:n], both[n:]}, 0
		d.Codes(t.codes, c.entries)
		d.Codes(t.counts, int(page.Count)+1)
		for i, count := range t.counts {
			if sum += int(count); count == 0 || i > 0 && t.codes[i] <= t.codes[i-1] {
				d.Fail("a tally lists a code twice, or one that its page lacks")
			}
		}
		if sum != int(page.Count) {
			d.Fail("a tally does not add up to its page")
		}
		tallies[page.Block], size = t, size+48+8*n
	}
	return tallies, size
}
