package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/alecthomas/kong"

	"github.com/varve-db/varve/internal/budget"
	"github.com/varve-db/varve/internal/fragment"
	"github.com/varve-db/varve/internal/maintain/backup"
	"github.com/varve-db/varve/internal/node"
)

type restoreCommand struct {
	Source      string `arg:"" help:"A folder or s3:// address of backups, or a single node's data folder or store. If it is --data itself, only the catalog is restored."`
	Data        string `placeholder:"DIR" help:"The data folder to make. It must be new or empty."`
	Catalog     string `placeholder:"postgres://…" help:"The catalog of a cluster to restore into, in place of a folder. It must have none of the backup's tenants."`
	Store       string `placeholder:"s3://…|DIR" help:"Where the fragments go: the cluster's store, or an empty one (default: in the data folder)."`
	Region      string `placeholder:"NAME" help:"The region of --store."`
	Tenant      string `env:"-" placeholder:"NAME" help:"Restore this tenant's tables alone, and no tokens."`
	Backup      *int64 `placeholder:"NUMBER" help:"Which backup, as varve backup --list numbers them (default: the latest)."`
	SkipDamaged bool   `help:"Go on without fragments that are missing or damaged. The queries that need them will fail."`
}

func (c *restoreCommand) location() node.Location {
	return node.Location{Catalog: c.Catalog, Store: c.Store, Region: c.Region, MinRegions: 1}
}

func (c *restoreCommand) isInPlace() bool {
	return c.Catalog == "" && node.IsOwnStore(c.Source, c.Data)
}

// Validate lets --data on the command line win over a cluster that a variable or the file names. Where those name both, the folder is only a cache.
func (c *restoreCommand) Validate(parsed *kong.Context) error {
	if typed(parsed, "data") && c.Data != "" && c.Catalog != "" {
		if typed(parsed, "catalog") {
			return errors.New("give --data or --catalog, not both")
		} else if c.Catalog = ""; !typed(parsed, "store") {
			c.Store, c.Region = "", ""
		}
	}
	switch {
	case c.Data+c.Catalog == "":
		return errors.New("name the data folder to make with --data, or a cluster with --catalog and --store")
	case c.Backup != nil && *c.Backup < 1:
		return errors.New("--backup takes a number from varve backup --list")
	case c.isInPlace() && (c.Backup != nil || c.Tenant != "" || c.Store != ""):
		return errors.New("a data folder is restored in place from its latest checkpoints, so it takes no --backup, --tenant or --store")
	}
	return c.location().Validate()
}

func (c *restoreCommand) place() string {
	if c.Catalog != "" {
		return "the cluster"
	}
	return c.Data
}

func (c *restoreCommand) Run(ctx context.Context, streams Streams) (err error) {
	bar, options := copyProgress(streams, c.place())
	options.SkipDamaged = c.SkipDamaged
	restore := c.copy
	if c.isInPlace() {
		restore = c.inPlace
	}
	if err = restore(ctx, bar, options); err == nil {
		return nil
	}
	bar.clear()
	if fragment.DamageIn(err) != nil {
		err = fmt.Errorf("%w; choose another backup, or go on without it with --skip-damaged", err)
	}
	return fmt.Errorf("restore from %s: %w", node.Describe(c.Source), err)
}

func (c *restoreCommand) copy(ctx context.Context, bar *progress, options backup.Options) (err error) {
	source, err := node.OpenBackups(ctx, c.Source, node.ToRead)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, source.Close()) }()
	m, err := backup.Choose(ctx, source, *cmp.Or(c.Backup, new(int64)))
	if err == nil && c.Tenant != "" {
		m, err = m.Only(c.Tenant)
	}
	if err != nil {
		return err
	}
	var done *backup.Result
	if c.Catalog != "" {
		done, err = node.RestoreCluster(ctx, source, m, c.location(), options)
	} else {
		done, err = node.Restore(ctx, source, m, c.Data, c.location(), options)
	}
	if err == nil {
		bar.say("restored %s to %s\ncopied %s (%v) in %v%s", c.place(), describeBackup(m),
			counted(done.Copied, "fragment"), budget.Size(done.CopiedSize), time.Since(bar.started).Round(time.Millisecond), describeSkipped(done))
	}
	return err
}

func (c *restoreCommand) inPlace(ctx context.Context, bar *progress, options backup.Options) error {
	done, err := node.RestoreInPlace(ctx, c.Data, options)
	if err != nil {
		return err
	}
	bar.say("restored %s to %s%s\nWhat was written after that time is not in it.", c.Data, describeBackup(done.Manifest), describeSkipped(done.Result))
	for _, folder := range slices.Sorted(maps.Keys(done.Unrestored)) {
		bar.say("Moved %s that this version does not have, perhaps with later rows, to %s", counted(int64(done.Unrestored[folder]), "fragment"), folder)
	}
	if done.OldCatalog != "" {
		bar.say("Moved what was left of the catalog to %s", done.OldCatalog)
	}
	return nil
}
