package catalog

import (
	"fmt"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/varve-db/varve/internal/fragment"
)

// A Flaw is something that is wrong within the catalog.
type Flaw struct {
	Table   int64 // or 0
	Problem string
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
