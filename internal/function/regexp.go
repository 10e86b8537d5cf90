package function

import (
	"cmp"
	"slices"
	"sync/atomic"
	"time"
	"unicode/utf8"

	"github.com/varve-db/varve/internal/column"
)

var regexpManual = Topic{"Regular expressions", "The syntax is RE2's. The flags are `i` and `c` (case), `n`, `m`, `p`, `w` and `s` (lines), `q` (no syntax), and where it is listed `g` (every match).", []Entry{
	{"text ~ pattern, text ~* pattern, regexp_like(text, pattern [, flags])", "Whether it matches somewhere; `~*` in any case. `!~` and `!~*` negate.", `'Disk 91%' ~* 'disk \d+'`, "true"},
	{"substring(text FROM pattern)", "What the first group matches, or the whole match.", `substring('took 12ms' FROM '(\d+)ms')`, "12"},
	{"regexp_match(text, pattern [, flags])", "The groups of the first match, as an array.", `regexp_match('k=v', '(\w)=(\w)')`, "{k,v}"},
	{"regexp_matches(text, pattern [, flags])", "The same as a row, or with `g` a row for each match.", `regexp_matches('a1b2', '\d', 'g')`, "{1}; {2}"},
	{"regexp_substr(text, pattern [, start [, n [, flags [, group]]]])", "The nth match.", `regexp_substr('a1b22', '\d+', 1, 2)`, "22"},
	{"regexp_instr(text, pattern [, start [, n [, end [, flags [, group]]]]])", "Where the nth match starts, or with end 1 what follows it; 0 if there is none.", `regexp_instr('a1b22', '\d+', 1, 2)`, "4"},
	{"regexp_count(text, pattern [, start [, flags]])", "The number of matches.", `regexp_count('a1b22', '\d')`, "3"},
	{"regexp_replace(text, pattern, replacement [, start [, n]] [, flags])", "Replaces the first match, the nth, or all (`g`, or n 0). `\\1` is a group and `\\&` the match.", `regexp_replace('a1b2', '(\d)', '<\1>', 'g')`, "a<1>b<2>"},
	{"regexp_split_to_array(text, pattern [, flags]), regexp_split_to_table(text, pattern [, flags])", "The pieces between the matches.", `regexp_split_to_array('a, b,c', ',\s*')`, "{a,b,c}"},
}}

// searching defines a function with each number of the arguments that have these roles.
func searching(name string, result column.Type, roles string, f func(*search, Context, *column.Vector) error) (list []*Scalar) {
	args, fixed := []column.Type{text, text}, []int{1}
	add := func() {
		list = append(list, ofRegexp(prepared(name, result, fixed, func(fixed []column.Value) (Kernel, error) {
			e, err := compile(name, fixed[0].Bytes, append(fixed[1:], column.Value{})[0].Bytes)
			return eachRow(func(c Context, args []column.Value, out *column.Vector) error {
				s, err := searchOf(e, roles, args)
				if err != nil {
					return err
				}
				return f(&s, c, out)
			}), err
		}, slices.Clone(args)...)))
	}
	for _, role := range roles {
		if role != 'r' {
			add()
		}
		if role == 'f' {
			fixed = []int{1, len(args)}
		}
		args = append(args, map[bool]column.Type{true: text, false: bigint}[role == 'r' || role == 'f'])
	}
	add()
	return list
}

func regexps() []*Scalar {
	return slices.Concat(
		searching("regexp_replace", text, "rf", (*search).replace),
		searching("regexp_replace", text, "rsnf", (*search).replace)[1:],
		searching("regexp_count", bigint, "sf", func(s *search, c Context, out *column.Vector) error {
			all, err := s.matches(c, 0)
			out.AppendWord(int64(len(all)))
			return err
		}),
		searching("regexp_substr", text, "snfg", func(s *search, c Context, out *column.Vector) error {
			found, err := s.nth(c)
			out.Append(s.part(found))
			return err
		}),
		searching("regexp_instr", bigint, "snefg", func(s *search, c Context, out *column.Vector) error {
			found, err := s.nth(c)
			if out.AppendWord(0); found != nil {
				out.Words[out.N-1] = int64(utf8.RuneCount(s.text[:found[s.end]]) + 1)
			}
			return err
		}),
		searching("regexp_match", text.Array(), "f", func(s *search, c Context, out *column.Vector) error {
			found, err := c.firstMatch(s.Program, s.text)
			if found != nil && err == nil {
				return c.appendArray(out, s.groups(found))
			}
			out.AppendNull()
			return err
		}),
		searching("regexp_split_to_array", text.Array(), "f", func(s *search, c Context, out *column.Vector) error {
			elements, err := s.pieces(c)
			return cmp.Or(err, c.appendArray(out, elements))
		}),
		[]*Scalar{ofRegexp(prepared("regexp_like", boolean, []int{1, 2}, func(fixed []column.Value) (Kernel, error) {
			e, err := compile("regexp_like", fixed[0].Bytes, fixed[1].Bytes)
			return eachRow(func(c Context, args []column.Value, out *column.Vector) error {
				found, err := c.hasMatch(e.Program, args[0].Bytes)
				out.AppendWord(column.Bit(found))
				return err
			}), err
		}, text, text, text))})
}

// maxMatchesSize bounds the matches in one text that a function which gives rows holds, outside the query's account.
const maxMatchesSize = 64 << 20

func regexpSets() (list []*Set) {
	add := func(name string, result column.Type, each func(c Context, s *search, yield func(column.Value) bool) error) {
		for _, args := range [][]column.Type{{text, text}, {text, text, text}} {
			set := setOf(name, result, nil, args...)
			set.Bind = func(*time.Location) *Set {
				var last atomic.Pointer[expression] // the pattern seldom changes from row to row
				bound := setOf(name, result, nil, args...)
				bound.Each = func(pacer Pacer, args []column.Value, yield func([]column.Value) bool) (err error) {
					c := Context{MaxSize: maxMatchesSize, Pacer: pacer}
					e, flags := last.Load(), args[len(args)-1].Bytes
					if len(args) == 2 {
						flags = nil
					}
					if e == nil || e.pattern != string(args[1].Bytes) || e.flags != string(flags) {
						if e, err = compile(name, args[1].Bytes, flags); err != nil {
							return err
						}
						last.Store(e)
						if err := c.pace(paceSteps); err != nil {
							return err
						}
					}
					return each(c, &search{expression: e, text: args[0].Bytes}, asRows(yield))
				}
				return bound
			}
			list = append(list, set)
		}
	}
	add("regexp_matches", text.Array(), func(c Context, s *search, yield func(column.Value) bool) error {
		all, err := s.matches(c, column.Bit(!s.global))
		for i := 0; err == nil && i < len(all); i++ {
			groups := s.groups(all[i])
			if err = c.Fits(column.ArraySize(groups)); err == nil && !yield(column.ArrayOf(text, groups...)) {
				break
			}
		}
		return err
	})
	add("regexp_split_to_table", text, func(c Context, s *search, yield func(column.Value) bool) error {
		elements, err := s.pieces(c)
		if err == nil {
			slices.Values(elements)(yield)
		}
		return err
	})
	return list
}
