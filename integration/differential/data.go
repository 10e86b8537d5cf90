// Package differential makes random tables, and random queries that have one right answer, for comparison with PostgreSQL.
//
// Everything is exact: floats are multiples of a quarter, nothing divides by zero or overflows,
// and whatever depends on the order of rows is given an order without ties.
package differential

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"
)

// A Type is the SQL name of a type.
type Type string

const (
	integer Type = "bigint"
	float   Type = "float8"
	numeric Type = "numeric"
	text    Type = "text"
	boolean Type = "boolean"
	instant Type = "timestamptz"
	jsonb   Type = "jsonb"
)

// A Column is a name, or any other SQL, and its type.
type Column struct {
	SQL  string
	Type Type
}

// A Table has the same Columns as every other. Its first row has no NULL, so that an event table gets all its fields.
type Table struct {
	Name string
	Rows [][]any
}

// Columns are those of each table. The first two are never NULL, and id is unique.
var Columns = []Column{
	{"id", integer}, {"timestamp", instant}, {"k", integer}, {"n", integer}, {"f", float}, {"g", text}, {"s", text}, {"ok", boolean}, {"doc", jsonb},
}

var (
	origin = time.Date(2026, 3, 28, 20, 0, 0, 0, time.UTC)
	words  = []string{"", "a", "b", "B", "ab", "cart", "pay", "é", "a b", "50%"}
	lines  = []string{"user %d logged in", "GET /items/%d took 3 ms", "failed password for root, port %d", "retry %d", "%d"}
)

// A Generator is not safe for concurrent use.
type Generator struct {
	*rand.Rand
	aliases int
	ctes    []relation
}

// New returns the generator for a seed.
func New(seed uint64) *Generator { return &Generator{Rand: rand.New(rand.NewPCG(seed, 1))} }

func pick[T any](g *Generator, items ...T) T { return items[g.IntN(len(items))] }

func (g *Generator) oneIn(n int) bool { return g.IntN(n) == 0 }

// Tables returns a, b and c, which are small, and big, which has enough rows for indexes, templates and several cores.
func (g *Generator) Tables() []Table {
	return []Table{g.table("a", 20+g.IntN(20)), g.table("b", 5+g.IntN(15)), g.table("c", 1+g.IntN(6)), g.table("big", 20_000)}
}

func (g *Generator) table(name string, rows int) Table {
	t, sparse := Table{Name: name}, make([]int, len(Columns))
	for i := range sparse {
		sparse[i] = pick(g, 2, 5, 5, 1<<30)
	}
	for id := range rows {
		row := []any{
			id, origin.Add(time.Duration(g.IntN(600)) * time.Minute), g.IntN(6), g.IntN(41) - 10, float64(2*g.IntN(40)-21) / 4,
			pick(g, words...), fmt.Sprintf(pick(g, lines...), g.IntN(rows)), g.oneIn(2), []any{g.IntN(4), map[string]any{"x": pick(g, words...)}}[:1+g.IntN(2)],
		}
		for i := 2; i < len(row) && id > 0; i++ {
			if g.oneIn(sparse[i]) {
				row[i] = nil
			}
		}
		t.Rows = append(t.Rows, row)
	}
	return t
}

// Create returns the statement that declares the table.
func (t Table) Create() string {
	var columns []string
	for _, c := range Columns {
		columns = append(columns, c.SQL+" "+string(c.Type))
	}
	return fmt.Sprintf("CREATE TABLE %s (%s)", t.Name, strings.Join(columns, ", "))
}

// Events returns some of its rows as NDJSON.
func Events(rows [][]any) (lines []byte) {
	for _, row := range rows {
		event := map[string]any{}
		for i, value := range row {
			event[Columns[i].SQL] = value
		}
		line, _ := json.Marshal(event) // of plain values
		lines = append(append(lines, line...), '\n')
	}
	return lines
}
