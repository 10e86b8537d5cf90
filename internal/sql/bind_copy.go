package sql

import (
	"cmp"
	"slices"
	"strings"

	"github.com/sqlc-dev/oliphant/ast"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
)

// A CopyFormat is how COPY spells rows. It is text unless CSV or Binary is set.
type CopyFormat struct {
	CSV, Binary              bool
	Delimiter, Quote, Escape byte
	Null                     string
	// Header says that the first line has the names. With MatchHeader they must be those of the columns.
	Header, MatchHeader bool
	// These have an entry for each column.
	ForceQuote, ForceNotNull, ForceNull []bool
}

// CopyTo sends a query's rows to the client.
type CopyTo struct {
	Query  *Query
	Format CopyFormat
}

// CopyFrom inserts the client's rows. Its caller gives Source a Read.
type CopyFrom struct {
	Insert Command
	Source *Virtual
	Format CopyFormat
}

func (*CopyTo) isCommand()   {}
func (*CopyFrom) isCommand() {}

func (b *binder) copyStmt(stmt *ast.CopyStmt) Command {
	if from, to := b.archiveName(b.tokenAt(b.at)); to > 0 {
		return b.copyFromArchive(stmt, from, to)
	} else if stmt.Filename != "" || stmt.IsProgram {
		b.fail(b.at, "unsupported", `COPY with a file or program on the server is not supported; use STDIN or STDOUT, or psql's \copy`)
	}
	b.refuse(stmt.WhereClause != nil, "COPY with WHERE", b.at)
	if stmt.IsFrom {
		c := &CopyFrom{Source: &Virtual{Name: "COPY"}}
		binary := slices.ContainsFunc(stmt.Options, func(n *ast.Node) bool {
			return n.GetDefElem().Defname == "format" && n.GetDefElem().Arg.GetString_().GetSval() == "binary"
		})
		var columns []name
		for i := range stmt.Attlist {
			columns = append(columns, b.names(b.copiedAt(stmt, i), 1)[0])
		}
		c.Insert = b.insertInto(stmt.Relation, columns, func(wanted []column.Heading) *Virtual {
			for _, h := range wanted {
				// The table reads text as its columns' types. A mixed field has no binary form, and comes as text too.
				if binary && h.Type == column.Unknown {
					b.fail(b.at, "unknown_field", "there is no field %s yet, and binary COPY does not say what type it has; pin its type first, or use FORMAT csv", fault.Quote(h.Name))
				} else if !binary || h.Type == column.Mixed {
					h.Type = column.Text
				}
				c.Source.Headings = append(c.Source.Headings, h)
			}
			return c.Source
		})
		c.Format = b.copyFormat(stmt, c.Source.Headings)
		return c
	}
	c := new(CopyTo)
	if stmt.Relation != nil {
		c.Query = b.selectOf(b.copiedColumns(stmt), &ast.Node{Node: &ast.Node_RangeVar{RangeVar: stmt.Relation}})
	} else {
		b.refuse(stmt.Query.GetSelectStmt() == nil, "COPY of anything but a table or a SELECT", b.at)
		c.Query = b.query(stmt.Query.GetSelectStmt())
	}
	c.Format = b.copyFormat(stmt, c.Query.Headings)
	return c
}

func stringsOf(nodes []*ast.Node) (texts []string) {
	for _, node := range nodes {
		texts = append(texts, node.GetString_().GetSval())
	}
	return texts
}

// copiedColumns returns references to the columns that COPY lists, or *. The tree has no positions for them.
func (b *binder) copiedColumns(stmt *ast.CopyStmt) (refs []*ast.Node) {
	ref := func(field *ast.Node, at int32) *ast.Node {
		return &ast.Node{Node: &ast.Node_ColumnRef{ColumnRef: &ast.ColumnRef{Fields: []*ast.Node{field}, Location: at}}}
	}
	if len(stmt.Attlist) == 0 {
		return []*ast.Node{ref(&ast.Node{Node: &ast.Node_AStar{AStar: new(ast.A_Star)}}, stmt.Relation.Location)}
	}
	for i, field := range stmt.Attlist {
		refs = append(refs, ref(field, b.copiedAt(stmt, i)))
	}
	return refs
}

// copiedAt returns the offset of one of the names that COPY lists.
func (b *binder) copiedAt(stmt *ast.CopyStmt, i int) int32 {
	return b.tokens[b.tokenAt(int(stmt.Relation.Location))+2*len(b.tableName(stmt.Relation))+2*i].Start
}

