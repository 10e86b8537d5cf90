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

func explainHeadings() []column.Heading {
	return []column.Heading{{Name: "QUERY PLAN", Type: column.Text}}
}

// explain gives a row for each line of the plan, the last step first.
func (s *Session) explain(ctx context.Context, snap *catalog.Snapshot, c *sql.Explain) (*cursor, error) {
	started, rows := time.Now(), map[*sql.Step]int64{}
	if c.Analyze {
		if err := s.query(ctx, snap, c.Query, discard{}, rows); err != nil {
			return nil, err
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
		if stats.Readers+stats.Retries > 0 {
			add("Readers: %d other nodes sent %v, with %d retries", stats.Readers, budget.Size(stats.BytesReceived), stats.Retries)
		}
		if stats.BytesSpilled > 0 {
			add("Spilled: %v", budget.Size(stats.BytesSpilled))
		}
		add("Time: %v", time.Since(started).Round(time.Microsecond))
	}
	return fixedRows(explainHeadings(), lines), nil
}
