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
	"github.com/varve-db/varve/internal/client"
	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/maintain/backup"
	"github.com/varve-db/varve/internal/node"
	"github.com/varve-db/varve/internal/render"
	"github.com/varve-db/varve/internal/store"
)

type backupCommand struct {
	Dest    string `arg:"" name:"dest" help:"Folder or s3:// address for the backups: a new or empty one, or one that has earlier backups."`
	Keep    *int   `placeholder:"N" help:"Afterwards, delete all but the last N backups."`
	Recheck bool   `help:"Also read the fragments that earlier backups copied, and replace those that are damaged."`
	List    bool   `help:"List the backups there, and take none."`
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
	dest, err := node.OpenBackups(ctx, c.Dest, access)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, dest.Close()) }()
	if c.List {
		return listBackups(ctx, dest, c.Tenant, streams)
	}

	place := node.Describe(c.Dest)
	bar, options := copyProgress(streams, place)
	options.Recheck = c.Recheck
	var done *backup.Result
	err = c.use(ctx, streams, func(server *client.Client, _ *node.Node) error {
		server.Tenant = "" // an operator may name another than the token's
		roll, err := server.Roll(ctx, c.Tenant)
		if err == nil {
			done, err = backup.Take(ctx, dest, roll, server, options)
		}
		return err
	})
	if bar.clear(); err != nil {
		return fmt.Errorf("back up to %s: %w", place, catalog.Advise(err))
	}
	streams.say("backup %d in %s has %s\ncopied %s (%v) in %v%s", done.Number, place, describeBackup(done.Manifest),
		counted(done.Copied, "new fragment"), budget.Size(done.CopiedSize), time.Since(bar.started).Round(time.Millisecond), describeSkipped(done))
	if !done.Whole {
		streams.say("It is of the tenant %s alone, and has no tokens.", done.Tenants[0].Name)
	}
	if c.Keep == nil {
		return nil
	}
	pruned, err := backup.Prune(ctx, dest, *c.Keep)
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
	var last string // tenant
	return bar, backup.Options{
		Warn: func(format string, args ...any) { bar.say("warning: "+format, args...) },
		Progress: func(tenant *catalog.TenantRecord, f *catalog.FragmentRecord) {
			if tenant.Name != last {
				bar.total, last = bar.total+tenant.Size, tenant.Name
			}
			if bar.done, rows = bar.done+f.Size, rows+int64(f.Rows); time.Since(drawn) > 100*time.Millisecond {
				bar.advance(0, rows)
				drawn = time.Now()
			}
		},
	}
}

func counted(n int64, what string) string {
	return humanize.Comma(n) + " " + english.PluralWord(int(min(n, 2)), what, "")
}

// totalOf adds up the tenants of a backup. It has the time of the earliest, and the version of the last.
func totalOf(m *backup.Manifest) (sum catalog.TenantRecord) {
	for i, e := range m.Tenants {
		if i == 0 || e.At.Before(sum.At) {
			sum.At = e.At
		}
		sum.Version, sum.Tables, sum.Rows, sum.Fragments, sum.Size = e.Version, sum.Tables+e.Tables, sum.Rows+e.Rows, sum.Fragments+e.Fragments, sum.Size+e.Size
	}
	return sum
}

func describeBackup(m *backup.Manifest) string {
	t, what := totalOf(m), counted(int64(len(m.Tenants)), "tenant")
	if len(m.Tenants) == 0 {
		return "no data"
	} else if len(m.Tenants) == 1 {
		what = fmt.Sprint("version ", t.Version)
	}
	return fmt.Sprintf("%s, as of %s: %s, %s, %v", what, t.At.UTC().Format(time.RFC3339), counted(t.Tables, "table"), counted(t.Rows, "row"), budget.Size(t.Size))
}

func describeSkipped(done *backup.Result) string {
	if done.Skipped == 0 {
		return ""
	}
	return ", without " + counted(done.Skipped, "damaged fragment")
}

// listBackups shows those that can be read, or one tenant's part of them, and fails if any cannot.
func listBackups(ctx context.Context, dest store.Store, tenant string, streams Streams) (failed error) {
	var table render.Table
	text := table.Start(nil, []column.Heading{
		{Name: "backup", Type: column.Int}, {Name: "tenants", Type: column.Int}, {Name: "version", Type: column.Int}, {Name: "as of"},
		{Name: "tables", Type: column.Int}, {Name: "rows", Type: column.Int}, {Name: "fragments", Type: column.Int}, {Name: "bytes", Type: column.Int},
	})
	err := backup.List(ctx, dest, func(m *backup.Manifest, err error) {
		if err != nil {
			streams.say("error: %v", err)
			failed = errReported
			return
		} else if tenant != "" {
			if m, err = m.Only(tenant); err != nil {
				return
			}
		}
		t, version := totalOf(m), column.Value{} // each tenant has its own
		if len(m.Tenants) == 1 {
			version = column.IntValue(t.Version)
		}
		text = table.Row(text, []column.Value{
			column.IntValue(m.Number), column.IntValue(int64(len(m.Tenants))), version, column.TextValue(t.At.UTC().Format(time.RFC3339)),
			column.IntValue(t.Tables), column.IntValue(t.Rows), column.IntValue(t.Fragments), column.IntValue(t.Size),
		})
	})
	if err != nil {
		return err
	}
	_, err = streams.Out.Write(table.End(text, nil))
	return cmp.Or(err, failed)
}
