package ingest

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/encoding"
	"github.com/varve-db/varve/internal/fault"
)

// A parcel is parsed events on their way through a Buffer. It is not a fragment, since it is read once and whole, must keep
// the order of its rows, and is compressed and checksummed by Kafka. Counts are uvarints, and words are 8 bytes, little-endian.
//
//	"VRVP" version table key
//	rows     a word of time for each
//	columns  each: name type count, and for each value the gap to its row, and a word or sized bytes
//	loose    each: row name type value
const parcelMagic, parcelVersion = "VRVP", 1

// valueOverhead is the most that a value takes in a parcel besides its bytes.
const valueOverhead = 12

func appendValue(dst []byte, v column.Value) []byte {
	if v.Type.IsWord() {
		return binary.LittleEndian.AppendUint64(dst, uint64(v.Word))
	}
	return encoding.AppendSized(dst, v.Bytes)
}

func appendParcel(dst []byte, table, key string, e *column.Events) []byte {
	dst = encoding.AppendSized(encoding.AppendSized(append(append(dst, parcelMagic...), parcelVersion), table), key)
	dst = encoding.AppendCount(dst, len(e.Times))
	for _, time := range e.Times {
		dst = binary.LittleEndian.AppendUint64(dst, uint64(time))
	}
	dst = encoding.AppendCount(dst, len(e.Columns))
	for _, c := range e.Columns {
		dst = encoding.AppendCount(append(encoding.AppendSized(dst, c.Name), byte(c.Values.Type)), len(c.Rows))
		next := uint32(0)
		for i, row := range c.Rows {
			dst, next = appendValue(encoding.AppendCount(dst, int(row-next)), c.Values.Value(i)), row+1
		}
	}
	dst = encoding.AppendCount(dst, len(e.Loose.Rows))
	for i, row := range e.Loose.Rows {
		value := e.Loose.Value(i)
		dst = appendValue(append(encoding.AppendSized(encoding.AppendCount(dst, int(row)), e.Loose.Name(i)), byte(value.Type)), value)
	}
	return dst
}

// parcelSizes returns at most how many bytes each row takes in a parcel, and the names of the columns.
func parcelSizes(e *column.Events) (rows []int, names int) {
	rows = make([]int, len(e.Times))
	column.Fill(rows, 8)
	for _, c := range e.Columns {
		names += len(c.Name) + valueOverhead
		for i, row := range c.Rows {
			if rows[row] += valueOverhead; !c.Values.Type.IsWord() {
				rows[row] += len(c.Values.Bytes(i))
			}
		}
	}
	for i, row := range e.Loose.Rows {
		rows[row] += 2*valueOverhead + len(e.Loose.Name(i)) + len(e.Loose.Value(i).Bytes)
	}
	return rows, names
}

// A parcelReader reads one parcel after another.
type parcelReader struct{ encoding.Decoder }

// open reads the head of a parcel.
func (r *parcelReader) open(data []byte) (table, key string, err error) {
	rest, ok := bytes.CutPrefix(data, []byte(parcelMagic))
	if !ok || len(rest) == 0 || rest[0] == 0 {
		return "", "", fault.Invalid.New("malformed", "the record is not one that Varve has buffered")
	} else if rest[0] > parcelVersion { // not Invalid, for which the record would be passed over
		return "", "", fault.Unavailable.New(fault.NewerFormat, "a record was buffered by a newer release; upgrade this writer")
	}
	r.Reset(rest[1:])
	table, key = string(r.Sized()), string(r.Sized())
	return table, key, r.failure()
}

func (r *parcelReader) failure() error {
	if r.Err() != nil {
		return fault.Invalid.New("malformed", "the buffered record is damaged: %v", r.Err())
	}
	return nil
}

func (r *parcelReader) word() int64 {
	if data := r.Take(8); len(data) == 8 {
		return int64(binary.LittleEndian.Uint64(data))
	}
	return 0
}

func (r *parcelReader) kind() column.Type {
	t := column.Type(r.Byte())
	if t != column.Sketch && (t < column.Bool || t > column.Time) {
		r.Fail("no event has a value of the type %d", t)
		return column.Int
	}
	return t
}

func (r *parcelReader) value(t column.Type) column.Value {
	if t.IsWord() {
		return column.Value{Type: t, Word: r.word()}
	}
	return column.Value{Type: t, Bytes: r.Sized()}
}

// A gathering is the events of several parcels for one table.
type gathering struct {
	column.Events
	columns map[gatheredColumn]int
}

type gatheredColumn struct {
	name string
	kind column.Type
}

// expect makes room for so many times what it has, and a little more.
func (g *gathering) expect(times float64) {
	more := func(n int) int { return int(float64(n) * (1.1*times - 1)) }
	g.Times = slices.Grow(g.Times, more(len(g.Times)))
	for i := range g.Columns {
		c := &g.Columns[i]
		c.Rows = slices.Grow(c.Rows, more(len(c.Rows)))
		c.Values.Reserve(more(len(c.Rows)), more(len(c.Values.Data)))
	}
}

// gather adds the events of the parcel that is open. After an error the gathering is of no use.
func (r *parcelReader) gather(g *gathering) error {
	first, rows := len(g.Times), r.Count(r.Left()/8)
	for range rows {
		g.Times = append(g.Times, r.word())
	}
	for n := r.Count(r.Left()); n > 0 && r.Err() == nil; n-- {
		key := gatheredColumn{string(r.Sized()), r.kind()}
		at, known := g.columns[key]
		if !known {
			at, g.columns[key] = len(g.Columns), len(g.Columns)
			g.Columns = append(g.Columns, column.Sparse{Name: key.name, Values: column.New(key.kind)})
		}
		c := &g.Columns[at]
		if len(c.Rows) > 0 && int(c.Rows[len(c.Rows)-1]) >= first || key.name == column.TimeName {
			r.Fail("it has a column twice")
		}
		for count, row := r.Count(rows), 0; count > 0 && r.Err() == nil; count, row = count-1, row+1 {
			if row += r.Count(rows); row >= rows {
				r.Fail("a value is of no row")
			}
			c.Rows = append(c.Rows, uint32(first+row))
			c.Values.Append(r.value(key.kind))
		}
	}
	for n := r.Count(r.Left() * min(rows, 1)); n > 0 && r.Err() == nil; n-- {
		g.Loose.Add(uint32(first+r.Count(rows-1)), r.Sized(), r.value(r.kind()))
	}
	if r.Left() > 0 {
		r.Fail("bytes follow its last value")
	}
	return r.failure()
}
