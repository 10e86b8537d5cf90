package statement

import (
	"context"
	"fmt"
	"strings"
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
	add := func(depth int, format string, args ...any) {
		lines.Append(column.TextValue(strings.Repeat("  ", depth) + fmt.Sprintf(format, args...)))
	}
	for step, depth := c.Query.Root, 0; step != nil; step, depth = step.Input, depth+1 {
		heading, details := step.Describe()
		if c.Analyze {
			heading += fmt.Sprintf(" (%d rows)", rows[step])
		}
		add(depth, "%s", heading)
		for _, detail := range details {
			add(depth+2, "%s", detail)
		}
	}
	if stats := s.summary.Stats; c.Analyze {
		add(0, "Fragments: %d used (%d from the result cache), %d pruned", stats.Fragments, stats.FragmentsCached, stats.FragmentsPruned)
		add(0, "Blocks: %d scanned, %d pruned", stats.Blocks, stats.BlocksPruned)
		add(0, "Read: %d rows, %v, %d store requests", stats.RowsScanned, budget.Size(stats.BytesRead), stats.StoreRequests)
		add(0, "Time: %v", time.Since(started).Round(time.Microsecond))
	}
	if err := s.out.Start([]column.Heading{{Name: "QUERY PLAN", Type: column.Text}}); err != nil {
		return err
	}
	return s.out.Rows(&column.Batch{N: lines.N, Vectors: []*column.Vector{lines}})
}
