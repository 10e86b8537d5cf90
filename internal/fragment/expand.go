package fragment

import (
	"slices"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/encoding"
	"github.com/varve-db/varve/internal/simd"
	"github.com/varve-db/varve/internal/token"
)

// variableReader is the scratch memory for turning a templated page back into text.
type variableReader struct {
	groups   []group  // by code; all zero between pages
	used     []uint32 // the codes of the page, ascending
	ranks    []uint32 // of each value, how many before it have its code
	seen     []uint32 // by code
	sizes    []int64
	data     []byte   // the chunks that are wanted
	starts   []uint32 // of each variable of the wanted groups in data, and each group's end
	literals [][]byte
	wholes   column.Vector
}

type group struct {
	count            uint32
	wanted           bool
	starts, literals int32 // where the group's own begin
}

// expand returns the picked texts of the cursor's page, which has these codes.
func (s *Scanner) expand(cur *cursor, codes, picks []uint32) *column.Vector {
	d, v := cur.dictionary, &s.variables
	out := s.Arena.New(d.Entries.Type)
	if s.decoder.Err() == nil {
		cur.readVariables()
	}
	if s.decoder.Err() != nil {
		return out
	}
	if picks == nil {
		picks = column.Sequence(s.Arena.Rows(len(codes)), 0)
	}
	t := d.tallies[cur.page.Block]
	v.groups, v.used = column.Extend(v.groups, d.Entries.N), t.codes
	defer func() {
		for _, code := range t.codes {
			v.groups[code] = group{}
		}
	}()
	v.rank(s.Arena.Rows(len(codes)), codes, picks)
	for i, code := range t.codes {
		v.groups[code].count = t.counts[i]
	}
	for _, pick := range picks {
		g := &v.groups[codes[pick]]
		if v.ranks[pick] >= g.count {
			s.decoder.Fail("a page's codes are not those of its tally")
			return out
		}
		g.wanted = true
	}
	if v.load(&s.decoder, d); s.decoder.Err() != nil {
		return out
	}
	for _, pick := range picks {
		code := codes[pick]
		if code == wholeText {
			out.AppendBytes(v.wholes.Bytes(int(v.ranks[pick])))
			continue
		}
		g := &v.groups[code]
		literals := v.literals[g.literals:][:d.slots[code]+1]
		text, at := append(out.Data, literals[0]...), uint32(g.starts)+v.ranks[pick]
		for _, literal := range literals[1:] {
			text = column.AppendShort(column.AppendShort(text, v.data[v.starts[at]:v.starts[at+1]-1]), literal)
			at += g.count
		}
		out.Data = text
		out.EndBytes()
	}
	return out
}

// rank sets the ranks of the picked values. Counting one code is quick, so for a few picks the others are not looked at.
func (v *variableReader) rank(scratch, codes, picks []uint32) {
	const few = 12
	if v.ranks = column.Resize(v.ranks, len(codes)); len(picks) <= few {
		for _, pick := range picks {
			v.ranks[pick] = uint32(len(simd.SelectCodes(scratch, codes[:pick], codes[pick], codes[pick])))
		}
		return
	}
	v.seen = column.Resize(v.seen, len(v.groups))
	clear(v.seen)
	for i, code := range codes {
		v.ranks[i] = v.seen[code]
		v.seen[code]++
	}
}

// load decompresses the chunks of the wanted groups, and finds their variables.
func (v *variableReader) load(decoder *encoding.Decoder, d *Dictionary) {
	codes := v.used
	if codes[0] == wholeText {
		codes = codes[1:]
	}
	v.sizes, v.data, v.starts, v.literals = column.Resize(v.sizes, len(codes)), v.data[:0], v.starts[:0], v.literals[:0]
	decoder.Ints(v.sizes)
	for sizes := v.sizes; len(codes) > 0 && decoder.Err() == nil; {
		n, at := decoder.Count(len(codes)), len(v.data)
		if slices.ContainsFunc(codes[:n], func(code uint32) bool { return v.groups[code].wanted && d.slots[code] > 0 }) {
			v.data = decoder.Blob(v.data)
		} else {
			decoder.SkipBlob()
		}
		for i, code := range codes[:n] {
			if g := &v.groups[code]; g.wanted {
				g.starts, g.literals = int32(len(v.starts)), int32(len(v.literals))
				v.literals = token.AppendLiterals(v.literals, d.Entries.Bytes(int(code)))
				if d.slots[code] > 0 && !v.split(at, int(sizes[i]), int(g.count)*int(d.slots[code])) {
					decoder.Fail("the variables of a template do not fit it")
				}
			}
			at += int(sizes[i])
		}
		codes, sizes = codes[n:], sizes[n:]
	}
	if whole := &v.groups[wholeText]; whole.wanted {
		decoder.Strings(v.wholes.Reset(d.Entries.Type), int(whole.count))
	}
}

// split notes where the variables of a group start, and reports whether there are as many as it should have.
func (v *variableReader) split(from, size, count int) bool {
	if from < 0 || size < 0 || size > len(v.data)-from {
		return false
	}
	first := len(v.starts)
	v.starts = append(slices.Grow(v.starts, size+1), uint32(from))
	ends := simd.SelectByte(v.starts[first+1:][:size], v.data[from:from+size], token.EndOfVariable, uint32(from+1))
	v.starts = v.starts[:first+1+len(ends)]
	return len(ends) == count
}
