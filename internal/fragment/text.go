package fragment

import (
	"math"
	"slices"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/encoding"
	"github.com/varve-db/varve/internal/token"
)

const (
	// A dictionary is read whole, which bounds its size.
	maxDictionarySize = 16 << 20
	// A dictionary up to this size is always worth having.
	smallDictionary = 32 << 10
)

// textWriter is the scratch memory for writing text.
type textWriter struct {
	codes     []uint32 // of each member of the run
	distinct  column.Interner
	keys      []uint64
	filter    filterBuilder
	templates templateWriter
}

// hasTokens reports whether a type's bytes are searched, and so gain from an index and templates.
func hasTokens(t column.Type) bool { return t == column.Text || t == column.JSON }

// isWorthFiltering reports whether a column with this much text should have a filter.
func isWorthFiltering(c *Column, size int) bool {
	return hasTokens(c.Type) && (size >= minFilteredSize || c.Name == traceIDName && size >= minFilteredIDs)
}

// writeText chooses a layout for a run of text. With the best effort, a large
// dictionary or templates must prove smaller than plain compression would be.
func (w *Writer) writeText(out *output, c *Column, r *run) {
	if c.Layout == Bucket {
		w.writePlain(out, c, r, false)
		return
	}
	best := out.Effort == encoding.Best
	indexed := (best || c.Name == traceIDName) && isWorthFiltering(c, c.RawSize-8*c.Count)
	blank := *c
	pays := func() bool {
		if len(out.Data)-int(c.offset) < w.plainSize(r) {
			return true
		}
		*c, out.Data = blank, out.Data[:c.offset]
		return false
	}
	most := c.Count / 2
	templated := best && indexed && w.text.templates.promising(r)
	if templated {
		most = c.Count / 16
	}
	if entries := w.number(r, max(most, 1)); entries != nil {
		w.writeCoded(out, c, r, entries)
		if !best || len(entries.Data) <= smallDictionary || pays() {
			w.indexDictionary(out, c, entries)
			return
		}
	}
	if templated {
		if w.writeTemplated(out, c, r); pays() {
			out.Data, c.filter = w.text.filter.appendTo(out.Data)
			return
		}
	}
	w.writePlain(out, c, r, indexed)
}

// number gives each member of a run a code, and returns the distinct texts, or nil if there are more than most.
func (w *Writer) number(r *run, most int) *column.Vector {
	codes := column.Resize(w.text.codes, len(r.members))
	if w.text.codes = codes; r.values.Dict != nil {
		column.Gather(codes, r.values.Codes, r.members)
		if entries := renumber(column.New(r.values.Type), r.values.Dict, codes, r.order); entries.N <= most && len(entries.Data) <= maxDictionarySize {
			return entries
		}
		return nil
	}
	interner := w.text.distinct.Reset(r.values.Type, min(len(codes)/2, 1<<14))
	entries, offsets, data := interner.Values, r.values.Offsets, r.values.Data
	checkpoint := max(1024, len(codes)/8)
	for i, member := range r.members {
		codes[i] = interner.Intern(data[offsets[member]:offsets[member+1]])
		if entries.N > most || len(entries.Data) > maxDictionarySize || i == checkpoint && entries.N > i*7/10 {
			return nil
		}
	}
	return entries
}

// renumber adds to dst the entries that codes use, in the order in which the output first
// uses them, and changes the codes to match. The entries that dst has already keep theirs.
func renumber(dst, entries *column.Vector, codes, order []uint32) *column.Vector {
	newCode := make([]uint32, entries.N) // plus one
	column.Sequence(newCode[:dst.N], 1)
	for _, at := range order {
		code := codes[at]
		if newCode[code] == 0 {
			dst.AppendBytes(entries.Bytes(int(code)))
			newCode[code] = uint32(dst.N)
		}
		codes[at] = newCode[code] - 1
	}
	return dst
}

func (w *Writer) writeCoded(out *output, c *Column, r *run, entries *column.Vector) {
	sorted, rankOf := sortEntries(entries)
	column.Gather(w.text.codes, rankOf, w.text.codes)
	w.writeDictionary(out, c, r, Coded, sorted)
	w.writePages(out, c, r, func(p *Page, order []uint32) { w.writeCodes(out, p, w.text.codes, order) })
}

func (w *Writer) indexDictionary(out *output, c *Column, entries *column.Vector) {
	if !isWorthFiltering(c, len(entries.Data)) {
		return
	}
	w.text.filter.reset()
	w.index(0, entries)
	out.Data, c.filter = w.text.filter.appendTo(out.Data)
}

func (w *Writer) index(block int, texts *column.Vector) {
	w.text.keys = w.text.keys[:0]
	for i := range texts.N {
		w.text.keys = token.AppendKeys(w.text.keys, texts.Bytes(i))
	}
	w.text.filter.add(block, w.text.keys)
}

func (w *Writer) writePlain(out *output, c *Column, r *run, indexed bool) {
	w.text.filter.reset()
	w.writePages(out, c, r, func(p *Page, order []uint32) {
		texts := w.texts(r, order)
		p.Min, p.Max = math.MaxInt64, math.MinInt64
		for i := range texts.N {
			key := column.PrefixKey(texts.Bytes(i))
			p.Min, p.Max = min(p.Min, key), max(p.Max, key)
		}
		out.Data = w.encoder.Strings(out.Data, texts)
		if indexed {
			w.index(int(p.Block), texts)
		}
	})
	if indexed {
		out.Data, c.filter = w.text.filter.appendTo(out.Data)
	}
}

// texts returns some members of a run, in the writer's scratch vector.
func (w *Writer) texts(r *run, order []uint32) *column.Vector {
	texts := w.page.Reset(r.values.Type)
	if v, from := r.values, int(order[0]); w.inOrder && v.Dict == nil && slices.IsSorted(order) && int(order[len(order)-1]) == from+len(order)-1 {
		texts.AppendRange(v, from, from+len(order))
		return texts
	}
	for _, at := range order {
		texts.AppendBytes(r.value(at))
	}
	return texts
}

// plainSize estimates, from a few stretches of a run, its size in the plain layout.
func (w *Writer) plainSize(r *run) int {
	const samples = 3
	length := min(BlockRows, (len(r.order)+samples-1)/samples)
	size := 0
	var scratch []byte
	for i := range samples {
		from := (len(r.order) - length) * (2*i + 1) / (2 * samples)
		scratch = w.encoder.Strings(scratch[:0], w.texts(r, r.order[from:from+length]))
		size += len(scratch)
	}
	return size * len(r.order) / (samples * length)
}
