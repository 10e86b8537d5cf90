// Package fragment writes and reads fragments: immutable, self-describing columnar files.
//
//	┌───────┬──────────┬─────┬──────────┬────────┬─────────────┬───────┐
//	│ magic │ column 1 │ ... │ column n │ footer │ footer size │ magic │
//	└───────┴──────────┴─────┴──────────┴────────┴─────────────┴───────┘
//	column:  [dictionary] page ... page [filter page ... filter page]
//
// Rows are cut into blocks, and a column has a page for each block in which it has a value.
// A column is one byte range, so that a scan of it can be one request. The dictionary, each
// page, each filter page and the footer are pieces: they are read alone, and end in their own
// CRC-32C. The checksum starts from the piece's offset, so that a read from the wrong place fails too.
// docs/format.md has every byte.
package fragment

import (
	"encoding/binary"
	"hash/crc32"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/schema"
)

// Format is the version of the file format, and the last byte of the magic.
const Format = 1

const (
	magic       = "VARVEFR" + string(rune(Format))
	trailerSize = 4 + len(magic)
	crcSize     = 4

	// BlockRows is the most rows in a block that this release writes; maxBlockRows is the most that it reads.
	BlockRows    = 8192
	maxBlockRows = 1 << 16

	// Past maxNames, the rarest names share bucketCount columns.
	maxNames    = 1024
	bucketCount = 32
)

// Era is 30 years in nanoseconds. No fragment crosses a multiple of it, so
// a stray row dated 1970 or 2099 does not stretch the time range of its neighbours.
const Era = 10957 * column.Day

// Layout is the way in which a column's pages hold its values. The numbers are stored.
type Layout uint8

// The layouts.
const (
	Plain     Layout = 1 // the values themselves
	Coded     Layout = 2 // codes into a sorted dictionary
	Templated Layout = 3 // codes into a dictionary of templates, and their variables
	Bucket    Layout = 4 // for each row, a list of names and values
)

func (l Layout) String() string {
	return [...]string{Plain: "plain", Coded: "dictionary", Templated: "templates", Bucket: "bucket"}[l]
}

// A Column holds the values of one name and type.
type Column struct {
	Name    string
	Type    column.Type
	Layout  Layout
	Count   int // of values
	RawSize int // of the values, before encoding
	Pages   []Page

	firstBlock, lastBlock int32 // of its pages
	offset                int64
	dictionarySize        int // in bytes, or 0
	entries               int // of the dictionary
	filter                filterShape
}

func (c *Column) hasDictionary() bool { return c.Layout == Coded || c.Layout == Templated }

// A Page holds a column's values in one block.
type Page struct {
	Block int32
	Count int32 // of values; the block's other rows are NULL
	// Min and Max bound the values: words as they are, floats by column.FloatKey,
	// plain text by column.PrefixKey, and codes where there is a dictionary.
	Min, Max int64

	offset int64
	// A templated page has a second piece, so that its codes can be read without its variables.
	size, variablesSize int
}

// A Summary is what the catalog knows of a fragment's content.
type Summary struct {
	Rows       int
	Times      schema.Range
	Versions   schema.Range // of the commits that added its rows; zero until a fresh fragment is committed
	Size       int64
	FooterSize int   // the bytes at the end that opening it reads
	RawSize    int64 // of the values, before encoding
	// Checksum covers the rows and their versions in any order. See checksum.go.
	Checksum uint64
	// Values lists, for each sort field that has few, every text that it holds.
	Values map[string][]string
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// seal ends the piece that starts at an offset of the file.
func seal(file []byte, start int) []byte {
	return binary.LittleEndian.AppendUint32(file, crc32.Update(uint32(start), castagnoli, file[start:]))
}

// unseal checks a piece, and returns it without its checksum.
func unseal(piece []byte, offset int64) ([]byte, bool) {
	end := len(piece) - crcSize
	if end < 0 {
		return nil, false
	}
	return piece[:end], binary.LittleEndian.Uint32(piece[end:]) == crc32.Update(uint32(offset), castagnoli, piece[:end])
}
