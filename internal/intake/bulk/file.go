package bulk

import (
	"bytes"

	"github.com/varve-db/varve/internal/intake/event"
	"github.com/varve-db/varve/internal/intake/jsonevents"
)

// Detect reports whether a text starts as a _bulk body does, perhaps after a line such as POST _bulk.
func Detect(text []byte) bool {
	const sample = 8
	s, sound, strays := scanner{text: text}, 0, 0
	for sound+strays < sample && s.next() {
		switch {
		case s.action != none && !s.strange && (s.action == Delete || bytes.HasPrefix(bytes.TrimSpace(s.document), []byte("{"))):
			sound++
		case sound == 0 && (strays > 0 || bytes.HasPrefix(bytes.TrimSpace(s.line), []byte("{"))):
			return false
		default:
			strays++
		}
	}
	return sound > 0 && 2*sound >= strays
}

// Parse reads a file, all of whose documents go to one table. A line that should be an action and is not is a malformed event.
func Parse(text []byte, b *event.Builder) error {
	t := newTable(b)
	return eachDocument(text, b, func(s *scanner, document []byte) error { return t.add(s.index, s.id, document, s.documentAt) })
}

func eachDocument(text []byte, b *event.Builder, visit func(s *scanner, document []byte) error) (err error) {
	for s := (&scanner{text: text}); err == nil && s.next(); {
		switch document, refusal := s.stored(); {
		case s.action == none:
			err = b.Malformed(s.line, s.start, notAnAction)
		case refusal == nil:
			err = visit(s, document)
		case b.Strict:
			err = b.At(s.start, refusal)
		case refusal == errNoDoc:
			err = b.Malformed(s.document, s.documentAt, refusal.Message)
		default:
			b.Drop(1, refusal.Message)
		}
	}
	return err
}

// ParseRows is Parse for a declared table, which gets the id and index if it has columns for them.
func ParseRows(text []byte, b *event.Builder, rows event.Rows) error {
	lineOf := b.LineOf
	named := &namedRows{Rows: rows, idColumn: rows.Find([]byte(idName)), indexColumn: rows.Find([]byte(indexName))}
	return eachDocument(text, b, func(s *scanner, document []byte) error {
		named.header, b.LineOf = &s.header, func(int) int { return lineOf(s.documentAt) }
		err := jsonevents.ParseRows(document, b, named)
		b.LineOf = lineOf
		return err
	})
}

// namedRows adds to each row what its action says of it.
type namedRows struct {
	event.Rows
	*header
	idColumn, indexColumn int
}

func (r *namedRows) End() (err error) {
	if r.idColumn >= 0 && r.id != nil {
		err = r.Set(r.idColumn, event.Bare, r.id)
	}
	if r.indexColumn >= 0 && r.index != nil && err == nil {
		err = r.Set(r.indexColumn, event.Bare, r.index)
	}
	if err != nil {
		return err
	}
	return r.Rows.End()
}

// Cut returns the last place at which the start of a long file can be cut between two items, or 0.
// A document can look like an action, so only reading from the start tells them apart.
func Cut(text []byte) (at int) {
	for s := (scanner{text: text[:bytes.LastIndexByte(text, '\n')+1]}); s.next(); {
		if at = s.start; s.document != nil || s.action == none || s.action == Delete {
			at = s.at
		}
	}
	return at
}
