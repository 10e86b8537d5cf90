// Package system holds the tables and functions that describe the server: the schema varve,
// and as much of pg_catalog and information_schema as PostgreSQL's clients ask for.
// Nothing is worked out until a query reads it.
package system

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/varve-db/varve/internal/access"
	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/function"
	"github.com/varve-db/varve/internal/maintain"
	"github.com/varve-db/varve/internal/query"
	"github.com/varve-db/varve/internal/sql"
	"github.com/varve-db/varve/internal/statement/pgtypes"
	"github.com/varve-db/varve/internal/store/regions"
)

// The version of PostgreSQL whose grammar and catalog are followed. Clients choose their queries by it.
const (
	Version       = "18.0 (Varve)"
	VersionNumber = "180000"
)

// A Host is the session that a statement runs in. It is safe for concurrent use.
type Host interface {
	Self() Session
	Settings() []Setting
	// Sessions, Cancel and Jobs concern the session's own tenant.
	Sessions() []Session
	Cancel(id int64) bool
	Jobs(context.Context) ([]maintain.Job, error)
}

// A Session is what is shown of one.
type Session struct {
	ID                                             int64
	Protocol, Database, User, Address, Application string
	Token                                          string // its id
	Opened                                         time.Time
	Status                                         byte // of its transaction
	Running                                        bool
	// These are those of its last statement.
	SQL     string
	Started time.Time
	Elapsed time.Duration
}

// A Setting is one of a session's settings.
type Setting struct {
	Name, Value, Initial, Description string
	Fixed                             bool
	Reported                          bool // whether a PostgreSQL client is told of each change
}

// A Catalog is the system's tables and functions as one statement sees them.
type Catalog struct {
	Host
	Caller   *access.Caller
	Ledger   *access.Ledger
	Snapshot *catalog.Snapshot
	Log      catalog.Catalog
	Regions  *regions.Store
	Peers    *query.Peers
	Env      *sql.Env
	// Context is for reading the catalog. It must last as long as the statement's result.
	Context context.Context

	listed sync.Once
	byOID  map[int64]*relation
}

// The schemas.
const (
	pgCatalog   = "pg_catalog"
	information = "information_schema"
	public      = "public"
	varve       = "varve"
)

// A table is a system table.
type table struct {
	schema, name string
	// columns is a list of a name, a type as pg_type spells it, and perhaps the value in rows that give none.
	columns string
	// read is nil for a table that is always empty, since the engine has nothing of its kind.
	read reader
	// scope is what it needs besides read. One that shows more than the tenant's own needs access.Operator.
	scope access.Scope

	oid      int64
	headings []column.Heading
	defaults []column.Value
}

type row map[string]any

type reader func(c *Catalog, add func(row)) error

// tables is a function, not a variable's initializer, because pg_class lists the tables.
func tables() []*table {
	if list := built.Load(); list != nil {
		return *list
	}
	list := slices.Concat(catalogTables(), emptyTables(), informationTables(), varveTables(), kafkaTables())
	for i, t := range list {
		const first = 12000 // above PostgreSQL's types, and below the tenant's tables
		t.oid = first + int64(i)
		t.parse()
	}
	built.CompareAndSwap(nil, &list)
	return list
}

var built atomic.Pointer[[]*table]

func (t *table) parse() {
	for item := range strings.SplitSeq(t.columns, ",") {
		words := strings.Fields(item)
		name, isArray := strings.CutSuffix(words[1], "[]")
		found, ok := pgtypes.Find(func(p pgtypes.Type) bool { return p.Name == name })
		if isArray {
			found.Type = found.Type.Array()
		}
		var value column.Value
		var err error
		if len(words) > 2 {
			value, err = function.Convert(column.TextValue(strings.Trim(strings.Join(words[2:], " "), "'")), found.Type)
		}
		if !ok || err != nil {
			panic(fmt.Sprintf("the system table %s has the column %q", t.name, item))
		}
		t.headings, t.defaults = append(t.headings, column.Heading{Name: words[0], Type: found.Type}), append(t.defaults, value)
	}
}

// Table implements sql.Env.Virtual.
func (c *Catalog) Table(schema, name string) *sql.Virtual {
	for _, t := range tables() {
		if t.name == name && (t.schema == schema || schema == "" && t.schema == pgCatalog) {
			return &sql.Virtual{Name: t.schema + "." + t.name, Headings: t.headings, Read: func(_ context.Context, emit func(*column.Batch) error) error {
				return t.scan(c, emit)
			}}
		}
	}
	return nil
}

func (t *table) scan(c *Catalog, emit func(*column.Batch) error) (err error) {
	const batchRows = 1024
	if t.scope != "" {
		err = c.Caller.Need(t.scope, t.schema+"."+t.name)
	}
	if t.read == nil || err != nil {
		return err
	}
	batch := new(column.Batch)
	for _, h := range t.headings {
		batch.Vectors = append(batch.Vectors, column.New(h.Type))
	}
	flush := func() {
		if batch.N > 0 && err == nil {
			err = emit(batch)
		}
		for _, v := range batch.Vectors {
			v.Reset(v.Type)
		}
		batch.N = 0
	}
	if err := t.read(c, func(r row) {
		for i, h := range t.headings {
			if value, given := r[h.Name]; given {
				batch.Vectors[i].Append(valueOf(value))
			} else {
				batch.Vectors[i].Append(t.defaults[i])
			}
		}
		if batch.N++; batch.N == batchRows {
			flush()
		}
	}); err != nil {
		return err
	}
	flush()
	return err
}

func valueOf(value any) column.Value {
	switch v := value.(type) {
	case nil:
		return column.Value{}
	case column.Value:
		return v
	case string:
		return column.TextValue(v)
	case bool:
		return column.BoolValue(v)
	case int:
		return column.IntValue(int64(v))
	case int64:
		return column.IntValue(v)
	case uint32:
		return column.IntValue(int64(v))
	case float64:
		return column.FloatValue(v)
	case time.Time:
		return when(!v.IsZero(), column.Value{Type: column.Time, Word: v.UnixNano()})
	case []string:
		elements := make([]column.Value, len(v))
		for i, text := range v {
			elements[i] = column.TextValue(text)
		}
		return column.ArrayOf(column.Text, elements...)
	}
	panic(fmt.Sprintf("a system table has a value of the type %T", value))
}

// when returns a value if a condition holds, and otherwise NULL.
func when(holds bool, value any) column.Value {
	if !holds {
		return column.Value{}
	}
	return valueOf(value)
}

// Names lists the system tables, each with its schema.
func Names() (names []string) {
	for _, t := range tables() {
		names = append(names, t.schema+"."+t.name)
	}
	return names
}