func (b *binder) copyFormat(stmt *ast.CopyStmt, headings []column.Heading) CopyFormat {
	f := CopyFormat{ForceQuote: make([]bool, len(headings)), ForceNotNull: make([]bool, len(headings)), ForceNull: make([]bool, len(headings))}
	given := map[string]int{}
	for _, node := range stmt.Options {
		option := node.GetDefElem()
		at, name, text := int(option.Location), strings.ToUpper(option.Defname), option.Arg.GetString_().GetSval()
		if _, twice := given[name]; twice {
			b.fail(at, "syntax_error", "the COPY option %s is given twice", name)
		}
		switch given[name] = at; name {
		case "FORMAT":
			f.CSV, f.Binary = text == "csv", text == "binary"
			b.refuse(!f.CSV && !f.Binary && text != "text", "the COPY format "+fault.Quote(text), at)
		case "DELIMITER", "QUOTE", "ESCAPE":
			if len(text) != 1 || text == "\n" || text == "\r" {
				b.fail(at, "invalid_option", "%s takes one character of one byte, other than a line's end", name)
			}
			*map[string]*byte{"DELIMITER": &f.Delimiter, "QUOTE": &f.Quote, "ESCAPE": &f.Escape}[name] = text[0]
		case "NULL":
			f.Null = text
		case "HEADER":
			f.MatchHeader = stmt.IsFrom && strings.EqualFold(text, "match")
			f.Header = f.MatchHeader || b.isOn(option)
		case "FORCE_QUOTE", "FORCE_NOT_NULL", "FORCE_NULL":
			if stmt.IsFrom == (name == "FORCE_QUOTE") {
				b.fail(at, "invalid_option", "%s does not apply to a COPY in this direction", name)
			}
			b.markColumns(option, headings, map[string][]bool{"FORCE_QUOTE": f.ForceQuote, "FORCE_NOT_NULL": f.ForceNotNull, "FORCE_NULL": f.ForceNull}[name])
		case "ENCODING":
			b.refuse(!strings.EqualFold(strings.ReplaceAll(text, "-", ""), "utf8"), "an encoding other than UTF8", at)
		default:
			b.refuse(true, "the COPY option "+name, at)
		}
	}
	for i, name := range []string{"DELIMITER", "NULL", "HEADER", "QUOTE", "ESCAPE", "FORCE_QUOTE", "FORCE_NOT_NULL", "FORCE_NULL"} {
		const alsoText = 3
		if at, has := given[name]; has && (f.Binary || !f.CSV && i >= alsoText) {
			b.fail(at, "invalid_option", "%s does not apply to this format of COPY; add FORMAT csv", name)
		}
	}
	if f.CSV {
		f.Delimiter, f.Quote = cmp.Or(f.Delimiter, ','), cmp.Or(f.Quote, '"')
		f.Escape = cmp.Or(f.Escape, f.Quote)
	} else if _, has := given["NULL"]; !has {
		f.Null = `\N`
	}
	f.Delimiter = cmp.Or(f.Delimiter, '\t')
	if f.Delimiter == f.Quote || strings.ContainsAny(f.Null, string([]byte{f.Delimiter, f.Quote, '\r', '\n'})) ||
		!f.CSV && strings.IndexByte(`\.abcdefghijklmnopqrstuvwxyz0123456789`, f.Delimiter) >= 0 {
		b.fail(b.at, "invalid_option", "with this DELIMITER, QUOTE and NULL a row could be read in two ways; choose others")
	}
	return f
}

// markColumns marks the columns that an option lists, or all for *.
func (b *binder) markColumns(option *ast.DefElem, headings []column.Heading, marks []bool) {
	at := int(option.Location)
	if option.Arg.GetAStar() == nil && option.Arg.GetList() == nil {
		b.fail(at, "invalid_option", "%s takes a list of columns, or *", strings.ToUpper(option.Defname))
	}
	names := make([]string, len(headings))
	for i, h := range headings {
		names[i], marks[i] = h.Name, option.Arg.GetAStar() != nil
	}
	for _, text := range stringsOf(option.Arg.GetList().GetItems()) {
		found := fromTree(text).among(names)
		if len(found) != 1 {
			b.fail(at, "unknown_field", "%s is not among the columns that are copied", fault.Quote(text))
		}
		marks[found[0]] = true
	}
}
