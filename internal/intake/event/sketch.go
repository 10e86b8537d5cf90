package event

import (
	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/sketch"
)

// AddSketch adds the sketch that some JSON, found at an offset of the input, spells. If it is malformed, the JSON is kept.
func (b *Builder) AddSketch(f *Field, json []byte, offset int) error {
	stored, err := sketch.Parse(nil, json)
	switch {
	case err == nil:
		b.AddBytes(f, column.Sketch, stored)
		return nil
	case b.Strict:
		return fault.Invalid.New("malformed", "line %d: %s is not a valid sketch: %v", b.LineOf(offset), fault.Quote(f.Name), err)
	}
	if b.badSketches++; b.badSketches <= maxWarnings {
		b.Warn("line %d: %s is not a valid sketch, and was kept as JSON: %v", b.LineOf(offset), fault.Quote(f.Name), err)
	}
	b.AddBytes(f, column.JSON, json)
	return nil
}
