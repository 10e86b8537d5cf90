package fragment

import (
	"math"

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
	keys      []uint64
	filter    filterBuilder
	templates templateWriter
}

// writeText chooses a layout for a run of text. With the best effort, a large
// dictionary or templates must prove smaller than plain compression would be.
func (w *Writer) writeText(out *output, c *Column, r *run) {
	if c.Layout == Bucket {
		w.writePlain(out, c, r, false)
		return
	}
	best := out.Effort == encoding.Best
	indexed := best && c.RawSize-8*c.Count >= minFilteredSize
	blank := *c
	pays := func() bool {
		if len(out.Data)-int(c.offset) < w.plainSize(r) {
			return true
		}
		*c, out.Data = blank, out.Data[:c.offset]
		return false
	}
	most := c.Count / 2
	templated := indexed && w.text.templates.promising(r)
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
	entries := column.NewInterner(r.values.Type)
	codes := column.Resize(w.text.codes, len(r.members))
	w.text.codes = codes
	checkpoint := max(1024, len(codes)/8)
	for i := range codes {
		codes[i] = entries.Intern(r.value(uint32(i)))
		if n := entries.Values.N; n > most || len(entries.Values.Data) > maxDictionarySize || i == checkpoint && n > i*7/10 {
			return nil
		}
	}
	return entries.Values
}

func (w *Writer) writeCoded(out *output, c *Column, r *run, entries *column.Vector) {
	sorted, rankOf := sortEntries(entries)
	column.Gather(w.text.codes, rankOf, w.text.codes)
	w.writeDictionary(out, c, Coded, sorted)
	w.writePages(out, c, r, func(p *Page, order []uint32) { w.writeCodes(out, p, w.text.codes, order) })
}

func (w *Writer) indexDictionary(out *output, c *Column, entries *column.Vector) {
	if len(entries.Data) < minFilteredSize {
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
