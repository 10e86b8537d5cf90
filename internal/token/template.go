package token

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"unicode/utf8"
)

// A template is a text with each variable replaced by one placeholder. Every digit is in a
// variable and every variable has a digit, so the placeholders can be digits and need no escape,
// and a word without digits is a token of the text exactly when it is one of the template.
const (
	Number = '0' // stands for decimal digits
	Hex    = '1' // stands for digits, the letters a to f in either case, and x
)

// EndOfVariable follows each variable in a list of them.
const EndOfVariable = '\n'

// EndOf returns the length of the first variable in a list.
func EndOf(variables []byte) int {
	if len(variables) >= 8 { // most are short, and only their end is below 0x10
		x := binary.LittleEndian.Uint64(variables)
		if ends := ^(x | x>>1 | x>>2) & 0x1010101010101010; ends != 0 {
			return bits.TrailingZeros64(ends) / 8
		}
	}
	return bytes.IndexByte(variables, EndOfVariable)
}

// IsPlaceholder reports whether a byte of a template stands for a variable.
func IsPlaceholder(c byte) bool { return c-'0' <= 9 }

// Allows reports whether the variable behind a placeholder can hold the byte c.
func Allows(placeholder, c byte) bool {
	return ascii[c] == digit || placeholder == Hex && ascii[c] == hexLetter
}

// A Cutter cuts texts into templates and variables.
type Cutter struct {
	// Template is the last text's template, with Number for every placeholder.
	Template []byte
	// Variables gathers the variables of every text, until its owner truncates it.
	Variables []byte
	// HexSlots lists the places in Template whose variables need the placeholder Hex.
	HexSlots []int
	// Keys gathers the index keys of the tokens that hold variables. With the
	// keys of the template's other tokens they make up the keys of the text.
	Keys []uint64
}

// Cut takes a text apart. A run of ASCII letters and digits is one variable if
// it could be a hex number; otherwise each run of digits in it is one.
func (c *Cutter) Cut(text []byte) {
	c.Template, c.HexSlots = c.Template[:0], c.HexSlots[:0]
	copied, keys, wide := 0, len(c.Keys), false
	for at := nextDigit(text, 0); at < len(text); at = nextDigit(text, at) {
		start, end, kinds := at, at, uint8(0)
		for ; start > 0 && ascii[text[start-1]] != 0; start-- {
			kinds |= ascii[text[start-1]]
		}
		for ; end < len(text) && ascii[text[end]] != 0; end++ {
			kinds |= ascii[text[end]]
		}
		wide = wide || start > 0 && text[start-1] >= utf8.RuneSelf || end < len(text) && text[end] >= utf8.RuneSelf
		if end-start >= minIndexedNumber {
			key, _ := Key(text[start:end])
			c.Keys = append(c.Keys, key)
		}
		if kinds&otherLetter == 0 {
			c.variable(text[copied:start], text[start:end])
			if kinds != digit {
				c.HexSlots = append(c.HexSlots, len(c.Template)-1)
			}
			copied, at = end, end
			continue
		}
		for ; at < end; at = nextDigit(text[:end], at) {
			from := at
			for at < end && ascii[text[at]] == digit {
				at++
			}
			c.variable(text[copied:from], text[from:at])
			copied = at
		}
	}
	c.Template = append(c.Template, text[copied:]...)
	if wide { // a token may run on past the ASCII that was looked at
		c.Keys = AppendKeys(c.Keys[:keys], text)
	}
}

func (c *Cutter) variable(before, variable []byte) {
	c.Template = append(append(c.Template, before...), Number)
	c.Variables = append(append(c.Variables, variable...), EndOfVariable)
}

// nextDigit returns the place of the first digit at or after from, or len(text).
func nextDigit(text []byte, from int) int {
	const ones = 0x0101010101010101
	for ; from+8 <= len(text); from += 8 {
		x := binary.LittleEndian.Uint64(text[from:]) ^ ones*'0' // digits become 0 to 9
		if found := ^(x&(ones*0x7f) + ones*(0x80-10) | x) & (ones * 0x80); found != 0 {
			return from + bits.TrailingZeros64(found)/8
		}
	}
	for from < len(text) && ascii[text[from]] != digit {
		from++
	}
	return from
}

// AppendFixedKeys appends the keys of the template's tokens that hold no variable.
func AppendFixedKeys(keys []uint64, template []byte) []uint64 {
	for start, end := Next(template, 0); start < len(template); start, end = Next(template, end) {
		if word := template[start:end]; !HasDigit(word) {
			key, _ := Key(word)
			keys = append(keys, key)
		}
	}
	return keys
}

// AppendLiterals appends the parts of a template that lie around its placeholders.
func AppendLiterals(parts [][]byte, template []byte) [][]byte {
	for from := 0; ; {
		at := nextDigit(template, from)
		if parts = append(parts, template[from:at]); at == len(template) {
			return parts
		}
		from = at + 1
	}
}
