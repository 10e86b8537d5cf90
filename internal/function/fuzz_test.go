package function

import (
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
)

// readers lists the functions that read a small language from text: patterns, templates, paths, flags and units.
func readers() (list []*Scalar) {
	for _, name := range slices.Sorted(maps.Keys(scalars())) {
		for _, s := range Scalars(name) {
			if s.Result.Element() != column.Mixed && slices.ContainsFunc(s.Args, func(t column.Type) bool { return t.Element() == text || t == jsonb }) {
				list = append(list, s)
			}
		}
	}
	return list
}

// call binds a function to constants, and calls it.
func call(s *Scalar, values ...column.Value) (_ column.Value, err error) {
	var args []*column.Vector
	for _, v := range values {
		args = append(args, column.Of(v.Type, v))
	}
	if s, err = s.Bind(func(arg int) (column.Value, bool) { return values[arg], true }); err != nil {
		return column.Value{}, err
	}
	out, err := s.Call(Context{Arena: new(column.Arena), MaxSize: 1 << 20}, args)
	if err != nil {
		return column.Value{}, err
	}
	return out.Value(0), nil
}

// checkOutcome fails a test unless there is a proper value, or an error that blames the input.
func checkOutcome(t *testing.T, what string, v column.Value, err error) {
	t.Helper()
	if err != nil && !fault.Is(err, fault.Invalid) && !fault.Is(err, fault.Exhausted) {
		t.Fatalf("%s: %v", what, err)
	} else if err != nil {
		return
	}
	if spelled := v.AppendJSON(nil); !json.Valid(spelled) || !utf8.Valid(spelled) {
		t.Fatalf("%s gives %q", what, spelled)
	}
}

// checkCasts casts a text to every type. The text of what that gives must be cast to the same value.
func checkCasts(t *testing.T, s string) {
	for _, element := range append([]column.Type{column.Sketch, column.HLL}, elementTypes...) {
		for _, to := range []column.Type{element, element.Array()} {
			if element == column.Mixed || to.IsArray() && !slices.Contains(elementTypes, element) {
				continue
			}
			v, err := Convert(column.TextValue(s), to)
			if checkOutcome(t, "a cast to "+to.String(), v, err); err != nil {
				continue
			}
			spelled := v.Text(nil)
			if again, err := Convert(textOf(spelled), to); err != nil || column.Compare(v, again) != 0 {
				t.Fatalf("%q as %v is spelled %q, which is read as %q, %v", s, to, spelled, again.Text(nil), err)
			}
		}
	}
}

// checkLike holds LIKE to a regular expression that is made in the plainest way.
func checkLike(t *testing.T, subject, pattern string) {
	got, err := call(Scalars("~~")[0], column.TextValue(subject), column.TextValue(pattern))
	if err != nil || strings.Contains(pattern, `\`) {
		return
	}
	want, err := regexp.MatchString(`(?s)^`+strings.NewReplacer("%", ".*", "_", ".").Replace(regexp.QuoteMeta(pattern))+`$`, subject)
	if err == nil && want != (got.Word == 1) {
		t.Fatalf("%q LIKE %q must be %v", subject, pattern, want)
	}
}

// FuzzLanguages gives three texts to one function, each cast to the type of its argument.
func FuzzLanguages(f *testing.F) {
	list, r := readers(), 0
	seeds := slices.Concat(edges[text], edges[jsonb], edges[interval], edges[instant], edges[numeric], edges[inet], []string{
		`{a,"b c",NULL,\"}`, "{1,2.5}", "1 day 2:30:00 ago", "P1Y2MT5M", "failed pass*", "%a_\\%", "(a|b)%[c-e]", `"My".table`, `k="a b" n=1`, "qqi", ".-5",
		`{"$ddsketch":{"count":1,"sum":0,"min":0,"max":0,"zeros":1,"scales":[]}}`, "2026-03-01 10:00 Europe/Berlin",
		"7 mons -2147483648 days +2516717:26:19.76888", "-178956970 years -8 mons -2562047:47:16.854775808", "178956970 years 7 mons 2147483647 days 2562047:47:16.854775807",
		"-" + strings.Repeat("9", maxDigits) + "." + strings.Repeat("9", maxDigits),
	})
	next := func() string {
		r += 7
		return seeds[r%len(seeds)]
	}
	for i := range list {
		f.Add(uint16(i), seeds[i%len(seeds)], next(), next(), int64(i%4))
	}
	f.Fuzz(func(t *testing.T, which uint16, first, second, third string, number int64) {
		texts := []string{first, second, third}
		if slices.ContainsFunc(texts, func(s string) bool { return !utf8.ValidString(s) }) {
			return
		}
		checkCasts(t, first)
		checkLike(t, first, second)
		s := list[int(which)%len(list)]
		var args []column.Value
		for i, to := range s.Args {
			v, err := column.IntValue(number), error(nil)
			if to != bigint && to != Any {
				v, err = Convert(column.TextValue(texts[min(i, 2)]), to)
			}
			if err != nil && to.IsArray() {
				v = column.ArrayOf(to.Element())
			} else if err != nil {
				v, _ = Convert(column.TextValue(edges[map[bool]column.Type{true: instant, false: to}[to == local]][0]), to)
			}
			args = append(args, v)
		}
		v, err := call(s, args...)
		checkOutcome(t, s.Name, v, err)
	})
}
