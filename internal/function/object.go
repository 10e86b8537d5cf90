package function

import (
	"fmt"
	"slices"
	"strings"

	"github.com/varve-db/varve/internal/column"
)

// Record returns the function that makes a JSON object of its arguments, under these keys.
func Record(keys []string) *Scalar {
	return takingNulls(define(fmt.Sprintf("record%q", keys), column.JSON, eachRow(func(c Context, args []column.Value, out *column.Vector) error {
		separator := byte('{')
		for i, key := range keys {
			out.Data, separator = args[i].AppendJSON(appendKey(out.Data, separator, key)), ','
			if err := c.Fits(len(out.Data)); err != nil {
				return err
			}
		}
		out.Data = append(out.Data, '}')
		out.EndBytes()
		return nil
	}))).from("record", nil, textValues(keys)...)
}

func appendKey(dst []byte, separator byte, key string) []byte {
	return append(column.AppendJSONString(append(dst, separator), key), ':')
}

// Nested is Record for dotted names, which it nests again. It leaves out NULLs, and is NULL if all are.
func Nested(names []string) *Scalar {
	all := make([]member, len(names))
	for i, name := range names {
		all[i] = member{name + ".", i}
	}
	slices.SortFunc(all, func(a, b member) int { return strings.Compare(a.path, b.path) })
	return takingNulls(define(fmt.Sprintf("object%q", names), column.JSON, eachRow(func(_ Context, args []column.Value, out *column.Vector) error {
		present := slices.DeleteFunc(slices.Clone(all), func(m member) bool { return args[m.arg].IsNull() })
		if len(present) == 0 {
			out.AppendNull()
			return nil
		}
		out.Data = appendNested(out.Data, present, 0, args)
		out.EndBytes()
		return nil
	}))).from("nested", nil, textValues(names)...)
}

type member struct {
	path string // ends in a dot, so that the names under it sort right after it
	arg  int
}

// appendNested writes members whose paths are the same up to an offset. Those under a name that has a value keep their dots.
func appendNested(dst []byte, members []member, offset int, args []column.Value) []byte {
	for separator := byte('{'); len(members) > 0; separator = ',' {
		first := members[0].path
		end := offset + strings.IndexByte(first[offset:], '.') + 1
		n := 1
		for n < len(members) && strings.HasPrefix(members[n].path, first[:end]) {
			n++
		}
		if end < len(first) {
			dst = appendNested(appendKey(dst, separator, first[offset:end-1]), members[:n], end, args)
		}
		for i := 0; end == len(first) && i < n; i++ {
			m := members[i]
			dst, separator = args[m.arg].AppendJSON(appendKey(dst, separator, m.path[offset:len(m.path)-1])), ','
		}
		members = members[n:]
	}
	return append(dst, '}')
}
