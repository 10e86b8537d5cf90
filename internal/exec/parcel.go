package exec

import (
	"encoding/binary"
	"sync/atomic"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/encoding"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/spill"
)

// A reader is sent its work, and answers in parcels. A change to either needs a new cluster.Protocol.
//
//	work:   yield (1) | step | for each join with an Input: length | batch
//	parcel: what each of Stats.travelling has grown by | items
//	item:   kind (1) | length | body
//
// Numbers are uvarints, and a list follows its length. A fragment is known by its place in the share, and a group by its place among those sent.
const (
	rowsItem     byte = iota + 1 // fragment | block | batch
	finishedItem                 // the fragments of which all rows have been sent
	touchedItem                  // the fragments whose rows counted

	firstRowsItem // batch
	keysItem      // batch, of the next groups
	statesItem    // aggregate | first group | groups | piece
	valuesItem    // aggregate | batch, of the groups if there are keys, and the DISTINCT values
	smallItem     // aggregate | first word | the words of a smallSet
)

// maxItemRows is the most rows in the batch of one item.
const maxItemRows = 1 << 16

// travelling lists the counts that readers report.
func (s *Stats) travelling() []*atomic.Int64 {
	return []*atomic.Int64{&s.RowsScanned, &s.BytesRead, &s.StoreRequests, &s.FragmentsCached, &s.Blocks, &s.BlocksPruned, &s.SpilledByReaders}
}

// A parcel gathers items, and sends them once they are enough. It belongs to one goroutine.
type parcel struct {
	stats *Stats
	send  func([]byte) error
	most  int // bytes; one item may go past them

	items, body, whole []byte
	arena              column.Arena
}

func (r *Run) newParcel(send func([]byte) error) *parcel {
	return &parcel{stats: &r.Stats, send: send, most: min(max(r.MaxSize/64, 4<<10), 256<<10)}
}

func (p *parcel) size() int { return cap(p.items) + cap(p.body) + cap(p.whole) + p.arena.Size() }

// start returns the body of an item that begins with some numbers.
func (p *parcel) start(numbers ...int) []byte {
	body := p.body[:0]
	for _, n := range numbers {
		body = encoding.AppendCount(body, n)
	}
	return body
}

func (p *parcel) put(kind byte, body []byte) error {
	if p.items, p.body = encoding.AppendSized(append(p.items, kind), body), body; len(p.items) < p.most {
		return nil
	}
	return p.flush()
}

// putRows puts a batch as one or more items, each of which begins with some numbers.
func (p *parcel) putRows(kind byte, batch *column.Batch, numbers ...int) error {
	most := min(max(batch.N*p.most/max(flatSize(batch), 1), 1), maxItemRows)
	for from := 0; from < batch.N; from += most {
		p.arena.Reset()
		rows := column.Sequence(p.arena.Rows(min(most, batch.N-from)), from)
		flat := &column.Batch{N: len(rows), Vectors: make([]*column.Vector, len(batch.Vectors))}
		for i, v := range batch.Vectors {
			flat.Vectors[i] = p.arena.New(v.Type)
			flat.Vectors[i].AppendRows(v, rows)
		}
		if err := p.put(kind, spill.AppendBatch(p.start(numbers...), flat)); err != nil {
			return err
		}
	}
	return nil
}

func (p *parcel) flush() error {
	if len(p.items) == 0 {
		return nil
	}
	p.whole = p.whole[:0]
	for _, count := range p.stats.travelling() {
		p.whole = binary.AppendUvarint(p.whole, uint64(count.Swap(0)))
	}
	p.whole, p.items = append(p.whole, p.items...), p.items[:0]
	return p.send(p.whole)
}

// unpack adds a parcel's counts to those of the query, and returns its items.
func (s *Stats) unpack(parcel []byte) ([]byte, error) {
	var d encoding.Decoder
	d.Reset(parcel)
	for _, count := range s.travelling() {
		count.Add(int64(d.Uvarint()))
	}
	return d.Take(d.Left()), d.Err()
}

// eachItem gives visit a decoder of each item's body.
func eachItem(items []byte, visit func(kind byte, body *encoding.Decoder) error) error {
	var d, body encoding.Decoder
	for d.Reset(items); d.Left() > 0; {
		kind := d.Byte()
		if body.Reset(d.Sized()); d.Err() != nil {
			break
		} else if err := visit(kind, &body); err != nil {
			return err
		} else if body.Err() != nil {
			return body.Err()
		}
	}
	return d.Err()
}

// readSentBatch is spill.ReadBatch for bytes that this process did not write.
func readSentBatch(batch *column.Batch, src []byte, types []column.Type, rows int) error {
	if err := spill.ReadBatch(batch, src, types, rows); err != nil {
		return err
	}
	for i, v := range batch.Vectors {
		if !v.IsWellFormed() {
			return fault.Corruption("column %d of a batch has a value that is no %v", i+1, v.Type)
		}
	}
	return nil
}

// restAsBatch reads the batch that ends an item. Its bytes are the decoder's.
func restAsBatch(body *encoding.Decoder, batch *column.Batch, types []column.Type) error {
	if body.Abort(readSentBatch(batch, body.Take(body.Left()), types, maxItemRows)); batch.N == 0 {
		body.Fail("a reader sent a batch without rows")
	}
	return body.Err()
}
