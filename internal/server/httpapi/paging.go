package httpapi

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"strconv"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/function"
	"github.com/varve-db/varve/internal/sql"
	"github.com/varve-db/varve/internal/statement"
)

const (
	maxPageSize = 1_000_000
	// A cursor carries a sort key up to this size, and otherwise only counts rows.
	maxCursorKey = 1 << 10
)

// A cursor is all that the next page needs, so the server keeps nothing and any node can go on.
type cursor struct {
	Query   uint64      `json:"q"` // a hash of the SQL and its parameters
	Version int64       `json:"v"`
	Now     int64       `json:"n"`
	Rows    int64       `json:"r"`
	Ties    int64       `json:"t"` // 0 if there is no key
	KeyType column.Type `json:"y"`
	Key     string      `json:"k"`
	Carried int         `json:"c"`
}

// A pager passes on one page of a result, and works out the cursor for the next.
type pager struct {
	statement.Output
	cursor
	at         sql.Position
	size, left int64
	paged      bool
	more       bool
	// known says whether at.Ties counts all the rows that have at.Key.
	known bool
}

// newPager makes a request give one page.
func newPager(given QueryRequest, req *statement.Request, now time.Time) (*pager, error) {
	if given.PageSize < 1 || given.PageSize > maxPageSize {
		return nil, fault.Invalid.New("invalid_paging", "page_size must be from 1 to %d", maxPageSize)
	}
	asked, err := json.Marshal([]any{given.SQL, given.Params})
	if err != nil {
		return nil, err
	}
	p := &pager{cursor: cursor{Query: xxh3.Hash(asked), Now: now.UnixNano()}, size: given.PageSize, left: given.PageSize, known: true}
	if given.Cursor != "" {
		number, err := strconv.ParseInt(req.Version, 10, 64)
		if !p.resume(given.Cursor) || err == nil && number != p.Version {
			return nil, fault.Invalid.New("invalid_cursor", "the cursor is not one that this query gave; send the same sql and params for each page")
		}
		req.Version = strconv.FormatInt(p.Version, 10)
	}
	req.Now, req.Adjust = time.Unix(0, p.Now), func(q *sql.Query) error {
		p.paged = true
		return q.Page(&p.at, p.size+1) // one more says whether there is another page
	}
	return p, nil
}

func (p *pager) resume(text string) bool {
	query := p.Query
	p.cursor = cursor{}
	data, err := base64.RawURLEncoding.DecodeString(text)
	if err != nil || json.Unmarshal(data, &p.cursor) != nil || p.Query != query || p.Ties < 0 || p.Ties > p.cursor.Rows || p.cursor.Rows > 1<<60 {
		return false
	}
	if p.at, p.known = (sql.Position{Rows: p.cursor.Rows, Ties: p.Ties, Carried: p.Carried}), p.Ties > 0; p.known {
		p.at.Key = new(column.Value)
	}
	if p.known && p.KeyType != column.Unknown {
		if !p.KeyType.Valid() || p.KeyType == column.Mixed {
			return false
		}
		*p.at.Key, err = function.Convert(column.TextValue(p.Key), p.KeyType)
	}
	return err == nil
}

// Rows takes rows that end in their first sort key.
func (p *pager) Rows(batch *column.Batch) error {
	if !p.paged {
		return p.Output.Rows(batch)
	}
	n, keys := int(min(int64(batch.N), p.left)), batch.Vectors[len(batch.Vectors)-1]
	p.more, p.left = p.more || n < batch.N, p.left-int64(n)
	for row := range n {
		key, last := keys.Value(row), p.at.Key
		if last == nil || key.IsNull() != last.IsNull() || !key.IsNull() && column.Compare(key, *last) != 0 {
			key.Bytes = bytes.Clone(key.Bytes)
			p.at.Key, p.at.Ties, p.known = &key, 0, p.known || last != nil
		}
		p.at.Ties, p.at.Rows = p.at.Ties+1, p.at.Rows+1
	}
	if n == 0 {
		return nil
	}
	var arena column.Arena
	page := column.Batch{N: batch.N, Vectors: batch.Vectors[:len(batch.Vectors)-1]}
	return p.Output.Rows(page.Take(&arena, column.Sequence(arena.Rows(n), 0)))
}

// next returns the cursor for the page after this one, or "" if there is none.
func (p *pager) next(version int64) string {
	if p == nil || !p.more {
		return ""
	}
	c := cursor{Query: p.Query, Version: version, Now: p.Now, Rows: p.at.Rows, Carried: p.at.Carried}
	if key := p.at.Key; p.known && len(key.Bytes) <= maxCursorKey {
		c.Ties, c.KeyType, c.Key = p.at.Ties, key.Type, string(key.Text(nil))
	}
	data, _ := json.Marshal(c) // numbers and a string cannot fail
	return base64.RawURLEncoding.EncodeToString(data)
}
