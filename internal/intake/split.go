package intake

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"slices"

	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/intake/csvevents"
	"github.com/varve-db/varve/internal/intake/jsonevents"
	"github.com/varve-db/varve/internal/intake/lines"
)

// maxPartSize ends the search for a place to cut. It is far above any limit on an event.
const maxPartSize = 256 << 20

// headSize is how much of a stream settles its format, whatever the size of the parts.
const headSize = 256 << 10

// A Splitter cuts a stream of any size into parts that each parse alone.
// Where it cuts depends only on the content, so a second reading gives the same parts.
type Splitter struct {
	// Records is the name of the array that the events are taken from, if the text is a wrapper around one.
	Records string
	// Head is the first of the text, and Start so much of that as tells it from most others and stays the same when a log grows.
	// Neither depends on the size of the parts.
	Head, Start []byte

	wrapper *jsonevents.Unwrapper
	source  io.Reader
	size    int
	format  string
	cut     cut
	handOn  func(*Part)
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
	CSV       CSVOptions // in place of the sender's
}

// NewSplitter returns a Splitter of uncompressed data into parts of about this size. They are to be parsed with NoRecords.
func NewSplitter(r io.Reader, options Options, size int) (*Splitter, error) {
	buffered := bufio.NewReaderSize(r, sniffSize)
	head, err := buffered.Peek(sniffSize)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if err := refuseBinary(head); err != nil {
		return nil, err
	}
	s := &Splitter{source: buffered, size: size, line: 1}
	if wide := utf16Of(head); wide != nil {
		s.source = wide.NewDecoder().Reader(buffered)
	}
	if head, err = s.fill(nil, headSize); err != nil {
		return nil, err
	}
	head = bytes.TrimPrefix(head, utf8Mark)
	if s.oldMac = endsLinesWithCR(head); s.oldMac {
		head = bytes.ReplaceAll(head, []byte("\r"), []byte("\n"))
	}
	f, err := options.format(head)
	if err != nil {
		return nil, err
	}
	s.cut, s.handOn = cutterFor(f, head, options.CSV)
	s.Head, s.Start = head, startOf(f, head, options.CSV)
	if s.format = f.name; s.ended { // a terminal would wait to be told its end again
		s.source, s.ended = bytes.NewReader(head), false
	} else {
		s.source = io.MultiReader(bytes.NewReader(head), s.source)
	}
	if s.Records = recordsOf(f, head, options, true); s.Records != "" {
		s.wrapper = jsonevents.Unwrap(s.source, s.Records, 1)
		s.source = s.wrapper
	}
	return s, nil
}

// startOf returns the first two lines of a text, or what it takes to get past those that all of its kind share.
func startOf(f *format, head []byte, options CSVOptions) []byte {
	const most = 4096
	end, left := 0, 2
	if f.name == "csv" {
		if end = csvevents.HeaderEnd(head, options); end > 0 {
			left = 1
		}
	}
	rest := head[end:min(len(head), end+most)]
	for at, line := range lines.All(rest) {
		if line := bytes.TrimSpace(line); bytes.ContainsAny(line[len(line)-1:], "{[") { // the opening of indented JSON
			break
		} else if left--; left == 0 {
			rest = rest[:at+len(line)]
			break
		}
	}
	return head[:end+len(rest)]
}

// Warnings says, after the last part, what was in none of them.
func (s *Splitter) Warnings() []string {
	if s.wrapper == nil {
		return nil
	}
	return s.wrapper.Warnings()
}

// Next returns the next part, or io.EOF.
func (s *Splitter) Next() (Part, error) {
	text := s.carried
	for want := s.size; ; want *= 2 {
		var err error
		if text, err = s.fill(text, max(min(want, maxPartSize+1-len(text)), 1)); err != nil {
			return Part{}, err
		}
		if len(text) == 0 {
			return Part{}, io.EOF
		}
		part, carried := text, []byte(nil)
		lines := bytes.Count(text, []byte("\n"))
		if !s.ended {
			part, carried = s.cut(text)
		}
		if part != nil {
			next := Part{Data: part, Format: s.format, FirstLine: s.line}
			s.handOn(&next)
			s.carried, s.line = carried, s.line+lines-bytes.Count(carried, []byte("\n"))
			return next, nil
		}
		if len(text) > maxPartSize {
			return Part{}, fault.TooLarge.New("event_too_large", "line %d: an event does not end within %d MiB", s.line, maxPartSize>>20)
		}
	}
}

// fill reads up to want more bytes onto text.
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
	if s.oldMac {
		copy(text[start:], bytes.ReplaceAll(text[start:], []byte("\r"), []byte("\n")))
	}
	return text, nil
}
