package intake

import (
	"bufio"
	"bytes"
	"errors"
	"io"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/varve-db/varve/internal/fault"
)

// maxZstdWindow is what zstd --long uses, and bounds the memory that a header can ask for.
const maxZstdWindow = 128 << 20

// Decompress returns the content of r, which it unpacks if it starts as gzip or zstd does.
func Decompress(r io.Reader) (content io.ReadCloser, compressed bool, err error) {
	buffered := bufio.NewReaderSize(r, sniffSize)
	head, err := buffered.Peek(4)
	switch {
	case err != nil && !errors.Is(err, io.EOF):
		return nil, false, err
	case bytes.HasPrefix(head, []byte("\x1f\x8b")):
		unpacked, err := gzip.NewReader(buffered)
		return unpacking{unpacked, "gzip"}, true, damaged("gzip", err)
	case bytes.Equal(head, []byte("\x28\xb5\x2f\xfd")), bytes.HasSuffix(head, []byte("\x2a\x4d\x18")):
		unpacked, err := zstd.NewReader(buffered, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow), zstd.WithDecoderLowmem(true))
		if err != nil {
			return nil, true, err
		}
		return unpacking{unpacked.IOReadCloser(), "zstd"}, true, nil
	}
	return io.NopCloser(buffered), false, nil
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
