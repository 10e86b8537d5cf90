package token

import "bytes"

// Mask stands for a variable part in what AppendMasked gives.
const Mask = "<*>"

// AppendMasked appends a template as people read it. Variables that belong together, as
// in a decimal, an address, a time or a UUID, make one Mask, however many there are.
func AppendMasked(dst, template []byte) []byte {
	for at := nextDigit(template, 0); at < len(template); at = nextDigit(template, 0) {
		before := template[:at]
		// A group of a UUID may happen to have no digit, and so be no variable.
		for n := len(before) - 1; n > 0 && isJoint(before[n]); n = len(before) - 1 {
			start := n
			for start > 0 && ascii[before[start-1]] != 0 {
				start--
			}
			if hexWord(before[start:n]) == 0 {
				break
			}
			before = before[:start]
		}
		dst, template = append(append(dst, before...), Mask...), template[at+1:]
		for {
			rest := bytes.TrimLeft(template, ".:-")
			if joint := len(template) - len(rest); joint <= 2 && len(rest) > 0 && IsPlaceholder(rest[0]) {
				template = rest[1:]
			} else if joint == 1 && isJoint(template[0]) && hexWord(rest) > 0 {
				template = rest[hexWord(rest):]
			} else {
				break
			}
		}
	}
	return append(dst, template...)
}

func isJoint(c byte) bool { return c == '-' || c == ':' }

// hexWord returns the length of the word that b starts with, if that is four or more hex letters, and otherwise 0.
func hexWord(b []byte) (n int) {
	for n < len(b) && ascii[b[n]] == hexLetter {
		n++
	}
	if n < 4 || n < len(b) && ascii[b[n]] != 0 {
		return 0
	}
	return n
}
