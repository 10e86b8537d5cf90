// Package token cuts text into words, for search and its index, and into templates and variables.
//
// A token is a run of letters and digits, except that each character of a script
// that is written without spaces (Han, kana, Thai) is a token of its own.
package token

import (
	"unicode"
	"unicode/utf8"

	"github.com/zeebo/xxh3"
)

// Version names the rules behind Key, which lean on the Unicode tables of the Go release.
// An index that was written under other rules is not used.
const Version = "1/" + unicode.Version

// minIndexedNumber is the shortest token with a digit that is indexed. Shorter ones are
// counts, ports and durations: too many to index, and too common to rule out a block.
const minIndexedNumber = 8

type class uint8

const (
	separator class = iota
	joining
	single
)

// Properties of ASCII bytes.
const (
	digit     = 1 << iota
	hexLetter // a to f in either case, and the x of 0x
	otherLetter
)

var ascii = func() (table [256]uint8) {
	for c := range byte(utf8.RuneSelf) {
		switch lower := c | 0x20; {
		case '0' <= c && c <= '9':
			table[c] = digit
		case 'a' <= lower && lower <= 'f' || c == 'x':
			table[c] = hexLetter
		case 'a' <= lower && lower <= 'z':
			table[c] = otherLetter
		}
	}
	return table
}()

func classOf(r rune) class {
	switch {
	case r < utf8.RuneSelf:
		return class(min(ascii[r], 1))
	case !unicode.In(r, unicode.L, unicode.Nd, unicode.M):
		return separator
	case r >= 0xe00 && (r == 'ー' || unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Thai)):
		return single
	}
	return joining
}

// Next returns the first token at or after from. If there is none, start is len(text).
func Next(text []byte, from int) (start, end int) {
	for start = from; start < len(text); {
		if c := text[start]; c < utf8.RuneSelf {
			if ascii[c] != 0 {
				break
			}
			start++
			continue
		}
		r, size := utf8.DecodeRune(text[start:])
		if kind := classOf(r); kind == single {
			return start, start + size
		} else if kind == joining {
			break
		}
		start += size
	}
	for end = start; end < len(text); {
		if c := text[end]; ascii[c] != 0 {
			end++
			continue
		} else if c < utf8.RuneSelf {
			break
		}
		r, size := utf8.DecodeRune(text[end:])
		if classOf(r) != joining {
			break
		}
		end += size
	}
	return start, end
}

// Continues reports whether the text before at would join an ASCII letter there into one token.
func Continues(text []byte, at int) bool {
	r, size := utf8.DecodeLastRune(text[:at])
	return size > 0 && classOf(r) == joining
}

// Fold maps the cases of a letter to one. No other character folds to
// an ASCII one, so a search for ASCII text may look at bytes alone.
func Fold(r rune) rune {
	if folded := unicode.ToLower(unicode.ToUpper(r)); r < utf8.RuneSelf || folded >= utf8.RuneSelf {
		return folded
	}
	return r
}

// AppendFolded appends text with each character folded.
func AppendFolded(dst, text []byte) []byte {
	for i := 0; i < len(text); {
		if c := text[i]; c < utf8.RuneSelf {
			if ascii[c] != 0 {
				c |= 0x20
			}
			dst, i = append(dst, c), i+1
			continue
		}
		r, size := utf8.DecodeRune(text[i:])
		dst, i = utf8.AppendRune(dst, Fold(r)), i+size
	}
	return dst
}

// HasDigit reports whether text has an ASCII digit.
func HasDigit(text []byte) bool {
	for _, c := range text {
		if ascii[c] == digit {
			return true
		}
	}
	return false
}

// Key returns the hash under which a token is indexed, or false if such tokens are not.
func Key(token []byte) (uint64, bool) {
	var buffer [64]byte
	folded := AppendFolded(buffer[:0], token)
	if len(folded) < minIndexedNumber && HasDigit(folded) {
		return 0, false
	}
	return xxh3.Hash(folded), true
}

// AppendKeys appends the key of each indexed token in text.
func AppendKeys(keys []uint64, text []byte) []uint64 {
	for start, end := Next(text, 0); start < len(text); start, end = Next(text, end) {
		if key, ok := Key(text[start:end]); ok {
			keys = append(keys, key)
		}
	}
	return keys
}
