package system

import (
	"slices"
	"strconv"
	"time"

	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/ingest/shard"
)

func kafkaTables() []*table {
	return inSchema(varve, []*table{
		{name: "kafka_partitions", read: readPartitions, columns: `consumer_group text, topic text, partition int8, table_name text,
			next_offset int8, end_offset int8, lag int8, reported timestamptz`},
		{name: "kafka_placements", read: readPlacements, columns: `topic text, since timestamptz, partitions int8, numbers text[], bytes_per_second int8`},
	})
}

// readPartitions shows those of the tenant's topics, and those of the buffer that it uses or has used.
func readPartitions(c *Catalog, add func(row)) error {
	offsets, err := c.Log.Offsets(c.Context, c.Snapshot.Tenant)
	if err != nil {
		return err
	}
	progress, err := catalog.ReadProgress(c.Context, c.Log)
	for _, p := range progress {
		at := slices.IndexFunc(offsets, func(o catalog.Offset) bool { return o.Partition == p.Partition })
		if at < 0 {
			continue
		} else if p.Tenant == c.Snapshot.Tenant { // this is the truth, and later than the report
			p.Next = offsets[at].Next
		} else if p.Tenant != "" {
			continue
		}
		end := max(p.End, p.Next, offsets[at].Next)
		add(present(row{
			"consumer_group": p.Group, "topic": p.Topic, "partition": int(p.Number), "table_name": p.Table,
			"next_offset": p.Next, "end_offset": end, "lag": end - p.Next, "reported": time.Unix(0, p.At),
		}))
	}
	return err
}

func readPlacements(c *Catalog, add func(row)) error {
	placements, err := shard.Placements(c.Context, c.Log, c.Snapshot.Tenant)
	for _, p := range placements {
		for i, span := range p.Spans {
			r := row{"topic": p.Topic, "partitions": len(span.Partitions), "bytes_per_second": span.Rate}
			var numbers []string
			for _, number := range span.Partitions {
				numbers = append(numbers, strconv.Itoa(int(number)))
			}
			if r["numbers"] = numbers; i > 0 {
				r["since"] = time.Unix(0, span.From)
			}
			add(r)
		}
	}
	return err
}
