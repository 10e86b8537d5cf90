package cache

import (
	"context"
	"errors"
	"hash/crc32"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/varve-db/varve/internal/fault"
)

const (
	// An extent has a checksum for each sector, counted from its own start, so that a page can be read without the rest.
	sectorSize = 8 << 10
	// An extent is taken to waste a block of the file system at each end.
	blockSize = 4 << 10
	// The cache leaves this much of its disk free, for queries that spill and for other programs.
	maxMargin, marginShare = 4 << 30, 10

	fileSuffix = ".ranges"
)

var (
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
	scratches  = sync.Pool{New: func() any { return new([16 * sectorSize]byte) }}
)

func fileName(number int64) string { return strconv.FormatInt(number, 10) + fileSuffix }

func isOwn(file string) bool { return strings.HasSuffix(file, fileSuffix) }

func (s *Store) path(file string) string { return filepath.Join(s.config.Folder, file) }

// unlink removes the files of objects that have been dropped.
func (s *Store) unlink(dropped ...*object) {
	for i := 0; i < len(dropped) && s.files != nil; i++ {
		s.note(s.files.Delete(context.Background(), dropped[i].file))
	}
}

// note counts a failure of the disk, and logs the first of a run.
func (s *Store) note(err error) {
	if err == nil {
		return
	} else if s.counts.failures.Add(1); !s.counts.failing.Swap(true) {
		s.config.Log.Warn("the cache's disk has failed, and the store is read in its place", "error", err)
	}
}

// reserve counts size more bytes of the disk for an object, if dropping others makes room for them. It also
// drops what the disk no longer has room for, and with no object it does only that.
func (s *Store) reserve(o *object, size int64) (ok bool) {
	free, total, err := s.config.Space()
	var dropped []*object
	defer func() { s.unlink(dropped...) }()
	s.mu.Lock()
	defer s.mu.Unlock()
	limit := int64(s.config.Disk)
	if err == nil && total > 0 {
		limit = max(min(limit, s.disk+free-min(maxMargin, total/marginShare)), 0)
	}
	if ok = o != nil && o.used != nil && o.disk+size <= limit; !ok {
		o, size = nil, 0
	}
	for next := s.used.Back(); next != nil && s.disk+size > limit; {
		oldest := next.Value.(*object)
		if next = next.Prev(); oldest != o && oldest.disk > 0 {
			dropped = append(dropped, s.drop(oldest))
		}
	}
	if ok {
		o.disk, s.disk = o.disk+size, s.disk+size
	}
	return ok
}

// save writes an extent to its object's file, and returns its checksums; or nil if it is not there.
func (s *Store) save(e *extent, data []byte) []uint32 {
	if s.files == nil || !s.reserve(e.object, int64(len(data))+2*blockSize) {
		return nil
	}
	_ = os.MkdirAll(s.config.Folder, 0o700) // someone may have freed space by removing it; opening says if it is not there
	f, err := os.OpenFile(s.path(e.object.file), os.O_WRONLY|os.O_CREATE, 0o600)
	if err == nil {
		_, err = f.WriteAt(data, e.offset)
		err = errors.Join(err, f.Close())
	}
	if s.note(err); fault.IsDiskFull(err) {
		s.halve()
	}
	if err != nil {
		return nil
	}
	s.counts.failing.Store(false)
	sums := make([]uint32, 0, (len(data)+sectorSize-1)/sectorSize)
	for sector := range slices.Chunk(data, sectorSize) {
		sums = append(sums, crc32.Checksum(sector, castagnoli))
	}
	return sums
}

// halve is for a disk that is full though it does not say so, as under a quota.
func (s *Store) halve() {
	var dropped []*object
	s.mu.Lock()
	for half := s.disk / 2; s.disk > half; {
		dropped = append(dropped, s.drop(s.used.Back().Value.(*object)))
	}
	s.mu.Unlock()
	s.unlink(dropped...)
}

// load fills dst from an offset within an extent on the disk. If that is not as it was written, the object is dropped.
func (s *Store) load(e *extent, dst []byte, offset int64) bool {
	scratch := scratches.Get().(*[16 * sectorSize]byte)
	defer scratches.Put(scratch)
	for len(dst) > 0 {
		first := (offset - e.offset) / sectorSize
		from := e.offset + first*sectorSize
		size := min((offset-from+int64(len(dst))+sectorSize-1)/sectorSize*sectorSize, e.end-from, int64(len(scratch)))
		err := s.files.ReadAt(context.Background(), e.object.file, scratch[:size], from)
		for at := int64(0); at < size && err == nil; at += sectorSize {
			if crc32.Checksum(scratch[at:min(at+sectorSize, size)], castagnoli) != e.sums[first+at/sectorSize] {
				err = errors.New("a file fails its checksum")
			}
		}
		if err != nil {
			s.discard(e.object, err)
			return false
		}
		n := copy(dst, scratch[offset-from:size])
		dst, offset = dst[n:], offset+int64(n)
	}
	return true
}

func (s *Store) discard(o *object, err error) {
	s.mu.Lock()
	blameless := o.used == nil // its file was removed while it was read
	s.drop(o)
	s.mu.Unlock()
	if s.unlink(o); !blameless {
		s.note(err)
	}
}
