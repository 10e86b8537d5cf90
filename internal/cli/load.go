package cli

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"time"

	"github.com/alecthomas/kong"
	"github.com/dustin/go-humanize"

	"github.com/varve-db/varve/internal/budget"
	"github.com/varve-db/varve/internal/client"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/intake"
	"github.com/varve-db/varve/internal/intake/patternlog"
	"github.com/varve-db/varve/internal/node"
	"github.com/varve-db/varve/internal/render"
	"github.com/varve-db/varve/internal/schema"
	"github.com/varve-db/varve/internal/server/httpapi"
)

type loadCommand struct {
	Table   string   `arg:"" help:"Table to load into. An event table appears on first write."`
	Files   []string `arg:"" name:"file" help:"Files, folders or globs; - is standard input. They may be compressed with gzip or zstd."`
	Format  string   `default:"" enum:",${formats}" placeholder:"F" help:"One of ${formats} (default: found from the content)."`
	Reading reading  `embed:""`
	Resume  bool     `help:"Go on with an interrupted load, without adding again what it stored."`
	Follow  bool     `short:"f" help:"Keep storing lines as they are written, also across rotation. Started again, it goes on where it stopped."`
	Target  target   `embed:""`
}

// reading is the flags that say how files are read.
type reading struct {
	TimeField string      `placeholder:"NAME" help:"Field that holds each event's time (default: found from its name)."`
	Timezone  string      `placeholder:"ZONE" help:"Zone of the times that name none (default: UTC)."`
	DateOrder string      `default:"" enum:",dmy,mdy,ymd" placeholder:"dmy|mdy|ymd" help:"How to read 01/02/26, if the file does not show it."`
	CSV       csvFlags    `embed:"" group:"CSV"`
	Records   string      `placeholder:"NAME|none" help:"Array that holds the events, if the JSON is a wrapper around one (default: found from the content)."`
	Year      int         `placeholder:"YYYY" help:"Year of a log whose times have none (default: the last eleven months)."`
	Pattern   string      `placeholder:"REGEXP" help:"Read each line by this regular expression, whose named groups, such as (?<level>[A-Z]+), are its fields."`
	Strict    bool        `help:"Stop at the first batch that has a line or time that cannot be read."`
	BatchSize budget.Size `default:"8MiB" help:"About how much to send at once."`
}

func (r *reading) check() error {
	if r.BatchSize < 1 || r.BatchSize > 256<<20 {
		return errors.New("--batch-size must be from 1 byte to 256MiB")
	}
	_, err := intake.Options{Timezone: r.Timezone, Year: r.Year}.TimeRules(time.Now())
	if err == nil && r.Pattern != "" {
		_, err = patternlog.Compile(r.Pattern)
	}
	return cmp.Or(err, r.CSV.options().Check())
}

func (c *loadCommand) Validate(parsed *kong.Context) error {
	if len(c.Files) == 0 {
		return errors.New("give a table and then files, as in varve load logs app.log")
	} else if c.Follow && len(c.Files) > 1 && slices.Contains(c.Files, "-") {
		return errors.New("--follow takes standard input or files, not both")
	}
	return cmp.Or(c.Reading.check(), schema.CheckTableName(c.Table), c.Target.settle(parsed))
}

func (c *loadCommand) Run(ctx context.Context, streams Streams) error {
	inputs, err := inputsOf(c.Files) // so that a mistyped name is found before anything is stored
	if err != nil && !c.Follow {
		return err
	}
	return c.Target.use(ctx, streams, func(server *client.Client, local *node.Node) error {
		if local != nil {
			local.Maintain()
		}
		if c.Follow {
			return c.follow(ctx, streams, server)
		}
		var stored int64
		files := newEarlier()
		for i, in := range inputs {
			l := c.Reading.newLoad(c.Table, c.Format, in.path, server, streams)
			l.resume, l.earlier = c.Resume, files
			err := l.runAndReport(ctx, in)
			if stored += l.stored + l.skipped; err != nil {
				if stored > 0 && !fault.Is(err, fault.Mismatch) {
					streams.say("At least %s events are stored. To go on without repeating them, run the same command with --resume.", humanize.Comma(stored))
					if files.reloaded && i+1 < len(inputs) {
						streams.say("That also skips any file that an earlier command has loaded. To load those again, name the files from %s on in a command without --resume.", inputs[i+1].path)
					}
				}
				return errReported
			}
		}
		if local == nil {
			return nil
		}
		// No server will be left to compact what was loaded.
		if err := execute(ctx, server, `VACUUM "`+c.Table+`"`); !fault.Is(err, fault.NotFound) { // else the files had no events
			return err
		}
		return nil
	})
}

// execute runs a statement that gives no rows.
func execute(ctx context.Context, server *client.Client, statement string) error {
	_, err := server.Query(ctx, httpapi.QueryRequest{SQL: statement}, &printer{format: render.CSV{}, out: io.Discard})
	return err
}
