package lines

import (
	"bytes"
	"strconv"
	"unicode/utf8"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/intake/event"
)

// Quoted returns what lies between the quote that a text starts with and the next that no backslash escapes, and what follows that.
// If the quote is not closed, the content is the rest of the text.
func Quoted(text []byte) (content, rest []byte, closed bool) {
	for at := 1; ; at++ {
		n := bytes.IndexByte(text[at:], '"')
		if n < 0 {
			return text[1:], nil, false
		}
		if at += n; !Escaped(text, at) {
			return text[1:at], text[at+1:], true
		}
	}
}

// Escaped reports whether an odd number of backslashes comes before an offset.
func Escaped(text []byte, at int) bool {
	return (at-len(bytes.TrimRight(text[:at], `\`)))%2 == 1
}

// Unescape reads the escapes that C and Go have, such as \" \n and \x1b. The result is valid UTF-8, and may lie in *scratch.
func Unescape(text []byte, scratch *[]byte) []byte {
	if bytes.IndexByte(text, '\\') < 0 {
		return text
	}
	out := (*scratch)[:0]
	for rest := column.View(text); rest != ""; {
		c, wide, tail, err := strconv.UnquoteChar(rest, '"')
		switch {
		case err != nil: // a backslash that escapes nothing, as in a path on Windows
			out, tail = append(out, rest[0]), rest[1:]
		case wide:
			out = utf8.AppendRune(out, c)
		default:
			out = append(out, byte(c))
		}
		rest = tail
	}
	*scratch = out
	return event.Text(out)
}
