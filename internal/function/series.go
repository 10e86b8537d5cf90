package function

import (
	"time"

	"github.com/varve-db/varve/internal/column"
)

var seriesManual = Topic{"Series", "A function that gives rows may stand in FROM or in the select list.", []Entry{
	{"generate_series(first, last [, step])", "The numbers from first to last.", "generate_series(1, 2, 0.5)", "1; 1.5; 2.0"},
	{"generate_series(first, last, interval)", "The times from first to last.", "generate_series(date '2026-01-01', '2026-01-02', '1 day')", "2026-01-01 00:00:00+00; 2026-01-02 00:00:00+00"},
}}

const seriesName = "generate_series"

func series() []*Set {
	in := func(zone *time.Location) *Set {
		return setOf(seriesName, instant, times(zone), instant, instant, interval)
	}
	instants := in(nil)
	instants.Bind = in
	return []*Set{
		setOf(seriesName, bigint, integers, bigint, bigint), setOf(seriesName, bigint, integers, bigint, bigint, bigint),
		setOf(seriesName, numeric, decimals, numeric, numeric), setOf(seriesName, numeric, decimals, numeric, numeric, numeric),
		instants, setOf(seriesName, local, times(nil), local, local, interval),
	}
}

func zeroStep() error { return badArgument("the step of a series cannot be 0") }

func integers(args []column.Value, yield func(column.Value) bool) error {
	last, step := args[1].Word, int64(1)
	if len(args) > 2 {
		if step = args[2].Word; step == 0 {
			return zeroStep()
		}
	}
	var overflow error
	for n := args[0].Word; overflow == nil && (step > 0 && n <= last || step < 0 && n >= last) && yield(column.IntValue(n)); {
		n, overflow = addInts(n, step)
	}
	return nil
}

func decimals(args []column.Value, yield func(column.Value) bool) error {
	step := decimalOf(column.TextValue("1"))
	if len(args) > 2 {
		if step = decimalOf(args[2]); step.IsZero() {
			return zeroStep()
		}
	}
	var err error
	for d, last := decimalOf(args[0]), decimalOf(args[1]); err == nil && d.Cmp(last) != step.Sign() && yield(decimalValue(d)); {
		d, err = addDecimals(d, step)
	}
	return err
}

func times(zone *time.Location) generator {
	return func(args []column.Value, yield func(column.Value) bool) error {
		direction := column.Compare(args[2], spanValue(column.Span{}))
		if direction == 0 {
			return zeroStep()
		}
		for t := args[0]; column.Compare(t, args[1]) != direction && yield(t); {
			next, err := shift(t.Word, column.SpanOf(args[2].Bytes), zone)
			if err != nil {
				return nil //nolint:nilerr // past the range of times is past the last
			} else if next == t.Word || next > t.Word != (direction > 0) {
				return badArgument("a step of %s does not move the series on", args[2].Text(nil))
			}
			t.Word = next
		}
		return nil
	}
}
