package match

import (
	"encoding/binary"
	"regexp/syntax"
	"slices"
	"unicode"
	"unicode/utf8"

	"github.com/varve-db/varve/internal/token"
)

// A dfa tests a regular expression with one look-up for each character, many times faster than
// package regexp. It can also run over a template, by following every state that a variable allows.
type dfa struct {
	starts  []rune  // the characters fall into ranges that the expression cannot tell apart
	ascii   []state // the next state, at 128*state + byte
	ranges  []state // the next state, at len(starts)*state + range
	accepts []bool  // whether the text may end in a state
	start   state
}

type state = uint16

// No state follows these two but themselves.
const (
	failed state = iota
	matched
)

// Past these sizes building would cost more than it saves, and package regexp takes over.
const maxStates, maxBuildWork = 1000, 500_000

type builder struct {
	prog    *syntax.Prog
	sets    [][]uint32 // of each state, the instructions that wait for a character or for the end
	known   map[string]state
	visited []int
	pass    int
	work    int
}

// newDFA returns nil if the expression is too large, or looks at word or line boundaries.
func newDFA(tree *syntax.Regexp) *dfa {
	prog, err := syntax.Compile(tree.Simplify())
	if err != nil || slices.ContainsFunc(prog.Inst, func(inst syntax.Inst) bool {
		return inst.Op == syntax.InstEmptyWidth && syntax.EmptyOp(inst.Arg)&^(syntax.EmptyBeginText|syntax.EmptyEndText) != 0
	}) {
		return nil
	}
	b := &builder{prog: prog, sets: [][]uint32{failed: nil, matched: nil}, known: map[string]state{}, visited: make([]int, len(prog.Inst))}
	entry := uint32(prog.Start)
	m := &dfa{starts: rangeStarts(prog)}
	// The first state is kept apart from any like it: only there can the start and the end of the text meet.
	first, found := b.close([]uint32{entry}, syntax.EmptyBeginText)
	if m.start = matched; !found {
		m.start, b.sets = state(len(b.sets)), append(b.sets, first)
	}
	var targets []uint32
	for s := 0; s < len(b.sets); s++ {
		for _, r := range m.starts {
			next := state(s)
			if next > matched {
				targets = append(targets[:0], entry)
				for _, pc := range b.sets[s] {
					if consumes(&prog.Inst[pc], r) {
						targets = append(targets, prog.Inst[pc].Out)
					}
				}
				next = b.state(targets)
			}
			if b.work += len(b.sets[s]); b.work > maxBuildWork || len(b.sets) > maxStates {
				return nil
			}
			m.ranges = append(m.ranges, next)
		}
		for c, i := rune(0), 0; c < utf8.RuneSelf; c++ {
			if i+1 < len(m.starts) && m.starts[i+1] == c {
				i++
			}
			m.ascii = append(m.ascii, m.ranges[s*len(m.starts)+i])
		}
		where := syntax.EmptyEndText
		if state(s) == m.start {
			where |= syntax.EmptyBeginText
		}
		_, accepts := b.close(b.sets[s], where)
		m.accepts = append(m.accepts, accepts || state(s) == matched)
	}
	return m
}

func rangeStarts(prog *syntax.Prog) []rune {
	starts := []rune{0, '\n', '\n' + 1}
	for _, inst := range prog.Inst {
		if len(inst.Rune) == 1 {
			for r := unicode.SimpleFold(inst.Rune[0]); ; r = unicode.SimpleFold(r) {
				if starts = append(starts, r, r+1); r == inst.Rune[0] {
					break
				}
			}
			continue
		}
		for i, r := range inst.Rune {
			starts = append(starts, r+rune(i%2))
		}
	}
	slices.Sort(starts)
	return slices.Compact(starts)
}

func consumes(inst *syntax.Inst, r rune) bool {
	if len(inst.Rune) == 1 && (inst.Rune[0] < utf8.RuneSelf) != (r < utf8.RuneSelf) {
		return false // as in token.Fold, nothing else is a case of an ASCII letter
	}
	return len(inst.Rune) > 0 && inst.MatchRune(r)
}

