package column

import "unsafe"

// Floats views words as the floats whose bits they hold. One layout for all fixed-width types
// lets them share every gather, append and codec.
func Floats(words []int64) []float64 {
	return unsafe.Slice((*float64)(unsafe.Pointer(unsafe.SliceData(words))), len(words))
}

// View returns b as a string without copying. The string must not outlive or be kept past a change to b.
func View(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }
