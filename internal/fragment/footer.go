package fragment

import (
	"cmp"
	"encoding/binary"
	"math"
	"slices"
	"sort"
	"strings"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/encoding"
	"github.com/varve-db/varve/internal/fault"
)

// A Footer describes a fragment.
type Footer struct {
	Blocks []int // the rows in each
	SortBy []string
	// Keys, in a delta, are the key of the first row of each block, and then that of the last row. They may be cut short.
	Keys    [][]byte
	Columns []Column // by name and type, and then the buckets

	tokenizer string
	buckets   int // how many of the columns are
}

func compareColumns(a, b Column) int {
	return cmp.Or(cmp.Compare(column.Bit(a.Layout == Bucket), column.Bit(b.Layout == Bucket)),
		strings.Compare(a.Name, b.Name), cmp.Compare(a.Type, b.Type))
}

// Named returns the columns that are not buckets.
func (f *Footer) Named() []Column { return f.Columns[:len(f.Columns)-f.buckets] }

// Buckets returns the columns that rare names share.
func (f *Footer) Buckets() []Column { return f.Columns[len(f.Columns)-f.buckets:] }

// Field returns the columns that can hold values of a name: one for each type, or else its bucket.
func (f *Footer) Field(name string) []Column {
	if own := withName(f.Named(), name); len(own) > 0 || f.buckets == 0 {
		return own
	}
	return withName(f.Buckets(), bucketName(bucketOf([]byte(name))))
}

func withName(columns []Column, name string) []Column {
	from := sort.Search(len(columns), func(i int) bool { return columns[i].Name >= name })
	to := from
	for to < len(columns) && columns[to].Name == name {
		to++
	}
	return columns[from:to]
}

// Page returns the column's page for a block, or nil if it has no value there.
func (c *Column) Page(block int) *Page {
	// Blocks ascend and are distinct, which bounds where the page can be.
	from, to := max(len(c.Pages)-1-(int(c.lastBlock)-block), 0), min(block-int(c.firstBlock)+1, len(c.Pages))
	for from < to {
		middle := (from + to) / 2
		if p := &c.Pages[middle]; int(p.Block) == block {
			return p
		} else if int(p.Block) < block {
			from = middle + 1
		} else {
			to = middle
		}
	}
	return nil
}

// appendTo ends a file with its footer and trailer.
func (f *Footer) appendTo(file []byte, e *encoding.Encoder) []byte {
	data := encoding.AppendSized(nil, f.tokenizer)
	data = encoding.AppendCount(data, len(f.SortBy))
	for _, name := range f.SortBy {
		data = encoding.AppendSized(data, name)
	}
	data = encoding.AppendCount(data, len(f.Blocks))
	for _, rows := range f.Blocks {
		data = encoding.AppendCount(data, rows)
	}
	data = encoding.AppendCount(data, len(f.Keys))
	for _, key := range f.Keys {
		data = encoding.AppendSized(data, key)
	}
	data = encoding.AppendCount(data, len(f.Columns))
	for _, c := range f.Columns {
		data = append(encoding.AppendSized(data, c.Name), byte(c.Type), byte(c.Layout))
		for _, n := range [...]int{c.RawSize, int(c.offset), c.dictionarySize, c.entries, c.filter.pages, c.filter.pageSize, c.filter.probes, len(c.Pages)} {
			data = encoding.AppendCount(data, n)
		}
		last := Page{Block: -1}
		for _, p := range c.Pages {
			for _, n := range [...]int{int(p.Block - last.Block - 1), f.Blocks[p.Block] - int(p.Count), p.size, p.variablesSize} {
				data = encoding.AppendCount(data, n)
			}
			data = binary.AppendUvarint(binary.AppendVarint(data, p.Min-last.Min), uint64(p.Max-p.Min))
			last = p
		}
	}
	start := len(file)
	file = seal(e.Blob(file, data), start)
	return append(binary.LittleEndian.AppendUint32(file, uint32(len(file)-start)), magic...)
}

// footerSize reads a file's trailer, and returns the size of the footer and trailer together.
func footerSize(tail []byte) (int, error) {
	n := len(tail)
	if n < trailerSize || string(tail[n-len(magic):]) != magic {
		return 0, fault.Corruption("it does not end as a fragment does")
	}
	return int(binary.LittleEndian.Uint32(tail[n-trailerSize:])) + trailerSize, nil
}

// laterFormat returns the format that a file's last bytes name, if that is a later one, and otherwise 0.
// The file has that format only if it starts with the same magic; if not, it is damaged.
func laterFormat(tail []byte) int {
	n := len(tail)
	if n < trailerSize || string(tail[n-len(magic):n-1]) != magic[:len(magic)-1] || tail[n-1] <= Format {
		return 0
	}
	return int(tail[n-1])
}

// unsealFooter checks the footer and trailer, which start at an offset of the file, and returns the footer.
func unsealFooter(tail []byte, offset int64) ([]byte, error) {
	size, err := footerSize(tail)
	if err != nil {
		return nil, err
	}
	piece, ok := unseal(tail[:len(tail)-trailerSize], offset)
	if !ok || size != len(tail) {
		return nil, fault.Corruption("the footer fails its checksum")
	}
	return piece, nil
}

