package column

import (
	"net/netip"
	"slices"
	"testing"
)

func TestWhatPassesForWellFormedCanBeShownAndCompared(t *testing.T) {
	values := []Value{
		BoolValue(true), FloatValue(1.5), TextValue("a"), {Type: Numeric, Bytes: []byte("-1.50")},
		{Type: Interval, Bytes: Span{Days: 1}.Append(nil)}, InetValue(netip.MustParsePrefix("10.0.0.1/8"), nil),
		InetValue(netip.MustParsePrefix("::1/128"), nil), ArrayOf(Int, IntValue(1), Value{}),
	}
	refused := 0
	try := func(tagged []byte) {
		if v := (&Vector{Type: Mixed, N: 1, Offsets: []int{0, len(tagged)}, Data: tagged}); !v.IsWellFormed() {
			refused++
		} else if value := v.Value(0); len(value.Output(value.AppendJSON(nil), nil)) > 0 && CompareNullsLast(value, value) != 0 {
			t.Errorf("%s differs from itself", value.Text(nil))
		}
	}
	for _, v := range append(values, ArrayOf(Mixed, values...)) {
		if !v.IsWellFormed() {
			t.Errorf("%s is refused", v.Text(nil))
		}
		tagged := v.AppendTagged(nil)
		for at := range tagged {
			try(tagged[:at])
			for b := range 256 {
				changed := slices.Clone(tagged)
				changed[at] = byte(b)
				try(changed)
			}
		}
	}
	if refused == 0 {
		t.Error("no damage was noticed")
	}
}
