// Package relational is the catalog as tables and SQL, written once for SQLite and PostgreSQL.
//
// The SQL is what both understand, with these additions, which a back end translates:
//
//	x = ANY($1)           a list of strings or of int64
//	clock($1)             the catalog's time, given Database.Clock
//	/*postgres text*/     text for one back end alone; likewise /*sqlite text*/
//
// SQLite runs one write at a time. PostgreSQL runs them side by side at READ COMMITTED, where a commit
// first locks its tenant's row. So what only commits change can be read and then written without further locks.
package relational

import (
	"context"
	"embed"
	"regexp"

	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/schema"
)

// A Row is one row of a result.
type Row interface{ Scan(dest ...any) error }

// A Statement is SQL with its arguments, or a Put.
type Statement struct {
	SQL  string
	Args []any
	Put  *Put

	Each    func(Row) error // if set, is given each row
	Changed *int64          // if set, gets the number of rows changed
}

// A Put inserts many rows. A value is an int64, *int64, bool, string, *string or []byte, and a column's are all of one type.
type Put struct {
	Table, Columns string
	// Conflict is an ON CONFLICT clause, or "".
	Conflict string
	Rows     [][]any
}

// A Runner runs statements in order, in one round trip, up to the first that fails.
type Runner interface {
	Run(ctx context.Context, statements ...Statement) error
}

// Mode is a kind of transaction.
type Mode uint8

// The modes.
const (
	Write     Mode = iota // is short, and may be run again from its start
	LongWrite             // may wait for its caller, and keeps no commit to an existing tenant waiting
	LongRead              // sees one moment throughout
)

// A Database is a back end. Its own Run reads what is committed. Its errors have their kinds.
type Database interface {
	Runner
	// Transact runs work and then the statements that it returns, all or nothing.
	Transact(ctx context.Context, mode Mode, work func(context.Context, Runner) ([]Statement, error)) error
	// Clock returns the argument of clock(): nanoseconds since 1970, or nil for the server's own time.
	Clock() any
	// Generation changes before anything is read from a server that may lack commits which were seen earlier.
	Generation() int64
}

// Catalog implements catalog.Catalog, but for Confirm, Shrink and Close.
type Catalog struct {
	db          Database
	definitions decoded[schema.Definition]
	states      decoded[schema.State]
	fields      fieldCache
}

// New returns the catalog in a database that has had all the Migrations.
func New(db Database) *Catalog { return &Catalog{db: db} }

//go:embed migrations
var migrations embed.FS

// Migrations returns the scripts that make the schema, in order. A database's format is how many it has had.
func Migrations() (scripts []string) {
	files, _ := migrations.ReadDir("migrations") // it is embedded
	for _, file := range files {
		script, _ := migrations.ReadFile("migrations/" + file.Name())
		scripts = append(scripts, string(script))
	}
	return scripts
}

var dialectText = regexp.MustCompile(`(?s)/\*(postgres|sqlite)\s(.*?)\*/`)

// ForDialect returns SQL with the text that is marked for one back end, and without the other's.
func ForDialect(dialect, sql string) string {
	return dialectText.ReplaceAllStringFunc(sql, func(marked string) string {
		if parts := dialectText.FindStringSubmatch(marked); parts[1] == dialect {
			return parts[2]
		}
		return ""
	})
}

func conflict(format string, args ...any) error {
	return fault.Conflict.New("conflict", format, args...)
}
