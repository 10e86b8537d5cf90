package parquetjson

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/bits"
	"slices"

	"github.com/parquet-go/parquet-go/encoding/rle"
	"github.com/parquet-go/parquet-go/format"
)

func flawf(format string, args ...any) error { return flaw{fmt.Errorf(format, args...)} }

const oldDictionary = format.PlainDictionary //nolint:staticcheck // it is still written

var errShort = flawf("a page is shorter than its header says")

// unpack decompresses a page, or the part of it that follows its levels.
func (c *leaf) unpack(packed []byte, size int64) ([]byte, error) {
	if c.codec == format.Uncompressed || len(packed) == 0 {
		return packed, nil
	} else if err := c.r.charge(size); err != nil {
		return nil, err
	}
	data := make([]byte, size)
	c.r.held -= int64(len(packed))
	return data, c.r.codecs.unpack(c.codec, data, packed)
}

func (c *leaf) readDictionary(header *format.PageHeader, body []byte) error {
	data, err := c.unpack(body, int64(header.UncompressedPageSize))
	if info := header.DictionaryPageHeader.V; err == nil && (info.NumValues < 0 || info.Encoding != format.Plain && info.Encoding != oldDictionary) {
		return flawf("its dictionary is not a list of plain values")
	} else if err == nil {
		c.dictionary = new(values)
		*c.dictionary, err = c.plain(data, int(info.NumValues))
	}
	return err
}

func (c *leaf) readV1(header *format.PageHeader, body []byte) error {
	info := &header.DataPageHeader.V
	data, err := c.unpack(body, int64(header.UncompressedPageSize))
	if err != nil {
		return err
	} else if c.repetition > 0 && info.RepetitionLevelEncoding != format.RLE || c.definition > 0 && info.DefinitionLevelEncoding != format.RLE {
		return unsupported("column %s has levels in the encoding BIT_PACKED, which has long been given up", c.quoted())
	}
	var levels [2][]byte
	for i, most := range []byte{c.repetition, c.definition} {
		if most > 0 {
			if levels[i], data, err = counted(data); err != nil {
				return err
			}
		}
	}
	return c.readEntries(int(info.NumValues), levels[0], levels[1], info.Encoding, data)
}

// counted splits off the bytes whose length data starts with.
func counted(data []byte) (first, rest []byte, err error) {
	if len(data) < 4 || int64(binary.LittleEndian.Uint32(data)) > int64(len(data)-4) {
		return nil, nil, errShort
	}
	end := 4 + int(binary.LittleEndian.Uint32(data))
	return data[4:end], data[end:], nil
}

func (c *leaf) readV2(header *format.PageHeader, body []byte) (err error) {
	info := &header.DataPageHeaderV2.V
	middle := int(info.RepetitionLevelsByteLength)
	end := middle + int(info.DefinitionLevelsByteLength)
	if middle < 0 || end < middle || end > len(body) {
		return errShort
	}
	data := body[end:]
	if !info.IsCompressed.Valid || info.IsCompressed.V {
		if data, err = c.unpack(data, int64(header.UncompressedPageSize)-int64(end)); err != nil {
			return err
		}
	}
	return c.readEntries(int(info.NumValues), body[:middle], body[middle:end], info.Encoding, data)
}

func (c *leaf) readEntries(entries int, repetitions, definitions []byte, encoding format.Encoding, data []byte) (err error) {
	if entries < 0 || int64(entries) > c.left {
		return flawf("it has more values than its footer says")
	} else if c.repetitions, err = c.levels(repetitions, c.repetition, entries); err != nil {
		return err
	} else if c.definitions, err = c.levels(definitions, c.definition, entries); err != nil {
		return err
	}
	n := entries
	if c.definition > 0 {
		n = bytes.Count(c.definitions, []byte{c.definition})
	}
	switch {
	case n == 0:
	case encoding == oldDictionary || encoding == format.RLEDictionary:
		err = c.readIndexes(data, n)
	default:
		c.values, err = c.decode(encoding, data, n)
	}
	if err == nil {
		c.entries, c.left = entries, c.left-int64(entries)
	}
	return err
}

func (c *leaf) levels(data []byte, most byte, n int) ([]byte, error) {
	if most == 0 || n == 0 {
		return nil, nil
	}
	levels, err := c.smallRuns(data, bits.Len8(most), n)
	if err == nil && slices.Max(levels) > most {
		return nil, flawf("a value is nested more deeply than the column")
	}
	return levels, err
}

// smallRuns decodes n numbers of up to 8 bits.
func (c *leaf) smallRuns(data []byte, width, n int) ([]byte, error) {
	data, count, err := c.checkRuns(data, width, n, 1)
	if err != nil {
		return nil, err
	}
	numbers, err := (&rle.Encoding{BitWidth: width}).DecodeLevels(make([]byte, 0, count), data)
	if err != nil {
		return nil, flaw{err}
	}
	return numbers[:n], nil
}

func (c *leaf) readIndexes(data []byte, n int) error {
	if c.dictionary == nil || len(data) == 0 || data[0] > 32 {
		return flawf("a page refers to a dictionary that is not there")
	}
	width := int(data[0])
	data, count, err := c.checkRuns(data[1:], width, n, 4)
	if err != nil {
		return err
	}
	indexes := make([]int32, count)
	if width > 0 {
		if indexes, err = (&rle.Encoding{BitWidth: width}).DecodeInt32(indexes, data); err != nil {
			return flaw{err}
		}
	}
	if c.indexes = indexes[:n]; slices.Min(c.indexes) < 0 || int(slices.Max(c.indexes)) >= c.dictionary.n {
		return flawf("a page refers to more values than its dictionary has")
	}
	return nil
}

// checkRuns returns the runs that hold the first n numbers and how many they hold, having charged for that many of some size.
func (c *leaf) checkRuns(data []byte, width, n int, size int64) (runs []byte, count int, err error) {
	at := 0
	for count < n {
		header, used := binary.Uvarint(data[at:])
		if used <= 0 || header >= 1<<32 {
			return nil, 0, errShort
		}
		switch length := int(header >> 1); {
		case header&1 == 1:
			at, count = at+used+length*width, count+8*length
		case length == 0:
			return nil, 0, flawf("a page has a run of no values")
		default:
			at, count = at+used+(width+7)/8, count+length
		}
		if at > len(data) {
			return nil, 0, errShort
		}
	}
	return data[:at], count, c.r.charge(size * int64(count))
}
