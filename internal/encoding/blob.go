package encoding

import (
	"slices"
	"sync"

	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
)

// maxBlob bounds what a damaged length can make a reader allocate.
const maxBlob = 1 << 30

// The codecs are safe for concurrent use. Their options are constant, so they cannot fail to start.
// Frames carry no checksum because the piece that holds them does.
var (
	quickZstd   = zstdEncoder(zstd.SpeedFastest)
	closeZstd   = zstdEncoder(zstd.SpeedBetterCompression)
	zstdDecoder = sync.OnceValue(func() *zstd.Decoder {
		decoder, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(0), zstd.WithDecoderMaxMemory(maxBlob), zstd.WithDecodeAllCapLimit(true))
		return decoder
	})
)

func zstdEncoder(level zstd.EncoderLevel) func() *zstd.Encoder {
	return sync.OnceValue(func() *zstd.Encoder {
		encoder, _ := zstd.NewWriter(nil, zstd.WithEncoderCRC(false), zstd.WithWindowSize(1<<20),
			zstd.WithEncoderLevel(level), zstd.WithAllLitEntropyCompression(true))
		return encoder
	})
}

// Blob appends src, compressed if that saves enough to pay for reading it.
func (e *Encoder) Blob(dst, src []byte) []byte { return e.blob(dst, src, quickZstd) }

// text is Blob for running text, in which a closer search for repeats pays if there is much of it.
func (e *Encoder) text(dst, src []byte) []byte {
	if len(src) < 64<<10 {
		return e.Blob(dst, src)
	}
	return e.blob(dst, src, closeZstd)
}

func (e *Encoder) blob(dst, src []byte, best func() *zstd.Encoder) []byte {
	const smallest = 48
	if len(src) >= smallest {
		id := Zstd
		if e.Effort == Fast {
			id = S2
			e.packedBytes = s2.Encode(e.packedBytes[:cap(e.packedBytes)], src)
		} else {
			e.packedBytes = best().EncodeAll(src, e.packedBytes[:0])
		}
		if len(e.packedBytes) < len(src)-len(src)/16 {
			return AppendSized(AppendCount(append(dst, byte(id)), len(src)), e.packedBytes)
		}
	}
	return AppendSized(append(dst, byte(Raw)), src)
}

// Blob appends the next blob's bytes to dst.
func (d *Decoder) Blob(dst []byte) []byte {
	id := d.id()
	if id == Raw {
		return append(dst, d.Sized()...)
	}
	size, src := d.Count(maxBlob), d.Sized()
	if id != S2 && id != Zstd {
		d.unknown(id)
	} else if !declares(id, src, size) {
		d.Fail("a %v blob does not have the size that is given for it", id)
	}
	if d.err != nil {
		return dst
	}
	const slack = 32 // lets the decompressors copy in wide words
	start := len(dst)
	dst = slices.Grow(dst, size+slack)
	var out []byte
	var err error
	if id == S2 {
		out, err = s2.Decode(dst[start:start+size], src)
	} else {
		out, err = zstdDecoder().DecodeAll(src, dst[start:start])
	}
	if err != nil || len(out) != size || size > 0 && &out[0] != &dst[:start+1][start] {
		d.Fail("a %v blob does not decompress", id)
		return dst
	}
	return dst[:start+size]
}

// declares reports whether compressed bytes begin by giving this size, so that one damaged number cannot claim memory.
func declares(id ID, src []byte, size int) bool {
	if id == S2 {
		n, err := s2.DecodedLen(src)
		return err == nil && n == size
	}
	const leastStated = 256 // a zstd frame may leave out a smaller size
	var header zstd.Header
	return header.Decode(src) == nil && (header.FrameContentSize == uint64(size) || !header.HasFCS && size < leastStated)
}

// SkipBlob passes over the next blob.
func (d *Decoder) SkipBlob() {
	if ID(d.Byte()) != Raw {
		d.Uvarint()
	}
	d.Sized()
}
