// Package schema describes tables and the fields that they have held.
package schema

import (
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/varve-db/varve/internal/fault"
)

// DefaultTenant owns everything on a server without tokens.
const DefaultTenant = "default"

// A Table is an event table, a declared table or a view.
type Table struct {
	ID      int64 // never reused within the tenant
	Name    string
	Created int64 // the version that made it
	// Defined is the version that gave it its definition, or 0 if it has had none since a write made it.
	Defined int64
	Definition
	// Stated is to State what Defined is to the definition.
	Stated int64
	State  State
}

var tableName = regexp.MustCompile(`^[\pL\pN_][\pL\pN_.-]*$`)

// CheckTableName refuses a name that a table cannot have. PostgreSQL's grammar cuts longer names short.
func CheckTableName(name string) error {
	if len(name) > 63 || !tableName.MatchString(name) {
		return fault.Invalid.New("invalid_table_name",
			"%s cannot name a table: use up to 63 bytes of letters, digits and _, with . and - inside", fault.Quote(name))
	}
	first, _, dotted := strings.Cut(strings.ToLower(name), ".")
	if dotted && slices.Contains([]string{"public", "pg_catalog", "information_schema", "varve"}, first) {
		return fault.Invalid.New("invalid_table_name", "%s cannot name a table: %s is a schema of the system's; leave it out", fault.Quote(name), first)
	}
	return nil
}

// A Range is the integers from Low to High, both included: times in nanoseconds, or versions.
type Range struct{ Low, High int64 }

// Everything returns the range that holds all integers.
func Everything() Range { return Range{math.MinInt64, math.MaxInt64} }

// IsEmpty reports whether the range holds nothing.
func (r Range) IsEmpty() bool { return r.Low > r.High }

// Clip returns what the two ranges share.
func (r Range) Clip(other Range) Range { return Range{max(r.Low, other.Low), min(r.High, other.High)} }

// Overlaps reports whether the ranges share anything.
func (r Range) Overlaps(other Range) bool { return !r.Clip(other).IsEmpty() }

// Covers reports whether r holds all of other.
func (r Range) Covers(other Range) bool { return r.Low <= other.Low && other.High <= r.High }
