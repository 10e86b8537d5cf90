package cli

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"io"
	"io/fs"
	"os"
	"slices"
	"time"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/intake"
	"github.com/varve-db/varve/internal/server/httpapi"
)

// A follower keeps no state of its own. The key of each part that it sends names the file, by its inode and first line,
// and the place where the part ends, by its offset and a digest of all before it. So the last key says where to go on,
// and if the file there is another one after all, the digest shows it.

const (
	// lingerTime is how long a file that has been rotated away must be quiet before it is let go.
	lingerTime = 5 * time.Second
	// markSize is how much of the end of what was read is read again, to notice that a file has been rewritten.
	markSize = 256
)

// A follower loads one file as it grows.
type follower struct {
	*load
	input input
	watch
	turns chan struct{} // bounds the followers that hold a batch

	feed    *intake.Feed
	digest  hash.Hash // of the text up to offset
	offset  int64     // up to which the text is stored
	pending []byte    // what has been read after that
}

func (f *follower) run(ctx context.Context) (err error) {
	defer f.ended.Store(true)
	if f.path == "-" {
		err = f.followStream(ctx)
	} else {
		err = f.followFile(ctx)
	}
	if f.leftOut = f.input.found && err != nil && fault.From(err).Code == "unsupported_format"; f.leftOut {
		f.progress.say("warning: %s is left out: %v", f.path, err)
		return nil
	} else if f.stored > 0 {
		f.report()
	}
	if err != nil && ctx.Err() == nil {
		return fmt.Errorf("%s: %w", f.path, err)
	}
	return nil
}

func (f *follower) restart() {
	f.feed, f.digest, f.offset, f.pending, f.fingerprint = &intake.Feed{Format: f.named, CSV: f.options.CSV}, sha256.New(), 0, nil, ""
}

// followStream reads standard input to its end. What it held is gone, so there is nothing to resume.
func (f *follower) followStream(ctx context.Context) error {
	f.restart()
	f.fingerprint, f.number = catalog.NewID(), 1
	source, chunks := interruptible(ctx, f.progress.In), make(chan []byte)
	var failure error
	go func() {
		defer close(chunks)
		for buffer := make([]byte, 64<<10); failure == nil; {
			var n int
			n, failure = source.Read(buffer)
			select {
			case chunks <- slices.Clone(buffer[:n]):
			case <-ctx.Done():
			}
		}
	}()
	tick := time.NewTicker(pollTime)
	defer tick.Stop()
	for paused := true; ; {
		var err error
		select {
		case chunk, open := <-chunks:
			if !open && errors.Is(failure, io.EOF) {
				return f.finish(ctx)
			} else if !open {
				return failure
			} else if f.pending, paused = append(f.pending, chunk...), false; len(f.pending) >= int(f.BatchSize) && bytes.Contains(chunk, []byte("\n")) {
				err = f.store(ctx, false)
			}
		case <-tick.C:
			err, paused = f.store(ctx, paused), true
		}
		if err != nil {
			return err
		}
	}
}

