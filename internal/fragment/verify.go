package fragment

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/varve-db/varve/internal/budget/turns"
	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
)

// A Damage is an error of the kind Corrupt that is known to lie in one fragment.
type Damage struct {
	Name   string
	Column string // if it is known
	Err    error
}

func (d *Damage) Error() string {
	if d.Column == "" {
		return fmt.Sprintf("fragment %s: %v", d.Name, d.Err)
	}
	return fmt.Sprintf("fragment %s, column %q: %v", d.Name, d.Column, d.Err)
}

func (d *Damage) Unwrap() error { return d.Err }

// DamageIn returns the Damage that an error holds, or nil.
func DamageIn(err error) *Damage {
	d, _ := errors.AsType[*Damage](err)
	return d
}

// Verify checks every byte of a fragment, and its rows against the summary that the catalog has.
func Verify(ctx context.Context, name string, summary *Summary, data []byte) error {
	ctx, done := turns.Compute(ctx)
	defer done()
	r, err := OpenFile(name, data)
	if err != nil {
		return err
	}
	own := *r.Summary
	if len(withName(r.Named(), column.VersionName)) == 0 {
		own.Versions = summary.Versions
	}
	if own.Rows != summary.Rows || own.Times != summary.Times || own.Versions != summary.Versions || own.Size != summary.Size || own.FooterSize != summary.FooterSize {
		return r.wrap(nil, fault.Corruption("it is not the one that the catalog describes"))
	}
	r.Summary = summary
	var s Scanner
	for i := range r.Columns {
		if err := s.checkPieces(ctx, r, &r.Columns[i]); err != nil {
			return err
		}
	}
	if sum, err := s.Checksum(ctx, r); err != nil {
		return err
	} else if sum != summary.Checksum {
		return r.wrap(nil, fault.Corruption("it does not hold the rows that it was committed with"))
	}
	return s.checkValues(ctx, r)
}

// CheckBytes holds every byte of a whole fragment to its checksums, and its footer to a summary. It decodes no value.
func CheckBytes(ctx context.Context, name string, summary *Summary, data []byte) error {
	var s Scanner
	r, err := s.Open(ctx, name, summary, Memory(data), nil)
	if err != nil {
		return err
	} else if !bytes.HasPrefix(data, []byte(magic)) {
		return r.wrap(nil, fault.Corruption("it does not start as a fragment does"))
	}
	for i := 0; i < len(r.Columns) && err == nil; i++ {
		err = s.checkPieces(ctx, r, &r.Columns[i])
	}
	return err
}

// checkPieces also reaches those that reading the rows does not: filters, and pages that the footer stands in for.
func (s *Scanner) checkPieces(ctx context.Context, r *Reader, c *Column) (err error) {
	c.eachPiece(func(offset int64, size int) {
		if err == nil {
			_, err = s.piece(ctx, r, c, offset, size)
		}
	})
	return errors.Join(err, ctx.Err())
}

// eachPiece visits the column's dictionary, pages and filter pages.
func (c *Column) eachPiece(visit func(offset int64, size int)) {
	if c.hasDictionary() {
		visit(c.offset, c.dictionarySize)
	}
	for _, p := range c.Pages {
		if visit(p.offset, p.size); c.Layout == Templated {
			visit(p.offset+int64(p.size), p.variablesSize)
		}
	}
	for page, size := 0, c.filter.pageSize+crcSize; page < c.filter.pages; page++ {
		visit(c.filter.offset+int64(page*size), size)
	}
}

// checkValues makes sure that the summary lists every text of the sort fields, since queries pass over a fragment by those lists.
func (s *Scanner) checkValues(ctx context.Context, r *Reader) error {
	for name, listed := range r.Summary.Values {
		for _, c := range withName(r.Named(), name) {
			if c.Layout != Coded || c.Type != column.Text {
				continue
			}
			d, err := s.Dictionary(ctx, r, &c)
			if err != nil {
				return err
			}
			for i := range d.Entries.N {
				if !slices.Contains(listed, string(d.Entries.Bytes(i))) {
					return r.wrap(&c, fault.Corruption("it has a value that the catalog does not list"))
				}
			}
		}
	}
	return nil
}
