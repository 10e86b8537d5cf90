package sql

import (
	"strconv"

	"github.com/sqlc-dev/oliphant/ast"

	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/schema"
)

// NameVersion gives a version a name, or takes one away.
type NameVersion struct {
	// Its Version is Latest if the statement gives none.
	schema.NamedVersion
	Drop, IfExists bool
	// Tables are all the aggregate tables and rollups.
	Tables []schema.Table
}

// Refresh has a materialized view or an index filled again.
type Refresh struct {
	Table schema.Table
	Await bool
	tag   string
}

func (*NameVersion) isCommand() {}
func (*Refresh) isCommand()     {}

// Tag names the command.
func (c *NameVersion) Tag() string {
	if c.Drop {
		return "DROP VERSION"
	}
	return "CREATE VERSION"
}

// Tag names the command as PostgreSQL does.
func (c *Refresh) Tag() string { return c.tag }

// version reads CREATE VERSION name [AS number] or DROP VERSION [IF EXISTS] name, which PostgreSQL's grammar lacks. It returns nil for anything else.
func (r *ruleReader) version() *NameVersion {
	c := &NameVersion{Drop: r.accept("DROP", "VERSION")}
	if !c.Drop && !r.accept("CREATE", "VERSION") {
		return nil
	}
	c.IfExists = c.Drop && r.accept("IF", "EXISTS")
	at := r.offset()
	r.expect(!r.comes(ast.Token_AS), "the name of a version")
	if c.Name, c.Version = r.word("the name of a version").declared(), Latest; !schema.IsVersionName(c.Name) {
		r.fail(at, "invalid_definition", "%s cannot name a version: use up to 63 bytes of letters, digits and _, with . and - inside, other than a number or latest", fault.Quote(c.Name))
	}
	if !c.Drop && r.accept("AS") {
		r.expect(r.next < r.end, "the number of a version")
		number, err := strconv.ParseInt(r.spelling(r.next), 10, 64)
		r.expect(err == nil && number != Latest, "the number of a version")
		c.Version, r.next = number, r.next+1
	}
	r.expect(r.next == r.end, "the end of the statement")
	return c
}

func (b *binder) nameVersion(c NameVersion) Command {
	if c.Version == Latest {
		c.Version = b.Version
	}
	for _, table := range b.Tables {
		if table.Aggregate != nil {
			c.Tables = append(c.Tables, table)
		}
	}
	return &c
}

func (b *binder) refresh(stmt *ast.RefreshMatViewStmt) Command {
	if stmt.Concurrent {
		b.fail(b.at, "unsupported", "REFRESH CONCURRENTLY is not supported; a materialized view changes with its source, and needs no refreshing")
	}
	return &Refresh{b.rollupOfKind(stmt.Relation, schema.Materialized), !stmt.SkipData, "REFRESH MATERIALIZED VIEW"}
}

func (b *binder) reindex(stmt *ast.ReindexStmt) Command {
	b.refuse(stmt.Kind != ast.ReindexObjectType_REINDEX_OBJECT_INDEX || len(stmt.Params) > 0, "REINDEX of anything but one INDEX, or with options,", b.at)
	return &Refresh{b.rollupOfKind(stmt.Relation, schema.Index), true, "REINDEX"}
}

func (b *binder) rollupOfKind(v *ast.RangeVar, kind schema.Kind) schema.Table {
	table := b.table(v)
	if table.Kind() != kind {
		b.fail(int(v.Location), "wrong_object_type", "%s is no %s", table.Name, kind)
	}
	return table
}