// close follows the instructions that take no character, at a place of the given kind.
func (b *builder) close(from []uint32, where syntax.EmptyOp) (waiting []uint32, found bool) {
	b.pass++
	for pending := slices.Clone(from); len(pending) > 0; b.work++ {
		pc := pending[len(pending)-1]
		if pending = pending[:len(pending)-1]; b.visited[pc] == b.pass {
			continue
		}
		b.visited[pc] = b.pass
		switch inst := &b.prog.Inst[pc]; inst.Op {
		case syntax.InstMatch:
			return nil, true
		case syntax.InstFail:
		case syntax.InstAlt, syntax.InstAltMatch:
			pending = append(pending, inst.Out, inst.Arg)
		case syntax.InstNop, syntax.InstCapture:
			pending = append(pending, inst.Out)
		case syntax.InstEmptyWidth:
			if needs := syntax.EmptyOp(inst.Arg); needs&^where == 0 {
				pending = append(pending, inst.Out)
			} else if needs == syntax.EmptyEndText {
				waiting = append(waiting, pc)
			}
		default:
			waiting = append(waiting, pc)
		}
	}
	slices.Sort(waiting)
	return waiting, false
}

func (b *builder) state(targets []uint32) state {
	set, found := b.close(targets, 0)
	if found {
		return matched
	} else if len(set) == 0 {
		return failed
	}
	key := make([]byte, 0, 64)
	for _, pc := range set {
		key = binary.LittleEndian.AppendUint32(key, pc)
	}
	s, ok := b.known[string(key)]
	if !ok {
		s, b.sets = state(len(b.sets)), append(b.sets, set)
		b.known[string(key)] = s
	}
	return s
}

func (m *dfa) run(s state, text []byte) state {
	for i := 0; i < len(text) && s > matched; {
		if c := text[i]; c < utf8.RuneSelf {
			s, i = m.ascii[int(s)<<7|int(c)], i+1
			continue
		}
		r, size := utf8.DecodeRune(text[i:])
		after, _ := slices.BinarySearch(m.starts, r+1)
		s, i = m.ranges[int(s)*len(m.starts)+after-1], i+size
	}
	return s
}

func (m *dfa) match(text []byte) bool { return m.accepts[m.run(m.start, text)] }

func (m *dfa) decider() func(template []byte) Verdict {
	var literals [][]byte
	var states, next []state
	reach := make([][]state, 2*len(m.accepts))
	return func(template []byte) Verdict {
		literals, states = token.AppendLiterals(literals[:0], template), append(states[:0], m.start)
		for at, i := 0, 0; ; i++ {
			for j, s := range states {
				states[j] = m.run(s, literals[i])
			}
			if at += len(literals[i]); at == len(template) {
				break
			}
			next = next[:0]
			for _, s := range states {
				known := &reach[2*int(s)+int(template[at]&1)]
				if *known == nil {
					*known = m.reachable(s, template[at])
				}
				next = append(next, *known...)
			}
			slices.Sort(next)
			states, next, at = slices.Compact(next), states, at+1
		}
		accepts := m.accepts[states[0]]
		switch {
		case slices.ContainsFunc(states, func(s state) bool { return m.accepts[s] != accepts }):
			return Maybe
		case accepts:
			return Yes
		}
		return No
	}
}

// reachable returns the states that a variable can lead to from s.
func (m *dfa) reachable(s state, placeholder byte) []state {
	found := []state{s}
	seen := make([]bool, len(m.accepts))
	for i := 0; i < len(found); i++ {
		for c, next := range m.ascii[int(found[i])<<7:][:utf8.RuneSelf] {
			if token.Allows(placeholder, byte(c)) && !seen[next] {
				found, seen[next] = append(found, next), true
			}
		}
	}
	return found[1:]
}
