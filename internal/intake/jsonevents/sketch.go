package jsonevents

import (
	"bytes"

	"github.com/varve-db/varve/internal/intake/event"
	"github.com/varve-db/varve/internal/sketch"
)

// sketch adds the object at an offset as a sketch, if the marker is its only key. It returns the offset after it, or 0 if it is another object.
func (p *parser) sketch(open int, f *event.Field, depth int) int {
	const key = `"` + sketch.Marker + `"`
	at := p.space(open + 1)
	if !bytes.HasPrefix(p.text[at:], []byte(key)) {
		return 0
	} else if at = p.colon(at + len(key)); at < 0 {
		return at
	}
	end, more := p.separator(p.skip(p.space(at), depth), '}')
	if end < 0 {
		return end
	} else if more {
		return 0
	}
	p.scratch = appendCompact(p.scratch[:0], p.text[open:end+1])
	if p.refusal = p.b.AddSketch(f, p.scratch, p.where(open)); p.refusal != nil {
		return -1
	}
	return end + 1
}
