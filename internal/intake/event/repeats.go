package event

import "github.com/varve-db/varve/internal/column"

// A repeat is a further value for a name that the event already has.
type repeat struct {
	name string
	json []byte
}

// joinRepeats adds the event again, with an array for each name that it gave more than once.
func (b *Builder) joinRepeats() {
	more := map[string][]byte{}
	for _, r := range b.repeats {
		more[r.name] = append(append(more[r.name], ','), r.json...)
	}
	var again column.Loose
	keep := func(name []byte, value column.Value) {
		if rest := more[string(name)]; rest != nil {
			value = column.Value{Type: column.JSON, Bytes: append(append(value.AppendJSON([]byte("[")), rest...), ']')}
		}
		again.Add(0, name, value)
	}
	for _, f := range b.touched {
		values := f.columns[f.last].Values
		keep([]byte(f.Name), values.Value(values.N-1))
	}
	for i := b.looseStart; i < len(b.loose.Rows); i++ {
		keep(b.loose.Name(i), b.loose.Value(i))
	}
	b.takeBack()
	for i := range again.Rows {
		b.Add(b.Field(again.Name(i)), again.Value(i))
	}
	if len(b.repeats) > 0 { // an array under _weight has moved to a name that was taken
		b.joinRepeats()
	}
}
