package delta

import (
	"context"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/encoding"
	"github.com/varve-db/varve/internal/fragment"
	"github.com/varve-db/varve/internal/schema"
)

// Encode writes the delta of one commit's rows. Of two deltas of a commit, the one with the greater order has the later rows.
func Encode(ctx context.Context, w *fragment.Writer, layout *schema.Aggregate, order int64, batches ...*column.Events) ([]*fragment.Written, error) {
	rows := Gather(layout, batches...)
	rows.Stamp(0, order)
	rows, err := rows.Fold(Latest())
	if err != nil || rows.N == 0 {
		return nil, err
	}
	w.Key = append([]string{}, layout.Keys...)
	defer func() { w.Key = nil }()
	return w.Encode(ctx, rows.Events())
}

// Write writes rows that Fold gave and that have their versions, and reads them back.
func (r *Rows) Write(ctx context.Context, w *fragment.Writer, effort encoding.Effort) ([]*fragment.Written, error) {
	if r.N == 0 {
		return nil, nil
	}
	w.Key = append([]string{}, r.layout.Keys...)
	defer func() { w.Key = nil }()
	return w.Rewrite(ctx, r.Events(), fragment.Rewrite{Effort: func(int, int64) encoding.Effort { return effort }})
}
