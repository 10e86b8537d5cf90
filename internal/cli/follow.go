package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/varve-db/varve/internal/client"
	"github.com/varve-db/varve/internal/intake"
)

const (
	// pollTime is how often files are looked for and looked at.
	pollTime = 250 * time.Millisecond
	// maxFollowed bounds the files that are open at once.
	maxFollowed = 1000
)

// follow stores what is written to some files, and to new ones that their names come to mean, until ctx ends.
func (c *loadCommand) follow(ctx context.Context, streams Streams, server *client.Client) error {
	streams.Err = &lockedWriter{Writer: streams.Err}
	turns := make(chan struct{}, inFlight)
	start := func(in input) *follower {
		l := c.Reading.newLoad(c.Table, c.Format, in.path, server, streams)
		l.patient, l.options.Records = true, cmp.Or(c.Reading.Records, intake.NoRecords)
		return &follower{load: l, input: in, turns: turns}
	}
	if slices.Contains(c.Files, "-") {
		return start(input{path: "-"}).run(ctx)
	}
	following, ctx := errgroup.WithContext(ctx)
	following.Go(func() error {
		followers := map[fileID]*follower{}
		for round := 0; ctx.Err() == nil; round++ {
			inputs, err := inputsOf(c.Files)
			if err != nil && !errors.Is(err, errNoFiles) && !errors.Is(err, fs.ErrNotExist) {
				return err
			} else if err != nil && round == 0 {
				streams.say("warning: %v; waiting for it", err)
			} else if len(inputs) > maxFollowed {
				return fmt.Errorf("at most %d files can be followed, and there are %d", maxFollowed, len(inputs))
			}
			listed := map[fileID]bool{}
			for _, in := range inputs {
				if listed[in.id] = true; followers[in.id] == nil {
					f := start(in)
					followers[in.id] = f
					following.Go(func() error { return f.run(ctx) })
				}
			}
			for id, f := range followers {
				if f.gone.Store(!listed[id]); f.ended.Load() && (!listed[id] || !f.leftOut) {
					delete(followers, id)
				}
			}
			sleep(ctx, pollTime)
		}
		return nil
	})
	return following.Wait()
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}

// A watch is what the search for files and one file's follower tell each other.
type watch struct {
	gone, ended atomic.Bool
	leftOut     bool // it ended because the file cannot be followed
}

type lockedWriter struct {
	mu sync.Mutex
	io.Writer
}

func (w *lockedWriter) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.Writer.Write(p)
}
