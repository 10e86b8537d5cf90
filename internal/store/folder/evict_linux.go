package folder

import (
	"os"

	"golang.org/x/sys/unix"
)

// evict asks the system to drop what it has cached of a file, so that the next read is from the disk.
func evict(f *os.File) { _ = unix.Fadvise(int(f.Fd()), 0, 0, unix.FADV_DONTNEED) }
