package fragment

import (
	"math"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/simd"
)

// writeColumn adds a column to each output in which it has values.
func (w *Writer) writeColumn(c *column.Sparse, layout Layout) {
	for index, out := range w.outputs {
		r := w.runOf(c, index)
		if len(r.members) == 0 {
			continue
		}
		w.encoder.Effort = out.Effort
		stored := Column{Name: c.Name, Type: c.Values.Type, Layout: layout, Count: len(r.members), RawSize: 8 * len(r.members), offset: int64(len(out.Data))}
		if stored.Type.IsWord() {
			w.writePages(out, &stored, r, func(p *Page, order []uint32) { w.writeWords(out, p, r, order) })
		} else {
			stored.RawSize += r.textSize()
			w.writeText(out, &stored, r)
		}
		out.footer.Columns = append(out.footer.Columns, stored)
		out.footer.buckets += int(column.Bit(layout == Bucket))
	}
}

// writePages writes a page for each block in which the run has values. It
// writes which rows those are; values appends them, and sets the page's bounds.
func (w *Writer) writePages(out *output, c *Column, r *run, values func(p *Page, order []uint32)) {
	r.eachPage(out.footer.Blocks, func(block, first, from, to int) {
		w.pass()
		p, start := Page{Block: int32(block), Count: int32(to - from)}, len(out.Data)
		if to-from < out.footer.Blocks[block] {
			w.places = column.Resize(w.places, to-from)
			for i, row := range r.rows[from:to] {
				w.places[i] = int64(int(row) - first)
			}
			out.Data = w.encoder.Ints(out.Data, w.places)
		}
		values(&p, r.order[from:to])
		out.Data = seal(out.Data, start)
		if p.size = len(out.Data) - start; c.Layout == Templated {
			start = len(out.Data)
			out.Data = seal(w.text.templates.appendVariables(out.Data, &w.encoder), start)
			p.variablesSize = len(out.Data) - start
		}
		c.Pages = append(c.Pages, p)
	})
}

func (w *Writer) writeWords(out *output, p *Page, r *run, order []uint32) {
	words := w.page.Reset(column.Int).SetWords(len(order))
	for i, at := range order {
		words[i] = r.values.Words[r.members[at]]
	}
	if r.values.Type != column.Float {
		w.writeInts(out, p, words)
		return
	}
	p.Min, p.Max = math.MaxInt64, math.MinInt64
	for _, word := range words {
		key := column.FloatKey(word)
		p.Min, p.Max = min(p.Min, key), max(p.Max, key)
	}
	out.Data = w.encoder.Floats(out.Data, words)
}

func (w *Writer) writeInts(out *output, p *Page, words []int64) {
	survey := simd.SurveyOf(words)
	p.Min, p.Max = survey.Low, survey.High
	out.Data = w.encoder.Ints(out.Data, words)
}

// writeCodes writes the codes of some members of a run.
func (w *Writer) writeCodes(out *output, p *Page, codes, order []uint32) {
	words := w.page.Reset(column.Int).SetWords(len(order))
	for i, at := range order {
		words[i] = int64(codes[at])
	}
	w.writeInts(out, p, words)
}

func (w *Writer) writeDictionary(out *output, c *Column, r *run, layout Layout, entries *column.Vector) {
	start := len(out.Data)
	if out.Data = w.encoder.Strings(out.Data, entries); layout == Templated {
		w.appendTallies(out, r, w.text.codes, entries.N)
	}
	out.Data = seal(out.Data, start)
	c.Layout, c.entries, c.dictionarySize = layout, entries.N, len(out.Data)-start
}
