package parquetjson

import (
	"encoding/binary"

	"github.com/parquet-go/parquet-go/encoding/bytestreamsplit"
	"github.com/parquet-go/parquet-go/encoding/delta"
	"github.com/parquet-go/parquet-go/format"
)

// values are those of a page, each in the bytes of the plain encoding; a boolean is one byte.
type values struct {
	n     int
	data  []byte
	width int
	ends  []uint32 // of each value, if there is no width
	gap   uint32   // before each value
}

func (v *values) at(i int) []byte {
	if v.width > 0 {
		return v.data[i*v.width:][:v.width]
	} else if i == 0 {
		return v.data[v.gap:v.ends[0]]
	}
	return v.data[v.ends[i-1]+v.gap : v.ends[i]]
}

// decode reads n values, which are at least one.
func (c *leaf) decode(encoding format.Encoding, data []byte, n int) (v values, err error) {
	v = values{n: n, width: c.width}
	switch isBytes := c.physical == format.ByteArray || c.physical == format.FixedLenByteArray; {
	case encoding == format.Plain:
		return c.plain(data, n)
	case encoding == format.RLE && c.physical == format.Boolean:
		if data, _, err = counted(data); err == nil {
			v.data, err = c.smallRuns(data, 1, n)
		}
	case encoding == format.DeltaBinaryPacked && (c.physical == format.Int32 || c.physical == format.Int64):
		v.data, _, err = c.deltas(data, n, c.width)
	case encoding == format.ByteStreamSplit && c.width > 1:
		if len(data) != n*c.width {
			return v, errShort
		} else if err = c.r.charge(int64(len(data))); err != nil {
			return v, err
		} else if v.data, err = new(bytestreamsplit.Encoding).DecodeFixedLenByteArray(nil, data, c.width); err != nil {
			return v, flaw{err}
		}
	case isBytes && (encoding == format.DeltaLengthByteArray || encoding == format.DeltaByteArray):
		return c.deltaBytes(data, n, encoding == format.DeltaByteArray)
	default:
		err = unsupported("column %s is in the encoding %v", c.quoted(), encoding)
	}
	return v, err
}

func (c *leaf) plain(data []byte, n int) (v values, err error) {
	v = values{n: n, data: data, width: c.width}
	switch {
	case c.physical == format.Boolean && n <= 8*len(data):
		if err := c.r.charge(int64(n)); err != nil {
			return v, err
		}
		v.data = make([]byte, n)
		for i := range v.data {
			v.data[i] = data[i/8] >> (i % 8) & 1
		}
	case n*c.width > len(data), c.width == 0 && 4*n > len(data):
		return v, errShort
	case c.width == 0:
		if err := c.r.charge(4 * int64(n)); err != nil {
			return v, err
		}
		v.ends, v.gap = make([]uint32, n), 4
		for i, rest := 0, data; i < n && err == nil; i++ {
			_, rest, err = counted(rest)
			v.ends[i] = uint32(len(data) - len(rest))
		}
	}
	return v, err
}

// deltas decodes n integers of 4 or 8 bytes, and returns what follows them.
func (c *leaf) deltas(data []byte, n, width int) (plain, rest []byte, err error) {
	end := deltasEnd(data, n, 8*width)
	if end < 0 {
		return nil, nil, flawf("a page's differences do not add up")
	} else if err := c.r.charge(2 * int64(n*width)); err != nil {
		return nil, nil, err
	}
	var encoding delta.BinaryPackedEncoding
	var numbers any
	if width == 4 {
		numbers, err = encoding.DecodeInt32(nil, data[:end])
	} else {
		numbers, err = encoding.DecodeInt64(nil, data[:end])
	}
	if err == nil {
		plain, err = binary.Append(nil, binary.LittleEndian, numbers)
	}
	if err != nil {
		return nil, nil, flaw{err}
	}
	return plain, data[end:], nil
}

// deltasEnd returns the length of exactly n integers of some bits in the encoding DELTA_BINARY_PACKED, or -1.
func deltasEnd(data []byte, n, bits int) int {
	at, ok := 0, true
	number := func() uint64 {
		value, used := binary.Uvarint(data[min(at, len(data)):])
		at, ok = at+max(used, 0), ok && used > 0
		return value
	}
	block, minis, total, _ := number(), number(), number(), number()
	if !ok || total != uint64(n) || block > 1<<16 || minis == 0 || block/minis < 32 {
		return -1
	}
	for left, each := n-1, int(block/minis); left > 0; {
		if number(); !ok || at+int(minis) > len(data) {
			return -1
		}
		widths := data[at:][:minis]
		at += len(widths)
		for i := 0; i < len(widths) && left > 0; i++ {
			if int(widths[i]) > bits || at+(min(left, each)*int(widths[i])+7)/8 > len(data) {
				return -1
			}
			at, left = at+each*int(widths[i])/8, left-each
		}
	}
	return min(at, len(data)) // some writers do not pad the last
}

// deltaBytes decodes values that are given as their lengths and then their bytes, perhaps less a start that they share with the one before.
func (c *leaf) deltaBytes(data []byte, n int, shared bool) (v values, err error) {
	var starts, lengths []byte
	if shared {
		starts, data, err = c.deltas(data, n, 4)
	}
	if err == nil {
		lengths, data, err = c.deltas(data, n, 4)
	}
	if err != nil {
		return v, err
	}
	sizes := func(i int) (start, length int64) {
		if shared {
			start = int64(binary.LittleEndian.Uint32(starts[4*i:]))
		}
		return start, int64(binary.LittleEndian.Uint32(lengths[4*i:]))
	}
	var total, own, last int64
	for i := range n {
		start, length := sizes(i)
		if own += length; start > last || own > int64(len(data)) || c.width > 0 && start+length != int64(c.width) {
			return v, errShort
		}
		last, total = start+length, total+start+length
	}
	if err := c.r.charge(total + 4*int64(n)); err != nil {
		return v, err
	}
	v = values{n: n, data: make([]byte, 0, total), ends: make([]uint32, n)}
	for i, previous := 0, 0; i < n; i++ {
		start, length := sizes(i)
		prefix := v.data[previous:][:start]
		previous = len(v.data)
		v.data, data = append(append(v.data, prefix...), data[:length]...), data[length:]
		v.ends[i] = uint32(len(v.data))
	}
	return v, nil
}
