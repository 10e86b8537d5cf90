package jsonevents

import "github.com/varve-db/varve/internal/intake/event"

// A Reader reads the objects that another format or protocol carries. It lasts for one batch.
type Reader struct{ p parser }

// NewReader returns a Reader that adds to a builder's events.
func NewReader(b *event.Builder) *Reader {
	return &Reader{parser{b: b, root: rootOf(b), embedded: true}}
}

// Object adds the members of an object, in UTF-8, to the current event.
// If the text is anything else, or passes a limit, which is an error, it adds nothing.
func (r *Reader) Object(text []byte) (ok bool, err error) {
	p, mark := &r.p, r.p.b.Mark()
	p.text, p.refusal = text, nil
	if end := p.event(p.space(0)); end >= 0 && p.space(end) == len(text) {
		return true, nil
	} else if end >= 0 {
		p.fail(p.space(end), "nothing more")
	}
	p.b.Rewind(mark)
	return false, p.refusal
}

// Problem describes the bad syntax that the last call of Object met.
func (r *Reader) Problem() string { return r.p.cause(0) }
