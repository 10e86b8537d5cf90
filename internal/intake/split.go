package intake

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"slices"

	"github.com/varve-db/varve/internal/fault"
)

// maxPartSize ends the search for a place to cut. It is far above any limit on an event.
const maxPartSize = 256 << 20

// A Splitter cuts a stream of any size into parts that each parse alone.
// Where it cuts depends only on the content, so a second reading gives the same parts.
type Splitter struct {
	source  io.Reader
	size    int
	name    string
	format  *format
	carried []byte
	line    int // of the first carried byte
	ended   bool
	oldMac  bool
}

// A Part is some whole events.
type Part struct {
	Data      []byte
	Format    string
	FirstLine int
}

// NewSplitter returns a Splitter of uncompressed data into parts of about this size. The format may be "".
func NewSplitter(r io.Reader, format string, size int) (*Splitter, error) {
	buffered := bufio.NewReaderSize(r, sniffSize)
	head, err := buffered.Peek(sniffSize)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	s := &Splitter{source: buffered, size: size, name: format, line: 1}
	if wide := utf16Of(head); wide != nil {
		s.source = wide.NewDecoder().Reader(buffered)
	}
	return s, refuseBinary(head)
}

// Next returns the next part, or io.EOF.
func (s *Splitter) Next() (Part, error) {
	text := s.carried
	for want := s.size; ; want *= 2 {
		var err error
		if text, err = s.fill(text, want); err != nil {
			return Part{}, err
		}
		if len(text) == 0 {
			return Part{}, io.EOF
		}
		part, carried := text, []byte(nil)
		lines := bytes.Count(text, []byte("\n"))
		if !s.ended {
			part, carried = s.format.cut(text)
		}
		if part != nil {
			first := s.line
			s.carried, s.line = carried, s.line+lines-bytes.Count(carried, []byte("\n"))
			return Part{part, s.format.name, first}, nil
		}
		if len(text) > maxPartSize {
			return Part{}, fault.TooLarge.New("event_too_large", "line %d: an event does not end within %d MiB", s.line, maxPartSize>>20)
		}
	}
}

// fill reads up to want more bytes onto text. The first call settles the format.
func (s *Splitter) fill(text []byte, want int) ([]byte, error) {
	start := len(text)
	if !s.ended {
		text = slices.Grow(text, want)[:start+want]
	}
	for at := start; at < len(text); {
		n, err := s.source.Read(text[at:])
		if at += n; errors.Is(err, io.EOF) {
			s.ended, text = true, text[:at]
		} else if err != nil {
			return nil, err
		}
	}
	if s.format == nil {
		text = bytes.TrimPrefix(text, utf8Mark)
		s.oldMac = endsLinesWithCR(text)
	}
	if s.oldMac {
		copy(text[start:], bytes.ReplaceAll(text[start:], []byte("\r"), []byte("\n")))
	}
	var err error
	if s.format == nil {
		s.format, err = formatOf(s.name, text)
	}
	return text, err
}
