//go:build !linux

package budget

import "os"

func allocate(f *os.File, offset, size int64) error { return writeZeros(f, offset, size) }
