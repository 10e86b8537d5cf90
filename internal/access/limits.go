package access

import "github.com/varve-db/varve/internal/budget"

// Limits bound one tenant on each node. One that is 0 leaves only the node's own.
type Limits struct {
	// IngestRate is in bytes a second, after decompression.
	IngestRate budget.Size `json:"ingest_rate,omitempty"`
	// Queries is how many run at once.
	Queries int `json:"queries,omitempty"`
	// Cores is how many its queries may use, on average.
	Cores float64 `json:"cores,omitempty"`
	// Memory is for all its queries together.
	Memory      budget.Size `json:"memory,omitempty"`
	Tails       int         `json:"tails,omitempty"`
	Connections int         `json:"connections,omitempty"`
}

// Most returns how much the caller's tenant may hold of something, given how much of it other tenants do not hold, and the tenant's own limit.
// Among several tenants each leaves a quarter of that, so that some is still there after a few have taken all that they can.
func (c *Caller) Most(available, limit int64) int64 {
	if c.Shared {
		available -= available / 4
	}
	if limit > 0 {
		return min(available, limit)
	}
	return available
}
