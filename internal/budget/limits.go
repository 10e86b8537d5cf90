// Package budget holds the limits of a node and accounts for its memory and its disk.
package budget

import (
	"encoding/json"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

// Limits are the settings that bound one request. The tags define their flags.
type Limits struct {
	MaxRequestSize     Size          `default:"64MiB" help:"Largest request, after decompression."`
	MaxRequestEvents   int           `default:"4000000" help:"Most events in a request."`
	MaxEventSize       Size          `default:"16MiB" help:"Largest event."`
	MaxNameSize        Size          `default:"4KiB" help:"Longest field name, with its prefixes."`
	MaxNesting         int           `default:"128" help:"Deepest nesting in an event or a query."`
	MaxSQLSize         Size          `default:"1MiB" name:"max-sql-size" help:"Longest SQL text."`
	MaxQueryTime       time.Duration `default:"5m" help:"Longest that a query may run."`
	MaxQueryMemory     Size          `help:"Most memory for one query (default: 40% of --memory)."`
	MaxSpillSize       Size          `help:"Most disk for the rows that running queries have no memory for (default: half of what is free)."`
	MaxQueries         int           `default:"64" help:"Most queries that run at once; more wait their turn."`
	MaxTails           int           `default:"100" help:"Most live tails that are open at once."`
	MaxHTTPConnections int           `name:"max-http-connections" placeholder:"N" help:"Most connections to the HTTP listener, and to that for gRPC (default: one for each 512KiB of --memory)."`
	MaxBacklog         int           `default:"10000" help:"Most fragments of a table that may await compaction before writes get 503."`
}

// DefaultLimits returns the limits that apply when no flag changes them.
func DefaultLimits() Limits {
	return Limits{
		MaxRequestSize: 64 << 20, MaxRequestEvents: 4_000_000, MaxEventSize: 16 << 20, MaxNameSize: 4 << 10,
		MaxNesting: 128, MaxSQLSize: 1 << 20, MaxQueryTime: 5 * time.Minute, MaxQueries: 64, MaxTails: 100, MaxBacklog: 10_000,
	}
}

// SmallRequest is the size up to which a query's request costs about what its connection does, and is not accounted for.
const SmallRequest = 1 << 10

// A query's request is copied as it is decoded, and each token of its SQL becomes parts of several trees. These are as measured.
const copiesOfRequest, bytesPerToken = 5, 640

// ToParse returns about the most memory that a query's request of some size can take before it runs.
func (l Limits) ToParse(size int) int {
	return copiesOfRequest*size + bytesPerToken*min(size, int(l.MaxSQLSize))
}

// Parsed is ToParse once the SQL is at hand. It takes each word and each sign for a token, also within quotes.
func Parsed[T string | []byte](size int, sql T) int {
	tokens, inWord := 0, false
	for i := range len(sql) {
		c := sql[i]
		ofWord := c-'0' <= 9 || c|0x20-'a' <= 'z'-'a' || c == '_' || c >= 0x80
		if c > ' ' && (!ofWord || !inWord) {
			tokens++
		}
		inWord = ofWord
	}
	return copiesOfRequest*size + bytesPerToken*tokens
}

// Shares divides a node's memory. What is left over is room for the garbage collector.
type Shares struct{ Ingest, Queries, Jobs, Cache, Results Size }

// Divide returns the shares of a node that has this much memory.
func Divide(memory Size) Shares {
	percent := memory / 100
	return Shares{Ingest: 20 * percent, Queries: 40 * percent, Jobs: 20 * percent, Cache: 8 * percent, Results: 2 * percent}
}

// Size is a number of bytes, written like 64MiB.
type Size int64

func (s Size) String() string {
	return strings.Replace(humanize.IBytes(uint64(max(s, 0))), ".0 ", " ", 1)
}

// UnmarshalText reads a size such as 512MiB or 4GB.
func (s *Size) UnmarshalText(text []byte) error {
	n, err := humanize.ParseBytes(string(text))
	if err != nil || n > math.MaxInt64 || n == 0 && strings.ContainsAny(string(text), "123456789") { // 0 often means no limit
		return fmt.Errorf("%q is not a size such as 512MiB", text)
	}
	*s = Size(n)
	return nil
}

// UnmarshalJSON reads a number of bytes, which is how a size is written, or text as UnmarshalText does.
func (s *Size) UnmarshalJSON(data []byte) error {
	var text string
	if data[0] != '"' {
		return json.Unmarshal(data, (*int64)(s))
	} else if err := json.Unmarshal(data, &text); err != nil {
		return err
	}
	return s.UnmarshalText([]byte(text))
}
