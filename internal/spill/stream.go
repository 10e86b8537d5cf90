package spill

import (
	"encoding/binary"
	"hash/crc32"
	"slices"
	"sync"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
)

// Each batch follows a header: its length in eight bytes, and its CRC in four.
const headerSize = 12

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// A Stream is batches, in the order in which they were written. Several may write at once, or read at once, but not both.
type Stream struct {
	file *File

	mu      sync.Mutex
	pages   []int64
	size    int64
	rows    int
	largest int
	types   []column.Type // of its batches
}

// NewStream returns an empty stream.
func (f *File) NewStream() *Stream { return &Stream{file: f} }

// Rows returns how many rows it has.
func (s *Stream) Rows() int { return s.rows }

// ReaderSize returns about how much memory a Reader of it comes to hold.
func (s *Stream) ReaderSize() int { return s.largest }

// Write adds a batch of flat vectors, of the same types as the others. It encodes them in scratch, which it returns for the next call.
func (s *Stream) Write(batch *column.Batch, scratch []byte) ([]byte, error) {
	data, size := AppendBatch(column.Resize(scratch, headerSize), batch), 0
	binary.LittleEndian.PutUint64(data, uint64(len(data)-headerSize))
	binary.LittleEndian.PutUint32(data[8:], crc32.Checksum(data[headerSize:], castagnoli))
	for _, v := range batch.Vectors {
		size += 8*v.N + len(v.Nulls)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, v := range batch.Vectors[len(s.types):] {
		s.types = append(s.types, v.Type)
	}
	for int64(len(s.pages))*pageSize < s.size+int64(len(data)) {
		page, err := s.file.take()
		if err != nil {
			return data, err
		}
		s.pages = append(s.pages, page)
	}
	if err := s.transfer(data, s.size, s.file.file.WriteAt); err != nil {
		return data, err
	}
	s.size, s.rows, s.largest = s.size+int64(len(data)), s.rows+batch.N, max(s.largest, size+len(data))
	s.file.written.Add(int64(len(data)))
	s.file.disk.written.Add(int64(len(data)))
	return data, nil
}

// transfer reads or writes some bytes of the stream, with one call for each stretch of adjacent pages.
func (s *Stream) transfer(data []byte, offset int64, move func([]byte, int64) (int, error)) error {
	for len(data) > 0 {
		pages, n := s.pages[offset/pageSize:], pageSize-int(offset%pageSize)
		for i := 1; n < len(data) && pages[i] == pages[i-1]+1; i++ {
			n += pageSize
		}
		n = min(n, len(data))
		if _, err := move(data[:n], pages[0]*pageSize+offset%pageSize); err != nil {
			return failure(err)
		}
		data, offset = data[n:], offset+int64(n)
	}
	return nil
}

// Clear empties the stream, and lets others have its pages.
func (s *Stream) Clear() {
	if len(s.pages) == 0 {
		return
	}
	slices.Reverse(s.pages) // they are taken from the end
	s.file.mu.Lock()
	defer s.file.mu.Unlock()
	s.file.free = append(s.file.free, s.pages...)
	s.pages, s.size, s.rows, s.largest, s.types = nil, 0, 0, 0, nil
}

// A Reader reads a stream from its start.
type Reader struct {
	stream *Stream
	offset int64
	buffer []byte
	batch  column.Batch
}

// NewReader returns a Reader.
func (s *Stream) NewReader() *Reader { return &Reader{stream: s} }

// More reports whether any batch is left.
func (r *Reader) More() bool { return r.offset < r.stream.size }

// Next returns a batch, of which there must be More. It lasts until the next call.
func (r *Reader) Next() (*column.Batch, error) {
	s := r.stream
	r.buffer = column.Resize(r.buffer, headerSize)
	if err := s.transfer(r.buffer, r.offset, s.file.file.ReadAt); err != nil {
		return nil, err
	}
	size, sum := binary.LittleEndian.Uint64(r.buffer), binary.LittleEndian.Uint32(r.buffer[8:])
	if r.offset += headerSize; size == 0 || size > uint64(min(s.size-r.offset, int64(s.largest))) {
		return nil, damaged()
	}
	r.buffer = column.Resize(r.buffer, int(size))
	if err := s.transfer(r.buffer, r.offset, s.file.file.ReadAt); err != nil {
		return nil, err
	}
	if r.offset += int64(size); crc32.Checksum(r.buffer, castagnoli) != sum {
		return nil, damaged()
	}
	return &r.batch, ReadBatch(&r.batch, r.buffer, s.types, s.rows)
}

func damaged() error {
	return fault.Corruption("rows that the query spilled to disk came back changed; check the disk, and run the query again")
}
