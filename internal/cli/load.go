package cli

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"sync"
	"time"

	"github.com/alecthomas/kong"
	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"golang.org/x/sync/errgroup"

	"github.com/varve-db/varve/internal/budget"
	"github.com/varve-db/varve/internal/client"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/ingest"
	"github.com/varve-db/varve/internal/intake"
	"github.com/varve-db/varve/internal/intake/event"
	"github.com/varve-db/varve/internal/node"
	"github.com/varve-db/varve/internal/render"
	"github.com/varve-db/varve/internal/schema"
	"github.com/varve-db/varve/internal/server/httpapi"
)

// Each batch of a file has an idempotency key made of the file's fingerprint, the number of the run and
// the number of the batch. So a batch can always be sent again, and to resume is to repeat the last run.

const (
	inFlight = 3
	// retryTime is how long a batch is tried again while the server is busy or away.
	retryTime = time.Minute
	// maxShownWarnings is for each file.
	maxShownWarnings = 20
)

type loadCommand struct {
	Table     string      `arg:"" help:"Table to load into. An event table appears on first write."`
	Files     []string    `arg:"" name:"file" help:"Files, as they are or compressed with gzip or zstd; - is standard input."`
	Format    string      `default:"" enum:",json,ndjson,jsonl,csv,tsv,text" placeholder:"F" help:"json (also for NDJSON), csv or text (default: found from the content)."`
	TimeField string      `placeholder:"NAME" help:"Field that holds each event's time (default: found from its name)."`
	Timezone  string      `placeholder:"ZONE" help:"Zone of the times that name none (default: UTC)."`
	DateOrder string      `default:"" enum:",dmy,mdy" placeholder:"dmy|mdy" help:"How to read 01/02/2026, if the file does not show it."`
	Strict    bool        `help:"Stop at the first batch that has a line or time that cannot be read."`
	Resume    bool        `help:"Go on with an interrupted load, without adding again what it stored."`
	BatchSize budget.Size `default:"8MiB" help:"About how much to send at once."`
	Target    target      `embed:""`
}

func (c *loadCommand) Validate(parsed *kong.Context) error {
	if c.BatchSize < 1 || c.BatchSize > 256<<20 {
		return errors.New("--batch-size must be from 1 byte to 256MiB")
	}
	return cmp.Or(schema.CheckTableName(c.Table), c.Target.settle(parsed))
}

func (c *loadCommand) Run(ctx context.Context, streams Streams) error {
	for _, path := range c.Files { // so that a mistyped name is found before anything is stored
		if info, err := os.Stat(path); path != "-" && err != nil {
			return err
		} else if path != "-" && info.IsDir() {
			return fmt.Errorf("%s is a folder; name the files in it", path)
		}
	}
	return c.Target.use(ctx, streams, func(server *client.Client, local *node.Node) error {
		if local != nil {
			local.Maintain()
		}
		for _, path := range c.Files {
			l := &load{loadCommand: c, server: server, path: path, progress: &progress{Streams: streams, name: path, started: time.Now()}}
			if err := l.run(ctx); err != nil {
				l.progress.say("error: %s: %s", path, explain(ctx, err))
				if l.stored+l.skipped > 0 && !fault.Is(err, fault.Mismatch) {
					streams.say("At least %s events of it are stored. To go on without repeating them, run the same command with --resume.", humanize.Comma(l.stored+l.skipped))
				}
				return errReported
			}
			l.report()
		}
		if local == nil {
			return nil
		}
		// No server will be left to compact what was loaded.
		_, err := server.Query(ctx, httpapi.QueryRequest{SQL: `VACUUM "` + c.Table + `"`}, &printer{format: render.CSV{}, out: io.Discard})
		if fault.Is(err, fault.NotFound) { // the files had no events
			return nil
		}
		return err
	})
}

func explain(ctx context.Context, err error) string {
	switch {
	case ctx.Err() != nil:
		return "interrupted"
	case fault.Is(err, fault.Mismatch):
		return "the file or --batch-size has changed since the load that is being resumed, so there is no telling what is new"
	}
	return err.Error()
}

// A load is that of one file.
type load struct {
	*loadCommand
	server   *client.Client
	path     string
	progress *progress

	options     intake.Options
	fingerprint string
	number      int  // of the run
	declared    bool // whether the table is

	mu                                   sync.Mutex
	stored, skipped, malformed, warnings int64
	timeField                            string
}

var csvName = regexp.MustCompile(`(?i)\.[ct]sv(\.gz|\.zstd?)?$`)

func (l *load) run(ctx context.Context) error {
	var source io.Reader
	if l.path == "-" {
		source = interruptible(ctx, l.progress.In)
	} else {
		file, err := os.Open(l.path)
		if err != nil {
			return err
		}
		defer file.Close() //nolint:errcheck // it was only read
		if info, err := file.Stat(); err == nil {
			l.progress.total = info.Size()
		}
		source = file
	}
	counted := &countingReader{Reader: source}
	content, _, err := intake.Decompress(counted)
	if err != nil {
		return err
	}
	defer content.Close() //nolint:errcheck // it only frees a decoder
	l.options = intake.Options{Format: l.Format, TimeField: l.TimeField, Timezone: l.Timezone, DateOrder: l.DateOrder, Strict: l.Strict}
	if l.Format == "" && csvName.MatchString(l.path) {
		l.options.Format = "csv"
	}
	parts, err := intake.NewSplitter(content, l.options.Format, int(l.BatchSize))
	if err != nil {
		return err
	}
	return l.sendAll(ctx, parts, counted)
}

