package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/alecthomas/kong"
	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/varve-db/varve/internal/budget"
	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/catalog/checkpoint"
	"github.com/varve-db/varve/internal/client"
	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/maintain/backup"
	"github.com/varve-db/varve/internal/node"
	"github.com/varve-db/varve/internal/render"
	"github.com/varve-db/varve/internal/schema"
	"github.com/varve-db/varve/internal/store"
)

type backupCommand struct {
	Dest    string `arg:"" name:"dest" help:"Folder for the backups: a new or empty one, or one that has earlier backups."`
	Keep    *int   `placeholder:"N" help:"Afterwards, delete all but the last N backups."`
	Recheck bool   `help:"Also read the fragments that earlier backups copied, and replace those that are damaged."`
	List    bool   `help:"List the backups in the folder, and take none."`
	target  `embed:""`
}

func (c *backupCommand) Validate(parsed *kong.Context) error {
	if c.Keep != nil && *c.Keep < 1 {
		return errors.New("--keep must be at least 1")
	} else if c.List && (typed(parsed, "keep") || typed(parsed, "recheck")) {
		return errors.New("--list changes nothing, so it takes neither --keep nor --recheck")
	}
	return c.settle(parsed)
}

func (c *backupCommand) Run(ctx context.Context, streams Streams) (err error) {
	access := node.ToWrite
	if c.List {
		access = node.ToRead
	} else if err := checkFolder(c.Data); err != nil {
		return err
	}
	dest, err := node.OpenBackups(c.Dest, access)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, dest.Close()) }()
	if c.List {
		return listBackups(ctx, dest, streams)
	}

	bar, options := copyProgress(streams, c.Dest)
	options.Recheck = c.Recheck
	var done *backup.Result
	err = c.use(ctx, streams, func(server *client.Client, _ *node.Node) error {
		return server.Backup(ctx, func(records catalog.Records) (err error) {
			done, err = backup.Take(ctx, dest, records, server, options)
			return err
		})
	})
	if bar.clear(); err != nil {
		return fmt.Errorf("back up to %s: %w", c.Dest, catalog.Advise(err))
	}
	streams.say("backup %d in %s has %s\ncopied %s (%v) in %v%s", done.Number, c.Dest, describeVersion(done.TenantRecord),
		counted(done.Copied, "new fragment"), budget.Size(done.CopiedSize), time.Since(bar.started).Round(time.Millisecond), describeSkipped(done))
	if c.Keep == nil {
		return nil
	}
	pruned, err := backup.Prune(ctx, dest, done.Name, *c.Keep)
	if err == nil {
		streams.say("deleted %s and %s", counted(int64(pruned.Backups), "older backup"), counted(int64(pruned.Fragments), "fragment"))
	}
	return err
}

// copyProgress returns options that keep a bar up to date.
func copyProgress(streams Streams, name string) (*progress, backup.Options) {
	bar := &progress{Streams: streams, name: name, started: time.Now()}
	var rows int64
	var drawn time.Time
	return bar, backup.Options{
		Warn: func(format string, args ...any) { bar.say("warning: "+format, args...) },
		Progress: func(tenant *catalog.TenantRecord, f *catalog.FragmentRecord) {
			if bar.total, bar.done, rows = tenant.Size, bar.done+f.Size, rows+int64(f.Rows); time.Since(drawn) > 100*time.Millisecond {
				bar.advance(0, rows)
				drawn = time.Now()
			}
		},
	}
}

func counted(n int64, what string) string {
	return humanize.Comma(n) + " " + english.PluralWord(int(min(n, 2)), what, "")
}

func describeVersion(t *catalog.TenantRecord) string {
	return fmt.Sprintf("version %d, as of %s: %s, %s, %v", t.Version, t.At.UTC().Format(time.RFC3339), counted(t.Tables, "table"), counted(t.Rows, "row"), budget.Size(t.Size))
}

func describeSkipped(done *backup.Result) string {
	if done.Skipped == 0 {
		return ""
	}
	return ", without " + counted(done.Skipped, "damaged fragment")
}

// listBackups shows those that can be read, and fails if any cannot.
func listBackups(ctx context.Context, dest store.Store, streams Streams) (failed error) {
	all, err := checkpoint.List(ctx, dest, schema.DefaultTenant)
	if err != nil {
		return err
	}
	var table render.Table
	text := table.Start(nil, []column.Heading{
		{Name: "backup", Type: column.Int}, {Name: "version", Type: column.Int}, {Name: "as of"}, {Name: "tables", Type: column.Int},
		{Name: "rows", Type: column.Int}, {Name: "fragments", Type: column.Int}, {Name: "bytes", Type: column.Int},
	})
	for _, c := range all.Whole {
		t, err := c.Tenant(ctx)
		if err != nil {
			streams.say("error: %v", err)
			failed = errReported
			continue
		}
		text = table.Row(text, []column.Value{
			column.IntValue(c.Number), column.IntValue(t.Version), column.TextValue(t.At.UTC().Format(time.RFC3339)),
			column.IntValue(t.Tables), column.IntValue(t.Rows), column.IntValue(t.Fragments), column.IntValue(t.Size),
		})
	}
	_, err = streams.Out.Write(table.End(text, nil))
	return cmp.Or(err, failed)
}
