package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/varve-db/varve/internal/budget"
	"github.com/varve-db/varve/internal/fragment"
	"github.com/varve-db/varve/internal/maintain/backup"
	"github.com/varve-db/varve/internal/node"
)

type restoreCommand struct {
	Source      string `arg:"" help:"A folder of backups, or a data folder, whose store has a checkpoint. If it is --data itself, only the catalog is restored."`
	Data        string `placeholder:"DIR" help:"The data folder to make. It must be new or empty."`
	Backup      *int64 `placeholder:"NUMBER" help:"Which backup, as varve backup --list numbers them (default: the latest)."`
	SkipDamaged bool   `help:"Go on without fragments that are missing or damaged. The queries that need them will fail."`
}

func (c *restoreCommand) Validate() error {
	switch {
	case c.Data == "":
		return errors.New("name the data folder to make with --data")
	case c.Backup != nil && *c.Backup < 1:
		return errors.New("--backup takes a number from varve backup --list")
	case c.Backup != nil && node.IsOwnStore(c.Source, c.Data):
		return errors.New("a data folder is restored in place from its latest checkpoint, so it takes no --backup")
	}
	return nil
}

func (c *restoreCommand) Run(ctx context.Context, streams Streams) (err error) {
	bar, options := copyProgress(streams, c.Data)
	options.SkipDamaged = c.SkipDamaged
	restore := c.copy
	if node.IsOwnStore(c.Source, c.Data) {
		restore = c.inPlace
	}
	if err = restore(ctx, bar, options); err == nil {
		return nil
	}
	bar.clear()
	if fragment.DamageIn(err) != nil {
		err = fmt.Errorf("%w; choose another backup, or go on without it with --skip-damaged", err)
	}
	return fmt.Errorf("restore from %s: %w", c.Source, err)
}

func (c *restoreCommand) copy(ctx context.Context, bar *progress, options backup.Options) (err error) {
	source, err := node.OpenBackups(c.Source, node.ToRead)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, source.Close()) }()
	var number int64
	if c.Backup != nil {
		number = *c.Backup
	}
	done, err := node.Restore(ctx, source, number, c.Data, options)
	if err == nil {
		bar.say("restored %s to %s\ncopied %s (%v) in %v%s", c.Data, describeVersion(done.TenantRecord),
			counted(done.Copied, "fragment"), budget.Size(done.CopiedSize), time.Since(bar.started).Round(time.Millisecond), describeSkipped(done))
	}
	return err
}

func (c *restoreCommand) inPlace(ctx context.Context, bar *progress, options backup.Options) error {
	done, err := node.RestoreInPlace(ctx, c.Data, options)
	if err != nil {
		return err
	}
	bar.say("restored %s to %s%s\nWhat was written after that time is not in it.", c.Data, describeVersion(done.TenantRecord), describeSkipped(done.Result))
	if done.Unrestored > 0 {
		bar.say("Moved %s that this version does not have, perhaps with later rows, to %s", counted(int64(done.Unrestored), "fragment"), done.UnrestoredFolder)
	}
	if done.OldCatalog != "" {
		bar.say("Moved what was left of the catalog to %s", done.OldCatalog)
	}
	return nil
}
