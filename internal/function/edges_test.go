package function

import (
	"encoding/json"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
)

// edges gives texts that make awkward values of each type.
var edges = map[column.Type][]string{
	boolean: {"t", "f"},
	bigint:  {"0", "1", "-1", "2", "12", "2026", "2147483648", "9223372036854775807", "-9223372036854775808"},
	double:  {"0", "0.5", "-1", "1e308", "-1e-300", "NaN", "Infinity"},
	numeric: {"0", "0.000", "-0.5", "3", "1e37", "1e999", "-1e-999", "18446744073709551616"},
	text: {"", " ", "é", "a,b", `\`, `"`, "%", "%2$*1$s", "%0$s%I", "(a)|(é)?", `\Qa`, "a*", "g", "i", "hex", "base64", "e9", "day", "epoch", "century", "Asia/Tokyo", "a=\"é b=", "{1,}", "[1",
		"1", "99999999999", "-1", "2026-13-01 25", "YYYY-MM-DD HH24", "J", "DDD", "MS US", "FM", `Month "x`, "TZH:TZM", "RM Y,YYYth", "FM9,990.99S", "PR.", "0.0.0.0"},
	jsonb:      {"null", "1", "-0.0", "1e99999", `""`, `"\\\"\ud800"`, "[]", "{}", `[[],{},"]",1]`, `{"":{"1":[null]},"é":1,"\u00e9":null}`},
	instant:    {"1678-01-01", "2262-04-11", "1970-01-01", "2026-03-29 01:00"},
	date:       {"0001-01-01", "9999-12-31", "2024-02-29"},
	interval:   {"0", "1 ns", "-1 month", "1 day", "178000000 years", "-2000000000 days", "2500000 hours"},
	column.HLL: {"", "a", `\x68`},
	inet:       {"0.0.0.0/0", "10.0.0.1", "::ffff:1.2.3.4/100"},
}

func edgeOf(t *testing.T, r *rand.Rand, kind column.Type) (column.Type, column.Value) {
	among := func(types ...column.Type) column.Value {
		_, v := edgeOf(t, r, types[r.IntN(len(types))])
		return v
	}
	switch {
	case kind == Any:
		return edgeOf(t, r, elementTypes[r.IntN(len(elementTypes))]+column.Type(r.IntN(2))*column.Unknown.Array())
	case kind == Number:
		return column.Mixed, among(bigint, double)
	case kind == column.Mixed:
		return kind, among(bigint, text, jsonb, boolean)
	case kind == column.Sketch || r.IntN(12) == 0:
		return kind, column.Value{}
	case kind.IsArray():
		return kind, column.ArrayOf(kind.Element(), []column.Value{among(kind.Element()), among(kind.Element()), among(kind.Element())}[:r.IntN(4)]...)
	}
	texts := edges[map[bool]column.Type{true: instant, false: kind}[kind == local]]
	v, err := Convert(column.TextValue(texts[r.IntN(len(texts))]), kind)
	if err != nil {
		t.Fatal(err)
	}
	return kind, v
}

// checkEdges runs a function on awkward arguments. It may refuse them, but what it gives must be a proper value.
func checkEdges(t *testing.T, name string, types []column.Type, run func([]*column.Vector) ([]column.Value, error)) {
	r := rand.New(rand.NewPCG(5, 6))
	for range min(int(math.Pow(12, float64(len(types)))), 300) {
		args, shown := []*column.Vector{}, []string{}
		for _, wanted := range types {
			kind, v := edgeOf(t, r, wanted)
			args, shown = append(args, column.Of(kind, v)), append(shown, string(v.AppendJSON(nil)))
		}
		err := func() (err error) {
			defer fault.Recover(&err)
			results, err := run(args)
			for _, v := range results {
				if spelled := v.AppendJSON(nil); !json.Valid(spelled) || !utf8.Valid(spelled) {
					return fault.Internal.New("internal", "it gives %q", spelled)
				}
			}
			return err
		}()
		if fault.Is(err, fault.Internal) {
			t.Errorf("%s(%.300s): %.1500v", name, strings.Join(shown, ", "), err)
			return
		}
	}
}

func TestScalarsTakeAwkwardValues(t *testing.T) {
	berlin, err := time.LoadLocation("Europe/Berlin")
	if err != nil {
		t.Fatal(err)
	}
	all := slices.Concat(slices.Collect(maps.Values(scalars()))...)
	for _, from := range elementTypes {
		for _, to := range elementTypes {
			for _, pair := range [][2]column.Type{{from, to}, {from, to.Array()}, {from.Array(), to}} {
				if CanCast(pair[0], pair[1]) {
					all = append(all, Cast(pair[0], pair[1], Fail))
				}
			}
		}
	}
	for _, s := range all {
		if len(s.Args) == 0 {
			continue
		}
		types := slices.Concat(s.Args, s.Args[len(s.Args)-int(column.Bit(s.Variadic)):])
		zones := []*time.Location{nil}
		if s.Zoned {
			zones = append(zones, berlin)
		}
		for _, zone := range zones {
			checkEdges(t, s.Name, types, func(args []*column.Vector) ([]column.Value, error) {
				bound, err := s.Bind(func(arg int) (column.Value, bool) { return args[arg].Value(0), true })
				if err != nil {
					return nil, err
				} else if zone != nil {
					bound = bound.In(zone)
				}
				out, err := bound.Call(Context{Arena: new(column.Arena), MaxSize: 1 << 16}, args)
				if err != nil {
					return nil, err
				}
				return []column.Value{out.Value(0)}, nil
			})
		}
	}
}

func TestSetsTakeAwkwardValues(t *testing.T) {
	for _, s := range slices.Concat(slices.Collect(maps.Values(sets()))...) {
		if s.Bind != nil {
			s = s.Bind(nil)
		}
		checkEdges(t, s.Name, s.Args, func(vectors []*column.Vector) (results []column.Value, err error) {
			var args []column.Value
			for _, v := range vectors {
				args = append(args, v.Value(0))
			}
			if s.TakesNulls || !slices.ContainsFunc(args, column.Value.IsNull) {
				err = s.Each(nil, args, func(row []column.Value) bool {
					results = append(results, row...)
					return len(results) < 5
				})
			}
			return results, err
		})
	}
}
