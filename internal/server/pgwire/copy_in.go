package pgwire

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"strings"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/varve-db/varve/internal/budget"
	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/function"
	"github.com/varve-db/varve/internal/sql"
	"github.com/varve-db/varve/internal/statement/pgtypes"
)

const batchRows, batchSize = 4096, 512 << 10

// A copyStream is the bytes of a client's CopyData messages, which may be cut anywhere.
type copyStream struct {
	*conn
	ctx   context.Context
	left  int // of the current message
	taken int // since the last batch
	err   error
	// memory has enough for a batch of up to covered bytes.
	memory  *budget.Account
	covered int
}

func (s *copyStream) Read(p []byte) (n int, err error) {
	for s.err == nil && s.left == 0 {
		s.err = s.next()
	}
	if s.err != nil {
		return 0, s.err
	}
	if n, err = s.in.Read(p[:min(len(p), s.left)]); err != nil {
		s.err = s.lost(err)
	}
	if s.left, s.taken = s.left-n, s.taken+n; s.err == nil && s.taken > s.covered {
		s.err = s.cover()
	}
	return n, s.err
}

// cover reserves memory in two steps: for batches of small rows, and for the largest row. With more, streams would wait for each other at each.
func (s *copyStream) cover() error {
	const copies = 3 // the line, its cells and the batch
	if s.covered < 2*batchSize {
		s.covered = 2 * batchSize
		return s.memory.Reserve(s.ctx, 2*s.covered)
	}
	s.covered = math.MaxInt
	return s.memory.Reserve(s.ctx, copies*(2*batchSize+int(s.runner.Limits.MaxEventSize)))
}

// next reads up to the next data. A cancel is seen between messages, as it is in PostgreSQL.
func (s *copyStream) next() error {
	if s.ctx.Err() != nil {
		return context.Cause(s.ctx)
	}
	kind, size, err := s.header()
	switch {
	case err != nil:
		return err
	case kind == 'd':
		s.left = size
		return nil
	case kind == 'c':
		return cmp.Or(s.skip(size), io.EOF)
	case kind == 'H' || kind == 'S': // which a client may send before it knows that its statement is a COPY
		return s.skip(size)
	case kind == 'f':
		reason, release, err := s.body(s.ctx, kind, size)
		defer release()
		return cmp.Or[error](err, fault.Canceled.New("canceled", "the client gave up the COPY: %.200s", strings.TrimSuffix(string(reason), "\x00")))
	}
	s.fatal = violation("a message of the type %q came in the middle of COPY", kind)
	return s.fatal
}

// A rowReader appends the next row to a batch, or returns io.EOF.
type rowReader func(batch *column.Batch) error

// CopyIn implements statement.Copier.
func (o *output) CopyIn(ctx context.Context, format sql.CopyFormat, headings []column.Heading, emit func(*column.Batch) error) (err error) {
	overall, each := copyFormats(format, len(headings))
	o.send(&pgproto3.CopyInResponse{OverallFormat: overall, ColumnFormatCodes: each})
	if err := o.flush(o.runner.Limits.MaxQueryTime); err != nil {
		return err
	}
	stream := &copyStream{conn: o.conn, ctx: ctx, memory: o.account(), covered: bufferSize}
	defer stream.memory.Close()
	defer func() { err = cmp.Or(err, o.skip(stream.left)) }() // after an error, the connection skips the other messages
	in, limit := bufio.NewReaderSize(stream, bufferSize), o.runner.Limits.MaxEventSize
	var read rowReader
	if format.Binary {
		read, err = binaryRows(in, headings, limit)
	} else {
		read, err = textRows(in, format, headings, limit)
	}
	batch := new(column.Batch)
	for _, h := range headings {
		batch.Vectors = append(batch.Vectors, column.New(h.Type))
	}
	for row := 1; err == nil; row++ {
		if err = read(batch); err == nil {
			batch.N++
		} else if !errors.Is(err, io.EOF) {
			return fmt.Errorf("row %d of COPY: %w", row, err)
		}
		if batch.N == batchRows || batch.N > 0 && (err != nil || stream.taken >= batchSize) {
			if err := emit(batch); err != nil {
				return err
			}
			for _, v := range batch.Vectors {
				v.Reset(v.Type)
			}
			batch.N, stream.taken = 0, 0
		}
	}
	if !errors.Is(err, io.EOF) {
		return err
	}
	// Nothing may follow the mark at the end, or it would be lost.
	if _, err = in.ReadByte(); err == nil {
		return malformed("there is more data after the mark that ends it")
	} else if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

func malformed(format string, args ...any) error {
	return fault.Invalid.New("malformed", format, args...)
}

func errLongRow(limit budget.Size) error {
	return fault.TooLarge.New("event_too_large", "it is larger than %v (--max-event-size)", limit)
}

func binaryRows(in *bufio.Reader, headings []column.Heading, limit budget.Size) (rowReader, error) {
	var buffer []byte
	take := func(size int) ([]byte, error) {
		var err error
		for buffer = buffer[:0]; len(buffer) < size && err == nil; { // it grows as the data comes, and so as that is accounted for
			at := len(buffer)
			buffer = append(buffer, make([]byte, min(size-at, max(at, bufferSize)))...)
			_, err = io.ReadFull(in, buffer[at:])
		}
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			err = malformed("the binary data ends too soon")
		}
		return buffer, err
	}
	const criticalFlags = 0xffff0000
	head, err := take(len(signature) + 8)
	if err != nil {
		return nil, err
	} else if string(head[:len(signature)]) != signature || be.Uint32(head[len(signature):])&criticalFlags != 0 || be.Uint32(head[len(signature)+4:]) > bufferSize {
		return nil, malformed("the data does not begin as binary COPY does")
	}
	_, err = take(int(be.Uint32(head[len(signature)+4:])))
	return func(batch *column.Batch) error {
		if _, err := in.Peek(1); err != nil { // some clients leave the mark at the end out
			return err
		}
		raw, err := take(2)
		if count := int(int16(be.Uint16(raw))); err != nil || count == -1 {
			return cmp.Or(err, io.EOF)
		} else if count != len(headings) {
			return malformed("it has %d values, where there are %d columns", count, len(headings))
		}
		room := int(limit)
		for i, h := range headings {
			if raw, err = take(4); err != nil {
				return err
			}
			var value column.Value
			if size := be.Uint32(raw); int32(size) != -1 {
				if room -= int(size); room < 0 {
					return errLongRow(limit)
				} else if raw, err = take(int(size)); err != nil {
					return err
				}
				oid, _ := pgtypes.Describe(h.Type)
				if value, err = decodeAs(oid, raw); err == nil && value.Type != h.Type { // as for an hll, which is text on the wire
					value, err = function.Convert(value, h.Type)
				}
				if err != nil {
					return fmt.Errorf("column %s: %w", fault.Quote(h.Name), err)
				}
			}
			batch.Vectors[i].Append(value)
		}
		return nil
	}, err
}
