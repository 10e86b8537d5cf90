package pgwire

import (
	"bytes"
	"fmt"
)

// A binary numeric is four words and then its digits in base 10,000, without the zeros at either end:
//
//	count of digits | power of 10,000 of the first | sign | decimal places | digits (uint16 each)

const (
	negativeSign = 0x4000
	// maxNumericDigits is the engine's, on each side of the point. Eight bytes could otherwise ask for 196,000 to be spelled.
	maxNumericDigits = 1000
)

// appendNumeric appends the binary form of decimal digits with an optional sign and point.
func appendNumeric(dst, decimal []byte) []byte {
	decimal, negative := bytes.CutPrefix(decimal, []byte("-"))
	whole, fraction, _ := bytes.Cut(decimal, []byte("."))
	digitAt := func(place int) uint16 { // place 0 is the first after the point
		if place < 0 && place >= -len(whole) {
			return uint16(whole[len(whole)+place] - '0')
		} else if place >= 0 && place < len(fraction) {
			return uint16(fraction[place] - '0')
		}
		return 0
	}
	start, weight := len(dst), 0
	dst = append(dst, make([]byte, 8)...)
	first, end := len(dst), len(dst)
	for place := -(len(whole) + 3) / 4 * 4; place < len(fraction); place += 4 {
		digit := digitAt(place)*1000 + digitAt(place+1)*100 + digitAt(place+2)*10 + digitAt(place+3)
		if len(dst) == first && digit == 0 {
			continue
		} else if len(dst) == first {
			weight = -place/4 - 1
		}
		if dst = be.AppendUint16(dst, digit); digit != 0 {
			end = len(dst)
		}
	}
	be.PutUint16(dst[start:], uint16((end-first)/2))
	be.PutUint16(dst[start+2:], uint16(weight))
	if be.PutUint16(dst[start+6:], uint16(len(fraction))); negative && end > first {
		be.PutUint16(dst[start+4:], negativeSign)
	}
	return dst[:end]
}

// numericText returns the text of a binary numeric.
func numericText(raw []byte) (text []byte, ok bool) {
	if len(raw) < 8 || len(raw) != 8+2*int(be.Uint16(raw)) {
		return nil, false
	}
	weight, sign, places, digits := int(int16(be.Uint16(raw[2:]))), be.Uint16(raw[4:]), int(be.Uint16(raw[6:])), raw[8:]
	if sign == negativeSign {
		text = append(text, '-')
	} else if sign != 0 {
		name, known := map[uint16]string{0xc000: "NaN", 0xd000: "Infinity", 0xf000: "-Infinity"}[sign]
		return []byte(name), known
	}
	for len(digits) > 0 && be.Uint16(digits) == 0 {
		weight, digits = weight-1, digits[2:]
	}
	if len(digits) == 0 {
		weight = 0
	}
	if weight > maxNumericDigits/4 || places > maxNumericDigits {
		return nil, false
	}
	for power := max(weight, 0); power >= -(places+3)/4; power-- {
		var digit uint16
		if i := 2 * (weight - power); i >= 0 && i < len(digits) {
			digit = be.Uint16(digits[i:])
		}
		if digit > 9999 {
			return nil, false
		} else if power == -1 {
			text = append(text, '.')
		}
		text = fmt.Appendf(text, "%04d", digit)
	}
	return text[:len(text)-(4-places%4)%4], true
}
