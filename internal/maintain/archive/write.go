package archive

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fragment"
	"github.com/varve-db/varve/internal/parquetfile"
	"github.com/varve-db/varve/internal/schema"
	"github.com/varve-db/varve/internal/store"
)

// Write publishes the files of a slice, and returns how many events they have. It holds one block and one file in memory.
func (s *Source) Write(ctx context.Context, to store.Store, slice *schema.Slice) (events int, err error) {
	slices.SortStableFunc(s.Inputs, func(a, b Input) int { return cmp.Compare(a.Times.Low, b.Times.Low) })
	names, inputsOf := tally{}, map[int64][]Input{}
	for _, in := range s.Inputs {
		days := map[int64]bool{}
		err := s.blocks(ctx, in, slice, func(b *block) error {
			if len(days) == 0 {
				names.add(b.reader)
			}
			for row, last := 0, int64(math.MinInt64); row < b.times.N; row++ {
				if day := dayOf(b.times.Word(row)); day != last {
					days[day], last = true, day
				}
			}
			events += b.times.N
			return nil
		})
		if err != nil {
			return 0, err
		}
		for day := range days {
			inputsOf[day] = append(inputsOf[day], in)
		}
	}
	var file bytes.Buffer
	rows := &rowMaker{layout: names.layout(), scanner: &s.scanner}
	for _, day := range slices.Sorted(maps.Keys(inputsOf)) {
		file.Reset()
		out := parquetfile.NewWriter(&file, rows.headings)
		for _, in := range inputsOf[day] {
			err := s.blocks(ctx, in, slice.Within(timesOf(day)), func(b *block) error {
				batch, err := rows.make(ctx, b, in.Excluded)
				if err != nil {
					return err
				}
				return out.Write(batch)
			})
			if err != nil {
				return 0, err
			}
		}
		if err := out.Close(); err != nil {
			return 0, err
		} else if err := to.Publish(ctx, fileName(s.Tenant, s.Table, day, slice), file.Bytes()); err != nil {
			return 0, fmt.Errorf("the archive: %w", err)
		}
	}
	return events, nil
}

// A rowMaker turns blocks into the rows of a file.
type rowMaker struct {
	*layout
	scanner *fragment.Scanner

	values, rates []column.Value
	members       []member
	spelled       []byte
}

// A member is one name and value of a row's rest, as a part of spelled.
type member struct{ row, from, to int }

func (m *rowMaker) make(ctx context.Context, b *block, excluded bool) (batch *column.Batch, err error) {
	n, arena := b.times.N, &m.scanner.Arena
	m.members, m.spelled = m.members[:0], m.spelled[:0]
	read := func(values []column.Value, name string) []column.Value {
		values = column.Resize(values, n)
		clear(values)
		err = cmp.Or(err, m.scanner.EachValue(ctx, b.reader, b.reader.Field(name), b.sel, func(row int, field []byte, value column.Value) {
			if string(field) == name {
				values[row] = m.asSent(row, name, value)
			}
		}))
		return values
	}
	m.rates = read(m.rates, schema.SampledField)

	batch = &column.Batch{N: n, Vectors: []*column.Vector{b.times, b.versions}}
	for _, h := range m.headings[len(batch.Vectors) : len(m.headings)-1] {
		if len(b.reader.Field(h.Name)) == 0 || h.Name == schema.RuleField && !excluded {
			batch.Vectors = append(batch.Vectors, arena.Constant(h.Type, column.Value{}, n))
			continue
		}
		v := arena.New(h.Type)
		m.values = read(m.values, h.Name)
		for row, value := range m.values {
			if !put(v, value) {
				m.addToRest(row, h.Name, value)
			}
		}
		batch.Vectors = append(batch.Vectors, v)
	}

	isRest := func(name string) bool {
		return !m.hasColumn[name] && name != column.TimeName && name != column.VersionName && name != column.RestoredName && (name != schema.RuleField || !excluded)
	}
	for i, c := range b.reader.Columns {
		if err == nil && (c.Layout == fragment.Bucket || isRest(c.Name)) {
			err = m.scanner.EachValue(ctx, b.reader, b.reader.Columns[i:i+1], b.sel, func(row int, field []byte, value column.Value) {
				if name := column.View(field); isRest(name) && (name != schema.SampledField || !isRate(value)) {
					m.addToRest(row, sentName(name, excluded), m.asSent(row, name, value))
				}
			})
		}
	}
	batch.Vectors = append(batch.Vectors, m.rest(n))
	return batch, err
}

func isRate(value column.Value) bool { return value.Whole().Type == column.Int && value.Float() > 1 }

// sentName takes off the _ that rules put in front of a sender's name.
func sentName(name string, excluded bool) string {
	if strings.HasPrefix(name, "__") && (isLike(name, schema.SampledField) || excluded && isLike(name, schema.RuleField)) {
		return name[1:]
	}
	return name
}

// asSent takes out of a weight what a sample rule put in. The events that it stood for are archived beside it.
func (m *rowMaker) asSent(row int, name string, value column.Value) column.Value {
	if name != column.WeightName || !isRate(m.rates[row]) {
		return value
	}
	rate := m.rates[row].Whole().Word
	switch {
	case value.Float() == float64(rate):
		return column.Value{}
	case value.Type == column.Int && value.Word%rate == 0:
		return column.IntValue(value.Word / rate)
	}
	return column.FloatValue(value.Float() / float64(rate))
}

func (m *rowMaker) addToRest(row int, name string, value column.Value) {
	if from := len(m.spelled); !value.IsNull() {
		m.spelled = appendValue(append(column.AppendJSONString(m.spelled, name), ':'), value)
		m.members = append(m.members, member{row, from, len(m.spelled)})
	}
}

// rest returns the last column, which is NULL for a row that needs none.
func (m *rowMaker) rest(n int) *column.Vector {
	slices.SortStableFunc(m.members, func(a, b member) int { return a.row - b.row })
	v, members := m.scanner.Arena.New(column.JSON), m.members
	for row := range n {
		if len(members) == 0 || members[0].row != row {
			v.AppendNull()
			continue
		}
		for separator := byte('{'); len(members) > 0 && members[0].row == row; separator, members = ',', members[1:] {
			v.Data = append(append(v.Data, separator), m.spelled[members[0].from:members[0].to]...)
		}
		v.Data = append(v.Data, '}')
		v.EndBytes()
	}
	return v
}
