package fragment

import (
	"bytes"
	"slices"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/encoding"
	"github.com/varve-db/varve/internal/token"
)

// A templated page holds a code for each value, and then a piece with the variables. Those of one template form
// a group, slot by slot, where like stands beside like. Groups are compressed in chunks, so that a
// reader decompresses only the chunks of the templates that it wants. Code 0 is for a text that has
// no template; those come last, whole.

const (
	wholeText = 0

	maxTemplates     = 1 << 15
	maxTemplatesSize = 2 << 20
	maxTemplateSize  = 16 << 10
	chunkSize        = 8 << 10
)

type templateWriter struct {
	cutter    token.Cutter
	variables []uint32 // where each member's variables start in the cutter's, and then their end
	keys      []uint32 // the same for the cutter's keys

	used   []uint32 // the codes of a page
	sizes  []int64
	data   []byte
	wholes column.Vector
}

// promising reports whether a sample of the run is text with a few templates.
func (t *templateWriter) promising(r *run) bool {
	const sample = 4096
	templates := column.NewInterner(column.Text)
	count, letters := 0, 0
	for i := 0; i < len(r.members); i += len(r.members)/sample + 1 {
		t.cutter.Variables, t.cutter.Keys = t.cutter.Variables[:0], t.cutter.Keys[:0]
		text := r.value(uint32(i))
		t.cutter.Cut(text[:min(len(text), maxTemplateSize)])
		templates.Intern(t.cutter.Template)
		count++
		letters += len(t.cutter.Template) - 2*bytes.Count(t.cutter.Template, []byte{token.Number})
	}
	return templates.Values.N <= count/2 && letters >= 8*count
}

// cut takes every member of the run apart, sets its code, and returns the templates.
func (t *templateWriter) cut(r *run, codes []uint32) *column.Vector {
	templates := column.NewInterner(r.values.Type)
	templates.Values.EndBytes() // for wholeText
	var hex []bool              // for each byte of the templates, whether it is a slot that has held letters
	c := &t.cutter
	c.Variables, c.Keys = column.Reserve(c.Variables[:0], r.textSize()/3), c.Keys[:0]
	t.variables, t.keys = column.Resize(t.variables, len(codes)+1), column.Resize(t.keys, len(codes)+1)
	t.variables[0], t.keys[0] = 0, 0
	for i := range codes {
		code, text := uint32(wholeText), r.value(uint32(i))
		if len(text) <= maxTemplateSize {
			c.Cut(text)
			if all := templates.Values; all.N < maxTemplates && len(all.Data) < maxTemplatesSize {
				code = templates.Intern(c.Template)
			} else if known, ok := templates.Find(c.Template); ok {
				code = known
			}
		}
		if codes[i] = code; code == wholeText {
			c.Variables, c.Keys = c.Variables[:t.variables[i]], token.AppendKeys(c.Keys[:t.keys[i]], text)
		} else if len(c.HexSlots) > 0 {
			hex = column.Extend(hex, len(templates.Values.Data))
			for _, slot := range c.HexSlots {
				hex[templates.Values.Offsets[code]+slot] = true
			}
		}
		t.variables[i+1], t.keys[i+1] = uint32(len(c.Variables)), uint32(len(c.Keys))
	}
	for at, isHex := range hex {
		if isHex {
			templates.Values.Data[at] = token.Hex
		}
	}
	return templates.Values
}

func (w *Writer) writeTemplated(out *output, c *Column, r *run) {
	t := &w.text.templates
	codes := column.Resize(w.text.codes, len(r.members))
	w.text.codes = codes
	// Numbering the templates in the order of the output keeps the codes of a page close together.
	templates := renumber(column.Of(c.Type, column.Value{Type: c.Type}), t.cut(r, codes), codes, r.order)
	w.writeDictionary(out, c, r, Templated, templates)
	fixedKeys, slots := make([][]uint64, templates.N), make([]int, templates.N)
	groups := make([][]uint32, templates.N) // where the variables of each member start
	for code := range fixedKeys {
		slots[code] = len(token.AppendLiterals(nil, templates.Bytes(code))) - 1
		fixedKeys[code] = token.AppendFixedKeys(nil, templates.Bytes(code))
	}
	w.text.filter.reset()
	w.writePages(out, c, r, func(p *Page, order []uint32) {
		w.writeCodes(out, p, codes, order)
		t.used, t.sizes, t.data, w.text.keys = t.used[:0], t.sizes[:0], t.data[:0], w.text.keys[:0]
		t.wholes.Reset(c.Type)
		for _, at := range order {
			w.text.keys = append(w.text.keys, t.cutter.Keys[t.keys[at]:t.keys[at+1]]...)
			code := codes[at]
			if code == wholeText {
				t.wholes.AppendBytes(r.value(at))
				continue
			} else if len(groups[code]) == 0 {
				t.used = append(t.used, code)
			}
			groups[code] = append(groups[code], t.variables[at])
		}
		slices.Sort(t.used)
		for _, code := range t.used {
			w.text.keys = append(w.text.keys, fixedKeys[code]...)
			t.appendGroup(groups[code], slots[code])
			groups[code] = groups[code][:0]
		}
		w.text.filter.add(int(p.Block), w.text.keys)
	})
}

// appendGroup adds the variables of the members that share a template.
func (t *templateWriter) appendGroup(starts []uint32, slots int) {
	all, start := t.cutter.Variables, len(t.data)
	for range slots {
		for i, at := range starts {
			end := at + uint32(token.EndOf(all[at:])) + 1
			t.data, starts[i] = column.AppendShort(t.data, all[at:end]), end
		}
	}
	t.sizes = append(t.sizes, int64(len(t.data)-start))
}

// appendVariables writes the groups and whole texts that were gathered for a page.
func (t *templateWriter) appendVariables(file []byte, e *encoding.Encoder) []byte {
	file = e.Ints(file, t.sizes)
	data, groups, size := t.data, 0, 0
	for i, groupSize := range t.sizes {
		groups, size = groups+1, size+int(groupSize)
		if size >= chunkSize && len(data)-size >= chunkSize/4 || i == len(t.sizes)-1 {
			file = e.Blob(encoding.AppendCount(file, groups), data[:size])
			data, groups, size = data[size:], 0, 0
		}
	}
	if t.wholes.N > 0 {
		file = e.Strings(file, &t.wholes)
	}
	return file
}
