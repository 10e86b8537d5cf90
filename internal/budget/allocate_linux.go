package budget

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// allocate makes part of a file take room on its disk.
func allocate(f *os.File, offset, size int64) error {
	if err := unix.Fallocate(int(f.Fd()), 0, offset, size); !errors.Is(err, errors.ErrUnsupported) {
		return err
	}
	return writeZeros(f, offset, size)
}
