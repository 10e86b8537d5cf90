package ingest

import (
	"bytes"
	"context"
	"errors"
	"io"

	"github.com/varve-db/varve/internal/budget"
	"github.com/varve-db/varve/internal/budget/turns"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/intake/parquetjson"
)

// unparquet replaces a Parquet file with its rows as JSON. Like compression, the format is undone before the limit applies.
func (b *body) unparquet(ctx context.Context, limit budget.Size) error {
	const advice = "use varve load, which sends it in parts (--max-request-size)"
	ctx, done := turns.Compute(ctx)
	defer done()
	packed := b.data
	rows, err := parquetjson.Open(bytes.NewReader(packed), int64(len(packed)), parquetjson.Limits{Memory: 2 * limit, Unpacked: 8 * limit, Advice: advice})
	for b.data = nil; err == nil; {
		if len(b.data) == cap(b.data) {
			size := min(max(2*len(b.data), 4*len(packed)), int(limit)+1)
			if err = b.owner.bodies.take(ctx, b.caller, &b.held, int64(len(packed)+size)+rows.Held()); err == nil {
				err = b.grow(ctx, size)
			}
			continue
		}
		var n int
		turns.Of(ctx).Pass(ctx)
		n, err = rows.Read(b.data[len(b.data):cap(b.data)])
		if b.data = b.data[:len(b.data)+n]; len(b.data) > int(limit) {
			return fault.TooLarge.New("request_too_large", "the rows of the Parquet file are more than %v as JSON; %s", limit, advice)
		}
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}
