package sql

import (
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/sqlc-dev/oliphant/ast"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/schema"
)

// CopyFromArchive adds events of a table's archive to an event table, which is created if it has no id.
type CopyFromArchive struct {
	Table schema.Table
	From  string
	// Where is nil for all events. Times holds every event that it lets through.
	Where *EventQuery
	Times schema.Range
	Now   time.Time
	// Digest is as an Insert's.
	Digest []byte
}

func (*CopyFromArchive) isCommand() {}

// Tag names the command as PostgreSQL does.
func (*CopyFromArchive) Tag() string { return "COPY" }

func (b *binder) archiveOption(d *schema.Definition, text string, at int) {
	switch strings.ToLower(text) {
	case "on", "true", "1":
		b.refuse(d.Kind() != schema.Events, "archive on a declared table", at)
		d.Archive = true
	case "off", "false", "0", "":
		d.Archive = false
	case "abandon":
		d.Archive, b.abandonsArchive = false, true
	default:
		b.fail(at, "invalid_value", "archive is on, off, or abandon to turn it off without waiting for it; not %s", fault.Quote(text))
	}
}

// archiveName returns the tokens of the name in COPY t FROM ARCHIVE name, given the first of a statement. There are none in any other.
func (s *source) archiveName(first int) (from, to int) {
	if s.tokens[first].Token != ast.Token_COPY {
		return 0, 0
	}
	isName := func(i int) bool {
		return i < len(s.tokens) && (s.tokens[i].Token == ast.Token_IDENT || s.tokens[i].KeywordKind != ast.KeywordKind_NO_KEYWORD && s.tokens[i].Token != ast.Token_WHERE)
	}
	isDot := func(i int) bool { return i < len(s.tokens) && s.tokens[i].Token == ast.Token_ASCII_46 }
	for from = first + 2; isDot(from); from += 2 {
		continue
	}
	if from += 2; !isName(from) || s.tokens[from-2].Token != ast.Token_FROM || !strings.EqualFold(s.spelling(from-1), "archive") {
		return 0, 0
	}
	for to = from + 1; isDot(to) && isName(to+1); to += 2 {
		continue
	}
	return from, to
}

// maskArchives overwrites each ARCHIVE name of a COPY with STDIN, which PostgreSQL's grammar takes there.
func (s *source) maskArchives(text []byte) {
	for i := range s.tokens {
		if i > 0 && s.tokens[i-1].Token != ast.Token_ASCII_59 {
			continue
		} else if from, to := s.archiveName(i); to > 0 {
			part := text[s.tokens[from-1].Start:s.tokens[to-1].End]
			copy(part, "STDIN"+strings.Repeat(" ", len(part)))
		}
	}
}

func (b *binder) copyFromArchive(stmt *ast.CopyStmt, from, to int) Command {
	b.refuse(len(stmt.Options) > 0, "COPY FROM ARCHIVE with options", b.at)
	at, parts := int(b.tokens[from].Start), b.names(b.tokens[from].Start, (to-from+1)/2)
	if len(parts) > 1 && strings.EqualFold(parts[0].text, "public") {
		parts = parts[1:]
	}
	source, err := b.findTable(parts)
	if err != nil || source.Kind() != schema.Events {
		source = schema.Table{Name: joined(parts).text}
	}
	b.check(schema.CheckTableName(source.Name), at)
	source.State = schema.State{} // the archive has what has expired

	text, existing := b.newName(stmt.Relation)
	c := &CopyFromArchive{Table: schema.Table{Name: text}, From: source.Name, Times: schema.Everything(), Now: b.Now}
	if existing != nil {
		c.Table = *existing
	}
	if _, excluded := c.Table.ExcludedFrom(); excluded || c.Table.Kind() != schema.Events {
		b.fail(int(stmt.Relation.Location), "wrong_object_type", "%s cannot take events from the archive; name an event table, or a new one", text)
	}
	if c.Digest = b.newInsert(c.Table, nil).Digest; stmt.WhereClause == nil {
		return c
	}
	c.Where, err = newConditionIn(b.Env, b.source, source, stmt.WhereClause)
	b.check(err, b.at)
	// Conditions over events in memory have no bounds, so it is also bound as a query of the table would be.
	env := b.Env
	env.Version, env.Fields = Latest, noFields
	step, _, err := env.rowsOf(source, &Condition{b.source, stmt.WhereClause}, source.Name, false)
	b.check(err, b.at)
	c.Times = step.Scan.Times
	return c
}

// Names returns the fields that the query asks for by name.
func (q *EventQuery) Names() []string {
	return slices.DeleteFunc(slices.Clone(q.asks.names), func(name string) bool {
		return !utf8.ValidString(name) || strings.EqualFold(name, column.TimeName) || slices.Contains(hiddenNames, strings.ToLower(name))
	})
}

// Lacking returns those of some Names that none of the events has. It reuses their memory.
func Lacking(names []string, events *column.Events) []string {
	return slices.DeleteFunc(names, func(name string) bool {
		asks := asking{names: []string{name}}
		for i := range events.Loose.Rows {
			if asks.covers(column.View(events.Loose.Name(i))) {
				return true
			}
		}
		return slices.ContainsFunc(events.Columns, func(c column.Sparse) bool { return asks.covers(c.Name) })
	})
}
