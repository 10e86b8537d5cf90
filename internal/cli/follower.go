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
	// lingerTime is how long a file that has been rotated away must be quiet before it is let go, and how long an event that is half written is waited for.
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

	// rewritten says that the file has been seen to begin again, so that its text is new even if it is the same.
	rewritten bool

	grew  time.Time       // when pending last did
	heard intake.Activity // what the feed was last told of the writer
	fresh bool            // whether the feed is yet to see the end of pending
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
	f.options.TimeField, f.options.DateOrder = f.TimeField, f.DateOrder
}

func (f *follower) add(more []byte) {
	if len(more) > 0 {
		f.pending, f.grew, f.fresh = append(f.pending, more...), time.Now(), true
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
	for f.grew = time.Now(); ctx.Err() == nil; {
		f.turns <- struct{}{}
		n, err := f.read(ctx, file, &mark)
		if err == nil {
			err = f.store(ctx)
		}
		if <-f.turns; err != nil {
			return err
		}
		if n == 0 && f.gone.Load() && time.Since(f.grew) > lingerTime {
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
		at, f.rewritten = 0, true
	}
	more, err := readAt(file, at, int64(f.BatchSize))
	if f.add(more); err == nil && f.fingerprint == "" && bytes.Contains(f.pending, []byte("\n")) {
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
	if _, none := fmt.Sscanf(loads.Last, "%d:", &stored); none != nil || err != nil || f.rewritten {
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
			if _, used, err = f.feed.Take(f.pending, intake.Stopped); err != nil {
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

// store sends the whole events that are pending.
func (f *follower) store(ctx context.Context) error {
	writer := intake.Writing
	if quiet := time.Since(f.grew); !f.fresh && quiet >= lingerTime {
		writer = intake.Stopped
	} else if !f.fresh && quiet >= pollTime {
		writer = intake.Paused
	}
	if !f.fresh && writer == f.heard {
		return nil
	}
	f.fresh, f.heard = false, writer
	part, used, err := f.feed.Take(f.pending, writer)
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
	format := f.options.Format
	f.options.Format = part.Format
	reply, err := f.send(ctx, part, httpapi.LoadKey(f.fingerprint, f.number, f.place()), 0)
	if err != nil || reply.Accepted == 0 {
		return err
	}
	if f.settle(reply); f.stored == int64(reply.Accepted) || format != part.Format {
		f.progress.say("%s: following into %s (%s)", f.path, f.table, f.details())
	}
	return nil
}
