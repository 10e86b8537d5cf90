package event

import (
	"fmt"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/moment"
)

// Rows takes the rows of a declared table from a format's parser, with each value as the sender spelled it.
type Rows interface {
	// Find returns the number of the column that a name means, or -1.
	Find(name []byte) int
	// Unknown returns the error for a name that is no column's.
	Unknown(name []byte) error
	// Columns returns how many there are.
	Columns() int
	// Type returns that of a column.
	Type(index int) column.Type
	// FromSheet is as for a Builder.
	FromSheet(order moment.Order)
	// Set gives the current row a value, which is copied.
	Set(column int, form Form, text []byte) error
	// End completes the row.
	End() error
}

// Form says what the text of a value is.
type Form uint8

// The forms.
const (
	Null   Form = iota
	Bare        // a cell or a line, which may spell a value of any type
	String      // what a JSON string holds
	JSON        // any other JSON value, without white space
)

// At adds to an error the line that an offset of the input is on.
func (b *Builder) At(offset int, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("line %d: %w", b.LineOf(offset), err)
}

// EndRow is End for a row that went to rows. The Builder only holds it to the limits.
func (b *Builder) EndRow(rows Rows, from, to int) error {
	if err := b.End(from, to); err != nil {
		return err
	}
	return b.At(from, rows.End())
}
