package archive

import (
	"slices"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/schema"
)

const (
	// A piece has about this many bytes of values, and columns for so many names and types.
	pieceSize, pieceColumns = 1 << 20, 2048
	valueSize               = 12
)

// A Piece is some events of the archive, as they were sent.
type Piece struct {
	column.Events
	// notes are the columns that the archive keeps beside them: the version, and the rule.
	notes []column.Sparse
}

// WithNotes returns the events as a condition sees them.
func (p *Piece) WithNotes() *column.Events {
	return &column.Events{Times: p.Times, Columns: slices.Concat(p.Columns, p.notes), Loose: p.Loose}
}

// Restored returns some of the events, marked so that they are not archived again.
func (p *Piece) Restored(rows []uint32) *column.Events {
	events := p.Take(rows)
	// The mark has no words for a search to find, and is no text that compaction could sort by.
	mark := column.Sparse{Name: column.RestoredName, Rows: column.Sequence(make([]uint32, len(rows)), 0), Values: column.New(column.JSON)}
	for range rows {
		mark.Values.AppendBytes([]byte("[]"))
	}
	events.Columns = append(events.Columns, mark)
	return events
}

type field struct{ name, json []byte }

type columnKey struct {
	name string
	kind column.Type
}

// pieces gathers rows.
type pieces struct {
	times schema.Range
	emit  func(*Piece) error

	piece  *Piece
	places map[columnKey]int // in its columns
	size   int

	fields     []field
	overridden map[string]bool
	scratch    []byte
}

func (p *pieces) begin(time int64) {
	if p.piece == nil {
		p.piece, p.places, p.overridden = new(Piece), map[columnKey]int{}, map[string]bool{}
	}
	p.piece.Times, p.size = append(p.piece.Times, time), p.size+valueSize
}

func (p *pieces) row() uint32 { return uint32(len(p.piece.Times) - 1) }

// set gives the last row a value, which is copied. Other tools can write to the archive, and none of their names may pass for the time or the version.
func (p *pieces) set(name []byte, value column.Value) {
	if value.IsNull() || column.View(name) == column.TimeName || column.View(name) == column.VersionName {
		return
	}
	p.size += valueSize + len(value.Bytes)
	place, known := p.places[columnKey{column.View(name), value.Type}]
	if !known {
		if p.size += len(name); len(p.places) == pieceColumns {
			p.piece.Loose.Add(p.row(), name, value)
			return
		}
		c := column.Sparse{Name: string(name), Values: column.New(value.Type)}
		place, p.piece.Columns = len(p.piece.Columns), append(p.piece.Columns, c)
		p.places[columnKey{c.Name, value.Type}] = place
	}
	p.append(&p.piece.Columns[place], value)
}

// note is set for the notes.
func (p *pieces) note(name string, value column.Value) {
	if value.IsNull() {
		return
	}
	place := slices.IndexFunc(p.piece.notes, func(c column.Sparse) bool { return c.Name == name && c.Values.Type == value.Type })
	if place < 0 {
		place, p.piece.notes = len(p.piece.notes), append(p.piece.notes, column.Sparse{Name: name, Values: column.New(value.Type)})
	}
	p.append(&p.piece.notes[place], value)
}

func (p *pieces) append(c *column.Sparse, value column.Value) {
	if n := len(c.Rows); n == 0 || c.Rows[n-1] != p.row() {
		c.Rows = append(c.Rows, p.row())
		c.Values.Append(value)
	}
}

func (p *pieces) flush() error {
	piece := p.piece
	if p.piece, p.size = nil, 0; piece == nil {
		return nil
	}
	return p.emit(piece)
}
