package cli

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/varve-db/varve/internal/intake/parquetjson"
)

var parquetLimits = parquetjson.Limits{Memory: 2 << 30, Advice: "write it with smaller row groups"}

// parquetRows reads a Parquet file as JSON, and counts its bytes in step with its rows.
type parquetRows struct {
	*parquetjson.Reader
	counted *countingReader
	size    int64
	spool   *os.File
}

// openParquet reads from the source itself if that is a plain file, and otherwise from a copy of the content, since the footer comes last.
func openParquet(source, content io.Reader, compressed bool, counted *countingReader) (rows *parquetRows, err error) {
	rows = &parquetRows{counted: counted}
	file, _ := source.(*os.File)
	var size int64
	if info, statErr := file.Stat(); statErr == nil && info.Mode().IsRegular() && !compressed {
		size, counted.total = info.Size(), 0
		rows.size = size
	} else if file, size, err = spool(content); err != nil {
		return nil, err
	} else {
		rows.spool = file
	}
	if rows.Reader, err = parquetjson.Open(file, size, parquetLimits); err != nil {
		rows.close()
	}
	return rows, err
}

// spool copies content to a file that has no name, and so is gone however the process ends.
func spool(content io.Reader) (file *os.File, size int64, err error) {
	if file, err = os.CreateTemp("", "varve-parquet-"); err != nil {
		return nil, 0, fmt.Errorf("a stream of Parquet needs a temporary file (TMPDIR): %w", err)
	} else if err = os.Remove(file.Name()); err == nil {
		size, err = io.Copy(file, content)
	}
	if err != nil {
		return nil, 0, errors.Join(err, file.Close())
	}
	return file, size, nil
}

func (r *parquetRows) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	r.counted.total = max(r.counted.total, int64(r.Progress()*float64(r.size)))
	return n, err
}

func (r *parquetRows) close() {
	if r.spool != nil {
		_ = r.spool.Close() // what it holds is no longer needed
	}
}
