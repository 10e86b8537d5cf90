package fragment

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/schema"
	"github.com/varve-db/varve/internal/token"
)

// A File is the bytes of a fragment, wherever they are.
type File interface {
	ReadAt(ctx context.Context, dst []byte, offset int64) error
}

// Memory is a File that is held in memory.
type Memory []byte

// ReadAt implements File.
func (m Memory) ReadAt(_ context.Context, dst []byte, offset int64) error {
	if offset < 0 || offset+int64(len(dst)) > int64(len(m)) {
		return fault.Corruption("a read runs past its end")
	}
	copy(dst, m[offset:])
	return nil
}

// A Reader is an open fragment. It is immutable; Scanners read its values.
type Reader struct {
	*Footer
	Name    string
	Summary *Summary

	file  File
	far   *distant // if the file is
	cache *Cache
}

// Open reads a fragment's footer, and checks it against what the catalog says.
func (s *Scanner) Open(ctx context.Context, name string, summary *Summary, file File, cache *Cache) (*Reader, error) {
	r := &Reader{Name: name, Summary: summary, file: file, cache: cache}
	if far, ok := file.(Distant); ok {
		r.far = &distant{Distant: far}
	}
	offset := summary.Size - int64(summary.FooterSize)
	read := func(ctx context.Context) ([]byte, error) {
		tail := make([]byte, summary.FooterSize)
		return tail, s.read(ctx, r, tail, offset, func() error {
			_, err := unsealFooter(tail, offset)
			return cmp.Or(refuseLater(ctx, file, tail), err)
		})
	}
	var err error
	r.Footer, err = parsed(ctx, r, offset, read, func(tail []byte) (*Footer, int, error) {
		f, err := parseFooter(tail, offset)
		if err != nil {
			return nil, 0, err
		}
		if own := f.summarize(int(summary.Size), len(tail)); own.Rows != summary.Rows || own.Times != summary.Times || own.RawSize != summary.RawSize {
			return nil, 0, fault.Corruption("it is not the one that the catalog describes")
		}
		return f, f.memory(), nil
	})
	if err != nil {
		return nil, r.wrap(nil, err)
	}
	return r, nil
}

// OpenFile opens a whole fragment that no catalog describes.
func OpenFile(name string, data []byte) (*Reader, error) {
	r := &Reader{Name: name, file: Memory(data)}
	size, err := footerSize(data)
	if err = cmp.Or(refuseLater(context.Background(), r.file, data), err); err == nil && !bytes.HasPrefix(data, []byte(magic)) {
		err = fault.Corruption("it does not start as a fragment does")
	} else if err == nil {
		offset := max(len(data)-size, 0)
		r.Footer, err = parseFooter(data[offset:], int64(offset))
	}
	if err != nil {
		return nil, r.wrap(nil, err)
	}
	r.Summary = r.summarize(len(data), size)
	return r, nil
}

// refuseLater returns an error for a file that both starts and ends as one of a later format does. That is no damage.
func refuseLater(ctx context.Context, file File, tail []byte) error {
	format := laterFormat(tail)
	if format == 0 {
		return nil
	}
	head := make([]byte, len(magic))
	if err := file.ReadAt(ctx, head, 0); err != nil || !bytes.HasSuffix(tail, head) {
		return err
	}
	return fault.Newer("it", format, Format)
}

func (f *Footer) summarize(size, footerSize int) *Summary {
	times := &f.Field(column.TimeName)[0]
	s := &Summary{Rows: times.Count, Times: times.bounds(), Size: int64(size), FooterSize: footerSize}
	for i := range f.Columns {
		if c := &f.Columns[i]; c.Name == column.VersionName {
			s.Versions = c.bounds()
		} else {
			s.RawSize += int64(c.RawSize)
		}
	}
	return s
}

func (c *Column) bounds() schema.Range {
	all := schema.Everything()
	bounds := schema.Range{Low: all.High, High: all.Low}
	for _, p := range c.Pages {
		bounds = schema.Range{Low: min(bounds.Low, p.Min), High: max(bounds.High, p.Max)}
	}
	return bounds
}

// wrap says where an error happened.
func (r *Reader) wrap(c *Column, err error) error {
	switch {
	case err == nil:
		return nil
	case DamageIn(err) != nil:
		return err
	case fault.Is(err, fault.Corrupt) && c == nil:
		return &Damage{Name: r.Name, Err: err}
	case fault.Is(err, fault.Corrupt):
		return &Damage{r.Name, c.Name, err}
	case c == nil:
		return fmt.Errorf("fragment %s: %w", r.Name, err)
	}
	return fmt.Errorf("fragment %s, column %q: %w", r.Name, c.Name, err)
}

// A Dictionary holds the entries that a column's codes stand for: texts, or templates.
type Dictionary struct {
	Entries *column.Vector
	// WithNull is the same entries and then a NULL, for rows that have no value.
	WithNull *column.Vector
	slots    []uint16 // of each template, how many variables it has
	tallies  []tally
}

// Dictionary returns the dictionary of a column whose layout is Coded or Templated.
func (s *Scanner) Dictionary(ctx context.Context, r *Reader, c *Column) (*Dictionary, error) {
	if d := s.dictionaries[c]; d != nil {
		return d, nil
	}
	read := func(ctx context.Context) ([]byte, error) { return s.piece(ctx, r, c, c.offset, c.dictionarySize) }
	d, err := parsed(ctx, r, c.offset, read, func(data []byte) (*Dictionary, int, error) {
		s.decoder.Reset(data)
		all := column.New(c.Type)
		if s.decoder.Strings(all, c.entries); s.decoder.Err() != nil {
			return nil, 0, r.wrap(c, s.decoder.Err())
		}
		all.AppendNull()
		all.Lasting = true
		entries := &column.Vector{Type: c.Type, N: c.entries, Offsets: slices.Clip(all.Offsets[:c.entries+1]), Data: all.Data, Lasting: true}
		d := &Dictionary{Entries: entries, WithNull: all}
		size := all.Size()
		if c.Layout == Templated {
			var literals [][]byte
			for i := range entries.N {
				if len(entries.Bytes(i)) > maxTemplateSize {
					return nil, 0, r.wrap(c, fault.Corruption("a template is too long"))
				}
				literals = token.AppendLiterals(literals[:0], entries.Bytes(i))
				d.slots = append(d.slots, uint16(len(literals)-1))
			}
			tallies, held := readTallies(&s.decoder, c, len(r.Blocks))
			d.tallies, size = tallies, size+held+2*len(d.slots)
		}
		return d, size, r.wrap(c, s.decoder.Err())
	})
	if err == nil {
		if s.dictionaries == nil {
			s.dictionaries = map[*Column]*Dictionary{}
		}
		s.dictionaries[c] = d
	}
	return d, err
}
