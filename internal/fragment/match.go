package fragment

import (
	"bytes"
	"context"
	"slices"
	"sort"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/match"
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
	}
	return p.judged(verdicts), nil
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
	c := p.column
	if p.Verdict(sel.Block) == match.No {
		return nil, nil
	}
	cur, err := s.open(ctx, r, c, sel)
	if err != nil || cur.page == nil {
		return nil, err
	}
	hits := s.Arena.Rows(cur.wanted())
	switch {
	case p.Verdict(sel.Block) == match.Yes:
		column.Sequence(hits, 0)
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

// matchCodes finds matches by their codes, and expands only the texts whose template leaves the matter open.
func (s *Scanner) matchCodes(p *Probe, cur *cursor, hits []uint32) []uint32 {
	all := s.Arena.Rows(int(cur.page.Count))
	if s.decoder.Codes(all, p.column.entries); s.decoder.Err() != nil {
		return nil
	}
	codes := all
	if cur.picks != nil {
		codes = s.Arena.Rows(len(cur.picks))
		column.Gather(codes, all, cur.picks)
	}
	if p.verdicts == nil {
		return simd.SelectCodes(hits, codes, uint32(p.first), uint32(p.last))
	}
	hits = simd.SelectMarked(hits, codes, p.verdicts)
	if verdicts := p.verdicts[cur.page.Min : cur.page.Max+1]; p.column.Layout == Coded || simd.Leading(verdicts, match.No, match.Yes) == len(verdicts) {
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
