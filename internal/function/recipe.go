package function

import (
	"fmt"
	"sync"
	"time"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/encoding"
	"github.com/varve-db/varve/internal/moment"
)

// A kernel is code, and cannot go to another node. What goes is how to come by the same one there: the signature
// of a listed function, or the constructor that made it and what that was given. A node that does not know it refuses.
//
//	scalar: name | result | maker | signature, if maker is "" | else values | whether a scalar follows | scalar

// A recipe is a call of one of the constructors in remake.
type recipe struct {
	maker  string
	inner  *Scalar
	values []column.Value
}

// from records how a constructor made the function. One that does not leaves its calls to the root.
func (s *Scalar) from(maker string, inner *Scalar, values ...column.Value) *Scalar {
	s.recipe = &recipe{maker, inner, values}
	return s
}

// maxMakers bounds how deeply the constructors of one function nest.
const maxMakers = 64

func (r *recipe) remake() (_ *Scalar, err error) {
	defer func() { // the constructors take their caller's word that the arguments suit them
		if recover() != nil {
			err = fmt.Errorf("the arguments do not suit the constructor %q", r.maker)
		}
	}()
	v := r.values
	t := func(i int) column.Type { return column.Type(v[i].Word) }
	onFailure := func(i int) OnFailure { return v[i].Word != 0 }
	switch r.maker {
	case "any":
		return AnyElement(r.inner, v[0].Word != 0), nil
	case "array":
		return MakeArray(t(0)), nil
	case "bound":
		return r.inner.Bind(func(int) (next column.Value, known bool) {
			if known = len(v) > 0; known {
				next, v = v[0], v[1:]
			}
			return next, known
		})
	case "cast":
		return Cast(t(0), t(1), onFailure(2)), nil
	case "cidr":
		return CIDR(), nil
	case "comparison":
		return Comparison(string(v[0].Bytes)), nil
	case "count":
		return RowCount(string(v[0].Bytes)), nil
	case "distinct":
		return IsDistinct(), nil
	case "each":
		return EachElement(r.inner), nil
	case "equal":
		return EqualText(v[0].Bytes), nil
	case "extreme":
		return Extreme(string(v[0].Bytes), t(1)), nil
	case "fit":
		return Fit(t(0), v[1].Word, v[2].Word), nil
	case "in":
		return In(v), nil
	case "nested":
		return Nested(textsOf(v)), nil
	case "not":
		return Not(), nil
	case "null":
		return IsNull(), nil
	case "pinned":
		return Pinned(t(0), t(1)), nil
	case "position":
		return Position(), nil
	case "record":
		return Record(textsOf(v)), nil
	case "row":
		return Row(), nil
	case "sent":
		return Sent(t(0)), nil
	case "stamp":
		return Stamp(t(0)), nil
	case "unstamp":
		return Unstamp(t(0)), nil
	case "uuid":
		return UUID(onFailure(0)), nil
	case "zoned":
		zone, err := zoneOfValues(v)
		if err != nil {
			return nil, err
		}
		return r.inner.In(zone), nil
	}
	return nil, unknownHere(r.maker)
}

func unknownHere(function string) error {
	return fmt.Errorf("this release has no function %q", function)
}

// listing gives the signature of each listed function, and the reverse.
var listing = sync.OnceValues(func() (map[*Scalar]string, map[string]*Scalar) {
	signatures, listed := map[*Scalar]string{}, map[string]*Scalar{}
	for _, forms := range scalars() {
		for _, s := range forms {
			for use := ""; s != nil; s, use = s.ForFields, " for fields" {
				signature := fmt.Sprintf("%s%d%v%s", s.Name, s.Args, s.Variadic, use)
				if listed[signature] == nil { // binding never chooses a second one
					signatures[s], listed[signature] = signature, s
				}
			}
		}
	}
	return signatures, listed
})

