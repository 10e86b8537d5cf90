package tail

import (
	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/spill"
	"github.com/varve-db/varve/internal/sql"
)

// spoolSize is how much of a query's rows a tail holds in memory, or one event if that is more.
const spoolSize = 512 << 10

// A spool keeps the rows of one query.
type spool struct {
	file    *spill.File
	stream  *spill.Stream
	last    column.Batch // the rows after the stream's
	scratch []byte
}

func newSpool(disk *spill.Disk) *spool {
	file := disk.Open()
	return &spool{file: file, stream: file.NewStream()}
}

func (s *spool) add(batch *column.Batch) (err error) {
	for i := len(s.last.Vectors); i < len(batch.Vectors); i++ {
		s.last.Vectors = append(s.last.Vectors, column.New(batch.Vectors[i].Type))
	}
	for row := 0; row < batch.N && err == nil; row++ {
		for i, v := range batch.Vectors {
			s.last.Vectors[i].Append(v.Value(row))
		}
		if s.last.N++; len(s.last.Vectors[sql.FeedEvent].Data) >= spoolSize {
			s.scratch, err = s.stream.Write(&s.last, s.scratch)
			for _, v := range s.last.Vectors {
				v.Reset(v.Type)
			}
			s.last.N = 0
		}
	}
	return err
}

// each visits the rows in order.
func (s *spool) each(visit func(*column.Batch) error) error {
	s.scratch = nil
	for r := s.stream.NewReader(); r.More(); {
		batch, err := r.Next()
		if err == nil {
			err = visit(batch)
		}
		if err != nil {
			return err
		}
	}
	return visit(&s.last)
}
