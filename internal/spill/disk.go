// Package spill keeps on disk the rows that a query has no memory for.
//
// A query has one file, which is unlinked as soon as it is made, so the system takes it back however the query or the
// process ends. The file is cut into pages, which any number of streams take and give back.
package spill

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/varve-db/varve/internal/budget"
	"github.com/varve-db/varve/internal/fault"
)

const (
	filePrefix = "varve-query-"
	pageSize   = 64 << 10
	// pagesPerLook is how many pages a file may grow by between looks at the disk's free space.
	pagesPerLook = 64
)

// A Disk is the room that all queries share.
type Disk struct {
	// Headroom, if it is set before the first query, is left alone whatever the limit.
	Headroom *budget.Headroom

	folder  string
	limit   budget.Size
	used    atomic.Int64
	written atomic.Int64
}

// NewDisk returns room in a folder, which is made when it is needed. With a limit
// of 0, queries may take as much as they leave free, so that writes can go on.
func NewDisk(folder string, limit budget.Size) *Disk { return &Disk{folder: folder, limit: limit} }

// Sweep removes from a folder the files of a process that ended between making and unlinking them.
func Sweep(folder string) {
	entries, _ := os.ReadDir(folder) // there is none until a query spills
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), filePrefix) {
			_ = os.Remove(filepath.Join(folder, entry.Name())) // it is empty, so it does no harm if it stays
		}
	}
}

// Used returns the bytes that open files hold.
func (d *Disk) Used() int64 { return d.used.Load() }

// Written returns the bytes that all files have been given.
func (d *Disk) Written() int64 { return d.written.Load() }

// Open returns the file of one query. It touches the disk only once it is written to.
func (d *Disk) Open() *File { return &File{disk: d} }

// A File holds the streams of one query. It is safe for concurrent use.
type File struct {
	disk    *Disk
	written atomic.Int64

	mu    sync.Mutex
	file  *os.File
	pages int64
	free  []int64
}

// Written returns the bytes that its streams have been given.
func (f *File) Written() int64 { return f.written.Load() }

// Close gives the file back to the system. Its streams must be out of use.
func (f *File) Close() {
	if f.file != nil {
		_ = f.file.Close() // nothing in it is wanted
		f.disk.used.Add(-f.pages * pageSize)
		f.file, f.pages, f.free = nil, 0, nil
	}
}

// take returns the number of an unused page.
func (f *File) take() (int64, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if last := len(f.free) - 1; last >= 0 {
		page := f.free[last]
		f.free = f.free[:last]
		return page, nil
	}
	if f.file == nil {
		if err := f.create(); err != nil {
			return 0, failure(err)
		}
	}
	if err := f.allow(f.disk.used.Add(pageSize)); err != nil {
		f.disk.used.Add(-pageSize)
		return 0, err
	}
	f.pages++
	return f.pages - 1, nil
}

func (f *File) create() (err error) {
	if err := os.MkdirAll(f.disk.folder, 0o700); err != nil {
		return err
	}
	if f.file, err = os.CreateTemp(f.disk.folder, filePrefix); err != nil {
		return err
	}
	return os.Remove(f.file.Name())
}

// allow says whether all files together may hold this many bytes.
func (f *File) allow(used int64) error {
	if limit := f.disk.limit; limit > 0 && used > int64(limit) {
		return fault.Exhausted.New("spill_limit", "running queries need more than their %v of disk (--max-spill-size); narrow this one", limit)
	} else if f.pages%pagesPerLook != 0 {
		return nil
	}
	done, err := f.disk.Headroom.Admit(pagesPerLook * pageSize)
	if err != nil {
		return failure(err)
	} else if done(); f.disk.limit > 0 {
		return nil
	}
	var disk unix.Statfs_t
	if err := unix.Statfs(f.disk.folder, &disk); err != nil {
		return failure(err)
	}
	if uint64(used)/uint64(max(disk.Bsize, 1)) > disk.Bavail {
		return fault.Exhausted.New("spill_limit",
			"running queries need more than %v of disk, which is half of what was free (--max-spill-size); narrow this one, or free some", budget.Size(used))
	}
	return nil
}

func failure(err error) error {
	if fault.IsDiskFull(err) {
		return fault.Exhausted.New("spill_limit", "the disk is full, and the query needs it for the rows that do not fit in memory; narrow it, or free some")
	}
	return fmt.Errorf("spill rows to disk: %w", err)
}
