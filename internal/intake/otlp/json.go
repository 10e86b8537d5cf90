package otlp

import (
	"bytes"
	"slices"
	"sync"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/intake/event"
)

// A value's every level is four in JSON, and the messages around it take some more.
const levelsPerValue, levelsAround = 4, 16

var buffers = sync.Pool{New: func() any { return new([]byte) }}

// A jsonReader reads requests in JSON, one after another.
type jsonReader struct {
	transcoder
	b        *event.Builder
	decoders [Metrics + 1]*decoder
	buffer   *[]byte
}

func newJSONReader(text []byte, b *event.Builder) *jsonReader {
	r := &jsonReader{b: b, buffer: buffers.Get().(*[]byte)}
	r.Text, r.out = text, *r.buffer
	return r
}

func (r *jsonReader) release() {
	const maxKept = 16 << 20
	if *r.buffer = r.out; cap(r.out) <= maxKept {
		buffers.Put(r.buffer)
	}
}

func (r *jsonReader) more() bool { return r.Peek() != 0 || r.At < len(r.Text) }

// transcode reads the next request into out.
func (r *jsonReader) transcode() bool {
	r.out, r.expected, r.room = r.out[:0], "", levelsPerValue*r.b.Limits.MaxNesting+levelsAround
	r.object(messages[request])
	return r.expected == ""
}

func (r *jsonReader) refusal() error {
	if r.tooDeep {
		return r.b.At(r.failedAt, tooDeep(r.b))
	}
	column := r.failedAt - bytes.LastIndexByte(r.Text[:r.failedAt], '\n')
	return fault.Invalid.New("malformed", "line %d, column %d: this is not OTLP in JSON: expected %s", r.b.LineOf(r.failedAt), column, r.expected)
}

// decode adds the events of the request in out, which started at an offset. Unless only is 0, it refuses other signals.
func (r *jsonReader) decode(start int, only Signal) error {
	for rest := r.out; len(rest) > 0; {
		signal := Signal(rest[0] >> 3)
		resource, size := protowire.ConsumeBytes(rest[1:])
		if only != 0 && signal != only {
			return fault.Invalid.New("malformed", "this route takes %v, and the request has %v; send those to /v1/%[2]v", only, signal)
		} else if r.decoders[signal] == nil {
			r.decoders[signal] = newDecoder(r.b, signal)
		}
		d := r.decoders[signal]
		d.at, rest = start, rest[1+size:]
		if d.readResource(resource); d.Err != nil {
			return d.Err
		}
	}
	return nil
}

// JSON is the event.Decoder for a request in JSON.
func (s Signal) JSON(data []byte, tables event.Tables) error {
	b, err := tables.Table("")
	if err != nil {
		return err
	}
	r := newJSONReader(event.Text(bytes.TrimPrefix(data, []byte("\ufeff"))), b)
	defer r.release()
	for warned := false; r.more(); {
		start := r.At
		if !r.transcode() {
			return r.refusal()
		} else if err := r.decode(start, s); err != nil {
			return err
		} else if !warned && r.isForeign(start) {
			b.Warn("the request has no %s, and so nothing to store; other JSON goes to /api/v1/tables/%s/events", messages[request][s-1].name, s.Table())
			warned = true
		}
	}
	return nil
}

// isForeign reports whether the object just read has members, and none of a request's. A resource
// that has none of its own is only a tag and a length.
func (r *jsonReader) isForeign(start int) bool {
	for at := 1; at < len(r.out); at += 2 {
		if r.out[at] != 0 {
			return false
		}
	}
	object := r.Text[start:r.At]
	return bytes.IndexByte(object, '"') >= 0 && !Detect(object)
}

// Detect reports whether a text starts with a request in JSON. Unknown keys are ignored, so an event that only shared
// the first of them would be lost: what comes next must be a request's too.
func Detect(text []byte) bool {
	s := scannerAt(text, 0)
	for more := s.Skip('{'); more; more = s.Skip(',') {
		signal := find(messages[request], s.string())
		if signal.form == unknown || !s.Skip(':') || !s.Skip('[') {
			return false
		} else if !s.Skip(']') {
			return s.Skip('{') && (s.Skip('}') || find(messages[signal.form&^many], s.string()).form != unknown)
		} else if s.Skip('}') {
			return true
		}
	}
	return false
}

// Parse reads a file of requests in JSON, of any signals. A line that is not one is kept as text.
func Parse(text []byte, b *event.Builder) error {
	r := newJSONReader(text, b)
	defer r.release()
	for r.more() {
		start, cause := r.At, "it is not an OTLP request"
		ok := r.transcode()
		if ok && !r.isForeign(start) {
			if err := r.decode(start, 0); err != nil {
				return err
			}
			continue
		}
		if !ok {
			line, after, _ := bytes.Cut(text[start:], []byte("\n"))
			// A request of many lines is not one event, to be kept as one.
			if indented := bytes.IndexAny(after[:min(len(after), 1)], " \t\"") == 0; r.tooDeep || indented && text[start] == '{' && r.failedAt > start+len(line) {
				return r.refusal()
			} else if r.At = start + len(line); r.failedAt < r.At {
				cause = "expected " + r.expected
			} else {
				cause = "the line ends inside a request"
			}
		}
		if err := b.Malformed(bytes.TrimSpace(text[start:r.At]), start, cause); err != nil {
			return err
		}
	}
	return nil
}

// Cut splits the start of a long text between two requests, or else between two resources of one. It returns
// a part that stands alone, and what the next must begin with. Both are nil if it needs more text.
func Cut(text []byte) (part, carried []byte) {
	for end := len(text); end > 0; {
		if end = bytes.LastIndex(text[:end], []byte("\n{")); end > 0 && bytes.HasSuffix(bytes.TrimRight(text[:end], " \t\r\n"), []byte("}")) {
			return text[:end+1], bytes.Clone(text[end+1:])
		}
	}
	const deepest = levelsPerValue*1000 + levelsAround // that --max-nesting can allow
	t, cut := transcoder{scanner: scannerAt(text, 0), room: deepest}, 0
	for t.ignore(); t.Peek() == '{'; t.ignore() {
		cut = t.At
	}
	if cut > 0 {
		return text[:cut], bytes.Clone(text[cut:])
	} else if !Detect(text) {
		return nil, nil
	}
	t = transcoder{scanner: scannerAt(text, bytes.IndexByte(text, '[')+1), room: deepest}
	opening := bytes.Join(bytes.Fields(text[:t.At]), nil)
	for t.ignore(); t.Skip(','); t.ignore() {
		cut = t.At
	}
	if cut == 0 {
		return nil, nil
	}
	return slices.Concat(text[:cut-1], []byte("]}")), slices.Concat(opening, text[cut:])
}
