package relational

import (
	"cmp"
	"context"
	"math/bits"
	"math/rand/v2"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/fragment"
	"github.com/varve-db/varve/internal/schema"
	"github.com/varve-db/varve/internal/store/regions"
)

// additions are new rows that wait to be inserted together.
type additions struct{ fragments, inline, commits [][]any }

func (a *additions) take(more *additions) {
	a.fragments, a.inline, a.commits = append(a.fragments, more.fragments...), append(a.inline, more.inline...), append(a.commits, more.commits...)
}

func (a *additions) flush(t *transaction) {
	t.put(Put{Table: "fragments", Rows: a.fragments, Columns: `name, tenant, table_id, added, place, added_at, stage, inline, row_count,
		span, min_time, max_time, min_version, max_version, size, footer_size, raw_size, checksum, sort_values, delta, regions`})
	t.put(Put{Table: "inline_data", Rows: a.inline, Columns: "name, data"})
	t.put(Put{Table: "commits", Rows: a.commits, Columns: "tenant, version, id, at, entry"})
	*a = additions{}
}

// An arrival is how a fragment came into a table. Place orders those of one version.
type arrival struct {
	tenant                    string
	table, version, place, at int64
}

// addFragment records a fragment, with its committed summary. It returns how many bytes it puts inline.
func (a *additions) addFragment(t *transaction, by arrival, f *catalog.Fragment, s fragment.Summary) (inline int64) {
	var values, delta []byte
	if f.Delta != nil {
		delta = t.marshal(f.Delta)
	}
	if len(s.Values) > 0 {
		values = t.marshal(s.Values)
	}
	a.fragments = append(a.fragments, []any{f.Name, by.tenant, by.table, by.version, by.place, by.at, int64(f.Stage), f.Inline, int64(s.Rows),
		Span(s.Times), s.Times.Low, s.Times.High, s.Versions.Low, s.Versions.High, s.Size, int64(s.FooterSize), s.RawSize, int64(s.Checksum), values, delta,
		int64(cmp.Or(f.Regions, regions.First))})
	if !f.Inline {
		return 0
	}
	a.inline = append(a.inline, []any{f.Name, notNull(f.Data)})
	return s.Size
}

// Span returns the class of a time range's width, as the table of spans has them: 0 up to about
// a second, and one more for each factor of 8. The last class has no bound.
func Span(times schema.Range) int64 {
	if times.High <= times.Low {
		return 0
	}
	return int64(max(bits.Len64(uint64(times.High-times.Low))-28, 0) / 3)
}

// addInline moves the total of inline bytes, which is spread over rows so that transactions seldom wait for each other. It must come last in one.
func addInline(size int64) Statement {
	const slots = 16
	return do(`INSERT INTO totals VALUES ($1, $2) ON CONFLICT (slot) DO UPDATE SET inline_size = totals.inline_size + $2`, rand.Int64N(slots), size)
}

// Touch commits a write that changes nothing.
func (c *Catalog) Touch(ctx context.Context) error { return c.write(ctx, addInline(0)) }

// totals are a table's counts.
type totals struct{ rows, size, fragments, backlog int64 }

func (t *totals) count(f *catalog.Fragment, sign int64) {
	t.rows, t.size, t.fragments = t.rows+sign*int64(f.Rows), t.size+sign*f.Size, t.fragments+sign
	if f.Stage == catalog.Fresh {
		t.backlog += sign
	}
}
