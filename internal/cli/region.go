package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/varve-db/varve/internal/budget"
	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/catalog/roster"
	"github.com/varve-db/varve/internal/node"
	"github.com/varve-db/varve/internal/store/regions"
)

type regionCommand struct {
	Catalog string `placeholder:"postgres://…" help:"The cluster's catalog."`
	Data    string `placeholder:"DIR" help:"The data folder of a single node, which must be stopped."`

	List   regionList   `cmd:"" help:"List the regions, and what each still lacks."`
	Drain  regionDrain  `cmd:"" help:"Put nothing more in a region, and wait until the others have all that it has."`
	Resume regionResume `cmd:"" help:"Undo drain."`
	Remove regionRemove `cmd:"" help:"Forget a region that is drained or lost. Its store is left as it is."`
}

func (c *regionCommand) Validate() error {
	if c.Catalog == "" && c.Data == "" {
		return errors.New("give --catalog, or --data")
	}
	return nil
}

func (c *regionCommand) use(ctx context.Context, work func(catalog.Catalog) error) error {
	log, err := node.OpenCatalog(ctx, c.Catalog, c.Data)
	if err != nil {
		return err
	}
	return errors.Join(work(log), log.Close())
}

type regionList struct{}

func (regionList) Run(ctx context.Context, streams Streams, c *regionCommand) error {
	return c.use(ctx, func(log catalog.Catalog) error {
		listed, err := roster.Read(ctx, log)
		if err != nil {
			return err
		}
		members, err := node.ProbeRegions(ctx, listed)
		if err != nil {
			return err
		}
		var sets []regions.Set
		for _, m := range members {
			sets = append(sets, m.Set())
		}
		lacking, err := catalog.Lacking(ctx, log, "", sets...)
		if err != nil {
			return err
		}
		var rows [][]string
		for i, m := range members {
			if m.Problem != nil {
				streams.say("warning: %s is away: %v", m.Name, m.Problem)
			}
			rows = append(rows, []string{m.Name, m.State(), spellHolding(lacking[i]), lacking[i].Age.Round(time.Second).String(), m.Address})
		}
		return printList(streams, "table", rows, []string{"region", "state", "lacks", "lag", "store"}, func(row []string) []string { return row })
	})
}

func spellHolding(h catalog.Holding) string {
	if h.Fragments == 0 {
		return "nothing"
	}
	return counted(h.Fragments, "fragment") + ", " + budget.Size(h.Size).String()
}

// outside totals the fragments that none of some regions has.
func outside(ctx context.Context, log catalog.Catalog, some regions.Set) (catalog.Holding, error) {
	lacking, err := catalog.Lacking(ctx, log, "", some)
	if err != nil {
		return catalog.Holding{}, err
	}
	return lacking[0], nil
}

type regionDrain struct {
	Name string `arg:"" help:"The region."`
}

func (d regionDrain) Run(ctx context.Context, streams Streams, c *regionCommand) error {
	return c.use(ctx, func(log catalog.Catalog) error {
		if err := roster.Drain(ctx, log, d.Name); err != nil || c.Catalog == "" { // a single node copies once it runs again
			return err
		}
		for shown := int64(0); ; {
			select { // first of all, for the nodes to learn of it
			case <-time.After(2 * node.RegionPeriod):
			case <-ctx.Done():
				return ctx.Err()
			}
			listed, err := roster.Read(ctx, log)
			if err != nil {
				return err
			} else if left, err := outside(ctx, log, listed.Active()); err != nil {
				return err
			} else if left.Fragments == 0 {
				streams.say("%s is drained. Stop its nodes, and run: varve region remove %[1]s", d.Name)
				return nil
			} else if left.Fragments != shown {
				shown = left.Fragments
				streams.say("waiting for workers to copy %s", spellHolding(left))
			}
		}
	})
}

type regionResume struct {
	Name string `arg:"" help:"The region."`
}

func (r regionResume) Run(ctx context.Context, c *regionCommand) error {
	return c.use(ctx, func(log catalog.Catalog) error { return roster.Resume(ctx, log, r.Name) })
}

type regionRemove struct {
	Name  string `arg:"" help:"The region."`
	Force bool   `env:"-" help:"Also if it has fragments that no other region within reach has. Queries that need those then fail."`
}

func (r regionRemove) Run(ctx context.Context, c *regionCommand) error {
	return c.use(ctx, func(log catalog.Catalog) error {
		return roster.Remove(ctx, log, r.Name, func(without *roster.Roster) error {
			if r.Force {
				return nil
			} else if left, err := outside(ctx, log, without.Active()); err != nil {
				return err
			} else if left.Fragments > 0 {
				return fmt.Errorf("no other active region has %s; run varve region drain %s first, or give --force if it is lost", spellHolding(left), r.Name)
			}
			return checkHolders(ctx, log, without)
		})
	})
}

// checkHolders refuses a roster that has some fragments only in regions that are away, and so may be lost.
func checkHolders(ctx context.Context, log catalog.Catalog, listed *roster.Roster) error {
	members, err := node.ProbeRegions(ctx, listed)
	if err != nil {
		return err
	}
	up, problems := listed.Active(), ""
	for _, m := range members {
		if m.Problem != nil {
			up, problems = up&^m.Set(), fmt.Sprintf("%s; %s is away: %v", problems, m.Name, m.Problem)
		}
	}
	left, err := outside(ctx, log, up)
	if err == nil && left.Fragments > 0 {
		err = fmt.Errorf("no other region that can be reached from here has %s%s. Give --force only if you know that those copies are sound", spellHolding(left), problems)
	}
	return err
}
