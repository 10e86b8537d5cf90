package budget

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/varve-db/varve/internal/fault"
)

// Freeing space takes some: DROP, expiry and collection all write to the catalog. Two things keep room for that.
// New data is refused before it takes the last of the disk, the margin. And in case another program takes that, a
// file of zeros, the reserve, is given back piece by piece when the catalog finds the disk full.
// Nothing is admitted while the reserve is short.
const (
	maxMargin, marginShare   = 16 << 20, 32
	maxReserve, reserveShare = 1 << 30, 4
	// The reserve is one step more than the catalog's size in whole steps, since a transaction may log every page.
	reserveStep = 1 << 20
	firstPiece  = 256 << 10
)

// Space tells how many bytes of a disk are free, and how many it has.
type Space func() (free, total int64, err error)

// SpaceOf returns the Space of the disk that holds a folder.
func SpaceOf(folder string) Space {
	return func() (free, total int64, err error) {
		var disk unix.Statfs_t
		err = unix.Statfs(folder, &disk)
		return int64(disk.Bavail * uint64(disk.Bsize)), int64(disk.Blocks * uint64(disk.Bsize)), err
	}
}

// A Headroom keeps room for the catalog on one disk. It is safe for concurrent use. A nil one admits everything.
type Headroom struct {
	space   Space
	guarded []string
	log     *slog.Logger

	mu       sync.Mutex
	reserve  *os.File
	held     int64 // by the reserve
	promised int64 // to writes in progress
	spending bool
	refusing bool
	refusals int64
}

// OpenHeadroom keeps a reserve, at a path, that is as large as the guarded files together.
func OpenHeadroom(path string, guarded []string, space Space, log *slog.Logger) (*Headroom, error) {
	reserve, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, err
	}
	info, err := reserve.Stat()
	if err != nil {
		return nil, errors.Join(err, reserve.Close())
	}
	return &Headroom{space: space, guarded: guarded, log: log, reserve: reserve, held: info.Size()}, nil
}

// spare brings the reserve as near to its size as it can, and returns the bytes that new data may then take.
func (h *Headroom) spare() (bytes, free int64) {
	free, total, err := h.space()
	if err != nil || total == 0 { // the file system does not say, so only a write can tell
		return 1 << 62, free
	}
	wanted := int64(reserveStep)
	for _, path := range h.guarded {
		if info, err := os.Stat(path); err == nil {
			wanted += info.Size()
		}
	}
	wanted = min(wanted/reserveStep*reserveStep, maxReserve, total/reserveShare)
	bytes = free - min(maxMargin, total/marginShare) - h.promised
	if h.held > wanted {
		h.cut(wanted)
	} else if more := min(wanted-h.held, bytes); more > 0 && !h.spending {
		if allocate(h.reserve, h.held, more) == nil {
			h.held, bytes = h.held+more, bytes-more
		} else {
			h.cut(h.held)
		}
	}
	if h.held < wanted || h.spending {
		bytes = min(bytes, 0)
	}
	return bytes, free
}

func (h *Headroom) cut(size int64) bool {
	if h.reserve.Truncate(size) != nil {
		return false
	}
	h.held = size
	return true
}

// Admit promises room for some new data until done is called, or refuses it.
func (h *Headroom) Admit(size int64) (done func(), err error) {
	if h == nil {
		return func() {}, nil
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	spare, free := h.spare()
	if spare <= 0 || spare < size {
		if h.refusals++; !h.refusing {
			h.log.Warn("the disk is full, and writes are refused", "free", Size(free))
		}
		h.refusing = true
		return nil, fault.DiskFull(fmt.Sprintf("%v is free, and %v more would leave the catalog no room to work", Size(free), Size(size)))
	}
	if h.refusing && spare >= size+reserveStep { // or each small write that still fits would say so
		h.log.Info("the disk has room again", "free", Size(free))
		h.refusing = false
	}
	h.promised += size
	return func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.promised -= size
	}, nil
}

// Spend is for a write to the catalog that has found the disk full. It gives back more and more of the
// reserve, and each time calls retry, until that has had enough. It must not run twice at once.
func (h *Headroom) Spend(retry func() (stillFull bool)) {
	if h == nil {
		return
	}
	defer func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.spending = false
	}()
	for piece := int64(firstPiece); ; piece *= 2 {
		h.mu.Lock()
		h.spending, h.refusals = true, h.refusals+1
		gave := h.held > 0 && h.cut(max(h.held-piece, 0))
		h.mu.Unlock()
		if !retry() || !gave {
			return
		}
	}
}

// A Disk is how a Headroom's disk stands.
type Disk struct {
	Free int64
	// Full says that even the smallest writes are refused, or soon will be.
	Full bool
	// Refusals counts the writes that have found no room.
	Refusals int64
}

// Look renews the reserve, and says how the disk stands.
func (h *Headroom) Look() Disk {
	if h == nil {
		return Disk{}
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	spare, free := h.spare()
	return Disk{Free: free, Full: spare <= 0 || h.refusing && spare < reserveStep, Refusals: h.refusals}
}

// Close leaves the reserve in place, for the next start.
func (h *Headroom) Close() error {
	if h == nil {
		return nil
	}
	h.Look()
	return h.reserve.Close()
}

func writeZeros(f *os.File, offset, size int64) error {
	zeros := make([]byte, min(size, reserveStep))
	for end := offset + size; offset < end; offset += reserveStep {
		if _, err := f.WriteAt(zeros[:min(end-offset, reserveStep)], offset); err != nil {
			return err
		}
	}
	return f.Sync()
}
