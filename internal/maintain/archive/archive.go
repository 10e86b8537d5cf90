// Package archive writes events to Parquet files, and reads them back. docs/archive.md describes the files.
//
// Each event is written once because of these:
//
//   - A slice is some versions of a table, between two marks in the order of time and then version.
//     Which events it has does not depend on how fragments hold them, so compaction cannot change it.
//   - A slice is committed, with a random id, before it is written. Slices never overlap.
//   - It has one file for each date, whose name follows from the slice. Files are published whole.
//
// So whoever writes a slice again, after a crash or beside a stalled worker, replaces its files with the same events.
package archive

import (
	"context"
	"fmt"
	"math"
	"path"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/fragment"
	"github.com/varve-db/varve/internal/schema"
)

const datePrefix, suffix = "date=", ".parquet"

func tableFolder(tenant, table string) string { return tenant + "/" + table }

func fileName(tenant, table string, day int64, slice *schema.Slice) string {
	date := column.Value{Type: column.Date, Word: day}.Text(nil)
	return fmt.Sprintf("%s/%s%s/%d-%d-%s%s", tableFolder(tenant, table), datePrefix, date, slice.FirstVersion, slice.LastVersion, slice.ID, suffix)
}

// laterFile matches the name that a file of a format after the first is to have.
var laterFile = regexp.MustCompile(`\.v(\d{1,4})\.parquet$`)

func checkFormat(name string) error {
	if parts := laterFile.FindStringSubmatch(name); parts != nil {
		format, _ := strconv.Atoi(parts[1]) // the pattern lets only numbers through
		return fault.Newer(name+" in the archive", format, 1)
	}
	return nil
}

// dayOfFolder is the reverse of fileName, for the folder of a date.
func dayOfFolder(name string) (day int64, ok bool) {
	date, ok := strings.CutPrefix(path.Base(name), datePrefix)
	t, err := time.Parse(time.DateOnly, date)
	return t.Unix() / 86400, ok && err == nil
}

// dayOf returns the UTC date of a time, in days since 1970.
func dayOf(nanos int64) int64 { return column.FloorDiv(nanos, column.Day) }

// timesOf returns the times of a date. The first and last that a time can have are cut short.
func timesOf(day int64) schema.Range {
	times := schema.Everything()
	if day > dayOf(math.MinInt64) {
		times.Low = day * column.Day
	}
	if day < dayOf(math.MaxInt64) {
		times.High = (day+1)*column.Day - 1
	}
	return times
}

// An Input is a fragment of a table, or of its excluded events.
type Input struct {
	*catalog.Fragment
	Excluded bool
	// Weight is its size, as a share of what a slice should hold.
	Weight float64
}

// A Source is the fragments of a pinned snapshot that hold a table's events.
type Source struct {
	Storage       *catalog.Storage
	Tenant, Table string
	Inputs        []Input
	// Blame is given each error in reading a fragment, and returns it.
	Blame func(err error, in Input) error

	scanner fragment.Scanner
}

// A block is the rows of one block that are to be archived. It lasts until the next.
type block struct {
	reader          *fragment.Reader
	sel             fragment.Selection
	times, versions *column.Vector
}

// blocks visits the rows that a fragment has in a slice, less those that came from an archive. The slice may shrink meanwhile.
func (s *Source) blocks(ctx context.Context, in Input, slice *schema.Slice, visit func(*block) error) error {
	if !in.Times.Overlaps(slice.Times()) || !in.Versions.Overlaps(slice.Versions()) {
		return nil
	}
	defer s.scanner.Release()
	r, err := s.Storage.Open(ctx, &s.scanner, in.Fragment, nil)
	if err != nil {
		return s.Blame(err, in)
	}
	for number := range r.Blocks {
		if !mayHave(r, column.TimeName, number, slice.Times()) || !mayHave(r, column.VersionName, number, slice.Versions()) {
			continue
		}
		b, err := s.block(ctx, r, number, slice)
		if err == nil && b.times.N > 0 {
			err = visit(b)
		}
		if err != nil {
			return s.Blame(err, in)
		}
	}
	return ctx.Err()
}

func mayHave(r *fragment.Reader, name string, block int, wanted schema.Range) bool {
	columns := r.Field(name)
	if len(columns) != 1 || columns[0].Layout == fragment.Bucket {
		return true
	}
	page := columns[0].Page(block)
	return page == nil || wanted.Overlaps(schema.Range{Low: page.Min, High: page.Max})
}

func (s *Source) block(ctx context.Context, r *fragment.Reader, number int, slice *schema.Slice) (_ *block, err error) {
	arena, b := &s.scanner.Arena, &block{reader: r, sel: fragment.Selection{Block: number}}
	arena.Reset()
	read := func(name string, t column.Type) (v *column.Vector) {
		if err == nil {
			v, err = s.scanner.ReadField(ctx, r, name, r.Field(name), t, b.sel)
		}
		return v
	}
	times, versions, restored := read(column.TimeName, column.Time), read(column.VersionName, column.Int), read(column.RestoredName, column.JSON)
	if err != nil {
		return nil, err
	}
	rows := arena.Rows(times.N)[:0]
	for row := range times.N {
		if slice.Has(schema.Mark{Time: times.Word(row), Version: versions.Word(row)}) && restored.IsNull(row) {
			rows = append(rows, uint32(row))
		}
	}
	if b.times, b.versions = times, versions; len(rows) == 0 {
		b.times = column.New(column.Time)
	} else if len(rows) < times.N {
		b.sel.Rows, b.times, b.versions = rows, arena.Take(times, rows), arena.Take(versions, rows)
	}
	return b, nil
}
