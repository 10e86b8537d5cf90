package fragment

import (
	"bytes"
	"context"
	"slices"
	"sort"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/encoding"
	"github.com/varve-db/varve/internal/match"
	"github.com/varve-db/varve/internal/schema"
	"github.com/varve-db/varve/internal/simd"
)

// A Probe is a pattern that has been tried on a text column's filter and dictionary. It is immutable.
type Probe struct {
	column     *Column
	pattern    *match.Pattern
	candidates []bool // by block, or nil
	// Where the column has a dictionary, the codes outside [first, last] are No.
	// The others have verdicts, or are all Yes if that is nil.
	coded       bool
	first, last int64
	verdicts    []match.Verdict
	// counts has, for each block of a templated column, how many values match; or -1 if their templates do not settle it.
	counts []int32
}

// Probe prepares to match a text column.
func (s *Scanner) Probe(ctx context.Context, r *Reader, c *Column, pattern *match.Pattern) (*Probe, error) {
	candidates, err := s.Candidates(ctx, r, c, pattern.Keys)
	p := &Probe{column: c, pattern: pattern, candidates: candidates}
	if err != nil || candidates != nil && !slices.Contains(candidates, true) {
		return p, err
	}
	d, err := s.dictionaryOf(ctx, r, c)
	if err != nil || d == nil {
		return p, err
	}
	if text := pattern.Exact(); text != nil && c.Layout == Coded {
		at, found := sort.Find(c.entries, func(i int) int { return bytes.Compare(text, d.Entries.Bytes(i)) })
		p.coded, p.first, p.last = true, int64(at), int64(at)-column.Bit(!found)
		return p, nil
	}
	verdicts := make([]match.Verdict, c.entries)
	if c.Layout == Coded {
		pattern.MatchAll(verdicts, d.Entries)
	} else {
		pattern.DecideAll(verdicts, d.Entries)
		verdicts[wholeText] = match.Maybe
		p.count(d.tallies, verdicts)
	}
	return p.judged(verdicts), nil
}

func (p *Probe) count(tallies []tally, verdicts []match.Verdict) {
	p.counts = make([]int32, len(tallies))
	for block, t := range tallies {
		if p.candidates != nil && !p.candidates[block] {
			continue
		}
		var sum, all int64
		for i, code := range t.codes {
			sum, all = sum+verdicts[code]*int64(t.counts[i]), all|verdicts[code]
		}
		if p.counts[block] = int32(sum); all&match.Maybe != 0 {
			p.counts[block] = -1
		}
	}
}

// Count returns how many values of a block match, if that is known without reading it.
func (p *Probe) Count(block int) (n int, known bool) {
	if p.counts == nil {
		return 0, false
	}
	return int(p.counts[block]), p.counts[block] >= 0
}

// ProbeMarked returns the Probe for a Coded column whose dictionary has been judged already, Yes or No.
func ProbeMarked(c *Column, verdicts []match.Verdict) *Probe {
	return (&Probe{column: c}).judged(verdicts)
}

func (p *Probe) judged(verdicts []match.Verdict) *Probe {
	p.coded, p.first, p.last = true, int64(simd.Leading(verdicts, match.No, match.No)), int64(len(verdicts)-1)
	for p.last >= p.first && verdicts[p.last] == match.No {
		p.last--
	}
	if some := verdicts[p.first:max(p.last+1, p.first)]; simd.Leading(some, match.Yes, match.Yes) < len(some) {
		p.verdicts = verdicts
	}
	return p
}

// Verdict says, without reading it, whether the values in a block match. Rows without one never do.
func (p *Probe) Verdict(block int) match.Verdict {
	page := p.column.Page(block)
	switch {
	case page == nil || p.candidates != nil && !p.candidates[block] || p.coded && max(page.Min, p.first) > min(page.Max, p.last):
		return match.No
	case p.counts != nil && (p.counts[block] == 0 || p.counts[block] == page.Count):
		return column.Bit(p.counts[block] > 0)
	case p.counts != nil:
		return match.Maybe
	case p.coded && p.verdicts == nil && p.first <= page.Min && page.Max <= p.last:
		return match.Yes
	case p.verdicts == nil || page.Max-page.Min > BlockRows: // reading the page would be as quick
		return match.Maybe
	}
	if verdicts := p.verdicts[page.Min : page.Max+1]; simd.Leading(verdicts, verdicts[0], verdicts[0]) == len(verdicts) {
		return verdicts[0]
	}
	return match.Maybe
}

