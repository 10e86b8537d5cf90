package relational

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/schema"
	"github.com/varve-db/varve/internal/store/regions"
)

const (
	fragmentColumns = `name, added, place, added_at, stage, inline, row_count, min_time, max_time,
		min_version, max_version, size, footer_size, raw_size, checksum, sort_values, delta, regions`
	// liveByName is liveFragments in a form that no index serves, which leaves that of the names.
	liveByName = `tenant || '' = $1 AND table_id + 0 = $2 AND added <= $3 AND (removed IS NULL OR removed + 0 > $3)`
	// liveFragments is those of a tenant's table at a version.
	liveFragments = `tenant = $1 AND table_id = $2 AND added <= $3 AND (removed IS NULL OR removed > $3)`
)

// Fragments implements catalog.Catalog. It takes one range of the index for each span, so it passes few fragments that it does not
// return, wherever in time the range lies and however wide some are. The marked text fixes the order of the join.
func (c *Catalog) Fragments(ctx context.Context, tenant string, table, version int64, times schema.Range) ([]*catalog.Fragment, error) {
	return c.fragments(ctx, tenant, version, do(`SELECT `+fragmentColumns+` FROM spans s CROSS JOIN /*postgres LATERAL (SELECT * FROM*/ fragments f
		WHERE `+liveFragments+` AND f.span = s.span AND max_time >= $4 AND min_time <= $5
			AND max_time <= CASE WHEN $5 < 9223372036854775807 - s.width THEN $5 + s.width ELSE 9223372036854775807 END /*postgres OFFSET 0) f*/
		LIMIT $6`, tenant, table, version, times.Low, times.High, int64(catalog.MaxListing+1)))
}

// FragmentsSince implements catalog.Catalog.
func (c *Catalog) FragmentsSince(ctx context.Context, tenant string, table, version, low int64) ([]*catalog.Fragment, error) {
	return c.fragments(ctx, tenant, version, do(`SELECT `+fragmentColumns+` FROM fragments WHERE `+liveFragments+`
		AND added >= 0 AND max_version >= $4 ORDER BY max_version LIMIT $5`, tenant, table, version, low, int64(catalog.MaxListing+1)))
}

// Unsettled implements catalog.Catalog.
func (c *Catalog) Unsettled(ctx context.Context, tenant string, table, version int64, limit int) ([]*catalog.Fragment, error) {
	return c.fragments(ctx, tenant, version, do(`SELECT `+fragmentColumns+` FROM fragments WHERE `+liveFragments+`
		AND stage <> 2 ORDER BY min_version, added, place LIMIT $4`, tenant, table, version, int64(limit)))
}

// Named implements catalog.Catalog.
func (c *Catalog) Named(ctx context.Context, tenant string, table, version int64, names []string) ([]*catalog.Fragment, error) {
	if len(names) == 0 {
		return nil, nil
	}
	return c.fragments(ctx, tenant, version, do(`SELECT `+fragmentColumns+` FROM fragments WHERE `+liveByName+` AND name = ANY($4)`, tenant, table, version, names))
}

// Page implements catalog.Catalog. A fragment's name begins with its tenant's and a slash, which 0 follows.
func (c *Catalog) Page(ctx context.Context, tenant string, table, version int64, after string, limit int) (fragments []*catalog.Fragment, last string, err error) {
	after = max(after, tenant+"/")
	err = c.db.Run(ctx, do(`SELECT coalesce(max(name), '') FROM (SELECT name FROM fragments WHERE name > $1 AND name < $2 ORDER BY name LIMIT $3) page`,
		after, tenant+"0", int64(limit)).into(&last))
	if err == nil && last != "" {
		fragments, err = c.fragments(ctx, tenant, version, do(`SELECT `+fragmentColumns+` FROM fragments WHERE `+liveByName+` AND name > $4 AND name <= $5`,
			tenant, table, version, after, last))
	}
	return fragments, last, err
}

// Difference implements catalog.Catalog.
func (c *Catalog) Difference(ctx context.Context, tenant string, table, from, to int64) (*catalog.Difference, error) {
	entries, err := list(ctx, c.db, func(row Row) (e entry, err error) {
		var data []byte
		if err = row.Scan(&data); err == nil && json.Unmarshal(data, &e) != nil {
			e.Format = 0 // the log is only a shortcut, so one that cannot be read is as good as trimmed
		}
		return e, err
	}, do(`SELECT entry FROM commits WHERE tenant = $1 AND version > $2 AND version <= $3`, tenant, from, to))
	if err != nil || int64(len(entries)) != to-from || slices.ContainsFunc(entries, func(e entry) bool { return e.Format != entryFormat }) {
		return nil, err
	}
	d := &catalog.Difference{Removed: map[string]bool{}}
	var added []string
	for _, e := range entries {
		for _, change := range e.Changes {
			if change.Table != table {
				continue
			}
			added = append(added, change.Added...)
			for _, name := range change.Removed {
				d.Removed[name] = true
			}
		}
	}
	if added = slices.DeleteFunc(added, func(name string) bool { return d.Removed[name] }); len(added) > 0 {
		d.Added, err = c.fragments(ctx, tenant, to, do(`SELECT `+fragmentColumns+` FROM fragments WHERE name = ANY($1)`, added))
	}
	return d, err
}

// A listed is a fragment, with what orders it among those that begin at one version.
type listed struct {
	catalog.Fragment
	added, place int64
}

func (c *Catalog) fragments(ctx context.Context, tenant string, version int64, query Statement) ([]*catalog.Fragment, error) {
	found, err := list(ctx, c.db, readFragment, query, stillKept(tenant, version))
	if len(found) > catalog.MaxListing {
		return nil, fault.Exhausted.New("memory_limit", "this needs over %d fragments of one table; narrow its time range", catalog.MaxListing)
	}
	slices.SortFunc(found, func(a, b *listed) int {
		return cmp.Or(catalog.Compare(&a.Fragment, &b.Fragment), cmp.Compare(a.added, b.added), cmp.Compare(a.place, b.place))
	})
	var fragments []*catalog.Fragment
	for _, f := range found {
		fragments = append(fragments, &f.Fragment)
	}
	return fragments, err
}

func readFragment(row Row) (*listed, error) {
	f := new(listed)
	var at, stage, rows, footerSize, checksum, held int64
	var values, delta []byte
	err := row.Scan(&f.Name, &f.added, &f.place, &at, &stage, &f.Inline, &rows, &f.Times.Low, &f.Times.High,
		&f.Versions.Low, &f.Versions.High, &f.Size, &footerSize, &f.RawSize, &checksum, &values, &delta, &held)
	f.Regions = regions.Set(held)
	f.Added, f.Stage, f.Rows, f.FooterSize, f.Checksum = time.Unix(0, at), catalog.Stage(stage), int(rows), int(footerSize), uint64(checksum)
	if err == nil && len(values) > 0 {
		err = json.Unmarshal(values, &f.Values)
	}
	if err == nil && len(delta) > 0 {
		err = json.Unmarshal(delta, &f.Delta)
	}
	return f, err
}
