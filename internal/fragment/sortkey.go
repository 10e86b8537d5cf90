package fragment

import (
	"context"
	"maps"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/sketch"
	"github.com/varve-db/varve/internal/token"
)

const (
	sampleRows = 16384
	// The sort fields have at most this many combinations, so that each fills blocks of its own.
	maxSortKeys = 128
	// A field must make this many more of a row's fields look like those of the row before.
	minLikenessGain = 0.2
)

// PickSortFields chooses the fields to sort by: those with few values that say most about
// the rest of a row, as a service's name does about its hosts, messages and attributes.
func PickSortFields(ctx context.Context, readers []*Reader) ([]string, error) {
	s, err := takeSample(ctx, readers)
	if err != nil {
		return nil, err
	}
	var picked []string
	for keys, combinations := make([]uint32, s.rows), 1; ; {
		best, bestGain := "", minLikenessGain*float64(s.rows)
		var bestKeys []uint32
		before := s.likeness(keys)
		for _, name := range slices.Sorted(maps.Keys(s.texts)) {
			field := s.texts[name]
			distinct := field.values.Values.N + 1
			if distinct < 3 || distinct*combinations > maxSortKeys || field.count < s.rows*9/10 {
				continue
			}
			finer := make([]uint32, s.rows)
			for row := range finer {
				finer[row] = keys[row]*uint32(distinct) + field.codes[row]
			}
			// Losses are left out. They are in fields that follow time, such as trace ids, which dictionaries serve in any order.
			gain := 0.0
			for number, after := range s.likeness(finer) {
				if number != s.numbers[name] {
					gain += float64(max(after-before[number], 0))
				}
			}
			if gain > bestGain {
				best, bestGain, bestKeys = name, gain, finer
			}
		}
		if bestKeys == nil {
			return picked, nil
		}
		picked, keys, combinations = append(picked, best), bestKeys, combinations*(s.texts[best].values.Values.N+1)
	}
}

// A sample is some rows, with each value reduced to what makes it compress well beside another.
type sample struct {
	rows     int
	features [][]feature // by row, in the order of the fields' numbers
	numbers  map[string]int
	texts    map[string]*sampledText
}

type feature struct {
	field int
	look  uint64
}

type sampledText struct {
	values *column.Interner
	codes  []uint32 // by row, plus one
	count  int
}

func takeSample(ctx context.Context, readers []*Reader) (*sample, error) {
	s := &sample{numbers: map[string]int{}, texts: map[string]*sampledText{}}
	var scanner Scanner
	var cutter token.Cutter
	for _, r := range readers {
		// Rows from every block, since an input may itself be sorted.
		step := max(r.Summary.Rows/sampleRows, 1)
		for block := 0; block < len(r.Blocks) && s.rows < sampleRows; block++ {
			sel := Selection{Block: block}
			for row := 0; row < r.Blocks[block] && s.rows+len(sel.Rows) < sampleRows; row += step {
				sel.Rows = append(sel.Rows, uint32(row))
			}
			s.features = column.Extend(s.features, s.rows+len(sel.Rows))
			scanner.Arena.Reset()
			err := scanner.EachValue(ctx, r, r.Named(), sel, func(place int, name []byte, value column.Value) {
				s.add(s.rows+place, name, value, &cutter)
			})
			if err != nil {
				return nil, err
			}
			s.rows += len(sel.Rows)
		}
	}
	for _, row := range s.features {
		slices.SortFunc(row, func(a, b feature) int { return a.field - b.field })
	}
	return s, nil
}

func (s *sample) add(row int, name []byte, value column.Value, cutter *token.Cutter) {
	number, ok := s.numbers[string(name)]
	if !ok {
		number = len(s.numbers)
		s.numbers[string(name)] = number
	}
	look := sketch.Mix(valueHash(value))
	if len(value.Bytes) > 32 {
		cutter.Variables, cutter.Keys = cutter.Variables[:0], cutter.Keys[:0]
		cutter.Cut(value.Bytes[:min(len(value.Bytes), maxTemplateSize)])
		look = xxh3.Hash(cutter.Template)
	}
	s.features[row] = append(s.features[row], feature{number, look})
	if value.Type != column.Text {
		return
	}
	field := s.texts[string(name)]
	if field == nil {
		field = &sampledText{values: column.NewInterner(column.Text)}
		s.texts[string(name)] = field
	}
	if field.values.Values.N < maxSortKeys {
		field.codes = column.Extend(field.codes, sampleRows)
		field.codes[row] = field.values.Intern(value.Bytes) + 1
		field.count++
	}
}

// likeness counts, for each field, what rows share with the last one of their key: the field, and the look of its value.
func (s *sample) likeness(keys []uint32) []int {
	var last [maxSortKeys][]feature
	total := make([]int, len(s.numbers))
	for row, features := range s.features {
		before := last[keys[row]]
		for _, f := range features {
			for len(before) > 0 && before[0].field < f.field {
				before = before[1:]
			}
			if len(before) > 0 && before[0].field == f.field {
				total[f.field] += 1 + int(column.Bit(before[0].look == f.look))
			}
		}
		last[keys[row]] = features
	}
	return total
}
