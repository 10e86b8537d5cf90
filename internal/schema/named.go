package schema

import (
	"cmp"
	"slices"
	"strings"
)

// MaxNamedVersions bounds a tenant's names. Each may keep one more row for every key that has changed since the one before.
const MaxNamedVersions = 256

// IsVersionName reports whether some text can name a version.
func IsVersionName(name string) bool {
	return CheckTableName(name) == nil && strings.Trim(name, "0123456789") != "" && !strings.EqualFold(name, "latest")
}

// WithNamed returns the definition of an aggregate table with other named versions.
func (d Definition) WithNamed(named []NamedVersion) Definition {
	layout := *d.Aggregate
	layout.Named = slices.SortedStableFunc(slices.Values(named), func(a, b NamedVersion) int { return cmp.Compare(a.Version, b.Version) })
	d.Aggregate = &layout
	return d
}

// NamedVersions returns the version for each name that any of some tables has.
func NamedVersions(tables []Table) map[string]int64 {
	versions := map[string]int64{}
	for _, table := range tables {
		for i := 0; table.Aggregate != nil && i < len(table.Aggregate.Named); i++ {
			versions[table.Aggregate.Named[i].Name] = table.Aggregate.Named[i].Version
		}
	}
	return versions
}
