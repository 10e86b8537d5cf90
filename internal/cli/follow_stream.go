package cli

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"time"

	"github.com/varve-db/varve/internal/catalog"
)

// partingTime is how long what has been taken from standard input may take to store, once the command is interrupted.
const partingTime = 5 * time.Second

// followStream reads standard input to its end. What it held is gone, so there is nothing to resume.
func (f *follower) followStream(ctx context.Context) error {
	f.restart()
	f.fingerprint, f.number = catalog.NewID(), 1
	storing, giveUp := context.WithCancel(context.WithoutCancel(ctx))
	defer giveUp()
	defer context.AfterFunc(ctx, func() { sleep(storing, partingTime); giveUp() })()
	source, chunks := interruptible(ctx, f.progress.In), make(chan []byte)
	var failure error
	go func() {
		defer close(chunks)
		for buffer := make([]byte, 64<<10); failure == nil; {
			var n int
			n, failure = source.Read(buffer)
			select {
			case chunks <- slices.Clone(buffer[:n]):
			case <-storing.Done():
				return
			}
		}
	}()
	tick := time.NewTicker(pollTime)
	defer tick.Stop()
	for {
		var err error
		select {
		case chunk, open := <-chunks:
			if !open && (errors.Is(failure, io.EOF) || ctx.Err() != nil) {
				return f.finish(storing)
			} else if !open {
				return cmp.Or(f.finish(storing), failure)
			} else if f.add(chunk); len(f.pending) >= int(f.BatchSize) && bytes.Contains(chunk, []byte("\n")) {
				err = f.store(storing)
			}
		case <-tick.C:
			err = f.store(storing)
		}
		if err != nil {
			return err
		}
	}
}
