package catalog

import (
	"context"
	"fmt"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/fragment"
)

// A Flaw is something that is wrong within the catalog.
type Flaw struct {
	Table   int64 // or 0
	Problem string
}

// Verify reads a fragment of a pinned snapshot past every cache, and checks all of it. What is wrong with it is a fragment.Damage.
func (s *Storage) Verify(ctx context.Context, f *Fragment) (err error) {
	const largest = 1 << 32
	var data []byte
	if f.Inline {
		data, err = s.Catalog.Inline(ctx, f.Name)
	} else if f.Size < 0 || f.Size > largest {
		err = fault.Corruption("the catalog gives it a size that no fragment has")
	} else {
		data = make([]byte, f.Size)
		err = s.Store.ReadWhole(ctx, f.Name, data)
	}
	if fault.Is(err, fault.Corrupt) {
		return &fragment.Damage{Name: f.Name, Err: err}
	} else if err != nil {
		return err
	}
	defer fault.Recover(&err)
	return fragment.Verify(ctx, f.Name, &f.Summary, data)
}

// Advise adds the way out to an error that names a damaged fragment.
func Advise(err error) error {
	if d := fragment.DamageIn(err); d != nil {
		return fmt.Errorf("%w; restore it from a backup and run varve verify, or go on without its rows: CALL varve.set_aside('%s')", err, d.Name)
	}
	return err
}

// Extent says in words which rows the fragment holds.
func (f *Fragment) Extent() string {
	spell := func(nanos int64) string { return time.Unix(0, nanos).UTC().Format(time.RFC3339Nano) }
	return fmt.Sprintf("%s %s from %s to %s", humanize.Comma(int64(f.Rows)), english.PluralWord(f.Rows, "row", ""), spell(f.Times.Low), spell(f.Times.High))
}
