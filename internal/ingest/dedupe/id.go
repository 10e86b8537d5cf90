package dedupe

import (
	"slices"
	"strings"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/intake/event"
	"github.com/varve-db/varve/internal/schema"
)

// An ID is 88 bits of the hash of an event's id: among a billion, the odds that any two agree are 2 in a billion.
// The zero value is no id. The hash, and the names of its two parts, are a stored format.
type ID struct {
	High uint64
	Low  uint32
}

const (
	lowBits           = 24
	highName, lowName = "high", "low"
)

// A tick is a time in hundredths of a second, so that it fits into what an ID leaves of 16 bytes.
type tick uint64

func tickOf(nanos int64) tick { return tick(max(nanos, 0) / int64(10*time.Millisecond)) }

// IDsOf returns the id of each event, or nil if none has one. It is the text of the key's value, so 7 and "7" are
// the same, and else what the event's protocol gave it. An empty text is no id.
func IDsOf(e *column.Events, key schema.FieldName) (ids []ID) {
	scratch := make([]byte, 0, 32)
	take := func(matches func(name string) bool, seed uint64) {
		set := func(row uint32, value column.Value) {
			if ids == nil {
				ids = make([]ID, len(e.Times))
			}
			if text := value.Whole().Text(scratch); len(text) > 0 {
				hash := xxh3.Hash128Seed(text, seed)
				ids[row] = ID{hash.Hi, uint32(hash.Lo) % (1 << lowBits)}
			}
		}
		for _, c := range e.Columns {
			if matches(c.Name) {
				for i, row := range c.Rows {
					set(row, c.Values.Value(i))
				}
			}
		}
		for i, row := range e.Loose.Rows {
			if matches(column.View(e.Loose.Name(i))) {
				set(row, e.Loose.Value(i))
			}
		}
	}
	if take(func(name string) bool { return name == event.IDName }, 0); key.Name != "" {
		seed := xxh3.HashString(strings.ToLower(key.Name)) // so that the ids under an earlier key count for nothing
		take(func(name string) bool { return name != key.Name && key.Is(name) }, seed)
		take(func(name string) bool { return name == key.Name }, seed)
	}
	return ids
}

// Strip takes out of some events the ids that their protocol gave, which are not stored with them.
func Strip(e *column.Events) {
	e.Columns = slices.DeleteFunc(e.Columns, func(c column.Sparse) bool { return c.Name == event.IDName })
}

// rowsOf returns ids as the rows of a table of ids. Their time is when they came.
func rowsOf(ids []ID, came time.Time) *column.Events {
	n := len(ids)
	e, rows := &column.Events{Times: make([]int64, n)}, column.Sequence(make([]uint32, n), 0)
	column.Fill(e.Times, came.UnixNano())
	e.Columns = []column.Sparse{{Name: highName, Rows: rows, Values: column.New(column.Int)}, {Name: lowName, Rows: rows, Values: column.New(column.Int)}}
	high, low := e.Columns[0].Values.SetWords(n), e.Columns[1].Values.SetWords(n)
	for i, id := range ids {
		high[i], low[i] = int64(id.High), int64(id.Low)
	}
	return e
}
