package jsonevents

import (
	"bytes"
	"iter"
)

// Records yields the values of a text, which follow one another or are in an array, each with its offset.
// They are not checked. One that does not end, or is prose, takes the text up to the next line that starts an object.
func Records(text []byte) iter.Seq2[int, []byte] {
	return func(yield func(int, []byte) bool) {
		for c := (Cursor{}); c.At < len(text); {
			for c.Text = text[:nextMargin(text, c.At)]; !c.Done(); {
				if c.Skip(',') || c.Skip('[') || c.Skip(']') {
					continue
				}
				start, opening := c.At, c.Peek()
				value := c.Value()
				if bare := opening != '{' && opening != '"'; c.Failed || bare && c.Peek() != ',' && c.Peek() != ']' {
					value, c.At, c.Failed = c.Text[start:], len(c.Text), false
				}
				if !yield(start, bytes.TrimRight(value, " \t\r\n")) {
					return
				}
			}
		}
	}
}

// nextMargin returns the offset of the next object that starts a line and is no part of another value, or the length of the text.
func nextMargin(text []byte, from int) int {
	for at := from; ; {
		n := bytes.Index(text[at:], []byte("\n{"))
		if n < 0 {
			return len(text)
		}
		at += n + 1
		if before := bytes.TrimRight(text[from:at], " \t\r\n"); len(before) == 0 || bytes.IndexByte([]byte(":[,"), before[len(before)-1]) < 0 {
			return at
		}
	}
}
