package fragment

import (
	"context"
	"slices"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/match"
	"github.com/varve-db/varve/internal/simd"
)

// A Probe is a pattern that has been tried on a text column's filter and dictionary. It is immutable.
type Probe struct {
	column     *Column
	pattern    *match.Pattern
	candidates []bool          // by block, or nil
	verdicts   []match.Verdict // by code, or nil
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
	p.verdicts = make([]match.Verdict, c.entries)
	if c.Layout == Coded {
		pattern.MatchSorted(p.verdicts, d.Entries)
	} else {
		pattern.DecideAll(p.verdicts, d.Entries)
		p.verdicts[wholeText] = match.Maybe
	}
	return p, nil
}

// Verdict says, without reading it, whether the values in a block match. Rows without one never do.
func (p *Probe) Verdict(block int) match.Verdict {
	page := p.column.Page(block)
	switch {
	case page == nil || p.candidates != nil && !p.candidates[block]:
		return match.No
	case p.verdicts == nil || page.Max-page.Min > BlockRows/8: // reading the page would be as quick
		return match.Maybe
	}
	verdicts := p.verdicts[page.Min : page.Max+1]
	if slices.ContainsFunc(verdicts, func(v match.Verdict) bool { return v != verdicts[0] }) {
		return match.Maybe
	}
	return verdicts[0]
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
	case p.verdicts != nil:
		hits = s.matchCodes(p, &cur, hits)
	default:
		if texts := s.values(c, &cur); s.decoder.Err() == nil {
			hits = simd.SelectRange(hits, s.matchTexts(p, texts), match.Yes, match.Yes)
		}
	}
	if err := s.decoder.Err(); err != nil {
		return nil, r.wrap(c, err)
	}
	if cur.places != nil {
		column.Gather(hits, cur.places, hits)
	}
	return hits, nil
}

func (s *Scanner) matchTexts(p *Probe, texts *column.Vector) []match.Verdict {
	matches := s.Arena.New(column.Bool).SetWords(texts.N)
	p.pattern.MatchAll(matches, texts)
	return matches
}

// matchCodes finds matches by their codes, and expands only the texts whose template leaves the matter open.
func (s *Scanner) matchCodes(p *Probe, cur *cursor, hits []uint32) []uint32 {
	all := s.Arena.Rows(int(cur.page.Count))
	if s.decoder.Codes(all, len(p.verdicts)); s.decoder.Err() != nil {
		return nil
	}
	codes := all
	if cur.picks != nil {
		codes = s.Arena.Rows(len(cur.picks))
		column.Gather(codes, all, cur.picks)
	}
	hits = simd.SelectMarked(hits, codes, p.verdicts)
	if p.column.Layout == Coded {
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
	texts := s.expand(cur.dictionary, all, open)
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

// ProbeMarked returns the Probe for a Coded column whose dictionary has been judged already, Yes or No.
func ProbeMarked(c *Column, verdicts []match.Verdict) *Probe {
	return &Probe{column: c, verdicts: verdicts}
}
