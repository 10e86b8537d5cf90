package fragment

import (
	"context"
	"math/bits"
	"slices"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/sketch"
	"github.com/varve-db/varve/internal/token"
)

// A text column's filter is one Bloom filter over the pairs (token, block). It serves both as the
// membership filter for ids and as the token index. The token alone picks the filter's page, so
// asking about one token costs one read, however many blocks there are. A column with a
// dictionary files all its tokens under block 0: its codes already say where an entry is.

const (
	filterBitsPerKey = 10
	filterProbes     = 7
	filterPageSize   = 4096
	// A column with less text than this is as quick to read as its filter would be.
	minFilteredSize = 64 << 10
	// A trace is looked up with no time range, in every fragment, and mostly while it is new. So its ids have a filter from the start.
	traceIDName    = "trace_id"
	minFilteredIDs = 2 << 10
	// A search for a long text asks about this many of its tokens.
	maxKeysAsked = 8
)

type filterShape struct {
	offset                  int64
	pages, pageSize, probes int // pageSize leaves out the checksum
}

func (s filterShape) page(key uint64) int {
	page, _ := bits.Mul64(key, uint64(s.pages))
	return int(page)
}

// piece returns where a key's page lies.
func (s filterShape) piece(key uint64) (offset int64, size int) {
	size = s.pageSize + crcSize
	return s.offset + int64(s.page(key)*size), size
}

// bit returns the place of one probe for a pair, within the key's page.
func (s filterShape) bit(pair uint64, probe int) uint64 {
	return uint64(uint32(pair)+uint32(probe)*uint32(pair>>32)) * uint64(8*s.pageSize) >> 32
}

func pairOf(key uint64, block int) uint64 { return sketch.Mix(key + uint64(block)) }

// filterBuilder gathers the distinct keys of each block.
type filterBuilder struct {
	keys   []uint64
	blocks []filterBlock
	seen   []uint64
}

type filterBlock struct{ number, end int }

// add takes all the keys of a block, with repeats.
func (b *filterBuilder) add(block int, keys []uint64) {
	b.seen = column.Resize(b.seen, 2<<bits.Len(uint(len(keys))))
	clear(b.seen)
	mask := uint64(len(b.seen) - 1)
	for _, key := range keys {
		slot := key >> 1 & mask
		for b.seen[slot] != 0 && b.seen[slot] != key {
			slot = (slot + 1) & mask
		}
		if b.seen[slot] == 0 {
			b.seen[slot], b.keys = key, append(b.keys, key)
		}
	}
	b.blocks = append(b.blocks, filterBlock{block, len(b.keys)})
}

func (b *filterBuilder) reset() { b.keys, b.blocks = b.keys[:0], b.blocks[:0] }

func (b *filterBuilder) appendTo(file []byte) ([]byte, filterShape) {
	size := len(b.keys)*filterBitsPerKey/8 + 8
	s := filterShape{pages: (size + filterPageSize - 1) / filterPageSize, probes: filterProbes}
	s.pageSize = (size + s.pages - 1) / s.pages
	set := make([]byte, s.pages*s.pageSize)
	from := 0
	for _, block := range b.blocks {
		for _, key := range b.keys[from:block.end] {
			page, pair := set[s.page(key)*s.pageSize:], pairOf(key, block.number)
			for probe := range s.probes {
				bit := s.bit(pair, probe)
				page[bit/8] |= 1 << (bit % 8)
			}
		}
		from = block.end
	}
	for page := range slices.Chunk(set, s.pageSize) {
		file = seal(append(file, page...), len(file))
	}
	return file, s
}

// asked returns the keys that a column's filter is asked about.
func (r *Reader) asked(c *Column, keys []uint64) []uint64 {
	if c.filter.pages == 0 || c.filter.pageSize == 0 || r.tokenizer != token.Version {
		return nil
	}
	return keys[:min(len(keys), maxKeysAsked)]
}

// Candidates reports for each block whether the column may have all the
// tokens behind keys there. It returns nil if the column cannot tell.
func (s *Scanner) Candidates(ctx context.Context, r *Reader, c *Column, keys []uint64) ([]bool, error) {
	shape := c.filter
	if keys = r.asked(c, keys); len(keys) == 0 {
		return nil, nil
	}
	possible := make([]bool, len(r.Blocks))
	for _, p := range c.Pages {
		possible[p.Block] = true
	}
	for _, key := range keys {
		offset, size := shape.piece(key)
		page, err := s.piece(ctx, r, c, offset, size)
		if err != nil {
			return nil, err
		}
		for block := range possible {
			pair := pairOf(key, block*int(column.Bit(c.Layout != Coded)))
			for probe := 0; probe < shape.probes && possible[block]; probe++ {
				bit := shape.bit(pair, probe)
				possible[block] = page[bit/8]>>(bit%8)&1 != 0
			}
		}
		if !slices.Contains(possible, true) {
			break
		}
	}
	return possible, nil
}
