// Package parquetjson reads a Parquet file as lines of JSON, one for each row, so that it is stored by the same rules.
//
// The library decodes the metadata and the encodings. Its reader of whole files is not used, since that sets memory
// aside by what a file claims: a few bytes can ask for gigabytes. Here each claim is first held against a budget.
package parquetjson

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"

	"github.com/varve-db/varve/internal/budget"
	"github.com/varve-db/varve/internal/fault"
)

const magic, encryptedMagic = "PAR1", "PARE"

// Detect reports whether data starts as a Parquet file does: with its mark, and then something that text does not have.
func Detect(data []byte) bool {
	if len(data) <= len(magic) || string(data[:4]) != magic && string(data[:4]) != encryptedMagic {
		return false
	}
	return bytes.ContainsFunc(data[4:min(len(data), 8)], func(c rune) bool { return c < ' ' && c != '\t' && c != '\r' && c != '\n' })
}

// Limits bound what a file can make a Reader do.
type Limits struct {
	// Memory is for the footer, a row, and a page and a dictionary of each column.
	Memory budget.Size
	// Unpacked is for all pages together; 0 is no limit.
	Unpacked budget.Size
	// Advice ends the error for a file that passes a limit.
	Advice string
}

// A Reader implements io.Reader.
type Reader struct {
	file     io.ReaderAt
	limits   Limits
	held     int64
	unpacked int64
	codecs   codecs

	root   *node
	groups []rowGroup // that are yet to be begun
	left   int64      // rows of the current group
	rows   int64
	done   int64

	out      []byte
	rowStart int
	taken    int // of out
	scratch  bytes.Buffer
	err      error
}

func damaged(format string, args ...any) error {
	return fault.Invalid.New("malformed", "the Parquet file is damaged: %.300s", fmt.Sprintf(format, args...))
}

func unsupported(format string, args ...any) error {
	return fault.Invalid.New("unsupported_format", "cannot read this Parquet file: %s", fmt.Sprintf(format, args...))
}

// Open reads the footer of a file.
func Open(file io.ReaderAt, size int64, limits Limits) (r *Reader, err error) {
	defer survive(&err)
	r = &Reader{file: file, limits: limits}
	var tail [8]byte
	if size >= int64(len(magic)+len(tail)) {
		err = r.readAt(tail[:], size-int64(len(tail)))
	}
	length := int64(binary.LittleEndian.Uint32(tail[:]))
	end := size - int64(len(tail)) - length
	switch {
	case err != nil:
		return nil, err
	case string(tail[4:]) == encryptedMagic:
		return nil, unsupported("it is encrypted")
	case string(tail[4:]) != magic:
		return nil, damaged("it does not end in %s, so it was cut short or is still being written", magic)
	case end < int64(len(magic)):
		return nil, damaged("its footer is longer than the file")
	}
	meta, err := r.readFooter(end, length)
	if err != nil {
		return nil, err
	} else if r.root, err = r.readSchema(meta.Schema); err != nil {
		return nil, err
	}
	err = meta.check(r.root.leaves, end)
	r.groups, r.rows = meta.RowGroups, meta.NumRows
	return r, err
}

// survive turns a panic of the library's into an error.
func survive(err *error) {
	if cause := recover(); cause != nil {
		*err = damaged("%v", cause)
	}
}

func (r *Reader) readAt(p []byte, offset int64) error {
	if n, err := r.file.ReadAt(p, offset); n < len(p) {
		return fmt.Errorf("read the Parquet file at byte %d: %w", offset, err)
	}
	return nil
}

// charge is called before memory is taken.
func (r *Reader) charge(size int64) error {
	if size < 0 {
		return damaged("a size is negative")
	} else if r.held += size; size > int64(r.limits.Memory) || r.held > int64(r.limits.Memory) {
		return fault.TooLarge.New("request_too_large", "the Parquet file needs more than %v of memory to read; %s", r.limits.Memory, r.limits.Advice)
	} else if r.unpacked += size; r.limits.Unpacked > 0 && r.unpacked > int64(r.limits.Unpacked) {
		return fault.TooLarge.New("request_too_large", "the Parquet file unpacks to more than %v; %s", r.limits.Unpacked, r.limits.Advice)
	}
	return nil
}

// Held returns about how much memory the Reader has.
func (r *Reader) Held() int64 { return r.held + int64(cap(r.out)) }

// Progress returns the share of the rows that have been read.
func (r *Reader) Progress() float64 { return float64(r.done) / float64(max(r.rows, 1)) }

// Read never gives a part of a row that cannot be read whole.
func (r *Reader) Read(p []byte) (int, error) {
	if r.taken == len(r.out) && r.err == nil {
		r.out, r.taken, r.rowStart = r.out[:0], 0, 0
		if r.err = r.fill(); r.err != nil {
			r.out = r.out[:r.rowStart]
		}
	}
	n := copy(p, r.out[r.taken:])
	if r.taken += n; r.taken < len(r.out) {
		return n, nil
	}
	return n, r.err
}

func (r *Reader) fill() (err error) {
	defer survive(&err)
	for len(r.out) < 64<<10 {
		for r.left == 0 {
			if err := r.nextGroup(); err != nil {
				return err
			}
		}
		if r.row(); r.err != nil {
			return r.err
		}
		r.left, r.done, r.rowStart = r.left-1, r.done+1, len(r.out)
	}
	return nil
}

func (r *Reader) nextGroup() error {
	for _, c := range r.root.leaves {
		if c.more() {
			return damaged("column %s has more values than its row group has rows", c.quoted())
		}
	}
	if r.err != nil {
		return r.err
	} else if len(r.groups) == 0 {
		return io.EOF
	}
	for i, c := range r.root.leaves {
		if r.left = r.groups[0].NumRows; r.left > 0 {
			c.begin(&r.groups[0].Columns[i].MetaData)
		}
	}
	r.groups = r.groups[1:]
	return nil
}

func (r *Reader) fail(err error) {
	if r.err == nil {
		r.err = err
	}
}
