package jsonevents

import "bytes"

// Cut finds the last place at which the start of a long text can be cut between two events. It returns 0 if
// there is none. inArray says whether that place is after a comma of an array of events, which is then still open.
func Cut(text []byte) (at int, inArray bool) {
	if OpensArray(bytes.TrimLeft(text, " \t\r\n")) {
		return cutArrays(text)
	}
	spread := spansLines(text)
	// An event starts at the margin, and so do only the outermost braces of indented JSON.
	// After a comma it may as well be an element of an array in JSON that is not indented.
	for end := len(text); ; {
		if end = bytes.LastIndex(text[:end], []byte("\n{")); end < 0 {
			break
		}
		before := bytes.TrimRight(text[:end], " \t\r\n")
		if !spread {
			before = bytes.TrimRight(before, " \t\r\n,")
		}
		if bytes.HasSuffix(before, []byte("}")) {
			return end + 1, false
		}
	}
	if !spread && bytes.IndexByte(bytes.TrimSpace(text), '\n') >= 0 {
		return bytes.LastIndexByte(text, '\n') + 1, false
	}
	return cutArrays(text)
}

// spansLines reports whether a text starts with an object that goes on past its first line.
func spansLines(text []byte) bool {
	first, _, found := bytes.Cut(bytes.TrimSpace(text), []byte("\n"))
	first = bytes.TrimSpace(first)
	return found && first[0] == '{' && bytes.ContainsAny(first[len(first)-1:], "{[,:") && closingBracket(first, 0) == len(first)
}

// cutArrays follows the brackets from the start, so it needs text that has no broken lines.
func cutArrays(text []byte) (cut int, inArray bool) {
	depth, closed, array := 0, 0, false
	for at := 0; at < len(text); at++ {
		switch c := text[at]; c {
		case '"':
			for at = plain(text, at+1); at < len(text) && text[at] == '\\'; {
				at = plain(text, min(at+2, len(text)))
			}
		case '{', '[':
			if depth++; depth == 1 {
				// What follows an event on its line decides whether it is sound, so the cut waits for the next.
				if closed > 0 && len(bytes.Trim(text[closed:at], " \t\r\n,")) == 0 {
					cut, inArray = at, false
				}
				array, closed = c == '[', 0
			}
		case '}', ']':
			if depth--; depth == 0 {
				closed = at + 1
			}
		case ',':
			if depth == 1 && array && bytes.HasPrefix(bytes.TrimLeft(text[at+1:], " \t\r\n"), []byte("{")) {
				cut, inArray = at+1, true
			}
		}
	}
	return cut, inArray
}

// EndsEvent reports whether the last of some lines is not inside an indented object or an array.
func EndsEvent(lines []byte) bool {
	lines = bytes.TrimSpace(lines)
	if OpensArray(lines) || spansLines(lines) {
		c := Cursor{Text: lines}
		for c.Peek() != 0 {
			c.Value()
			c.Skip(',')
		}
		return c.Done()
	}
	last := lines[bytes.LastIndexByte(lines, '\n')+1:]
	return len(last) > 0 && !isSpace(last[0]) && !bytes.ContainsAny(last[len(last)-1:], "{[,")
}