func (l *load) sendAll(ctx context.Context, parts *intake.Splitter, counted *countingReader) error {
	sending, ctx := errgroup.WithContext(ctx)
	for batch := 0; ctx.Err() == nil; batch++ {
		before := counted.total
		part, err := parts.Next()
		if errors.Is(err, io.EOF) {
			return sending.Wait()
		} else if err == nil && batch == 0 {
			err = l.begin(ctx, part)
			l.progress.advance(counted.total, l.stored+l.skipped)
			if sending.SetLimit(inFlight); l.Strict || l.declared { // so that nothing after a refused batch is stored
				sending.SetLimit(1)
			}
		}
		if err != nil {
			return cmp.Or(sending.Wait(), err)
		}
		if read := counted.total - before; batch > 0 {
			sending.Go(func() error {
				_, err := l.send(ctx, part, batch, read)
				return err
			})
		}
	}
	return cmp.Or(sending.Wait(), ctx.Err())
}

// begin numbers the run and sends the first batch, whose reply settles how the times of the rest are read.
func (l *load) begin(ctx context.Context, first intake.Part) (err error) {
	// The first two lines tell files apart, even CSV with one header, and stay the same when a log grows.
	lines := bytes.SplitAfterN(first.Data[:min(len(first.Data), 4096)], []byte("\n"), 3)
	if len(lines[0]) < 8 { // or they are only the opening of indented JSON
		lines = [][]byte{bytes.Join(lines, nil)}
	}
	sum := sha256.Sum256(bytes.Join(lines[:min(len(lines), 2)], nil))
	l.fingerprint, l.options.Format = hex.EncodeToString(sum[:12]), first.Format
	if l.number, err = l.server.Runs(ctx, l.Table, l.fingerprint); err != nil {
		return err
	}
	if l.number > 0 && !l.Resume {
		l.progress.say("warning: %s: a file that starts the same way has been loaded into %s before; --resume would skip what it stored", l.path, l.Table)
	}
	if l.number == 0 || !l.Resume {
		l.number++
	}
	reply, err := l.send(ctx, first, 0, 0)
	if err != nil {
		return err
	}
	if l.declared = reply.Declared; !event.IsTimeName(reply.TimeField) {
		l.options.TimeField = cmp.Or(l.TimeField, reply.TimeField)
	}
	l.options.DateOrder = cmp.Or(l.DateOrder, reply.DateOrder)
	return nil
}

func (l *load) send(ctx context.Context, part intake.Part, batch int, read int64) (*ingest.Reply, error) {
	options := l.options
	options.FirstLine = part.FirstLine
	for started, wait := time.Now(), 100*time.Millisecond; ; wait = min(2*wait, 2*time.Second) {
		reply, err := l.server.Send(ctx, l.Table, part.Data, options, httpapi.LoadKey(l.fingerprint, l.number, batch))
		if err == nil {
			l.count(reply, read)
		}
		if !fault.Is(err, fault.Unavailable) || time.Since(started) > retryTime {
			return reply, err
		}
		select {
		case <-time.After(wait):
		case <-ctx.Done():
		}
	}
}

func (l *load) count(reply *ingest.Reply, read int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.timeField = cmp.Or(l.timeField, reply.TimeField); reply.Replayed && l.Resume {
		l.skipped += int64(reply.Accepted)
	} else {
		l.stored, l.malformed = l.stored+int64(reply.Accepted), l.malformed+int64(reply.Malformed)
		for _, warning := range reply.Warnings {
			if l.warnings++; l.warnings <= maxShownWarnings {
				l.progress.say("warning: %s: %s", l.path, warning)
			}
		}
	}
	l.progress.advance(read, l.stored+l.skipped)
}

func (l *load) report() {
	if l.warnings > maxShownWarnings {
		l.progress.say("warning: %s: and %d more warnings", l.path, l.warnings-maxShownWarnings)
	}
	details := "time from the clock"
	if l.declared {
		details = "checked against the table's columns"
	} else if l.timeField != "" {
		details = "time from " + fault.Quote(l.timeField)
	}
	details = cmp.Or(l.options.Format, "empty") + ", " + details
	if l.malformed > 0 {
		details += ", " + humanize.Comma(l.malformed) + " kept as raw lines"
	}
	if l.skipped > 0 {
		details += ", " + humanize.Comma(l.skipped) + " more were stored already"
	}
	l.progress.say("%s: loaded %s %s into %s in %v (%s)", l.path, humanize.Comma(l.stored), english.PluralWord(int(l.stored), "event", ""),
		l.Table, time.Since(l.progress.started).Round(time.Millisecond), details)
}
