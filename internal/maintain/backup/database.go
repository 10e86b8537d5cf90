package backup

import (
	"context"
	"fmt"
	"slices"

	"github.com/varve-db/varve/internal/access"
	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/schema"
	"github.com/varve-db/varve/internal/store"
)

// A Roll is what a backup is to hold. It goes over HTTP as JSON.
type Roll struct {
	Whole   bool            `json:"whole"`
	Tenants []string        `json:"tenants"`
	Records []access.Record `json:"records,omitempty"`
}

// RollOf returns the roll of all of a catalog.
func RollOf(ctx context.Context, log catalog.Catalog) (roll Roll, err error) {
	if roll.Records, err = access.Export(ctx, log); err != nil {
		return roll, err
	} else if roll.Tenants, err = log.Tenants(ctx); len(roll.Tenants) == 0 {
		roll.Tenants = []string{schema.DefaultTenant}
	}
	roll.Whole = true
	return roll, err
}

// A Database is what is backed up.
type Database interface {
	Source
	// Backup calls use with a checkpoint of a tenant's latest version, and keeps its fragments until that returns.
	Backup(ctx context.Context, tenant string, use func(catalog.Records) error) error
}

// Take adds a backup to dest, one tenant after another.
func Take(ctx context.Context, dest store.Store, roll Roll, from Database, options Options) (*Result, error) {
	earlier, err := numbers(ctx, dest)
	if err != nil {
		return nil, err
	}
	done := &Result{Manifest: &Manifest{Number: 1, Whole: roll.Whole, Records: roll.Records}}
	if len(earlier) > 0 {
		done.Number += earlier[len(earlier)-1]
	}
	if err := checkSuccession(ctx, dest, earlier, roll); err != nil {
		return nil, err
	}
	for _, tenant := range roll.Tenants {
		if err = access.CheckName("tenant", tenant); err == nil {
			err = from.Backup(ctx, tenant, func(records catalog.Records) error {
				return takeTenant(ctx, dest, tenant, records, from, options, done)
			})
		}
		if err != nil {
			return nil, ofTenant(tenant, len(roll.Tenants), err)
		}
	}
	return done, done.write(ctx, dest, manifestName(done.Number))
}

func ofTenant(tenant string, among int, err error) error {
	if among == 1 {
		return err
	}
	return fmt.Errorf("tenant %s: %w", tenant, err)
}

func errOtherOrigin() error {
	return fault.Invalid.New("other_origin", "the backups there are of another database; give this one a place of its own")
}

// checkSuccession refuses a backup that could not stand in for the last, since keeping only the latest few would then lose data.
func checkSuccession(ctx context.Context, dest store.Store, earlier []int64, roll Roll) error {
	for _, number := range slices.Backward(earlier) {
		last, err := readManifest(ctx, dest, manifestName(number))
		if fault.Is(err, fault.Corrupt) {
			continue
		} else if err != nil {
			return err
		}
		if last.Whole && !roll.Whole {
			return fault.Invalid.New("other_origin", "the backups there are of all tenants, and this one would be of one; use an operator's token and no --tenant, or give it a place of its own")
		}
		taken := slices.Sorted(slices.Values(roll.Tenants))
		for _, e := range last.Tenants {
			if _, found := slices.BinarySearch(taken, e.Name); !found && e.Tables > 0 {
				return fmt.Errorf("%w; they have the tenant %s", errOtherOrigin(), e.Name)
			}
		}
		break // checkOrigin sees to the tenants that they have in common
	}
	return nil
}
