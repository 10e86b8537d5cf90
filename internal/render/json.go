package render

import (
	"strconv"

	"github.com/varve-db/varve/internal/column"
)

// JSON is one object: the columns, the rows as arrays, and the members of the summary.
type JSON struct {
	started bool
	// The rows of a time series repeat their time, and spelling one takes longer than the rest of a row.
	time     int64
	timeText []byte
}

// Start implements Format.
func (*JSON) Start(dst []byte, headings []column.Heading) []byte {
	dst = append(dst, `{"columns":[`...)
	for i, h := range headings {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = column.AppendJSONString(append(dst, `{"name":`...), h.Name)
		dst = append(column.AppendJSONString(append(dst, `,"type":`...), h.Type.String()), '}')
	}
	return append(dst, `],"rows":[`...)
}

// Row implements Format.
func (j *JSON) Row(dst []byte, values []column.Value) []byte {
	if j.started {
		dst = append(dst, ',')
	}
	dst, j.started = append(dst, '['), true
	for i := range values {
		if i > 0 {
			dst = append(dst, ',')
		}
		switch value := &values[i]; value.Type {
		case column.Unknown: // by far the commonest value in a wide row
			dst = append(dst, "null"...)
		case column.Time:
			if j.timeText == nil || j.time != value.Word {
				j.time, j.timeText = value.Word, value.AppendJSON(j.timeText[:0])
			}
			dst = append(dst, j.timeText...)
		case column.Int:
			dst = strconv.AppendInt(dst, value.Word, 10)
		default:
			dst = value.AppendJSON(dst)
		}
	}
	return append(dst, ']')
}

// End implements Format.
func (*JSON) End(dst, summary []byte) []byte {
	return append(append(append(dst, "],"...), summary[1:]...), '\n')
}

// Fail leaves the object open.
func (*JSON) Fail(dst []byte, err error) []byte {
	return append(AppendProblem(append(dst, "],"...), err), '\n')
}

// NDJSON is an object for each row, without its NULLs.
type NDJSON struct{ keys [][]byte }

// Start implements Format.
func (n *NDJSON) Start(dst []byte, headings []column.Heading) []byte {
	// Most readers keep one value for a key, so a name that comes again is given a number.
	taken, uses := map[string]bool{}, map[string]int{}
	for _, h := range headings {
		taken[h.Name] = true
	}
	for _, h := range headings {
		name := h.Name
		for uses[h.Name]++; uses[h.Name] > 1 && taken[name]; {
			if name = h.Name + "_" + strconv.Itoa(uses[h.Name]); taken[name] {
				uses[h.Name]++
			}
		}
		taken[name], n.keys = true, append(n.keys, append(column.AppendJSONString(nil, name), ':'))
	}
	return dst
}

// Row implements Format.
func (n *NDJSON) Row(dst []byte, values []column.Value) []byte {
	dst = append(dst, '{')
	start := len(dst)
	for i, value := range values {
		if value.IsNull() {
			continue
		} else if len(dst) > start {
			dst = append(dst, ',')
		}
		dst = value.AppendJSON(append(dst, n.keys[i]...))
	}
	return append(dst, "}\n"...)
}

// End implements Format.
func (*NDJSON) End(dst, _ []byte) []byte { return dst }

// Fail adds a line whose object is left open.
func (*NDJSON) Fail(dst []byte, err error) []byte {
	return append(AppendProblem(append(dst, '{'), err), '\n')
}
