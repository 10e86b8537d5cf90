// Package simd holds the few loops that profiles show to be worth assembly.
//
// Each exported function gives what it can to an AVX2 kernel, and the rest, or
// everything on other processors, to a portable twin. Tests check that the two agree.
package simd

import (
	"encoding/binary"
	"math"
)

// Unpack32 fills dst with base plus each width-bit number of src, lowest bit first.
// src must hold them all, and is read faster if it runs on past them.
func Unpack32(dst []uint32, src []byte, width int, base uint32) {
	done := fastUnpack32(dst, src, width, base)
	unpack(dst[done:], src[done/8*width:], width, base)
}

// Unpack64 is Unpack32 for widths up to 64.
func Unpack64(dst []int64, src []byte, width int, base int64) {
	done := fastUnpack64(dst, src, width, base)
	unpack(dst[done:], src[done/8*width:], width, base)
}

func unpack[T uint32 | int64](dst []T, src []byte, width int, base T) {
	mask := uint64(1)<<width - 1
	i, bit := 0, 0
	for ; width <= 56 && i < len(dst) && bit>>3+8 <= len(src); i, bit = i+1, bit+width {
		dst[i] = base + T(binary.LittleEndian.Uint64(src[bit>>3:])>>(bit&7)&mask)
	}
	for ; i < len(dst); i, bit = i+1, bit+width {
		at := src[bit>>3:]
		if len(at) < 9 {
			var padded [9]byte
			copy(padded[:], at)
			at = padded[:]
		}
		word := binary.LittleEndian.Uint64(at)>>(bit&7) | uint64(at[8])<<1<<(63-bit&7)
		dst[i] = base + T(word&mask)
	}
}

// Divide replaces each integer, whose size is below 2^51, with the bits of its quotient by a power of ten.
func Divide(words []int64, divisor float64) { divide(words[fastDivide(words, divisor):], divisor) }

func divide(words []int64, divisor float64) {
	for i, n := range words {
		words[i] = int64(math.Float64bits(float64(n) / divisor))
	}
}

// SelectRange returns the places of the words in [low, high], in dst, which is as long as words.
func SelectRange(dst []uint32, words []int64, low, high int64) []uint32 {
	if low > high {
		return dst[:0]
	}
	done, n := fastSelectRange(dst[:len(words)], words, low, high)
	return selectRange(dst, words, low, high, done, n)
}

func selectRange(dst []uint32, words []int64, low, high int64, from, n int) []uint32 {
	for i := from; i < len(words); i++ {
		dst[n] = uint32(i)
		if uint64(words[i]-low) <= uint64(high-low) {
			n++
		}
	}
	return dst[:n]
}

// SelectMarked returns the places of the codes whose mark is above 0, in dst, which is as long as codes.
// A code past the end of marks, which is not empty, takes the last mark.
func SelectMarked(dst, codes []uint32, marks []int64) []uint32 {
	done, n := fastSelectMarked(dst[:len(codes)], codes, marks)
	return selectMarked(dst, codes, marks, done, n)
}

func selectMarked(dst, codes []uint32, marks []int64, from, n int) []uint32 {
	last := uint32(len(marks) - 1)
	for i := from; i < len(codes); i++ {
		dst[n] = uint32(i)
		if marks[min(codes[i], last)] > 0 {
			n++
		}
	}
	return dst[:n]
}

// Max returns the largest code, or 0 if there is none.
func Max(codes []uint32) uint32 {
	done, most := fastMax(codes)
	return largest(codes[done:], most)
}

func largest(codes []uint32, most uint32) uint32 {
	for _, code := range codes {
		most = max(most, code)
	}
	return most
}

// IndexFold returns the first place of needle in text, ignoring the case of ASCII letters, or -1.
// The needle is not empty and has no upper-case ASCII.
func IndexFold(text, needle []byte) int {
	for at := 0; ; at++ {
		at += fastSkipToPair(text[at:], needle)
		at += skipToPair(text[at:], needle)
		if at+len(needle) > len(text) {
			return -1
		}
		if equalFold(text[at:], needle) {
			return at
		}
	}
}

// skipToPair returns the first place where the needle's first and last bytes
// might both match, or else a place where the needle no longer fits.
func skipToPair(text, needle []byte) int {
	last := len(needle) - 1
	a, z := needle[0]|0x20, needle[last]|0x20
	i := 0
	for i+last < len(text) && (text[i]|0x20 != a || text[i+last]|0x20 != z) {
		i++
	}
	return i
}

func equalFold(text, needle []byte) bool {
	for i, want := range needle {
		if c := text[i]; c != want && (c-'A' > 'Z'-'A' || c|0x20 != want) {
			return false
		}
	}
	return true
}

// A Survey describes some words.
type Survey struct {
	Low, High int64
	// Repeats and Falls count the words that are equal to the one before, and less than it.
	Repeats, Falls int64
}

// SurveyOf looks over words, of which there is at least one.
func SurveyOf(words []int64) Survey {
	done, s := fastSurvey(words)
	return survey(words[done:], s)
}

// survey adds all but the first of the words to s.
func survey(words []int64, s Survey) Survey {
	for i, word := range words[1:] {
		if s.Low, s.High = min(s.Low, word), max(s.High, word); word == words[i] {
			s.Repeats++
		} else if word < words[i] {
			s.Falls++
		}
	}
	return s
}
