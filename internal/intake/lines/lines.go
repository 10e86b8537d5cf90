// Package lines has what the formats of log files share: walking lines, judging a sample of them, and grouping them into events.
package lines

import (
	"bytes"
	"iter"
)

// A sample is the first sampleLines lines that start at the margin, within sampleSize bytes.
const sampleLines, sampleSize = 64, 128 << 10

// All yields each line that is not blank, without its end, and its offset.
func All(text []byte) iter.Seq2[int, []byte] {
	return func(yield func(int, []byte) bool) {
		at := 0
		for line := range bytes.Lines(text) {
			start := at
			at += len(line)
			if line = trim(line); len(bytes.TrimSpace(line)) > 0 && !yield(start, line) {
				return
			}
		}
	}
}

// trim also drops a byte-order mark, which files that were joined end to end have in their middle.
func trim(line []byte) []byte {
	for len(line) > 0 && (line[len(line)-1] == '\n' || line[len(line)-1] == '\r') {
		line = line[:len(line)-1]
	}
	return bytes.TrimPrefix(line, []byte("\ufeff"))
}

// Indented reports whether a line starts away from the margin, as those of a stack trace do.
func Indented(line []byte) bool { return len(line) > 0 && (line[0] == ' ' || line[0] == '\t') }

// Count returns how many lines of a sample from the start of a text fit a format, and out of how many.
// An indented line counts only if it fits.
func Count(text []byte, fits func(line []byte) bool) (fit, of int) {
	for _, line := range All(text[:min(len(text), sampleSize)]) {
		if fits(line) {
			fit, of = fit+1, of+1
		} else if !Indented(line) {
			of++
		}
		if of == sampleLines {
			break
		}
	}
	return fit, of
}

// Most reports whether at least half of a sample fits. That allows for a banner, a cut line or a crash among them.
func Most(text []byte, fits func(line []byte) bool) bool {
	fit, of := Count(text, fits)
	return fit > 0 && 2*fit >= of
}

// Whole returns a text up to the end of its last complete line.
func Whole(text []byte) []byte { return text[:bytes.LastIndexByte(text, '\n')+1] }

// Last returns the offset of the last complete line that fits, or 0.
func Last(text []byte, fits func(line []byte) bool) int {
	for text = Whole(text); len(text) > 0; {
		start := len(Whole(text[:len(text)-1]))
		if line := trim(text[start:]); len(bytes.TrimSpace(line)) > 0 && fits(line) {
			return start
		}
		text = text[:start]
	}
	return 0
}

// Head returns the first two lines of a text, of which the first may be cut. A format that
// is a kind of JSON looks there first, so that telling it from plain JSON costs that next to nothing.
func Head(text []byte) []byte {
	seen := 0
	for start, line := range All(text[:min(len(text), sampleSize)]) {
		if seen++; seen == 2 {
			return text[:min(len(text), start+len(line)+len("\ufeff"))]
		}
	}
	return text[:min(len(text), sampleSize)]
}