func (f *follower) followFile(ctx context.Context) error {
	file, err := os.Open(f.path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer file.Close() //nolint:errcheck // it was only read
	if info, err := file.Stat(); err != nil || idOf(info) != f.input.id {
		return err // it was rotated just now, and the next search finds both
	}
	f.restart()
	var mark []byte
	for grew, settled := time.Now(), false; ctx.Err() == nil; {
		f.turns <- struct{}{}
		n, err := f.read(ctx, file, &mark)
		if err == nil && (n > 0 || !settled) {
			err = f.store(ctx, n == 0)
		}
		if <-f.turns; err != nil {
			return err
		}
		if settled = n == 0; n > 0 {
			grew = time.Now()
		} else if f.gone.Load() && time.Since(grew) > lingerTime {
			return f.finish(ctx)
		}
		if n < int(f.BatchSize) {
			sleep(ctx, pollTime)
		}
	}
	return nil
}

// read adds to pending what the file has gained, up to a batch.
func (f *follower) read(ctx context.Context, file *os.File, mark *[]byte) (n int, err error) {
	at := f.offset + int64(len(f.pending))
	if again, err := readAt(file, at-int64(len(*mark)), int64(len(*mark))); err != nil {
		return 0, err
	} else if !bytes.Equal(again, *mark) {
		f.progress.say("%s was cut short or rewritten, and is read from its start", f.path)
		if err := f.finish(ctx); err != nil {
			return 0, err
		}
		f.restart()
		at = 0
	}
	more, err := readAt(file, at, int64(f.BatchSize))
	if f.pending = append(f.pending, more...); err == nil && f.fingerprint == "" && bytes.Contains(f.pending, []byte("\n")) {
		err = f.resume(ctx, file)
	}
	if at = f.offset + int64(len(f.pending)); err == nil {
		*mark, err = readAt(file, max(at-markSize, 0), min(at, markSize))
	}
	return len(more), err
}

func readAt(file *os.File, offset, size int64) ([]byte, error) {
	return io.ReadAll(io.NewSectionReader(file, offset, size))
}

// resume names the file, and passes over what an earlier run stored of it.
func (f *follower) resume(ctx context.Context, file *os.File) error {
	line, _, _ := bytes.Cut(f.pending, []byte("\n"))
	f.fingerprint = fingerprintOf(fmt.Appendf(nil, "followed %d %s", f.input.id.inode, line))
	var loads httpapi.Loads
	err := f.retry(ctx, func() (err error) {
		loads, err = f.server.Loads(ctx, f.table, f.fingerprint)
		return err
	})
	var stored int64
	f.number = loads.Runs + 1
	if _, none := fmt.Sscanf(loads.Last, "%d:", &stored); none != nil || err != nil {
		return err
	}
	const headSize = 256 << 10 // enough to show the format
	first := f.pending
	for text, err := io.NewSectionReader(file, 0, stored), error(nil); f.offset < stored; {
		if f.pending, err = io.ReadAll(io.LimitReader(text, headSize)); err != nil {
			return err
		} else if len(f.pending) == 0 {
			break
		}
		used := 0
		if f.offset == 0 {
			if _, used, err = f.feed.Take(wholeLines(f.pending), true); err != nil {
				return err
			}
		}
		f.feed.Skip(f.pending[used:])
		f.advance(len(f.pending))
	}
	if f.place() == loads.Last {
		f.number--
		return nil
	}
	fingerprint := f.fingerprint
	f.restart()
	f.fingerprint, f.pending = fingerprint, first
	return nil
}

func (f *follower) place() string { return fmt.Sprintf("%016d:%x", f.offset, f.digest.Sum(nil)[:12]) }

func (f *follower) advance(n int) {
	f.digest.Write(f.pending[:n])
	f.offset, f.pending = f.offset+int64(n), slices.Clone(f.pending[n:])
}

func wholeLines(text []byte) []byte { return text[:bytes.LastIndexByte(text, '\n')+1] }

// store sends the whole events that are pending.
func (f *follower) store(ctx context.Context, paused bool) error {
	part, used, err := f.feed.Take(wholeLines(f.pending), paused)
	if used == 0 {
		return err
	}
	return f.sendPart(ctx, part, used)
}

// finish sends all that is pending, since no more will come.
func (f *follower) finish(ctx context.Context) error {
	if len(bytes.TrimSpace(f.pending)) == 0 {
		return nil
	} else if f.fingerprint == "" {
		f.fingerprint, f.number = catalog.NewID(), 1
	}
	part, err := f.feed.Rest(f.pending)
	if err != nil {
		return err
	}
	return f.sendPart(ctx, part, len(f.pending))
}

func (f *follower) sendPart(ctx context.Context, part intake.Part, used int) error {
	f.advance(used)
	f.options.Format = part.Format
	reply, err := f.send(ctx, part, httpapi.LoadKey(f.fingerprint, f.number, f.place()), 0)
	if err == nil && reply.Accepted > 0 && f.stored == int64(reply.Accepted) {
		f.settle(reply)
		f.progress.say("%s: following into %s (%s)", f.path, f.table, f.details())
	}
	return err
}
