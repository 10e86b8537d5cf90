package render

import (
	"io"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/parquetfile"
)

// ParquetType is the media type of Parquet.
const ParquetType = "application/vnd.apache.parquet"

// Parquet writes a result by batches, where a Format appends it by rows. A result with no columns is no bytes.
type Parquet struct {
	Out  io.Writer
	file *parquetfile.Writer
}

// Start comes first.
func (p *Parquet) Start(headings []column.Heading) {
	if len(headings) > 0 {
		p.file = parquetfile.NewWriter(p.Out, headings)
	}
}

// Rows does not keep the batch.
func (p *Parquet) Rows(batch *column.Batch) error {
	if p.file == nil {
		return nil
	}
	return p.file.Write(batch)
}

// End writes the footer, without which no reader opens the file.
func (p *Parquet) End() error {
	if p.file == nil {
		return nil
	}
	return p.file.Close()
}

// AppendParquetFailure appends the line that stands in place of the footer of a result that has failed.
func AppendParquetFailure(dst []byte, err error) []byte {
	return append(AppendProblem(append(dst, "\n{"...), err), "}\n"...)
}
