package tail

import (
	"cmp"
	"math"
	"strconv"
	"strings"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/sql"
)

// A key is a row's place in a tail's order, up to its content.
type key struct{ version, time, excluded int64 }

func keyOf(batch *column.Batch, row int) key {
	v := batch.Vectors
	return key{v[sql.FeedVersion].Word(row), v[sql.FeedTime].Word(row), v[sql.FeedExcluded].Word(row)}
}

func (k key) compare(other key) int {
	return cmp.Or(cmp.Compare(k.version, other.version), cmp.Compare(k.time, other.time), cmp.Compare(k.excluded, other.excluded))
}

// A Position is how far a tail has got: past the rows before a key, and so many of those that have it.
type Position struct {
	key
	ties int64
	// The rows up to the version until are history, of which those before the time since are not wanted.
	since, until int64
	// life is the start of the catalog's incarnation, without which a version may mean other rows. It may be "".
	life string
}

const lifeSize = 8

// past returns the position after all the rows of a version, up to a time.
func (p Position) past(version, time int64) Position {
	if p.key, p.ties = (key{version + 1, math.MinInt64, 0}), 0; time < math.MaxInt64 {
		p.key = key{version, time + 1, 0}
	}
	return p
}

// isInside reports whether some of the rows of its version may be behind it.
func (p Position) isInside() bool { return p.time > math.MinInt64 || p.excluded+p.ties > 0 }

// Append spells the position as the last whole version behind it, and then whatever else it needs.
func (p Position) Append(dst []byte) []byte {
	dst = append(append(strconv.AppendInt(dst, p.version-1, 10), ':'), p.life...)
	numbers := []int64{p.time, p.excluded, p.ties, p.since, p.until}
	if p.version > p.until {
		numbers = numbers[:3*column.Bit(p.isInside())]
	}
	for _, n := range numbers {
		dst = strconv.AppendInt(append(dst, ':'), n, 10)
	}
	return dst
}

// parsePosition reads what Append wrote, or a bare version.
func parsePosition(text string) (Position, error) {
	p := Position{key: key{time: math.MinInt64}}
	parts := strings.Split(text, ":")
	ok := len(parts) <= 2 || len(parts) == 5 || len(parts) == 7
	for i, into := range []*int64{&p.version, nil, &p.time, &p.excluded, &p.ties, &p.since, &p.until} {
		if i < len(parts) && into == nil {
			p.life = parts[i]
		} else if i < len(parts) {
			var err error
			*into, err = strconv.ParseInt(parts[i], 10, 64)
			ok = ok && err == nil
		}
	}
	if p.version++; !ok || p.version < 1 || min(p.excluded, p.ties, p.until) < 0 || p.excluded > 1 || p.life != "" && len(p.life) != lifeSize {
		return p, fault.Invalid.New("invalid_cursor", "%s is neither a version nor an id that a tail gave", fault.Quote(text))
	}
	return p, nil
}
