package function

import (
	"io"
	"unicode/utf8"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/match"
	"github.com/varve-db/varve/internal/simd"
)

// A Pacer is told of work within one call of a kernel, which could otherwise outlast a query's limit by hours.
type Pacer interface {
	// Pace takes a number of steps, each of a few nanoseconds at most. An error ends the work.
	Pace(steps int) error
}

// paceSteps is how much work a kernel's loop gathers before it tells of it.
const paceSteps = 1 << 16

func (c Context) pace(steps int) error {
	if c.Pacer == nil {
		return nil
	}
	return c.Pacer.Pace(steps)
}

// maxUnpacedSteps is the most work that package regexp is given at once. Past it, it reads from a pacedText, which is slower.
const maxUnpacedSteps = 1 << 24

// A pacedText ends early if the work is to stop.
type pacedText struct {
	c           Context
	rest        []byte
	cost, steps int // of a byte; and not yet told of
	err         error
}

func (t *pacedText) ReadRune() (r rune, size int, err error) {
	if t.steps += t.cost; t.steps >= paceSteps && t.err == nil {
		t.steps, t.err = 0, t.c.pace(t.steps)
	}
	if len(t.rest) == 0 || t.err != nil {
		return 0, 0, io.EOF
	}
	r, size = utf8.DecodeRune(t.rest)
	t.rest = t.rest[size:]
	return r, size, nil
}

// firstMatch returns the offsets of the groups of the first match in a text, or nil.
func (c Context) firstMatch(p *match.Program, b []byte) ([]int, error) {
	if steps := p.Size * len(b); steps <= maxUnpacedSteps {
		return p.FindSubmatchIndex(b), c.pace(steps)
	}
	t := &pacedText{c: c, rest: b, cost: p.Size}
	found := p.FindReaderSubmatchIndex(t)
	return found, t.err
}

func (c Context) hasMatch(p *match.Program, b []byte) (bool, error) {
	if steps := p.Size * len(b); steps <= maxUnpacedSteps {
		return p.Match(b), c.pace(steps)
	}
	t := &pacedText{c: c, rest: b, cost: p.Size}
	found := p.MatchReader(t)
	return found, t.err
}

// matching returns the kernel that tests texts against a pattern: all at once if that is soon done, and otherwise one by one.
func matching(pattern *match.Pattern) Kernel {
	program, literal := pattern.Program, pattern.Literal()
	oneByOne := eachRow(func(c Context, args []column.Value, out *column.Vector) (err error) {
		found, b := false, args[0].Bytes
		if program == nil {
			found = pattern.Match(b)
		} else if len(literal) == 0 || simd.IndexFold(b, literal) >= 0 {
			found, err = c.hasMatch(program, b)
		}
		out.AppendWord(column.Bit(found))
		return err
	})
	return func(c Context, args []*column.Vector, out *column.Vector) error {
		size := args[0].FlatSize()
		steps := size
		if program != nil {
			steps *= program.Size
		}
		if steps > maxUnpacedSteps || size > c.MaxSize {
			return oneByOne(c, args, out)
		}
		pattern.MatchAll(out.SetWords(args[0].N), c.Flat(args[0]))
		return c.pace(steps)
	}
}
