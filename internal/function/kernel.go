package function

import (
	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
)

// These make kernels from functions of one row. The commonest operators have loops of their own instead.

// eachRow passes the arguments of each row to f, which appends one result to out.
func eachRow(f func(c Context, args []column.Value, out *column.Vector) error) Kernel {
	return func(c Context, args []*column.Vector, out *column.Vector) error {
		values, steps := make([]column.Value, len(args)), 0
		for row := range args[0].N {
			for i, arg := range args {
				values[i] = arg.Value(row)
				steps += len(values[i].Bytes)
			}
			if steps >= paceSteps {
				if err := c.pace(steps); err != nil {
					return err
				}
				steps = 0
			}
			if err := f(c, values, out); err != nil {
				return err
			}
			if err := c.Fits(len(out.Data)); err != nil {
				return err
			}
		}
		return nil
	}
}

// eachValue is eachRow for a function that returns its result.
func eachValue(f func(args []column.Value) (column.Value, error)) Kernel {
	return eachRow(func(_ Context, args []column.Value, out *column.Vector) error {
		value, err := f(args)
		if err == nil {
			out.Append(value)
		}
		return err
	})
}

func toInt(f func(args []column.Value) int) Kernel {
	return eachRow(func(_ Context, args []column.Value, out *column.Vector) error {
		out.AppendWord(int64(f(args)))
		return nil
	})
}

func toText(f func(args []column.Value) []byte) Kernel {
	return eachRow(func(_ Context, args []column.Value, out *column.Vector) error {
		out.AppendBytes(f(args))
		return nil
	})
}

func toBool(f func(args []column.Value) bool) Kernel {
	return toInt(func(args []column.Value) int { return int(column.Bit(f(args))) })
}

// building is eachRow for a function that appends the bytes of its result to dst.
func building(f func(c Context, dst []byte, args []column.Value) ([]byte, error)) Kernel {
	return eachRow(func(c Context, args []column.Value, out *column.Vector) error {
		data, err := f(c, out.Data, args)
		if err == nil {
			out.Data = data
			out.EndBytes()
		}
		return err
	})
}

func eachWord(f func(int64) (int64, error)) Kernel {
	return func(c Context, args []*column.Vector, out *column.Vector) (err error) {
		results := out.SetWords(args[0].N)
		for i, word := range c.words(args[0]) {
			if results[i], err = f(word); err != nil {
				return err
			}
		}
		return nil
	}
}

func eachPair(f func(a, b int64) (int64, error)) Kernel {
	return func(c Context, args []*column.Vector, out *column.Vector) (err error) {
		results, b := out.SetWords(args[0].N), c.words(args[1])
		for i, a := range c.words(args[0]) {
			if results[i], err = f(a, b[i]); err != nil {
				return err
			}
		}
		return nil
	}
}

func floatOf(word int64) float64 { return column.Value{Type: double, Word: word}.Float() }
func wordOf(f float64) int64     { return column.FloatValue(f).Word }

func textOf(b []byte) column.Value { return column.Value{Type: text, Bytes: b} }

func outOfRange(t column.Type) error { return fault.Invalid.New("out_of_range", "%v out of range", t) }

func divisionByZero() error { return fault.Invalid.New("division_by_zero", "division by zero") }

func badArgument(format string, args ...any) error {
	return fault.Invalid.New("invalid_argument", format, args...)
}
