// Package patternlog reads lines by a user's regular expression, whose named groups become fields.
package patternlog

import (
	"bytes"
	"regexp"
	"regexp/syntax"
	"slices"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/intake/event"
	"github.com/varve-db/varve/internal/intake/lines"
	"github.com/varve-db/varve/internal/intake/logtime"
	"github.com/varve-db/varve/internal/intake/plainlog"
)

// Matching takes time in proportion to the line and to the compiled pattern, so these bound it.
const maxSize, maxSteps = 4 << 10, 5000

// Compile checks a pattern.
func Compile(pattern string) (*regexp.Regexp, error) {
	refuse := func(format string, args ...any) (*regexp.Regexp, error) {
		return nil, fault.Invalid.New("invalid_option", format, args...)
	}
	if len(pattern) > maxSize {
		return refuse("a pattern may have %d bytes", maxSize)
	}
	tree, err := syntax.Parse(pattern, syntax.Perl)
	if err != nil {
		return refuse("the pattern cannot be read: %v", err)
	}
	if !slices.ContainsFunc(tree.CapNames(), func(name string) bool { return name != "" }) {
		return refuse(`pattern (--pattern) must have a named group for each field, as in (?<level>\w+) (?<message>.*)`)
	}
	if program, err := syntax.Compile(tree.Simplify()); err != nil || len(program.Inst) > maxSteps {
		return refuse("the pattern has more than %d steps once its counted repeats are written out; use + or * in their place", maxSteps)
	}
	return regexp.Compile(pattern)
}

// Cut returns where the start of a long text can be cut between events, or 0. It needs no pattern: a line at
// the margin always starts an event, and so does any line that is too far from one to be part of its event.
func Cut(text []byte) int {
	at := lines.Last(text, func(line []byte) bool { return !lines.Indented(line) })
	count := 0
	for start := range lines.All(lines.Whole(text)[at:]) {
		if count++; count > lines.MaxLines {
			return at + start
		}
	}
	return at
}

type match struct {
	groups []int // nil if the line does not match
	size   int   // of the line
	open   bool  // whether indented lines that do not match go with it
}

// Parse reads UTF-8 text.
func Parse(text []byte, b *event.Builder, pattern *regexp.Regexp) error {
	p := &parser{Reader: plainlog.NewReader(b), b: b}
	for _, name := range pattern.SubexpNames() {
		var f *event.Field
		if name == column.EventName || name == column.VersionName {
			name = "_" + name
		}
		if name != "" {
			f = b.Named(name)
		}
		p.fields = append(p.fields, f)
	}
	starts := func(line []byte, m, current *match) bool {
		*m = match{groups: pattern.FindSubmatchIndex(line), size: len(line)}
		m.open = m.groups != nil && !lines.Indented(line)
		return m.groups != nil || !lines.Indented(line) || !current.open
	}
	return lines.Groups(text, starts, p.add)
}

type parser struct {
	*plainlog.Reader
	b      *event.Builder
	fields []*event.Field // for each group
}

func (p *parser) add(g *lines.Group[match]) error {
	if g.Head.groups == nil {
		return p.Stray(g.Text, g.Start, "it does not match the pattern")
	}
	message := g.Text
	for i, f := range p.fields {
		from, to := g.Head.groups[2*i], g.Head.groups[2*i+1]
		if f == nil || from < 0 {
			continue
		}
		var stamp logtime.Stamp
		switch value := g.Text[from:to]; {
		case f == p.Message:
			if message = value; len(g.Text) > g.Head.size {
				message = slices.Concat(value, g.Text[g.Head.size:])
			}
		case f == p.Time.Field && isLogTime(&stamp, value):
			if err := p.Time.Set(&stamp, g.Start); err != nil {
				return err
			}
		case len(value) > 0:
			p.b.Add(f, event.Cell(value))
		}
	}
	p.b.AddBytes(p.Message, column.Text, message)
	return p.b.End(g.Start, g.End)
}

func isLogTime(stamp *logtime.Stamp, text []byte) bool {
	rest, ok := stamp.Scan(bytes.TrimSpace(text))
	return ok && len(stamp.TakeYear(stamp.TakeZone(rest))) == 0
}
