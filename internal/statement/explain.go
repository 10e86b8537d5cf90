package statement

import (
	"context"
	"fmt"
	"time"

	"github.com/varve-db/varve/internal/budget"
	"github.com/varve-db/varve/internal/catalog"
	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/sql"
)

// explain gives a row for each line of the plan, the last step first.
func (s *session) explain(ctx context.Context, snap *catalog.Snapshot, c *sql.Explain) error {
	started, rows := time.Now(), map[*sql.Step]int64{}
	if c.Analyze {
		if err := s.query(ctx, snap, c.Query, discard{}, rows); err != nil {
			return err
		}
	}
	lines := column.New(column.Text)
	add := func(format string, args ...any) {
		lines.Append(column.TextValue(fmt.Sprintf(format, args...)))
	}
	for _, line := range c.Query.Root.Explain(func(step *sql.Step) string {
		if !c.Analyze {
			return ""
		}
		return fmt.Sprintf(" (%d rows)", rows[step])
	}) {
		add("%s", line)
	}
	if stats := s.summary.Stats; c.Analyze {
		add("Fragments: %d used (%d from the result cache), %d pruned", stats.Fragments, stats.FragmentsCached, stats.FragmentsPruned)
		add("Blocks: %d scanned, %d pruned", stats.Blocks, stats.BlocksPruned)
		add("Read: %d rows, %v, %d store requests", stats.RowsScanned, budget.Size(stats.BytesRead), stats.StoreRequests)
		add("Time: %v", time.Since(started).Round(time.Microsecond))
	}
	if err := s.out.Start([]column.Heading{{Name: "QUERY PLAN", Type: column.Text}}); err != nil {
		return err
	}
	return s.out.Rows(&column.Batch{N: lines.N, Vectors: []*column.Vector{lines}})
}
