// Package bulk reads the body of Elasticsearch's _bulk, as a request or as a file.
//
// An item is a line with an action and then, unless that is delete, a line with a document.
package bulk

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/intake/event"
	"github.com/varve-db/varve/internal/intake/shape"
)

const (
	idName, indexName = "_id", "_index"
	maxIndexSize      = 255     // as in Elasticsearch
	maxIndexes        = 100_000 // in one request
	notAnAction       = `expected an action such as {"index":{}}`
)

// A Request reads one request, and remembers what became of its items.
type Request struct {
	// Index is for the items that name none.
	Index string
	// OneTable sends every item to the request's own table, with its index as a field.
	OneTable bool
	// Refused counts the items that were not stored.
	Refused int

	// Repeats has, for each table, the rows that were not stored since their ids came before. It is for the caller to set.
	Repeats map[string][]uint32

	items []item
	ids   []byte
}

type item struct {
	index   *index
	refusal *fault.Error
	idEnd   uint32
	row     uint32 // among the events for its table
	action  Action
}

// An index is one that a request has named.
type index struct {
	name    string
	target  string // the table's name, or "" for the request's own
	table   *table
	refusal *fault.Error
}

// A Result is what became of an item.
type Result struct {
	Action  Action
	Index   string
	ID      []byte
	Refusal *fault.Error // nil if it was stored
	Repeat  bool         // or had been before
}

// Results yields a Result for each item, in order.
func (q *Request) Results(yield func(Result) bool) {
	start := uint32(0)
	for _, it := range q.items {
		_, repeat := slices.BinarySearch(q.Repeats[it.index.target], it.row)
		if !yield(Result{it.action, it.index.name, q.ids[start:it.idEnd], it.refusal, repeat && it.refusal == nil}) {
			return
		}
		start = it.idEnd
	}
}

// Decode is an event.Decoder. A line that should be an action and is not refuses the
// request, because the sender matches the results to its items by counting them.
func (q *Request) Decode(data []byte, tables event.Tables) error {
	d, s := q.begin(tables), scanner{text: textOf(data)}
	for s.next() {
		if s.action == none {
			line := 1 + bytes.Count(s.text[:s.start], []byte("\n"))
			return fault.Invalid.New("malformed", "line %d: %s, found %s; nothing was stored", line, notAnAction, fault.Quote(s.line))
		}
		document, refusal := s.stored()
		if err := d.item(&s.header, document, s.documentAt, refusal); err != nil {
			return err
		}
	}
	if len(q.items) == 0 {
		return fault.Invalid.New("malformed", "the request has no actions")
	}
	return nil
}

// Document returns the decoder for a request that is one document, whose id may be "".
func (q *Request) Document(id string) event.Decoder {
	return func(data []byte, tables event.Tables) error {
		text := bytes.TrimSpace(textOf(data))
		if len(text) == 0 {
			return fault.Invalid.New("malformed", "the request has no document")
		}
		return q.begin(tables).item(&header{action: Index, id: event.Text([]byte(id))}, text, 0, nil)
	}
}

func textOf(data []byte) []byte { return event.Text(bytes.TrimPrefix(data, []byte("\xef\xbb\xbf"))) }

type decoder struct {
	*Request
	builders event.Tables
	fallback []byte
	indexes  map[string]*index
	tables   map[*event.Builder]*table
	maxItems int
	scratch  []byte
}

// begin forgets any earlier reading: a request is read again if its commit meets a conflict.
func (q *Request) begin(tables event.Tables) *decoder {
	q.items, q.ids, q.Refused = nil, nil, 0
	return &decoder{Request: q, builders: tables, fallback: event.Text([]byte(q.Index)), indexes: map[string]*index{}, tables: map[*event.Builder]*table{}}
}

func (d *decoder) item(h *header, document []byte, offset int, refusal *fault.Error) error {
	name := h.index
	if len(name) == 0 {
		name = d.fallback
	}
	to, err := d.index(name)
	if err != nil {
		return err
	} else if len(d.items) >= d.maxItems {
		return fault.TooLarge.New("request_too_large", "a request may have %d items (--max-request-events)", d.maxItems)
	}
	row := uint32(to.table.b.Rows())
	if refusal = cmp.Or(refusal, to.refusal); refusal == nil {
		d.identify(to.table, name, h, document)
		if !d.OneTable {
			name = nil
		}
		if err := to.table.add(name, h.id, document, offset); isItemsOwn(err) {
			to.table.b.Discard()
			refusal = fault.From(err)
		} else if err != nil {
			return err
		}
	}
	if refusal != nil {
		d.Refused++
	}
	d.ids = append(d.ids, h.id...)
	d.items = append(d.items, item{to, refusal, uint32(len(d.ids)), row, h.action})
	return nil
}

// identify gives the next event the id by which a retry is known. As in Elasticsearch an _id belongs to its
// index, and may be updated many times; so an update is a repeat only if its document is the same too.
func (d *decoder) identify(t *table, index []byte, h *header, document []byte) {
	if len(h.id) == 0 {
		return
	}
	if d.scratch = append(append(append(d.scratch[:0], index...), 0), h.id...); h.action == Update {
		d.scratch = append(append(d.scratch, 0), document...)
	}
	t.b.AddBytes(t.b.Named(event.IDName), column.Text, d.scratch)
}

// isItemsOwn reports whether an error is about one document, and not the request.
func isItemsOwn(err error) bool {
	return err != nil && slices.Contains([]string{"event_too_large", "name_too_long", "too_deep"}, fault.From(err).Code)
}

func (d *decoder) index(name []byte) (*index, error) {
	if found := d.indexes[string(name)]; found != nil {
		return found, nil
	} else if len(d.indexes) == maxIndexes {
		return nil, fault.TooLarge.New("request_too_large", "a request may name %d indexes", maxIndexes)
	}
	found := &index{name: string(name)}
	if d.indexes[found.name] = found; len(name) > maxIndexSize {
		found.name, found.refusal = "", fault.Invalid.New("invalid_index_name", "the index %s has a name of more than %d bytes", fault.Quote(name), maxIndexSize)
	} else if !d.OneTable {
		found.target = TableOf(found.name)
	}
	b, err := d.builders.Table(found.target)
	if err != nil {
		return nil, err
	} else if d.tables[b] == nil {
		d.tables[b] = newTable(b)
	}
	found.table, d.maxItems = d.tables[b], b.Limits.MaxRequestEvents
	return found, nil
}

// A table takes documents.
type table struct {
	b         *event.Builder
	log       *shape.Log
	id, index *event.Field
}

func newTable(b *event.Builder) *table {
	return &table{b, shape.New(b), b.Named(idName), b.Named(indexName)}
}

// add makes an event of a document, found at an offset of the input. The index and id may be empty.
func (t *table) add(index, id, document []byte, offset int) error {
	t.b.Seek(offset)
	t.b.Fill(t.index, column.Value{Type: column.Text, Bytes: index})
	t.b.Fill(t.id, column.Value{Type: column.Text, Bytes: id})
	if ok, err := t.log.Object(document); err != nil {
		return err
	} else if !ok {
		return t.b.Malformed(document, offset, t.log.Problem())
	}
	t.log.Finish()
	return t.b.End(offset, offset+len(document))
}
