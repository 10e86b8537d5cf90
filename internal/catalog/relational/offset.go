package relational

import (
	"context"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/fault"
)

const (
	offsetsQuery = `SELECT group_name, topic, topic_id, number, next_offset FROM offsets WHERE tenant = $1 ORDER BY group_name, topic, topic_id, number`
	putOffset    = `INSERT INTO offsets VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT (tenant, group_name, topic, topic_id, number) DO UPDATE SET next_offset = $6`
)

// Offsets implements catalog.Catalog.
func (c *Catalog) Offsets(ctx context.Context, tenant string) ([]catalog.Offset, error) {
	return list(ctx, c.db, readOffset, do(offsetsQuery, tenant))
}

func readOffset(row Row) (o catalog.Offset, err error) {
	var number int64
	err = row.Scan(&o.Group, &o.Topic, &o.TopicID, &number, &o.Next)
	o.Number = int32(number)
	return o, err
}

func offsetValues(tenant string, o catalog.Offset) []any {
	return []any{tenant, o.Group, o.Topic, o.TopicID, int64(o.Number), o.Next}
}

// advance moves offsets, with one round trip for any number.
func (p *pending) advance(advances []catalog.Advance) error {
	if len(advances) == 0 {
		return nil
	}
	stored := map[catalog.Partition]int64{}
	p.query(func(row Row) error {
		o, err := readOffset(row)
		stored[o.Partition] = o.Next
		return err
	}, offsetsQuery, p.tenant)
	for _, a := range advances {
		if next, found := stored[a.Partition]; found && next != a.From || !found && a.From != catalog.NoOffset {
			return fault.Conflict.New(catalog.OffsetMoved, "the offset in partition %d of %s has been moved meanwhile", a.Number, a.Topic)
		}
		stored[a.Partition] = a.Next
		p.exec(putOffset, offsetValues(p.tenant, a.Offset)...)
	}
	return nil
}
