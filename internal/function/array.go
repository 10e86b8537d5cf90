package function

import (
	"bytes"
	"slices"

	"github.com/varve-db/varve/internal/column"
)

var arrayManual = Topic{"Arrays", "Arrays have one dimension and count from 1. The arrays that events hold are `jsonb`, and serve wherever an array is " +
	"needed: their elements are as they were sent, and a value that is not an array counts as NULL. Only their subscripts count from 0.", []Entry{
	{"ARRAY[x, …], '{x,…}'::type[]", "An array of these values.", "ARRAY[1, 2], '{a,\"b c\",NULL}'::text[]", `{1,2}, {a,"b c",NULL}`},
	{"ARRAY(subquery)", "The rows of a subquery.", "ARRAY(SELECT n FROM generate_series(1, 3) n ORDER BY n DESC)", "{3,2,1}"},
	{"a[n], a[from:to], subscript(a, n), slice(a, from, to)", "An element, or a slice. Either end may be left out.", "(ARRAY[5, 6, 7])[2], (ARRAY[5, 6, 7])[2:]", "6, {6,7}"},
	{"x op ANY(a), x op ALL(a)", "Whether a comparison or a pattern holds for some element, or for all.", `'b' = ANY('["a","b"]'::jsonb), 'ab' LIKE ALL('{a%,%c}')`, "true, false"},
	{"a @> b, b <@ a", "Whether a has every element of b.", "ARRAY[1, 2, 3] @> ARRAY[3, 1]", "true"},
	{"a && b", "Whether they share an element.", "ARRAY[1, 2] && ARRAY[3]", "false"},
	{"a || b, array_cat(a, b), array_append(a, x), array_prepend(x, a)", "Joins arrays, or an array and an element.", "0 || ARRAY[1] || ARRAY[2, 3]", "{0,1,2,3}"},
	{"cardinality(a)", "The number of elements.", "cardinality(ARRAY[5, 6])", "2"},
	{"array_length(a, 1), array_upper(a, 1), array_lower(a, 1), array_ndims(a)", "The length, the last subscript, and 1. NULL for an empty array.", "array_length(ARRAY[5, 6], 1)", "2"},
	{"array_position(a, x [, start]), array_positions(a, x)", "The first subscript of a value, or all of them.", "array_positions(ARRAY[5, 6, 5], 5)", "{1,3}"},
	{"array_remove(a, x), array_replace(a, x, y)", "Removes or replaces each element that equals x.", "array_remove(ARRAY[1, NULL, 2], NULL)", "{1,2}"},
	{"array_sort(a [, descending]), array_reverse(a)", "Sorts, or reverses.", "array_sort(ARRAY[2, 3, 1])", "{1,2,3}"},
	{"array_to_string(a, separator [, null])", "Joins the elements. NULLs are left out, unless there is a text for them.", "array_to_string(ARRAY[1, NULL, 3], '-', '?')", "1-?-3"},
	{"unnest(a)", "A row for each element. In FROM it takes several arrays.", "unnest(ARRAY['a', 'b'])", "a; b"},
	{"generate_subscripts(a, 1 [, reverse])", "A row for each subscript.", "generate_subscripts(ARRAY['a', 'b'], 1)", "1; 2"},
	{"_pg_expandarray(a)", "For JDBC: an object for each integer, with it as x and its subscript as n. (object).name reads a member.", "(_pg_expandarray(ARRAY[7, 8])).x", "7; 8"},
}}

// elementTypes are those that the functions of arrays have a signature for.
var elementTypes = []column.Type{text, bigint, double, numeric, boolean, jsonb, instant, local, date, interval, inet, column.Mixed}

// Names of the functions behind a[n] and a[from:to].
const (
	SubscriptName = "subscript"
	SliceName     = "slice"
)

