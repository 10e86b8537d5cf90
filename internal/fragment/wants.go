package fragment

import (
	"cmp"
	"context"
	"slices"

	"github.com/varve-db/varve/internal/match"
)

const (
	// Pieces that lie no further apart than maxGap come in one request, of up to maxSpan. Larger ones would take longer than several at once.
	maxGap, maxSpan = 128 << 10, 2 << 20
	// A larger dictionary is not fetched with a filter that may show it to be needless.
	maxEagerDictionary = 1 << 20
)

// Wants gathers pieces of a fragment that are about to be read, so that they can be fetched together.
// It leaves out those that are at hand, which for a fragment that is not distant is all.
type Wants struct {
	r            *Reader
	pieces       []extent
	size         int64
	dictionaries map[*Column]bool
}

// Wants returns an empty one.
func (r *Reader) Wants() *Wants { return &Wants{r: r} }

// Size returns the bytes of the pieces.
func (w *Wants) Size() int { return int(w.size) }

// Has reports whether a piece starts at an offset.
func (w *Wants) Has(offset int64) bool {
	return slices.ContainsFunc(w.pieces, func(e extent) bool { return e.offset == offset })
}

// Bytes adds a range, or what the fragment has of it.
func (w *Wants) Bytes(offset int64, size int) {
	r, piece := w.r, extent{offset, min(offset+int64(size), w.r.Summary.Size)}
	if r.far != nil && piece.size() > 0 && r.far.find(piece) == nil && !r.far.Holds(piece.offset, piece.end) {
		w.pieces, w.size = append(w.pieces, piece), w.size+piece.size()
	}
}

func (w *Wants) piece(offset int64, size int) {
	if r := w.r; r.far != nil && (r.cache == nil || r.cache.pages.get(cacheKey{r.Name, offset}) == nil) {
		w.Bytes(offset, size)
	}
}

// Dictionary adds a column's, if it has one.
func (w *Wants) Dictionary(c *Column) {
	if c.dictionarySize == 0 || w.r.far == nil || w.dictionaries[c] {
		return
	} else if w.dictionaries == nil {
		w.dictionaries = map[*Column]bool{}
	}
	if w.dictionaries[c] = true; w.r.cache.peek(cacheKey{w.r.Name, c.offset}) == nil {
		w.Bytes(c.offset, c.dictionarySize)
	}
}

// Page adds what it takes to read a column in a block. It must be called once for each such pair.
func (w *Wants) Page(c *Column, block int) {
	page := c.Page(block)
	if page == nil {
		return
	} else if w.Dictionary(c); !w.r.IsUniform(c, block) {
		w.piece(page.offset, page.size)
		w.piece(page.offset+int64(page.size), page.variablesSize)
	}
}

// Column adds all of one but its filter.
func (w *Wants) Column(c *Column) {
	for _, page := range c.Pages {
		w.Page(c, int(page.Block))
	}
}

// Probe adds what Scanner.Probe reads.
func (w *Wants) Probe(c *Column, pattern *match.Pattern) {
	keys := w.r.asked(c, pattern.Keys)
	for _, key := range keys {
		w.piece(c.filter.piece(key))
	}
	if len(keys) == 0 || c.dictionarySize <= maxEagerDictionary {
		w.Dictionary(c)
	}
}

// Codes adds a column's dictionary, if that starts at an offset and Probe leaves it for later, and with it the pages of some blocks.
// By then the filter has let the value through, so those would be the next to be read.
func (w *Wants) Codes(c *Column, offset int64, blocks []int) {
	if c.Layout != Coded || c.offset != offset || c.dictionarySize <= maxEagerDictionary {
		return
	}
	for _, block := range blocks {
		w.Page(c, block)
	}
}

// A Fetch is the requests for some Wants. The Reader takes its pieces from them until Drop.
type Fetch struct {
	// Size is the bytes that it holds: the pieces, and the gaps between those that share a request.
	Size int

	far     *distant
	extents []extent
	spans   []*span
	cancel  context.CancelFunc
}

// Plan joins pieces into requests. The gaps that it spans come to at most spare bytes.
func (w *Wants) Plan(spare int) *Fetch {
	f := &Fetch{far: w.r.far}
	for _, piece := range slices.SortedFunc(slices.Values(w.pieces), func(a, b extent) int { return cmp.Compare(a.offset, b.offset) }) {
		if n := len(f.extents); n > 0 {
			last := &f.extents[n-1]
			if gap := max(piece.offset-last.end, 0); piece.end <= last.end {
				continue
			} else if gap <= min(maxGap, int64(spare)) && piece.end-last.offset <= maxSpan {
				f.Size, spare, last.end = f.Size+int(piece.end-last.end), spare-int(gap), piece.end
				continue
			}
		}
		f.Size, f.extents = f.Size+int(piece.size()), append(f.extents, piece)
	}
	return f
}

// Requests returns how many it makes.
func (f *Fetch) Requests() int { return len(f.extents) }

// Slots bound the requests that some Fetches have in flight.
type Slots chan struct{}

// NewSlots returns those for one scan or job.
func NewSlots() Slots { return make(Slots, 256) }

// Start sends the requests, and returns at once.
func (f *Fetch) Start(ctx context.Context, slots Slots) {
	ctx, f.cancel = context.WithCancel(ctx)
	for _, e := range f.extents {
		s := f.far.add(e)
		f.spans = append(f.spans, s)
		go func() {
			select {
			case slots <- struct{}{}:
				f.far.fill(ctx, s)
				<-slots
			case <-ctx.Done():
				s.err = ctx.Err()
				close(s.arrived)
			}
		}()
	}
}

// Drop ends the requests that Start sent, and lets go of their bytes.
func (f *Fetch) Drop() {
	if f.cancel(); len(f.spans) > 0 {
		f.far.drop(func(s *span) bool { return slices.Contains(f.spans, s) })
		f.spans = nil
	}
}

// ReadAhead fetches at once what choose wants of each fragment that is distant, and keeps it until drop is called.
func ReadAhead(ctx context.Context, readers []*Reader, choose func(*Reader, *Wants)) (drop func()) {
	var fetches []*Fetch
	slots := NewSlots()
	for _, r := range readers {
		if r.far != nil {
			wants := r.Wants()
			choose(r, wants)
			f := wants.Plan(wants.Size() + SmallSize)
			f.Start(ctx, slots)
			fetches = append(fetches, f)
		}
	}
	return func() {
		for _, f := range fetches {
			f.Drop()
		}
	}
}

// Everything is the choice of all values.
func Everything(r *Reader, wants *Wants) {
	for i := range r.Columns {
		wants.Column(&r.Columns[i])
	}
}
