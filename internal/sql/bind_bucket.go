package sql

import (
	"bytes"
	"math"

	"github.com/varve-db/varve/internal/column"
)

// epochBucket rewrites floor(extract(epoch FROM t) / 300), which is how Grafana groups by time, to round the same of
// time_bucket's result. That comes in runs, so all the arithmetic on it is done once for each bucket. It takes the
// argument of floor, in which constants may multiply and divide the epoch, and returns nil if that has another form.
func (b *binder) epochBucket(arg *Expr, at int) *Expr {
	epoch, width := arg, 1e9 // nanoseconds
	for epoch.Type == column.Float && (epoch.Calls("*") || epoch.Calls("/")) && epoch.Args[1].Op == Constant {
		factor := epoch.Args[1].Value.Float()
		if epoch.Calls("*") {
			width /= factor
		} else {
			width *= factor
		}
		epoch = epoch.Args[0]
	}
	if epoch.Op != Call || epoch.Func.PlainName() != "extract" && epoch.Func.PlainName() != "date_part" || !bytes.EqualFold(epoch.Args[0].Value.Bytes, []byte("epoch")) {
		return nil
	}
	// Below a millisecond, a double may not tell one bucket's epoch from the next.
	t, nanos := epoch.Args[1], math.Round(width)
	name := map[column.Type]string{column.Time: "time_bucket", column.LocalTime: "date_bin"}[t.Type]
	if name == "" || !(nanos >= 1e6 && nanos <= 1e17) || math.Abs(width-nanos) > min(nanos*1e-15, 1e-3) {
		return nil
	}
	span := column.Value{Type: column.Interval, Bytes: column.Span{Nanos: int64(nanos)}.Append(nil)}
	bucket := b.scalar(name, []*Expr{literal(span), t, literal(column.Value{Type: t.Type})}, at)
	return b.scalar("round", []*Expr{arg.transform(func(e *Expr) *Expr {
		if e == t {
			return bucket
		}
		return nil
	})}, at)
}