func arrays() (list []*Scalar) {
	concat := toArray(func(_ Context, args, elements []column.Value) ([]column.Value, error) {
		if args[0].IsNull() && args[1].IsNull() {
			return nil, nil
		}
		return args[1].Elements(args[0].Elements(elements)), nil
	})
	appendTo := toArray(func(_ Context, args, elements []column.Value) ([]column.Value, error) {
		return append(args[0].Elements(elements), args[1]), nil
	})
	prependTo := toArray(func(_ Context, args, elements []column.Value) ([]column.Value, error) {
		return args[1].Elements(append(elements, args[0])), nil
	})
	for _, t := range elementTypes {
		a := t.Array()
		list = append(list,
			takingNulls(define("||", a, concat, a, a)), takingNulls(define("array_cat", a, concat, a, a)),
			takingNulls(define("||", a, appendTo, a, t)), takingNulls(define("array_append", a, appendTo, a, t)),
			takingNulls(define("||", a, prependTo, t, a)), takingNulls(define("array_prepend", a, prependTo, t, a)),
			Define(SubscriptName, t, subscript, a, bigint), define(SliceName, a, toArray(slice), a, bigint, bigint),
			define("cardinality", bigint, toInt(func(args []column.Value) int { return args[0].Len() }), a),
			Define("array_length", bigint, upperBound, a, bigint), Define("array_upper", bigint, upperBound, a, bigint),
			Define("array_lower", bigint, lowerBound, a, bigint), Define("array_ndims", bigint, lowerBound, a),
			define("@>", boolean, toBool(func(args []column.Value) bool { return shared(args[0], args[1]) == args[1].Len() }), a, a),
			define("<@", boolean, toBool(func(args []column.Value) bool { return shared(args[1], args[0]) == args[0].Len() }), a, a),
			define("&&", boolean, toBool(func(args []column.Value) bool { return shared(args[0], args[1]) > 0 }), a, a),
			takingNulls(Define("array_position", bigint, firstPosition, a, t)), takingNulls(Define("array_position", bigint, firstPosition, a, t, bigint)),
			takingNulls(define("array_positions", bigint.Array(), toArray(positions), a, t)),
			takingNulls(define("array_remove", a, toArray(replaceElements), a, t)), takingNulls(define("array_replace", a, toArray(replaceElements), a, t, t)),
			define("array_sort", a, toArray(sortElements), a), define("array_sort", a, toArray(sortElements), a, boolean),
			define("array_reverse", a, toArray(reverseElements), a),
			zoned(define("array_to_string", text, eachRow(joinElements), a, text)), zoned(takingNulls(define("array_to_string", text, eachRow(joinElements), a, text, text))))
	}
	return list
}

func subscript(args []column.Value) (column.Value, error) {
	if n := args[1].Word; n >= 1 && n <= int64(args[0].Len()) {
		return args[0].At(int(n - 1)), nil
	}
	return column.Value{}, nil
}

func slice(_ Context, args, elements []column.Value) ([]column.Value, error) {
	for n := max(args[1].Word, 1); n <= min(args[2].Word, int64(args[0].Len())); n++ {
		elements = append(elements, args[0].At(int(n-1)))
	}
	return elements, nil
}

func upperBound(args []column.Value) (column.Value, error) {
	if args[0].Len() == 0 || len(args) > 1 && args[1].Word != 1 {
		return column.Value{}, nil
	}
	return column.IntValue(int64(args[0].Len())), nil
}

func lowerBound(args []column.Value) (column.Value, error) {
	bound, err := upperBound(args)
	bound.Word = min(bound.Word, 1)
	return bound, err
}

// shared counts the elements of b that a has. NULL is in no array.
func shared(a, b column.Value) (n int) {
	const few = 16
	has := func(v column.Value) bool { return find(a, v, 0) >= 0 }
	if a.Len() > few && b.Len() > few {
		sorted := a.Elements(nil)
		slices.SortFunc(sorted, column.CompareNullsLast)
		has = func(v column.Value) bool {
			_, found := slices.BinarySearchFunc(sorted, v, column.CompareNullsLast)
			return found
		}
	}
	for i := range b.Len() {
		n += int(column.Bit(!b.At(i).IsNull() && has(b.At(i))))
	}
	return n
}