// parseFooter reads the footer and trailer.
func parseFooter(tail []byte, offset int64) (*Footer, error) {
	piece, err := unsealFooter(tail, offset)
	if err != nil {
		return nil, err
	}
	var d encoding.Decoder
	d.Reset(piece)
	data := d.Blob(nil)
	if d.Err() != nil {
		return nil, d.Err()
	}
	d.Reset(data)
	f := &Footer{tokenizer: string(d.Sized())}
	for range d.Count(d.Left()) {
		f.SortBy = append(f.SortBy, string(d.Sized()))
	}
	f.Blocks = make([]int, d.Count(d.Left()))
	for i := range f.Blocks {
		if f.Blocks[i] = d.Count(maxBlockRows); f.Blocks[i] == 0 {
			d.Fail("a block has no rows")
		}
	}
	for range d.Count(len(f.Blocks) + 1) {
		f.Keys = append(f.Keys, slices.Clone(d.Sized()))
	}
	if len(f.Keys) > 0 && len(f.Keys) <= len(f.Blocks) {
		d.Fail("the footer lacks the keys of some blocks")
	}
	f.Columns = make([]Column, d.Count(d.Left()))
	for i := 0; i < len(f.Columns) && d.Err() == nil; i++ {
		if f.parseColumn(&d, &f.Columns[i], int(offset)); i > 0 && compareColumns(f.Columns[i-1], f.Columns[i]) >= 0 {
			d.Fail("the footer's columns are out of order")
		}
	}
	if d.Err() == nil && (!f.hasOwnColumns() || !f.fills(offset)) {
		d.Fail("the footer's columns are not those of a fragment")
	}
	return f, d.Err()
}

// hasOwnColumns reports whether every row has a time, and any versions are integers.
func (f *Footer) hasOwnColumns() bool {
	rows, times := 0, withName(f.Named(), column.TimeName)
	for _, n := range f.Blocks {
		rows += n
	}
	return len(times) == 1 && times[0].Type == column.Time && times[0].Count == rows &&
		!slices.ContainsFunc(withName(f.Named(), column.VersionName), func(c Column) bool { return c.Type != column.Int })
}

// fills reports whether the columns lie end to end, from the magic to an offset. Then no two pieces share the offset by which they are cached.
func (f *Footer) fills(end int64) bool {
	extents := make([]extent, len(f.Columns))
	for i := range f.Columns {
		c := &f.Columns[i]
		extents[i] = extent{c.offset, c.filter.offset + int64(c.filter.pages)*int64(c.filter.pageSize+crcSize)}
	}
	slices.SortFunc(extents, func(a, b extent) int { return cmp.Compare(a.offset, b.offset) })
	at := int64(len(magic))
	for _, e := range extents {
		if e.offset != at {
			return false
		}
		at = e.end
	}
	return at == end
}

// isStored reports whether a fragment can hold values of a type.
func isStored(t column.Type) bool { return t.Valid() && t != column.Unknown && t != column.Mixed }

func (f *Footer) parseColumn(d *encoding.Decoder, c *Column, end int) {
	c.Name, c.Type, c.Layout = string(d.Sized()), column.Type(d.Byte()), Layout(d.Byte())
	if !isStored(c.Type) || c.Layout < Plain || c.Layout > Bucket || c.Layout != Plain && c.Type.IsWord() {
		d.Fail("column %q has a type or layout that needs a newer release", c.Name)
	}
	f.buckets += int(column.Bit(c.Layout == Bucket))
	c.RawSize, c.offset = d.Count(math.MaxInt), int64(d.Count(end))
	c.dictionarySize, c.entries = d.Count(end), d.Count(maxDictionarySize+1)
	c.filter = filterShape{pages: d.Count(end), pageSize: d.Count(end), probes: d.Count(32)}
	c.Pages = make([]Page, d.Count(min(len(f.Blocks), d.Left())))
	last := Page{Block: -1, offset: c.offset, size: c.dictionarySize}
	for i := range c.Pages {
		p := Page{Block: last.Block + 1 + int32(d.Count(len(f.Blocks))), offset: last.offset + int64(last.size+last.variablesSize)}
		if int(p.Block) >= len(f.Blocks) {
			d.Fail("column %q has a page past the last block", c.Name)
			return
		}
		p.Count, p.size = int32(f.Blocks[p.Block]-d.Count(f.Blocks[p.Block]-1)), d.Count(end)
		if p.variablesSize = d.Count(end); p.size < crcSize || (p.variablesSize > 0) != (c.Layout == Templated) {
			d.Fail("column %q has a page that does not suit its layout", c.Name)
		}
		p.Min = last.Min + d.Varint()
		p.Max = p.Min + int64(d.Uvarint())
		if c.dictionarySize > 0 && (p.Min < 0 || p.Min > p.Max || p.Max >= int64(c.entries)) {
			d.Fail("column %q has codes outside its dictionary", c.Name)
		}
		c.Pages[i], last = p, p
		c.Count, c.firstBlock, c.lastBlock = c.Count+int(p.Count), c.Pages[0].Block, p.Block
	}
	c.filter.offset = last.offset + int64(last.size+last.variablesSize)
	// Each entry is in use, but for the first of the templates.
	if c.Count == 0 || c.entries > c.Count+1 || (c.dictionarySize > 0) != c.hasDictionary() {
		d.Fail("column %q has no values, or a dictionary that does not suit them", c.Name)
	}
}

// memory returns about how many bytes the parsed footer holds.
func (f *Footer) memory() int {
	size := 8 * len(f.Blocks)
	for _, key := range f.Keys {
		size += 24 + cap(key)
	}
	for _, c := range f.Columns {
		size += 128 + len(c.Name) + 48*len(c.Pages)
	}
	return size
}