// Match returns the places, among the selected rows, of those that match.
func (s *Scanner) Match(ctx context.Context, r *Reader, p *Probe, sel Selection) ([]uint32, error) {
	c, verdict := p.column, p.Verdict(sel.Block)
	if verdict == match.No {
		return nil, nil
	}
	cur, err := s.open(ctx, r, c, sel)
	if err != nil || cur.page == nil {
		return nil, err
	}
	hits := s.Arena.Rows(cur.wanted())
	switch {
	case verdict == match.Yes:
		column.Sequence(hits, 0)
	case p.coded && c.Layout == Coded && cur.picks != nil && encoding.FewOf(len(cur.picks), int(cur.page.Count)):
		if picked := s.pick(s.Arena.New(c.Type), &cur); s.decoder.Err() == nil {
			hits = p.selectCodes(hits, picked.Codes)
		}
	case p.coded:
		hits = s.matchCodes(p, &cur, hits)
	default:
		hits = s.matchPlain(p, &cur, hits)
	}
	if err := s.decoder.Err(); err != nil {
		return nil, r.wrap(c, err)
	}
	if cur.places != nil {
		column.Gather(hits, cur.places, hits)
	}
	return hits, nil
}

// matchPlain looks for the pattern's literal in the page as a whole, if its encoding allows that.
func (s *Scanner) matchPlain(p *Probe, cur *cursor, hits []uint32) []uint32 {
	found, picks := hits[:0], cur.picks
	searched := p.column.Layout == Plain && s.decoder.Holding(int(cur.page.Count), p.pattern.Literal(), func(i int, text []byte) {
		picked := true
		if picks != nil {
			i, picked = slices.BinarySearch(picks, uint32(i))
		}
		if picked && p.pattern.Match(text) {
			found = append(found, uint32(i))
		}
	})
	if searched {
		return found
	} else if texts := s.values(p.column, cur); s.decoder.Err() == nil {
		return simd.SelectRange(hits, s.matchTexts(p, texts), match.Yes, match.Yes)
	}
	return nil
}

func (s *Scanner) matchTexts(p *Probe, texts *column.Vector) []match.Verdict {
	matches := s.Arena.New(column.Bool).SetWords(texts.N)
	p.pattern.MatchAll(matches, texts)
	return matches
}

// selectCodes returns, in dst, the places of the codes whose verdict is not No.
func (p *Probe) selectCodes(dst, codes []uint32) []uint32 {
	if p.verdicts == nil {
		return simd.SelectCodes(dst, codes, uint32(p.first), uint32(p.last))
	}
	return simd.SelectMarked(dst, codes, p.verdicts)
}

// matchCodes finds matches by their codes, and expands only the texts whose template leaves the matter open.
func (s *Scanner) matchCodes(p *Probe, cur *cursor, hits []uint32) []uint32 {
	if cur.picks == nil && p.column.Layout == Coded {
		if rare, ok := s.decoder.SelectRare(hits, func(code int64) bool {
			return p.first <= code && code <= p.last && (p.verdicts == nil || p.verdicts[code] == match.Yes)
		}); ok {
			return rare
		}
	}
	all := s.Arena.Rows(int(cur.page.Count))
	if s.decoder.Codes(all, p.column.entries); s.decoder.Err() != nil {
		return nil
	}
	codes := all
	if cur.picks != nil {
		codes = s.Arena.Rows(len(cur.picks))
		column.Gather(codes, all, cur.picks)
	}
	if hits = p.selectCodes(hits, codes); p.column.Layout == Coded || p.counts[cur.page.Block] >= 0 {
		return hits
	}
	open := s.Arena.Rows(len(hits))[:0]
	for _, hit := range hits {
		if p.verdicts[codes[hit]] == match.Maybe {
			open = append(open, hit)
		}
	}
	if len(open) == 0 {
		return hits
	}
	if cur.picks != nil {
		column.Gather(open, cur.picks, open)
	}
	texts := s.expand(cur, all, open)
	if s.decoder.Err() != nil {
		return nil
	}
	matches := s.matchTexts(p, texts)
	return slices.DeleteFunc(hits, func(hit uint32) bool {
		if p.verdicts[codes[hit]] != match.Maybe {
			return false
		}
		verdict := matches[0]
		matches = matches[1:]
		return verdict == match.No
	})
}

// Rare returns the rows of a whole block whose integer is in a range, if the page keeps all such apart from its common values.
func (s *Scanner) Rare(ctx context.Context, r *Reader, c *Column, block int, wanted schema.Range) (rows []uint32, ok bool, err error) {
	if page := c.Page(block); c.Type != column.Int || page == nil || int(page.Count) < r.Blocks[block] || c.isConstant(page) {
		return nil, false, nil
	}
	cur, err := s.open(ctx, r, c, Selection{Block: block})
	if err != nil {
		return nil, false, err
	}
	rows, ok = s.decoder.SelectRare(s.Arena.Rows(cur.wanted()), func(n int64) bool { return wanted.Low <= n && n <= wanted.High })
	return rows, ok, r.wrap(c, s.decoder.Err())
}

// IsUniform reports whether all the rows of a block have the same value in a column, or none.
func (r *Reader) IsUniform(c *Column, block int) bool {
	page := c.Page(block)
	return page == nil || int(page.Count) == r.Blocks[block] && c.isConstant(page)
}