// IsPortable reports whether another node can make the same function. Those of a session it cannot.
func (s *Scalar) IsPortable() bool {
	signatures, _ := listing()
	return signatures[s] != "" || s.recipe != nil && (s.recipe.inner == nil || s.recipe.inner.IsPortable())
}

// Append appends a function that IsPortable, for ReadScalar.
func (s *Scalar) Append(dst []byte) []byte {
	dst = append(encoding.AppendSized(dst, s.Name), byte(s.Result))
	if signatures, _ := listing(); signatures[s] != "" {
		return encoding.AppendSized(encoding.AppendSized(dst, ""), signatures[s])
	}
	dst = AppendValues(encoding.AppendSized(dst, s.recipe.maker), s.recipe.values...)
	if s.recipe.inner == nil {
		return append(dst, 0)
	}
	return s.recipe.inner.Append(append(dst, 1))
}

// ReadScalar returns nil if it fails. The function keeps the decoder's bytes.
func ReadScalar(d *encoding.Decoder) *Scalar { return readScalar(d, 1) }

func readScalar(d *encoding.Decoder, depth int) (s *Scalar) {
	if depth > maxMakers {
		d.Fail("the constructors of a function nest too deeply")
	}
	name, result, r := string(d.Sized()), column.Type(d.Byte()), recipe{maker: string(d.Sized())}
	if r.maker == "" {
		_, listed := listing()
		s = listed[string(d.Sized())]
	} else {
		if r.values = ReadValues(d); d.Byte() == 1 {
			r.inner = readScalar(d, depth+1)
		}
		if d.Err() == nil {
			var err error
			s, err = r.remake()
			d.Abort(err)
		}
	}
	if d.Err() != nil || s == nil || s.Name != name || s.Result != result {
		d.Abort(unknownHere(name))
		return nil
	}
	return s
}

// AppendValues appends a list for ReadValues.
func AppendValues(dst []byte, values ...column.Value) []byte {
	dst = encoding.AppendCount(dst, len(values))
	var scratch []byte
	for _, v := range values {
		scratch = v.AppendTagged(scratch[:0])
		dst = encoding.AppendSized(dst, scratch)
	}
	return dst
}

// ReadValues returns values whose bytes are the decoder's.
func ReadValues(d *encoding.Decoder) (values []column.Value) {
	for range d.Count(d.Left()) {
		values = append(values, readValue(d))
	}
	return values
}

func readValue(d *encoding.Decoder) column.Value {
	tagged := d.Sized()
	if !column.IsTagged(tagged) || !column.Untag(tagged).IsWellFormed() {
		d.Fail("a value is damaged")
		return column.Value{}
	} else if column.Type(tagged[0]) == column.Unknown {
		return column.Value{}
	}
	return column.Untag(tagged)
}

func whole[T column.Type | int64](n T) column.Value { return column.IntValue(int64(n)) }

func textValues(texts []string) (values []column.Value) {
	for _, s := range texts {
		values = append(values, column.TextValue(s))
	}
	return values
}

func textsOf(values []column.Value) (texts []string) {
	for _, v := range values {
		texts = append(texts, string(v.Bytes))
	}
	return texts
}

// zoneValues returns the name of a zone, and its offset if that never changes: such a zone's name may be of the session's making.
func zoneValues(zone *time.Location) []column.Value {
	if zone == nil {
		return nil
	}
	values, epoch := []column.Value{column.TextValue(zone.String())}, time.Unix(0, 0).In(zone)
	if start, end := epoch.ZoneBounds(); start.IsZero() && end.IsZero() {
		abbreviation, offset := epoch.Zone()
		if abbreviation == zone.String() {
			return append(values, whole(int64(offset)))
		}
	}
	return values
}

func zoneOfValues(values []column.Value) (*time.Location, error) {
	switch len(values) {
	case 0:
		return nil, nil
	case 1:
		return moment.Zone(string(values[0].Bytes))
	}
	return time.FixedZone(string(values[0].Bytes), int(values[1].Word)), nil
}
