package function

import (
	"bytes"
	"slices"
	"strconv"

	"github.com/varve-db/varve/internal/column"
)

func appendItems(dst []byte, list [][]byte) []byte {
	dst = append(dst, '[')
	for _, item := range list {
		if len(item) > 0 {
			dst = append(append(dst, item...), ',')
		}
	}
	return closeJSON(dst, ']')
}

func mergeJSON(_ Context, dst []byte, args []column.Value) ([]byte, error) {
	both := [][]byte{args[0].Bytes, args[1].Bytes}
	if both[0][0] == '{' && both[1][0] == '{' {
		o := objectOf(both[0])
		o.setAll(both[1])
		return o.append(dst), nil
	}
	for i, b := range both {
		if b[0] == '[' {
			both[i] = b[1 : len(b)-1]
		}
	}
	return appendItems(dst, both), nil
}

func removeKeys(_ Context, dst []byte, args []column.Value) ([]byte, error) {
	b, keys := args[0].Bytes, args[1:]
	if !isNested(b) {
		return append(dst, b...), nil
	} else if args[1].Type.IsArray() {
		keys = slices.DeleteFunc(args[1].Elements(nil), column.Value.IsNull)
	}
	o := objectOf(b)
	for _, key := range keys {
		o.set(key.Bytes, nil)
	}
	if b[0] == '{' {
		return o.append(dst), nil
	}
	return appendItems(dst, slices.DeleteFunc(slices.Collect(items(b)), func(item []byte) bool { return item[0] == '"' && o.place(unquote(item)) >= 0 })), nil
}

// removeItem subtracts from a number, so that (j->'n') - 1 goes with (j->'n') + 1.
func removeItem(args []column.Value) (column.Value, error) {
	n := textOf(args[1].Text(nil))
	if b := args[0].Bytes; b[0] == '[' {
		return jsonOf(edit{}.apply(nil, b, []column.Value{n})), nil
	} else if number, ok := parseDecimal(column.View(b)); ok {
		difference, err := subtractDecimals(decimalOf(number), decimalOf(n))
		if err != nil {
			return column.Value{}, err
		}
		return jsonOf(decimalValue(difference).Bytes), nil
	}
	return column.Value{}, nil
}

// An edit puts a value at the end of a path, or removes what is there if the value is nil.
type edit struct {
	value  []byte
	create bool
}

func setPath(_ Context, dst []byte, args []column.Value) ([]byte, error) {
	var e edit
	if len(args) > 2 {
		e = edit{args[2].Bytes, len(args) < 4 || args[3].Word != 0}
	}
	path := args[1].Elements(nil)
	if len(path) > maxJSONDepth {
		return nil, tooDeep()
	} else if slices.ContainsFunc(path, column.Value.IsNull) {
		return nil, badArgument("a path must not have a NULL")
	}
	return e.apply(dst, args[0].Bytes, path), nil
}

func (e edit) apply(dst, b []byte, path []column.Value) []byte {
	if len(path) == 0 || !isNested(b) {
		return append(dst, b...)
	}
	changed := func(old []byte) []byte {
		if len(path) > 1 && old != nil {
			return e.apply(nil, old, path[1:])
		} else if len(path) == 1 && (old != nil || e.create) {
			return e.value
		}
		return nil
	}
	if key := path[0].Bytes; b[0] == '{' {
		o := objectOf(b)
		o.set(key, changed(o.get(key)))
		return o.append(dst)
	}
	// The empty places at both ends take what lies beyond them.
	list := slices.Concat([][]byte{nil}, slices.Collect(items(b)), [][]byte{nil})
	if n, err := strconv.ParseInt(column.View(path[0].Bytes), 10, 32); err == nil {
		place := min(int(n)+1, len(list)-1)
		if n < 0 {
			place = max(len(list)-1+int(n), 0)
		}
		list[place] = changed(list[place])
	}
	return appendItems(dst, list)
}

func stripNulls(dst, b []byte, depth int) (_ []byte, err error) {
	if !isNested(b) {
		return append(dst, b...), nil
	} else if depth >= maxJSONDepth {
		return nil, tooDeep()
	}
	dst = append(dst, b[0])
	for key, value := range parts(b) {
		if key != nil && value[0] == 'n' {
			continue
		} else if key != nil {
			dst = append(append(dst, key...), ':')
		}
		if dst, err = stripNulls(dst, value, depth+1); err != nil {
			return nil, err
		}
		dst = append(dst, ',')
	}
	return closeJSON(dst, b[len(b)-1]), nil
}

func indent(c Context, dst, b []byte, depth int) (_ []byte, err error) {
	if !isNested(b) {
		return append(dst, b...), c.Fits(len(dst))
	} else if depth >= maxJSONDepth {
		return nil, tooDeep()
	}
	newLine := append([]byte("\n"), bytes.Repeat([]byte("    "), depth)...)
	dst = append(dst, b[0])
	for key, value := range parts(b) {
		if dst = append(append(dst, newLine...), "    "...); key != nil {
			dst = append(append(dst, key...), ": "...)
		}
		if dst, err = indent(c, dst, value, depth+1); err != nil {
			return nil, err
		}
		dst = append(dst, ',')
	}
	return append(append(bytes.TrimSuffix(dst, []byte(",")), newLine...), b[len(b)-1]), c.Fits(len(dst))
}
