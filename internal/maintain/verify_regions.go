package maintain

import (
	"context"
	"fmt"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/fragment"
)

// A tally counts a region's copies, as a verification finds them.
type tally struct{ sound, bad, bytes int64 }

// compare verifies a fragment, and reports each bad copy of one that has a sound one.
func (v *verifier) compare(ctx context.Context, table catalog.Table, f *catalog.Fragment) error {
	copies, err := v.storage.Compare(ctx, f)
	for _, c := range copies {
		count := v.tallies[c.Region]
		if c.Err == nil || c.From != "" {
			count.sound, count.bytes = count.sound+1, count.bytes+f.Size
		} else {
			count.bad++
		}
		if v.tallies[c.Region] = count; c.Err == nil || err != nil {
			continue
		}
		found := Finding{Kind: "copy", Status: Mended, Table: table.Name, Name: f.Name, Times: &f.Times, Rows: int64(f.Rows), Bytes: f.Size}
		if found.Detail = problemOf(fragment.DamageIn(c.Err)); found.Detail == "" {
			found.Detail = v.unreadable(c.Err)
		}
		if c.Region != "" {
			found.Detail = "in " + c.Region + ": " + found.Detail
		}
		if c.From == "" {
			found.Status, found.Advice = statusOf(c.Err), "another region has a sound copy; see why this store fails, and verify again"
		} else {
			found.Detail += "; replaced from " + c.From
		}
		v.copies = append(v.copies, found)
	}
	return err
}

// checkRegions reports how many of the fragments that have been verified each region has.
func (v *verifier) checkRegions() {
	statuses := v.storage.Regions.Statuses()
	for i := 0; i < len(statuses) && len(statuses) > 1; i++ {
		region, count := statuses[i], v.tallies[statuses[i].Name]
		found := Finding{Kind: "region", Status: Sound, Name: region.Name, Bytes: count.bytes, Detail: fmt.Sprintf("%d of %d stored fragments sound", count.sound, v.stored)}
		switch {
		case region.Problem != nil:
			found.Status, found.Detail = Unreadable, v.unreadable(region.Away(region.Problem))
			found.Advice = "verify again when it is back; if it is lost, run varve region remove " + region.Name
		case count.bad > 0:
			found.Status = Damaged
		case count.sound < v.stored && !region.Draining:
			found.Status, found.Advice = Behind, "no data is at fault; workers copy the rest, and varve.regions shows how far they are"
		}
		v.report(found)
	}
}
