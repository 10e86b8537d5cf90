package cli

import (
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/mattn/go-runewidth"
	"golang.org/x/term"

	"github.com/varve-db/varve/internal/render"
)

// progress keeps a bar on the last line of standard error, if that is a terminal.
type progress struct {
	Streams
	name        string
	total, done int64 // bytes; the total is 0 if it is unknown
	started     time.Time
	shown       bool
}

const clearLine = "\r\x1b[K"

func (p *progress) say(format string, args ...any) {
	p.clear()
	p.Streams.say(format, args...)
}

func (p *progress) clear() {
	if p.shown {
		_, _ = io.WriteString(p.Err, clearLine)
		p.shown = false
	}
}

func (p *progress) advance(bytes, events int64) {
	if p.done += bytes; !isTerminal(p.Err) || p.done == 0 {
		return
	}
	line := p.describe(events, time.Since(p.started))
	if width, _, err := term.GetSize(int(p.Err.(*os.File).Fd())); err == nil && width > 0 {
		line = runewidth.Truncate(line, width-1, "…")
	}
	_, _ = io.WriteString(p.Err, clearLine+line)
	p.shown = true
}

func (p *progress) describe(events int64, elapsed time.Duration) string {
	const cells = 20
	rate := float64(p.done) / elapsed.Seconds()
	line := fmt.Sprintf("%s events  %s/s", humanize.Comma(events), humanize.Bytes(uint64(rate)))
	if p.total > 0 {
		done := min(p.done, p.total)
		filled, left := int(cells*done/p.total), time.Duration(float64(p.total-done)/rate*float64(time.Second))
		line = fmt.Sprintf("%s%s %3d%%  %s  %v left", strings.Repeat("█", filled), strings.Repeat("░", cells-filled), 100*done/p.total, line, left.Round(time.Second))
	}
	return line + "  " + render.Escape(p.name)
}

type countingReader struct {
	io.Reader
	total int64
}

func (r *countingReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	r.total += int64(n)
	return n, err
}
