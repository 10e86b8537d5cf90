package parquetjson

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go/format"
	"github.com/pierrec/lz4/v4"
)

var errSize = errors.New("it is not of the size that its header gives")

// codecs keeps decoders from one page to the next. They start no goroutines, and so need no closing.
type codecs struct {
	zstd *zstd.Decoder
	gzip gzip.Reader
}

// unpack fills data, and takes no more memory whatever packed says of itself.
func (c *codecs) unpack(codec format.CompressionCodec, data, packed []byte) (err error) {
	n := len(data)
	switch codec {
	case format.Snappy:
		if n, err = snappy.DecodedLen(packed); err == nil && n == len(data) {
			_, err = snappy.Decode(data, packed)
		}
	case format.Zstd:
		n, err = c.unzstd(data, packed)
	case format.Gzip:
		if err = c.gzip.Reset(bytes.NewReader(packed)); err == nil {
			err = readExactly(&c.gzip, data)
		}
	case format.Brotli:
		err = readExactly(brotli.NewReader(bytes.NewReader(packed)), data)
	case format.Lz4, format.Lz4Raw:
		if codec == format.Lz4Raw || !unpackHadoop(data, packed) {
			n, err = lz4.UncompressBlock(packed, data)
		}
	default:
		return unsupported("it is compressed with %v; write it with snappy, zstd, gzip, LZ4 or brotli", codec)
	}
	if err == nil && n != len(data) {
		err = errSize
	}
	if err != nil {
		return flawf("a page cannot be unpacked with %v: %w", codec, err)
	}
	return nil
}

func (c *codecs) unzstd(data, packed []byte) (n int, err error) {
	if c.zstd == nil {
		if c.zstd, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecodeAllCapLimit(true)); err != nil {
			return 0, err
		}
	}
	content, err := c.zstd.DecodeAll(packed, data[:0])
	copy(data, content)
	return len(content), err
}

// readExactly reads on to the end, which is where a checksum is checked.
func readExactly(r io.Reader, data []byte) error {
	if _, err := io.ReadFull(r, data); err != nil {
		return err
	}
	n, err := io.CopyN(io.Discard, r, 1)
	if n > 0 {
		return errSize
	} else if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

// unpackHadoop reads LZ4 blocks that each follow their two sizes. Other writers gave the same codec's name to a bare block.
func unpackHadoop(data, packed []byte) bool {
	for len(packed) >= 8 {
		size, length := int(binary.BigEndian.Uint32(packed)), int(binary.BigEndian.Uint32(packed[4:]))
		if packed = packed[8:]; size > len(data) || length > len(packed) {
			return false
		} else if n, err := lz4.UncompressBlock(packed[:length], data[:size]); err != nil || n != size {
			return false
		}
		data, packed = data[size:], packed[length:]
	}
	return len(data) == 0 && len(packed) == 0
}
