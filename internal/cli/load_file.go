package cli

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"os"
	"regexp"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/varve-db/varve/internal/client"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/ingest"
	"github.com/varve-db/varve/internal/intake"
	"github.com/varve-db/varve/internal/intake/event"
	"github.com/varve-db/varve/internal/server/httpapi"
)

// Each batch of a file has an idempotency key made of the file's fingerprint, the number of the run and
// the number of the batch. So a batch can always be sent again, and to resume is to repeat the last run.

const (
	// A load has at least inFlight batches on their way. If the server asks for more, it has up to maxInFlight, within inFlightSize.
	inFlight, maxInFlight, inFlightSize = 3, 32, 128 << 20
	// retryTime is how long a batch is tried again while the server is busy or away.
	retryTime = time.Minute
	// maxShownWarnings is for each file.
	maxShownWarnings = 20
)

// A load is that of one file.
type load struct {
	*reading
	server      *client.Client
	table, path string
	named       string // the format, if the user or the file's name gives it
	resume      bool
	fleeting    bool // whether the table lasts for one query
	patient     bool // whether it waits for the server without end
	progress    *progress
	earlier     *earlier

	options     intake.Options
	fingerprint string
	records     string
	number      int  // of the run
	atOnce      int  // batches
	parquet     bool // whether the file is, though its rows are sent as JSON
	declared    bool // whether the table is

	mu                                   sync.Mutex
	stored, skipped, malformed, warnings int64
	shown                                []string         // warnings
	dropped                              map[string]int64 // by the name of a rule, or as quota or retention
	duplicates                           int64
	timeField                            string
}

var csvName = regexp.MustCompile(`(?i)\.[ct]sv(\.gz|\.zstd?)?$`)

func (r *reading) newLoad(table, format, path string, server *client.Client, streams Streams) *load {
	if format = (intake.Options{Format: format, Pattern: r.Pattern}).FormatName(); format == "" && csvName.MatchString(path) {
		format = "csv"
	}
	return &load{
		reading: r, server: server, table: table, path: path, named: format, progress: &progress{Streams: streams, name: path, started: time.Now()},
		options: intake.Options{
			Format: format, TimeField: r.TimeField, Timezone: r.Timezone, DateOrder: r.DateOrder, Records: r.Records,
			Year: r.Year, Pattern: r.Pattern, Strict: r.Strict, CSV: r.CSV.options(),
		},
	}
}

// runAndReport tells the user how the load went. A folder may hold files that are not data, and those are no failure.
func (l *load) runAndReport(ctx context.Context, in input) error {
	switch err := l.run(ctx); {
	case err == nil:
		l.report()
	case in.found && fault.From(err).Code == "unsupported_format":
		l.progress.say("warning: %s is left out: %v", l.path, err)
	default:
		l.progress.say("error: %s: %s", l.path, explain(ctx, err))
		return err
	}
	return nil
}

func explain(ctx context.Context, err error) string {
	switch {
	case ctx.Err() != nil:
		return "interrupted"
	case fault.Is(err, fault.Mismatch):
		return "the file or --batch-size has changed since the load that is being resumed, or that was of another file that starts the same way, so there is no telling what is new"
	}
	return err.Error()
}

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
	content, compressed, err := intake.Decompress(counted)
	if err != nil {
		return err
	}
	defer content.Close() //nolint:errcheck // it only frees a decoder
	text := bufio.NewReader(content)
	head, err := text.Peek(8)
	if errors.Is(err, io.EOF) { // a terminal would wait to be told its end again
		text = bufio.NewReader(bytes.NewReader(head))
	} else if err != nil {
		return err
	}
	if l.parquet = l.options.IsParquet(head); l.parquet {
		rows, err := openParquet(source, text, compressed, counted)
		if err != nil {
			return err
		}
		defer rows.close()
		text, l.options = bufio.NewReader(rows), l.options.ForParquetRows()
	}
	parts, err := intake.NewSplitter(text, l.options, int(l.BatchSize))
	if err != nil {
		return err
	}
	l.identify(parts)
	l.records, l.options.Records = parts.Records, intake.NoRecords
	if err := l.sendAll(ctx, parts, counted); err != nil {
		return err
	}
	l.count(&ingest.Reply{Warnings: parts.Warnings()}, 0)
	return nil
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
			if sending.SetLimit(l.atOnce); l.Strict || l.declared { // so that nothing after a refused batch is stored
				sending.SetLimit(1)
			}
		}
		if err != nil {
			return cmp.Or(sending.Wait(), err)
		}
		if read := counted.total - before; batch > 0 {
			sending.Go(func() error {
				_, err := l.send(ctx, part, httpapi.LoadKey(l.fingerprint, l.number, strconv.Itoa(batch)), read)
				return err
			})
		}
	}
	return cmp.Or(sending.Wait(), ctx.Err())
}

