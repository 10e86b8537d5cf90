package rules

import (
	"math"
	"math/rand/v2"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/schema"
)

// sample notes the rate of the rows that a rule keeps, and returns the others. It uses up the list.
//
// A row is kept if the hash of its value is in the lowest part of all. The hash has no salt, so every table, node
// and release keeps the same traces at one rate, and those of a thinner sample are among them.
func (s *sieve) sample(rule *schema.Rule, rows []uint32) []uint32 {
	by := schema.FieldName{Name: schema.TraceField}
	if len(rule.Fields) > 0 {
		by = rule.Fields[0]
	}
	draws, scratch := make([]uint64, len(rows)), make([]byte, 0, 32) // 0 for a row without a value
	draw := func(place int, name string, value column.Value) {
		if text := value.Whole().Text(scratch); len(text) > 0 && (draws[place] == 0 || name == by.Name) {
			draws[place] = max(xxh3.Hash(text), 1)
		}
	}
	for _, c := range s.Events.Columns {
		if !by.Is(c.Name) {
			continue
		}
		for place, i := 0, 0; place < len(rows); place++ {
			if len(c.Rows) == len(s.to) {
				i = int(rows[place])
			}
			for i < len(c.Rows) && c.Rows[i] < rows[place] {
				i++
			}
			if i < len(c.Rows) && c.Rows[i] == rows[place] {
				draw(place, c.Name, c.Values.Value(i))
			}
		}
	}
	for i, row := range s.Events.Loose.Rows {
		if name := column.View(s.Events.Loose.Name(i)); by.Is(name) {
			if place, found := slices.BinarySearch(rows, row); found {
				draw(place, name, s.Events.Loose.Value(i))
			}
		}
	}
	s.rates = column.Extend(s.rates, len(s.to))
	dropped, highest := rows[:0], math.MaxUint64/uint64(rule.Rate)
	for place, row := range rows {
		if draws[place] == 0 {
			draws[place] = rand.Uint64()
		}
		if draws[place] <= highest {
			s.rates[row] = rule.Rate
		} else {
			dropped = append(dropped, row)
		}
	}
	return dropped
}

// weigh multiplies the weights of some rows by their rates.
func weigh(e *column.Events, rows []uint32, rates []int64) {
	if len(rows) == 0 {
		return
	}
	factors := &column.Vector{Type: column.Int, N: len(rates), Words: rates}
	e.Add(column.Sparse{Name: schema.SampledField, Rows: rows, Values: factors})
	if len(e.Loose.Rows) == 0 && !slices.ContainsFunc(e.Columns, func(c column.Sparse) bool { return c.Name == column.WeightName }) {
		e.Add(column.Sparse{Name: column.WeightName, Rows: rows, Values: factors})
		return
	}
	weights := e.Values(column.WeightName)
	for i, row := range rows {
		switch weight, rate := weights[row], rates[i]; {
		case weight.IsNull():
			weights[row] = column.IntValue(rate)
		case weight.Type == column.Int && weight.Word*rate/rate == weight.Word:
			weights[row].Word *= rate
		default:
			weights[row] = column.FloatValue(max(min(weight.Float()*float64(rate), math.MaxFloat64), -math.MaxFloat64))
		}
	}
	e.Set(column.WeightName, weights)
}
