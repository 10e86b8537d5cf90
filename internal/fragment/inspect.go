package fragment

import (
	"context"
	"slices"

	"github.com/varve-db/varve/internal/encoding"
)

// A Report says how one column is stored. Sizes are in bytes.
type Report struct {
	*Column
	Encodings                            []string
	DictionarySize, PageSize, FilterSize int
}

// Inspect reads and checks every piece of a fragment, and describes its columns.
func Inspect(ctx context.Context, r *Reader) ([]Report, error) {
	var s Scanner
	var reports []Report
	for i := range r.Columns {
		c := &r.Columns[i]
		filterPage := c.filter.pageSize + crcSize
		report := Report{Column: c, DictionarySize: c.dictionarySize, FilterSize: c.filter.pages * filterPage}
		s.decoder.Trace = func(id encoding.ID) {
			if !slices.Contains(report.Encodings, id.String()) {
				report.Encodings = append(report.Encodings, id.String())
			}
		}
		for _, p := range c.Pages {
			s.Arena.Reset()
			report.PageSize += p.size + p.variablesSize
			if _, err := s.piece(ctx, r, c, p.offset, p.size); err != nil {
				return nil, err
			}
			if _, _, err := s.Present(ctx, r, c, Selection{Block: int(p.Block)}); err != nil {
				return nil, err
			}
			if c.isConstant(&p) {
				s.decoder.Trace(encoding.Constant)
			}
		}
		for page := range c.filter.pages {
			if _, err := s.piece(ctx, r, c, c.filter.offset+int64(page*filterPage), filterPage); err != nil {
				return nil, err
			}
		}
		s.Release()
		reports = append(reports, report)
	}
	return reports, nil
}