// find returns the first place, from one on, of an element that is not distinct from v; or -1.
func find(array, v column.Value, from int) int {
	for i := from; i < array.Len(); i++ {
		if column.CompareNullsLast(array.At(i), v) == 0 {
			return i
		}
	}
	return -1
}

func firstPosition(args []column.Value) (column.Value, error) {
	from := 0
	if len(args) > 2 && args[2].IsNull() {
		return args[2], badArgument("the start given to array_position must not be NULL")
	} else if len(args) > 2 {
		from = int(max(args[2].Word, 1) - 1)
	}
	if i := find(args[0], args[1], from); i >= 0 {
		return column.IntValue(int64(i + 1)), nil
	}
	return column.Value{}, nil
}

func positions(_ Context, args, elements []column.Value) ([]column.Value, error) {
	if args[0].IsNull() {
		return nil, nil
	}
	for i := find(args[0], args[1], 0); i >= 0; i = find(args[0], args[1], i+1) {
		elements = append(elements, column.IntValue(int64(i+1)))
	}
	return elements, nil
}

// replaceElements puts the arguments after the second, of which there may be none, in place of each element that equals it.
func replaceElements(_ Context, args, elements []column.Value) ([]column.Value, error) {
	if args[0].IsNull() {
		return nil, nil
	}
	for i := range args[0].Len() {
		if element := args[0].At(i); column.CompareNullsLast(element, args[1]) == 0 {
			elements = append(elements, args[2:]...)
		} else {
			elements = append(elements, element)
		}
	}
	return elements, nil
}

func sortElements(_ Context, args, elements []column.Value) ([]column.Value, error) {
	elements = args[0].Elements(elements)
	if slices.SortFunc(elements, column.CompareNullsLast); len(args) > 1 && args[1].Word != 0 {
		slices.Reverse(elements)
	}
	return elements, nil
}

func reverseElements(_ Context, args, elements []column.Value) ([]column.Value, error) {
	elements = args[0].Elements(elements)
	slices.Reverse(elements)
	return elements, nil
}

func joinElements(c Context, args []column.Value, out *column.Vector) error {
	if args[0].IsNull() || args[1].IsNull() {
		out.AppendNull()
		return nil
	}
	var separator []byte
	for i := range args[0].Len() {
		element := args[0].At(i)
		if element.IsNull() && len(args) > 2 {
			element = args[2]
		}
		if !element.IsNull() {
			out.Data, separator = append(append(out.Data, separator...), element.Output(nil, c.Zone)...), args[1].Bytes
		}
		if err := c.Fits(len(out.Data)); err != nil {
			return err
		}
	}
	out.EndBytes()
	return nil
}

func arraySets() (list []*Set) {
	for _, t := range elementTypes {
		list = append(list,
			setOf("unnest", t, func(args []column.Value, yield func(column.Value) bool) error {
				for i := 0; i < args[0].Len() && yield(args[0].At(i)); i++ {
					continue
				}
				return nil
			}, t.Array()),
			setOf("generate_subscripts", bigint, subscripts, t.Array(), bigint), setOf("generate_subscripts", bigint, subscripts, t.Array(), bigint, boolean))
	}
	return list
}

func subscripts(args []column.Value, yield func(column.Value) bool) error {
	if args[1].Word != 1 {
		return nil
	}
	first, last, step := column.IntValue(1), column.IntValue(int64(args[0].Len())), column.IntValue(1)
	if len(args) > 2 && args[2].Word != 0 {
		first, last, step = last, first, column.IntValue(-1)
	}
	return integers([]column.Value{first, last, step}, yield)
}

// LooksLikeArray reports whether a quoted literal could be an array.
func LooksLikeArray(literal []byte) bool {
	literal = bytes.TrimSpace(literal)
	return len(literal) > 1 && (literal[0] == '{' || literal[0] == '[')
}
