package parquetjson

import (
	"hash/crc32"

	"github.com/parquet-go/parquet-go/format"

	"github.com/varve-db/varve/internal/fault"
)

// maxPageHeader is as large as it is for the statistics of long texts.
const maxPageHeader = 16 << 20

// A leaf reads one column of a row group, a page at a time. It gives its errors to the Reader.
type leaf struct {
	*node
	r        *Reader
	physical format.Type
	width    int // of a value; 0 if they differ
	spell    speller

	codec       format.CompressionCodec
	offset, end int64 // of the pages that are left
	left        int64 // their entries
	dictionary  *values
	// What the page and the dictionary have been charged.
	pageHeld, dictionaryHeld int64

	// An entry is a value or a NULL. A column without such levels has no slice of them.
	at, entries              int
	definitions, repetitions []byte
	values                   values
	indexes                  []int32 // into the dictionary, in place of values
	next                     int     // of the values or indexes
}

func (c *leaf) quoted() string { return fault.Quote(c.name) }

func (c *leaf) begin(chunk *chunkInfo) {
	c.r.held -= c.dictionaryHeld
	c.codec, c.offset, c.end, c.left = chunk.Codec, chunk.start(), chunk.start()+chunk.Size, chunk.NumValues
	c.dictionary, c.dictionaryHeld = nil, 0
}

// more reports whether there is an entry at c.at.
func (c *leaf) more() bool {
	for c.at == c.entries && c.left != 0 && c.r.err == nil {
		if err := c.readPage(); err != nil {
			c.r.fail(c.explain(err))
		}
	}
	return c.at < c.entries && c.r.err == nil
}

// A flaw is damage that is yet to be given its place.
type flaw struct{ error }

func (c *leaf) explain(err error) error {
	if f, ok := err.(flaw); ok { //nolint:errorlint // it is never wrapped
		return damaged("in column %s near row %d: %v", c.quoted(), c.r.done+1, f.error)
	}
	return err
}

// level returns how much of the column's path the next entry has.
func (c *leaf) level() byte {
	if !c.more() {
		if c.r.err == nil {
			c.r.err = damaged("column %s ends at row %d, before its row group does", c.quoted(), c.r.done+1)
		}
		return 0
	} else if c.definition == 0 {
		return 0
	}
	return c.definitions[c.at]
}

// take returns the next entry, which must be a value.
func (c *leaf) take() ([]byte, bool) {
	if c.level() != c.definition && c.r.err == nil {
		c.r.err = damaged("the NULLs in column %s do not match those beside it", c.quoted())
	}
	if c.r.err != nil {
		return nil, false
	}
	if c.at, c.next = c.at+1, c.next+1; c.indexes != nil {
		return c.dictionary.at(int(c.indexes[c.next-1])), true
	}
	return c.values.at(c.next - 1), true
}

func (c *leaf) readPage() error {
	c.r.held -= c.pageHeld
	c.at, c.entries, c.next, c.pageHeld = 0, 0, 0, 0
	c.definitions, c.repetitions, c.values, c.indexes = nil, nil, values{}, nil
	before := c.r.held
	header, err := c.readHeader()
	if err != nil {
		return err
	}
	size := int64(header.CompressedPageSize)
	if size < 0 || size > c.end-c.offset {
		return flawf("a page runs past the end of the column")
	} else if err := c.r.charge(size); err != nil {
		return err
	}
	body := make([]byte, size)
	if err := c.r.readAt(body, c.offset); err != nil {
		return err
	} else if header.CRC != 0 && crc32.ChecksumIEEE(body) != uint32(header.CRC) {
		return flawf("a page fails its checksum")
	}
	switch c.offset += size; {
	case header.Type == format.DictionaryPage && header.DictionaryPageHeader.Valid && c.dictionary == nil:
		err = c.readDictionary(header, body)
		c.dictionaryHeld = c.r.held - before
		return err
	case header.Type == format.DataPage && header.DataPageHeader.Valid:
		err = c.readV1(header, body)
	case header.Type == format.DataPageV2 && header.DataPageHeaderV2.Valid:
		err = c.readV2(header, body)
	case header.Type != format.IndexPage:
		err = flawf("a page is of no kind that can be there")
	}
	c.pageHeld = c.r.held - before
	return err
}

func (c *leaf) readHeader() (*format.PageHeader, error) {
	for size := int64(256); ; size *= 16 {
		data, header := make([]byte, min(size, c.end-c.offset)), new(format.PageHeader)
		if len(data) == 0 {
			return nil, flawf("it has fewer values than its footer says")
		} else if err := c.r.readAt(data, c.offset); err != nil {
			return nil, err
		}
		length, refusal, err := c.r.unmarshal(data, header)
		if refusal != nil || err == nil {
			c.offset += int64(length)
			return header, refusal
		} else if size >= min(maxPageHeader, c.end-c.offset) {
			return nil, flaw{err}
		}
	}
}
