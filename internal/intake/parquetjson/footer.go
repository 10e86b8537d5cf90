package parquetjson

import (
	"errors"
	"runtime"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

// These are the parts of the format's structures that reading needs. Statistics would take ten times the memory.

type footer struct {
	Schema    thrift.Slice[format.SchemaElement] `thrift:"2,required"`
	NumRows   int64                              `thrift:"3,required"`
	RowGroups thrift.Slice[rowGroup]             `thrift:"4,required"`
}

type rowGroup struct {
	Columns thrift.Slice[columnChunk] `thrift:"1,required"`
	NumRows int64                     `thrift:"3,required"`
}

type columnChunk struct {
	FilePath  string    `thrift:"1,optional"`
	MetaData  chunkInfo `thrift:"3,optional"`
	Encrypted []byte    `thrift:"9,optional"`
}

type chunkInfo struct {
	Codec            format.CompressionCodec `thrift:"4,required"`
	NumValues        int64                   `thrift:"5,required"`
	Size             int64                   `thrift:"7,required"`
	DataOffset       int64                   `thrift:"9,required"`
	DictionaryOffset int64                   `thrift:"11,optional"`
}

func (c *chunkInfo) start() int64 {
	if c.DictionaryOffset > 0 && (c.DictionaryOffset < c.DataOffset || c.DataOffset == 0) {
		return c.DictionaryOffset
	}
	return c.DataOffset
}

func (r *Reader) readFooter(offset, length int64) (*footer, error) {
	if err := r.charge(length); err != nil {
		return nil, err
	}
	data, meta := make([]byte, length), new(footer)
	if err := r.readAt(data, offset); err != nil {
		return nil, err
	}
	_, refusal, err := r.unmarshal(data, meta)
	if refusal != nil {
		return nil, refusal
	} else if err != nil {
		return nil, damaged("in its footer: %v", err)
	}
	return meta, nil
}

// check makes sure that the chunks lie before the footer, and are no more than fit there.
func (f *footer) check(leaves []*leaf, end int64) error {
	if f.NumRows == 0 { // some writers left it out
		for _, group := range f.RowGroups {
			f.NumRows += group.NumRows
		}
	}
	rows, room := f.NumRows, end
	for _, group := range f.RowGroups {
		if rows -= group.NumRows; group.NumRows < 0 || rows < 0 {
			return damaged("its row groups do not add up to its %d rows", f.NumRows)
		} else if group.NumRows == 0 {
			continue
		} else if len(group.Columns) != len(leaves) {
			return damaged("a row group has %d columns and the schema %d", len(group.Columns), len(leaves))
		}
		for i, c := range group.Columns {
			start, size := c.MetaData.start(), c.MetaData.Size
			switch room -= size; {
			case c.FilePath != "":
				return unsupported("it only describes other files; load those")
			case len(c.Encrypted) > 0:
				return unsupported("column %s is encrypted", leaves[i].quoted())
			case start < int64(len(magic)) || size < 0 || start > end || size > end-start || room < 0:
				return damaged("column %s lies outside it", leaves[i].quoted())
			}
		}
	}
	if rows != 0 {
		return damaged("its row groups do not add up to its %d rows", f.NumRows)
	}
	return nil
}

// unmarshal decodes the structure that data starts with, and returns its length. A refusal is that of the budget.
func (r *Reader) unmarshal(data []byte, into any) (length int, refusal, err error) {
	g := &guard{BytesReader: new(thrift.CompactProtocol).NewReaderFromBytes(data), owner: r, items: len(data)}
	if err = thrift.NewDecoder(g).Decode(into); errors.Is(err, errStructure) {
		err = errStructure // without the path to it, which may be very long
	}
	return g.BytesRead(), g.refusal, err
}

// A guard stands between the decoder and its input, which could otherwise choose the length of its lists and the depth of its recursion.
type guard struct {
	thrift.BytesReader
	owner   *Reader
	items   int // that the input still has room for
	calls   int
	refusal error
}

var errStructure = errors.New("the metadata is not laid out as Parquet's is")

// tooDeep looks at the stack now and then. The decoder says when it enters a list, but not when it leaves one.
func (g *guard) tooDeep() bool {
	const frames = 2000
	var caller [1]uintptr
	g.calls++
	return g.calls%1024 == 0 && runtime.Callers(frames, caller[:]) > 0
}

func (g *guard) ReadField() (thrift.Field, error) {
	if g.tooDeep() {
		return thrift.Field{}, errStructure
	}
	return g.BytesReader.ReadField()
}

func (g *guard) ReadList() (thrift.List, error) {
	const structSize = 128
	list, err := g.BytesReader.ReadList()
	if g.items -= int(list.Size); err == nil && (g.tooDeep() || list.Size < 0 || g.items < 0) {
		return list, errStructure
	} else if err == nil && list.Type == thrift.STRUCT {
		g.refusal = g.owner.charge(structSize * int64(list.Size))
		err = g.refusal
	}
	return list, err
}

func (*guard) ReadSet() (thrift.Set, error) { return thrift.Set{}, errStructure }

func (*guard) ReadMap() (thrift.Map, error) { return thrift.Map{}, errStructure }

// Discard is how the decoder passes over a string that it has no use for.
func (g *guard) Discard(n int) (int, error) {
	return g.BytesReader.(interface{ Discard(int) (int, error) }).Discard(n)
}
