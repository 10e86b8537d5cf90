package statement

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/query"
	"github.com/varve-db/varve/internal/schema"
	"github.com/varve-db/varve/internal/sql"
)

// A name is in the definition of each table that keeps its version. So a merge that
// was planned without it cannot commit; and the name cannot if a merge has come first.

func errUnknownVersion(name string) error {
	return fault.Invalid.New("unknown_version", "no version is named %s; varve.versions lists the names", fault.Quote(name))
}

// versionIn returns the version that the settings ask for.
func (s *settings) versionIn(tables []schema.Table) (int64, error) {
	name := s.get(versionSetting)
	if !schema.IsVersionName(name) {
		return s.version, nil
	}
	named := schema.NamedVersions(tables)
	for _, spelled := range []string{name, strings.ToLower(name)} {
		if version, found := named[spelled]; found {
			return version, nil
		}
	}
	return 0, errUnknownVersion(name)
}

// checkSetVersion refuses settings that ask for a version which there is not.
func (s *Session) checkSetVersion(ctx context.Context, next *settings) error {
	snap, err := s.Storage.Snapshots.Pin(ctx, s.Tenant)
	if err != nil {
		return err
	}
	defer snap.Release()
	env, err := query.Env(ctx, s.visible(snap))
	version, unknown := next.versionIn(env.Tables)
	s.summary.Version = snap.Version
	return cmp.Or(err, unknown, checkVersion(version, snap.Version))
}

func (s *Session) dropVersion(c *sql.NameVersion) error {
	_, exists := schema.NamedVersions(c.Tables)[c.Name]
	if !exists && !c.IfExists {
		return errUnknownVersion(c.Name)
	} else if !exists {
		s.warn("no version is named %s", fault.Quote(c.Name))
	}
	for _, table := range c.Tables {
		left := slices.DeleteFunc(slices.Clone(table.Aggregate.Named), func(n schema.NamedVersion) bool { return n.Name == c.Name })
		if len(left) < len(table.Aggregate.Named) {
			s.pending.tx.Define(table, table.WithNamed(left))
		}
	}
	return nil
}

func (s *Session) nameVersion(snap *catalog.Snapshot, c *sql.NameVersion) error {
	if c.Drop {
		return s.dropVersion(c)
	}
	named, added := schema.NamedVersions(c.Tables), c.NamedVersion
	if added.Version == sql.Latest {
		added.Version = snap.Version
	}
	switch version, taken := named[c.Name]; {
	case taken:
		return fault.Invalid.New("version_exists", "%s names the version %d already", fault.Quote(c.Name), version)
	case len(named) >= schema.MaxNamedVersions:
		return fault.Exhausted.New("too_many_versions", "%d versions can have names; drop some", schema.MaxNamedVersions)
	case added.Version > snap.Version:
		return checkVersion(added.Version, snap.Version)
	case c.Version == sql.Latest && s.pending.digest != nil:
		return fault.Invalid.New("in_transaction", "the transaction's rows have no version until it commits; commit first, or name an earlier one with AS")
	}
	has := map[string]bool{} // by the name of an aggregate table
	for _, table := range c.Tables {
		has[table.Name] = table.IsReadable() && table.HasVersion(added.Version)
	}
	var lacking []string
	for _, table := range c.Tables {
		keeps := has[table.Name]
		if table.Rollup != nil { // it could not be recomputed for a version that its source lacks
			sourceHas, isAggregate := has[table.Rollup.Source]
			keeps = keeps && (sourceHas || !isAggregate)
		}
		if keeps {
			s.pending.tx.Restate(s.pending.tx.Define(table, table.WithNamed(append(slices.Clone(table.Aggregate.Named), added))), table.State)
		} else {
			lacking = append(lacking, table.Name)
		}
	}
	if len(lacking) == len(c.Tables) {
		return fault.Invalid.New("version_gone", "no aggregate table or materialized view has the version %d, so there is nothing to keep; "+
			"other tables can be read at any version by its number", added.Version)
	} else if len(lacking) > 0 {
		s.warn("the version %d is before the history of %.500s, which cannot be read at %s", added.Version, strings.Join(lacking, ", "), fault.Quote(c.Name))
	}
	return nil
}
