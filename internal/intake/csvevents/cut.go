package csvevents

import (
	"bytes"
	"encoding/hex"
)

// longestCell is how far a closing quote is looked for, before the opening one is taken for a stray.
const longestCell = 16 << 20

// A Cutter cuts a long text into parts, and gives each the options with which it reads as it would in the whole.
type Cutter struct {
	options Options
	given   settings
	layout  layout // of the next part
	header  []byte // with which each later part begins
	head    int
	begun   bool
}

// NewCutter returns the Cutter for the text that has this start. The options must have passed Check.
func NewCutter(head []byte, options Options) *Cutter {
	given, _ := options.read()
	c := &Cutter{options: options, given: given, layout: findLayout(head, given).layout, head: len(head)}
	if c.given.separator = c.layout.separator; c.layout.separator == noSeparator {
		c.options.Separator = "none"
	} else {
		c.options.Separator = string(c.layout.separator)
	}
	c.header = closed(head[c.layout.start:c.layout.end], c.layout.separator)
	if len(head) >= sampleSize { // it may end within a cell
		at, _ := c.rowsEnd(head)
		head = head[:at]
	}
	c.learn(head)
	return c
}

// closed returns a copy of a header, with its cells in quotes if one has a stray quote. That could pair with a quote in another part, and swallow the rows between.
func closed(header []byte, separator byte) (text []byte) {
	r := reader{text: header, separator: separator}
	if r.next() != nil || !r.unclosed {
		return bytes.Clone(header)
	}
	for _, c := range r.cells {
		text = append(append(append(text, '"'), bytes.ReplaceAll(c.text, []byte(`"`), []byte(`""`))...), '"', separator)
	}
	text[len(text)-1] = '\n'
	return text
}

// Cut returns the last place at which the start of the text can be cut between two rows, or 0, and what the rest must begin with.
func (c *Cutter) Cut(text []byte) (at int, opening []byte) {
	at, rows := c.rowsEnd(text)
	// The first part must show its layout by itself, so that what is guessed is reported.
	if !rows || !c.begun && at < c.head && findLayout(text[:at], c.given).layout != c.layout {
		return 0, nil
	}
	return at, c.header
}

func (c *Cutter) rowsEnd(text []byte) (at int, found bool) {
	for r := (reader{text: text, at: c.layout.end, separator: c.layout.separator}); r.more(); at, found = r.at, true {
		if _ = r.next(); r.unclosed && len(text)-r.at < longestCell || !r.more() {
			break // the rest of the row is yet to come
		}
	}
	return at, found
}

// Options returns the options for a part. It must be called once for each, in order.
func (c *Cutter) Options(part []byte) Options {
	if c.begun && len(part) > sampleSize { // a sample of each later part is enough, and the server surveys all of it
		at, _ := c.rowsEnd(part[:max(sampleSize, c.layout.end)])
		part = part[:at]
	}
	c.learn(part)
	options := c.options
	if !c.begun { // a title is not carried
		c.begun, c.layout.start, c.layout.end = true, 0, len(c.header)
		if c.options.Header = "1"; c.layout.end == 0 {
			c.options.Header = "none"
		}
	}
	return options
}

func (c *Cutter) learn(text []byte) {
	if len(text) < c.layout.end || c.layout.cells == 0 {
		return
	}
	if s, err := newSheet(text, c.layout, c.given); err == nil { // or else the part will be refused
		c.given.seen = s.survey()
		c.options.Seen = hex.EncodeToString(c.given.seen)
	}
}

// HeaderEnd returns the offset of the first row in the start of a text. The options must have passed Check.
func HeaderEnd(head []byte, options Options) int {
	given, _ := options.read()
	return findLayout(head, given).end
}
