package sql

import (
	"context"
	"slices"
	"time"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/function"
	"github.com/varve-db/varve/internal/schema"
)

// An Env is what names and parameters are bound to.
type Env struct {
	Tables []schema.Table
	Fields func(schema.Table) (*schema.Fields, error)
	// Rows says how large a table is, which decides the order of joins.
	Rows func(schema.Table) int64
	// Virtual returns the system table with a name, or nil. The schema is "" if the query names none. It may itself be nil.
	Virtual func(schema, name string) *Virtual
	// Functions returns the signatures of a function that needs the session or the catalog. A cast to a type
	// that the engine lacks, such as regclass, calls the function with the type's name. It may be nil.
	Functions func(name string) []*function.Scalar

	// Params are the values of $1 and so on. Text takes its type from where it is used.
	Params []column.Value
	// ParamTypes, if not nil, says that the statement is only being described. A parameter without a value is then
	// a NULL of the type that is listed here for it. Where none is, it gets the type of its first use, which is recorded.
	ParamTypes *[]column.Type
	Now        time.Time
	// Zone is the session's TimeZone; nil is UTC. Zones that differ must have different names.
	Zone *time.Location
	// Version, unless it is Latest, hides the rows of later commits.
	Version int64
	// WithoutRollups keeps materialized views and indexes from standing in for their sources.
	WithoutRollups bool
	// Progress, if not nil, is told now and then how many bytes of memory a large plan has come to. An error ends the planning.
	Progress func(bytes int) error
}

// A Virtual is a table whose rows are not in fragments.
type Virtual struct {
	Name     string
	Headings []column.Heading
	// Read gives the rows, in batches that need last only until emit returns.
	Read func(ctx context.Context, emit func(*column.Batch) error) error
}

// scalars returns the signatures of a function or operator.
func (e *Env) scalars(name string) []*function.Scalar {
	if e.Functions == nil {
		return function.Scalars(name)
	}
	return slices.Concat(e.Functions(name), function.Scalars(name))
}

// zone returns nil for UTC.
func (e *Env) zone() *time.Location {
	if e.Zone == nil || e.Zone.String() == "UTC" {
		return nil
	}
	return e.Zone
}
