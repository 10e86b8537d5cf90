package jsonevents

import "github.com/varve-db/varve/internal/intake/event"

// ParseRows is Parse for a declared table. The Builder must be strict.
func ParseRows(text []byte, b *event.Builder, rows event.Rows) error {
	return (&parser{b: b, text: text, rows: rows}).events()
}

// columns is object for a declared table. An object is one value if a column has its name, and is otherwise flattened.
func (p *parser) columns(open, depth int) int {
	if depth > p.b.Limits.MaxNesting {
		return p.tooDeep(open)
	}
	at, prefix := p.space(open+1), len(p.path)
	for more := p.peek(at) != '}'; more; {
		name, end := p.string(at)
		if end = p.colon(end); end < 0 {
			return end
		}
		p.path = append(p.path[:prefix], name...)
		if p.refusal = p.b.CheckName(p.path, at); p.refusal != nil {
			return -1
		}
		switch index, value := p.rows.Find(p.path), p.space(end); {
		case index >= 0:
			at = p.cell(value, index, depth)
		case p.peek(value) == '{' && p.peek(p.space(value+1)) != '}':
			p.path = append(p.path, '.')
			at = p.columns(value, depth+1)
		default:
			p.refusal = p.b.At(at, p.rows.Unknown(p.path))
			return -1
		}
		if at, more = p.separator(at, '}'); at < 0 {
			return at
		}
	}
	return at + 1
}

// cell gives a column the value at an offset, and returns the offset after it.
func (p *parser) cell(at, index, depth int) (end int) {
	var text []byte
	form := event.JSON
	if p.peek(at) == '"' {
		text, end = p.string(at)
		form = event.String
	} else if end = p.skip(at, depth); end >= 0 {
		p.scratch = appendCompact(p.scratch[:0], p.text[at:end])
		if text = p.scratch; text[0] == 'n' {
			form = event.Null
		}
	}
	if end < 0 {
		return end
	} else if p.refusal = p.b.At(at, p.rows.Set(index, form, text)); p.refusal != nil {
		return -1
	}
	return end
}