// begin numbers the run and sends the first batch, whose reply settles how the times of the rest are read.
func (l *load) begin(ctx context.Context, first intake.Part) (err error) {
	l.options.Format = first.Format
	loads, err := l.server.Loads(ctx, l.table, l.fingerprint)
	if err != nil {
		return err
	}
	l.atOnce = max(min(loads.AtOnce, maxInFlight, int(inFlightSize/l.BatchSize)), inFlight)
	if l.number = loads.Runs; l.number > 0 && !l.fleeting && !l.resume {
		l.progress.say("warning: %s: a file that starts the same way has been loaded into %s before; --resume would skip what it stored", l.path, l.table)
		l.earlier.reloaded = true
	} else if l.number == 0 && l.resume && len(l.earlier.heads) == 1 {
		l.progress.say("warning: %s: there is nothing to resume, since no file that starts the same way has been loaded into %s; all of it is stored", l.path, l.table)
	}
	if l.number == 0 || !l.resume {
		l.number++
	}
	reply, err := l.send(ctx, first, httpapi.LoadKey(l.fingerprint, l.number, "0"), 0)
	if err == nil {
		l.settle(reply)
	}
	return err
}

// earlier is what a command knows of the files that it has read.
type earlier struct {
	alike map[string]int    // how many have each start
	heads map[string]string // the path of the first with each head
	// reloaded says that one had been loaded by another command.
	reloaded bool
}

func newEarlier() *earlier { return &earlier{alike: map[string]int{}, heads: map[string]string{}} }

// identify gives the file its fingerprint. Those of one command that start alike are told apart by their order.
func (l *load) identify(parts *intake.Splitter) {
	start, head := fingerprintOf(parts.Start), fingerprintOf(parts.Head)
	if l.fingerprint = start; l.earlier.alike[start] > 0 {
		l.fingerprint += "-" + strconv.Itoa(l.earlier.alike[start])
	}
	l.earlier.alike[start]++
	if twin := l.earlier.heads[head]; twin == "" {
		l.earlier.heads[head] = l.path
	} else if len(bytes.TrimSpace(parts.Head)) > 0 {
		l.progress.say("warning: %s looks like a copy of %s, and both are loaded", l.path, twin)
	}
}

func fingerprintOf(text []byte) string {
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:12])
}

// settle makes what the first reply says of the file hold for the rest of it.
func (l *load) settle(reply *ingest.Reply) {
	if l.declared = reply.Declared; !event.IsTimeName(reply.TimeField) {
		l.options.TimeField = cmp.Or(l.options.TimeField, reply.TimeField)
	}
	l.options.DateOrder = cmp.Or(l.options.DateOrder, reply.DateOrder)
}

func (l *load) send(ctx context.Context, part intake.Part, key string, read int64) (reply *ingest.Reply, err error) {
	options := l.options
	options.FirstLine, options.CSV = part.FirstLine, part.CSV
	err = l.retry(ctx, func() (err error) {
		reply, err = l.server.Send(ctx, l.table, part.Data, options, key)
		return err
	})
	if err == nil {
		l.count(reply, read)
	}
	return reply, err
}

// retry calls the server again while it is busy or away.
func (l *load) retry(ctx context.Context, call func() error) error {
	for started, wait := time.Now(), 100*time.Millisecond; ; wait = min(2*wait, 2*time.Second) {
		err := call()
		if !fault.Is(err, fault.Unavailable) || time.Since(started) > retryTime && !l.patient {
			return err
		} else if wait == 800*time.Millisecond {
			l.progress.say("warning: %s: %v; still trying", l.path, err)
		}
		sleep(ctx, wait)
	}
}
