package function

import (
	"bytes"
	"slices"

	"github.com/varve-db/varve/internal/column"
)

// A containment is the test of whether one JSON value contains another. It may try each element of one array against each of another.
type containment struct {
	Context
	steps int // not yet told of
	err   error
}

// containing returns the kernel that tests whether one of two arguments contains the other.
func containing(outer int) Kernel {
	return eachRow(func(c Context, args []column.Value, out *column.Vector) error {
		a, b := args[outer].Bytes, args[1-outer].Bytes
		if _, depth := measure(b); depth > maxJSONDepth {
			return tooDeep()
		} else if a[0] == '[' && !isNested(b) {
			b = slices.Concat([]byte("["), b, []byte("]"))
		}
		s := containment{Context: c}
		out.AppendWord(column.Bit(s.contains(a, b)))
		return s.err
	})
}

// canonical returns bytes that are equal for equal scalars.
func canonical(b []byte) []byte {
	if b[0] == '"' && bytes.IndexByte(b, '\\') >= 0 {
		return slices.Concat(b[:1], unquote(b), b[:1])
	} else if shapeOf(b) == "number" && bytes.ContainsAny(b, "-.eE") {
		if number, ok := parseDecimal(column.View(b)); ok {
			return column.TrimDecimal(number.Bytes)
		}
	}
	return b
}

// contains searches a afresh for each part of a short b, and indexes a for a long one.
func (s *containment) contains(a, b []byte) bool {
	const short = 256
	switch {
	case !isNested(a) || a[0] != b[0]:
		return !isNested(a) && bytes.Equal(canonical(a), canonical(b))
	case a[0] == '{':
		lookUp := func(key []byte) []byte { return memberAt(a, key) }
		if len(b) > short {
			lookUp = objectOf(a).get
		}
		for key, wanted := range members(b) {
			if value := lookUp(unquote(key)); value == nil || !s.contains(value, wanted) {
				return false
			}
		}
		return true
	}
	var index map[string]bool
	if len(b) > short {
		index = map[string]bool{}
		for item := range items(a) {
			index[string(canonical(item))] = true
		}
	}
	for wanted := range items(b) {
		if !index[string(canonical(wanted))] && !s.someContains(a, wanted) {
			return false
		}
	}
	return true
}

func (s *containment) someContains(array, wanted []byte) bool {
	for item := range items(array) {
		if s.steps += len(item) + len(wanted); s.steps >= paceSteps && s.err == nil {
			s.steps, s.err = 0, s.pace(s.steps)
		}
		if s.err != nil {
			return false
		} else if s.contains(item, wanted) {
			return true
		}
	}
	return false
}
