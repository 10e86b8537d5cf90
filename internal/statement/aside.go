package statement

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/maintain"
	"github.com/varve-db/varve/internal/schema"
	"github.com/varve-db/varve/internal/sql"
)

// maxNamed is how many fragments a statement's warnings name one by one.
const maxNamed = 10

// omissions gathers the fragments that queries have answered without. A cursor's query may add to it at any time.
type omissions struct {
	mu       sync.Mutex
	seen     map[string]bool
	warnings []string
	rest     int // the rows of those that are not named
}

// add is a query.Options.Omit.
func (o *omissions) add(scan *sql.Scan, f *catalog.Fragment) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.seen[f.Name] {
		return nil
	} else if o.seen == nil {
		o.seen = map[string]bool{}
	}
	format := "the answer is without the fragment %s of %s, which is set aside: %s"
	if isDeletedFrom(scan) {
		format = "nothing was deleted from the fragment %s of %s, which is set aside: %s; give it up, or delete again once it is put back"
	}
	if o.seen[f.Name] = true; len(o.seen) <= maxNamed {
		o.warnings = append(o.warnings, fmt.Sprintf(format, f.Name, scan.Table.Name, f.Extent()))
	} else {
		o.rest += f.Rows
	}
	return nil
}

// addForDelete refuses to decide by incomplete data which other rows go.
func (o *omissions) addForDelete(scan *sql.Scan, f *catalog.Fragment) error {
	if isDeletedFrom(scan) {
		return o.add(scan, f)
	}
	return fault.Corruption("the condition needs the fragment %s of %s, which is set aside, and without it could match the wrong rows; put it back or give it up first", f.Name, scan.Table.Name)
}

func isDeletedFrom(scan *sql.Scan) bool {
	return slices.ContainsFunc(scan.Columns, func(h column.Heading) bool { return h.Name == sql.FragmentName })
}

// take returns the warnings since the last call.
func (o *omissions) take() []string {
	o.mu.Lock()
	defer o.mu.Unlock()
	warnings := o.warnings
	if len(o.seen) > maxNamed {
		warnings = append(warnings, fmt.Sprintf("so are %d more fragments with %d rows; varve.damage lists them", len(o.seen)-maxNamed, o.rest))
	}
	o.seen, o.warnings, o.rest = nil, nil, 0
	return warnings
}

// warnOfDamage says which of some tables have fragments that jobs have passed over.
func (s *Session) warnOfDamage(ctx context.Context, ids []int64) error {
	snap, err := s.Storage.Snapshots.Pin(ctx, s.Tenant)
	if err != nil {
		return err
	}
	defer snap.Release()
	var last int64
	return maintain.EachDamaged(ctx, snap, func(table catalog.Table, f *catalog.Fragment, _ schema.Damage) {
		if table.ID != last && slices.Contains(ids, table.ID) {
			s.warn("%s has fragments that are damaged or set aside, such as %s, and they were left as they are; varve.damage lists them", table.Name, f.Name)
		}
		last = table.ID
	})
}
