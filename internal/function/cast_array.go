package function

import (
	"bytes"

	"github.com/varve-db/varve/internal/column"
)

// maxConvertedArray bounds an array that is made of a literal or a parameter, outside any query's account.
const maxConvertedArray = 128 << 20

// convertArray casts an array, the text of one, or a JSON array, element by element.
func convertArray(v column.Value, to column.Type, onFailure OnFailure, c Context) (_ column.Value, err error) {
	var elements []column.Value
	if v.Type == text && bytes.HasPrefix(bytes.TrimSpace(v.Bytes), []byte("[")) {
		if v, err = parseJSON(v.Bytes, nil); err != nil {
			return v, err
		}
	}
	switch {
	case v.Type.IsArray():
		elements = v.Elements(nil)
	case v.Type == jsonb && v.Bytes[0] == '[':
		for item := range items(v.Bytes) {
			switch to.Element() {
			case jsonb:
				elements = append(elements, jsonOf(item))
			case text, numeric: // which keep the sender's digits
				elements = append(elements, jsonText(item))
			default:
				elements = append(elements, asSent(item))
			}
		}
	case v.Type == text:
		if elements, err = parseArray(bytes.TrimSpace(v.Bytes)); err != nil {
			return v, err
		}
	default:
		return v, errNotConvertible
	}
	size := 0
	for i, element := range elements {
		if element.IsNull() {
			continue
		}
		elements[i], err = convert(element, to.Element(), nil, c.Zone)
		if onFailure == GiveNull && (err != nil || isStray(element, elements[i])) {
			elements[i] = column.Value{}
		} else if err != nil {
			return v, describe(err, element, to.Element())
		} else if to.Element() == column.Mixed {
			elements[i] = elements[i].Whole()
		}
		if size += len(elements[i].Bytes); size > c.MaxSize { // 1e999 is far longer as a numeric
			return v, c.Fits(size)
		}
	}
	return column.ArrayOf(to.Element(), elements...), nil
}

const blanks = " \t\n\r\v\f"

// parseArray reads the texts in a literal such as {a,"b c",NULL}.
func parseArray(b []byte) (elements []column.Value, err error) {
	if len(b) < 2 || b[0] != '{' || b[len(b)-1] != '}' {
		return nil, errNotConvertible
	} else if b = bytes.TrimLeft(b[1:], blanks); len(b) == 1 {
		return nil, nil
	} else if b[0] == '{' {
		return nil, badArgument("arrays have one dimension; use jsonb for more")
	}
	for len(b) > 0 {
		var element column.Value
		if element, b, err = parseElement(bytes.TrimLeft(b, blanks)); err != nil {
			return nil, err
		} else if b = bytes.TrimLeft(b, blanks); len(b) == 0 || (b[0] == ',') == (len(b) == 1) || b[0] != ',' && b[0] != '}' {
			return nil, errNotConvertible
		}
		elements, b = append(elements, element), b[1:]
	}
	return elements, nil
}

func parseElement(b []byte) (_ column.Value, rest []byte, _ error) {
	b, quoted := bytes.CutPrefix(b, []byte(`"`))
	var element []byte
	escaped := 0 // how much of it must not be trimmed
	for i := 0; i < len(b); i++ {
		switch c := b[i]; {
		case c == '\\' && i+1 < len(b):
			i++
			element = append(element, b[i])
			escaped = len(element)
		case quoted && c == '"':
			return textOf(element), b[i+1:], nil
		case quoted || c != ',' && c != '}' && c != '{' && c != '"':
			element = append(element, c)
		case i == 0:
			return column.Value{}, nil, errNotConvertible
		default:
			element = element[:max(escaped, len(bytes.TrimRight(element, blanks)))]
			if escaped == 0 && bytes.EqualFold(element, []byte("null")) {
				return column.Value{}, b[i:], nil
			}
			return textOf(element), b[i:], nil
		}
	}
	return column.Value{}, nil, errNotConvertible
}

// EachElement returns the function that applies f, which has a kernel and one argument, to the elements of an array.
func EachElement(f *Scalar) *Scalar {
	return define(f.Name+"[]", f.Result.Array(), toArray(func(c Context, args, elements []column.Value) ([]column.Value, error) {
		if args[0].Len() == 0 {
			return elements, nil
		}
		results, err := f.Call(c, []*column.Vector{column.Of(args[0].Type.Element(), args[0].Elements(nil)...)})
		for i := 0; err == nil && i < results.N; i++ {
			elements = append(elements, results.Value(i))
		}
		return elements, err
	}), Any).from("each", f)
}

// toArray makes a kernel of a function that appends the elements of its result to an empty list, or returns nil for NULL.
func toArray(f func(c Context, args, elements []column.Value) ([]column.Value, error)) Kernel {
	return func(c Context, args []*column.Vector, out *column.Vector) error {
		scratch := make([]column.Value, 0, 8)
		return eachRow(func(c Context, args []column.Value, out *column.Vector) error {
			elements, err := f(c, args, scratch[:0])
			if err != nil || elements == nil {
				out.AppendNull()
				return err
			}
			scratch = elements
			return c.appendArray(out, elements)
		})(c, args, out)
	}
}

const (
	// maxValueSize bounds an array, or an aggregate's text or JSON, whatever memory the query has.
	maxValueSize = 1 << 30
	// valueSize is the memory that a column.Value takes.
	valueSize = 40
)

// partSize is about the memory that an element or a member takes while a value is taken apart.
const partSize = 64

// fitsParts refuses a text, of JSON, logfmt or an array, that has too many parts to take apart.
func (c Context) fitsParts(b []byte) error {
	if partSize*len(b) <= c.MaxSize {
		return nil
	}
	return c.Fits(partSize * (bytes.Count(b, []byte(",")) + bytes.Count(b, []byte("="))))
}

// takingApart puts that check on the arguments of some functions.
func takingApart(list ...*Scalar) []*Scalar {
	for _, s := range list {
		kernel := s.Kernel
		s.Kernel = func(c Context, args []*column.Vector, out *column.Vector) error {
			for _, arg := range args {
				for i := 0; (arg.Type == jsonb || arg.Type == text || arg.Type == column.Mixed) && i < arg.N; i++ {
					if err := c.fitsParts(arg.Bytes(i)); err != nil {
						return err
					}
				}
			}
			return kernel(c, args, out)
		}
	}
	return list
}

func (c Context) appendArray(out *column.Vector, elements []column.Value) error {
	size := column.ArraySize(elements)
	if err := c.Fits(len(out.Data) + size); err != nil {
		return err
	} else if size > maxValueSize {
		return badArgument("an array may have at most 1 GiB")
	}
	out.Data = column.AppendArray(out.Data, elements)
	out.EndBytes()
	return nil
}

// ArrayName is the name of what MakeArray returns.
const ArrayName = "array"

// ArrayGrowth bounds how many times more memory an array takes, while it is made, than its text.
const ArrayGrowth = partSize

// MakeArray returns the function that makes an array of its arguments, which are of type t.
func MakeArray(t column.Type) *Scalar {
	return takingNulls(define(ArrayName, t.Array(), eachRow(func(c Context, args []column.Value, out *column.Vector) error { return c.appendArray(out, args) }))).from("array", nil, whole(t))
}
