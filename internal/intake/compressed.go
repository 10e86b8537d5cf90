package intake

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"strings"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"

	"github.com/varve-db/varve/internal/fault"
)

const (
	// maxZstdWindow is what zstd --long uses, and bounds the memory that a header can ask for.
	maxZstdWindow = 128 << 20
	// usualZstdWindow is the most that its ordinary levels use.
	usualZstdWindow = 8 << 20
)

// Codings are the compressions that must be named, because their data does not show them.
type Codings struct {
	Deflate bool
	Snappy  bool // one block, inside any other compression
}

// CodingsOf reads a Content-Encoding.
func CodingsOf(header string) (c Codings, err error) {
	for name := range strings.SplitSeq(strings.ToLower(header), ",") {
		switch name = strings.TrimSpace(name); name {
		case "", "identity", "gzip", "x-gzip", "zstd":
		case "deflate":
			c.Deflate = true
		case "snappy":
			c.Snappy = true
		default:
			return c, fault.Invalid.New("unsupported_format", "the Content-Encoding %s is not supported; use gzip, zstd, deflate or snappy", fault.Quote(name))
		}
	}
	return c, nil
}

// Content is what some data holds. It must be closed.
type Content struct {
	io.ReadCloser
	Compressed bool
	// Window is the memory that its first Read may take, if that is more than a decoder's usual few pages.
	Window int64
}

// Open is Decompress for a request, which may have these codings. It leaves snappy to the caller, who must have all of it first.
func (c Codings) Open(r io.Reader) (Content, error) {
	buffered := bufio.NewReaderSize(r, sniffSize)
	if !c.Deflate {
		return decompress(buffered, usualZstdWindow)
	}
	// Some senders mean zlib's format by deflate, as HTTP does, and some the bare stream.
	if head, _ := buffered.Peek(2); len(head) == 2 && head[0]&0x8f == 8 && binary.BigEndian.Uint16(head)%31 == 0 {
		unpacked, err := zlib.NewReader(buffered)
		return Content{ReadCloser: unpacking{unpacked, "deflate"}, Compressed: true}, damaged("deflate", err)
	}
	return Content{ReadCloser: unpacking{flate.NewReader(buffered), "deflate"}, Compressed: true}, nil
}

// Decompress returns the content of r, which it unpacks if it starts as gzip or zstd does.
func Decompress(r io.Reader) (_ io.ReadCloser, compressed bool, err error) {
	content, err := decompress(bufio.NewReaderSize(r, sniffSize), maxZstdWindow)
	return content.ReadCloser, content.Compressed, err
}

// decompress allows every frame of zstd some window, or that of the first if it is larger.
func decompress(r *bufio.Reader, window uint64) (Content, error) {
	head, err := r.Peek(4)
	switch {
	case err != nil && !errors.Is(err, io.EOF):
		return Content{}, err
	case isGzip(head):
		unpacked, err := gzip.NewReader(r)
		return Content{ReadCloser: unpacking{unpacked, "gzip"}, Compressed: true}, damaged("gzip", err)
	case !isCompressed(head):
		return Content{ReadCloser: io.NopCloser(r)}, nil
	}
	var first zstd.Header
	if head, err = r.Peek(zstd.HeaderMaxSize); err != nil && !errors.Is(err, io.EOF) {
		return Content{}, err
	} else if first.Decode(head) != nil || first.Skippable { // the decoder says what is wrong, or finds the frame
		window = maxZstdWindow
	} else if first.SingleSegment {
		first.WindowSize = first.FrameContentSize
	}
	window = min(max(window, first.WindowSize), maxZstdWindow)
	unpacked, err := zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(window), zstd.WithDecoderLowmem(true))
	if err != nil {
		return Content{}, err
	}
	return Content{unpacking{unpacked.IOReadCloser(), "zstd"}, true, int64(window)}, nil
}

func isGzip(head []byte) bool { return bytes.HasPrefix(head, []byte("\x1f\x8b")) }

func isCompressed(head []byte) bool {
	const zstdFrame, skippableFrame = "\x28\xb5\x2f\xfd", "\x2a\x4d\x18"
	return isGzip(head) || len(head) >= 4 && (string(head[:4]) == zstdFrame || head[0]>>4 == 5 && string(head[1:4]) == skippableFrame)
}

type unpacking struct {
	io.ReadCloser
	codec string
}

func (u unpacking) Read(p []byte) (int, error) {
	n, err := u.ReadCloser.Read(p)
	if err == io.EOF {
		return n, io.EOF
	}
	return n, damaged(u.codec, err)
}

func damaged(codec string, err error) error {
	if !fault.Is(err, fault.Internal) {
		return err
	}
	return fault.Invalid.New("malformed", "the %s data is damaged or cut short: %v", codec, err)
}
