package sketch

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/DataDog/sketches-go/ddsketch/pb/sketchpb"
	"google.golang.org/protobuf/proto"
)

// Marker is the only key of a JSON object that is a sketch. Its value is
// either sketches-go's protobuf message in base64, or the object that AppendJSON writes.
const Marker = "$ddsketch"

type spelled struct {
	Count  *float64       `json:"count"`
	Sum    *float64       `json:"sum"`
	Min    *float64       `json:"min"`
	Max    *float64       `json:"max"`
	Zeros  float64        `json:"zeros"`
	Scales []spelledLayer `json:"scales"`
}

type spelledLayer struct {
	Gamma         float64           `json:"gamma"`
	Offset        float64           `json:"offset"`
	Interpolation string            `json:"interpolation"`
	Positive      map[int32]float64 `json:"positive"`
	Negative      map[int32]float64 `json:"negative"`
}

// Parse reads a sketch as it is sent, and appends its stored form.
func Parse(dst, text []byte) ([]byte, error) {
	var outer map[string]json.RawMessage
	if json.Unmarshal(text, &outer) != nil || len(outer) != 1 || outer[Marker] == nil {
		return nil, fmt.Errorf("a sketch is a JSON object whose only key is %q", Marker)
	}
	d, parse := new(Distribution), (*Distribution).parseSpelled
	if outer[Marker][0] == '"' {
		parse = (*Distribution).parseProtobuf
	}
	if err := parse(d, outer[Marker]); err != nil {
		return nil, err
	} else if err := d.Check(); err != nil {
		return nil, err
	}
	return d.Append(dst), nil
}

func (d *Distribution) parseProtobuf(quoted []byte) error {
	var text string
	var message sketchpb.DDSketch
	if err := json.Unmarshal(quoted, &text); err != nil {
		return err
	}
	data, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(text, "="))
	if err != nil || proto.Unmarshal(data, &message) != nil || message.Mapping == nil {
		return errors.New("its text is not a DDSketch protobuf message in base64")
	}
	l := layer{scale: scale{message.Mapping.Gamma, message.Mapping.IndexOffset, message.Mapping.Interpolation}}
	for side, store := range []*sketchpb.Store{message.PositiveValues, message.NegativeValues} {
		l.sides[side] = binsOf(store.GetBinCounts())
		for i, count := range store.GetContiguousBinCounts() {
			index := int64(store.ContiguousBinIndexOffset) + int64(i)
			if index > math.MaxInt32 {
				return errors.New("a bin's index does not fit in 32 bits")
			}
			l.sides[side] = append(l.sides[side], bin{int32(index), count})
		}
	}
	if err := d.addSent(message.ZeroCount, l); err != nil {
		return err
	}
	d.estimate()
	return nil
}

func (d *Distribution) parseSpelled(text []byte) error {
	var sent spelled
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	if text[0] != '{' {
		return errors.New("its value is neither an object nor base64 text")
	} else if err := decoder.Decode(&sent); err != nil {
		if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
			return fmt.Errorf("%.80s cannot hold this %.80s", wrong.Field, wrong.Value)
		}
		return fmt.Errorf("%.80s", strings.TrimPrefix(err.Error(), "json: "))
	}
	var layers []layer
	for _, l := range sent.Scales {
		interpolation, known := sketchpb.IndexMapping_Interpolation_value[strings.ToUpper(l.Interpolation)]
		if !known && l.Interpolation != "" {
			interpolation = -1
		}
		layers = append(layers, layer{scale{l.Gamma, l.Offset, sketchpb.IndexMapping_Interpolation(interpolation)}, [2][]bin{binsOf(l.Positive), binsOf(l.Negative)}})
	}
	if err := d.addSent(sent.Zeros, layers...); err != nil {
		return err
	} else if count := d.Count(); sent.Count != nil && math.Abs(*sent.Count-count) > 1e-9*count {
		return fmt.Errorf("its count is %v, but its bins hold %v", *sent.Count, count)
	}
	d.estimate()
	if sent.Min != nil && !d.IsEmpty() {
		d.Min, d.Max = *sent.Min, max(d.Max, *sent.Min)
	}
	if sent.Max != nil && !d.IsEmpty() {
		if d.Max = *sent.Max; sent.Min == nil {
			d.Min = min(d.Min, d.Max)
		}
	}
	if sent.Sum != nil && !d.IsEmpty() {
		d.Sum = *sent.Sum
	}
	return nil
}

func binsOf(counts map[int32]float64) (bins []bin) {
	for index, count := range counts {
		bins = append(bins, bin{index, count})
	}
	return bins
}

func (d *Distribution) addSent(zeros float64, layers ...layer) error {
	negative := errors.New("a count is negative, or not a number")
	if d.zeros = zeros; !(zeros >= 0) {
		return negative
	} else if len(layers) > maxScales+1 {
		return fmt.Errorf("it has more than %d scales", maxScales+1)
	}
	for _, l := range layers {
		for side, bins := range l.sides {
			for _, b := range bins {
				if !(b.count >= 0) {
					return negative
				}
			}
			l.sides[side] = tidy(bins)
		}
		if err := l.check(); err != nil {
			return err
		}
		d.add(&l)
	}
	return nil
}

// AppendJSON appends a stored sketch in the form that Parse reads. For bytes that are not one, it says what is wrong.
func AppendJSON(dst, stored []byte) []byte {
	var d Distribution
	dst = append(dst, `{"`+Marker+`":{`...)
	if err := d.Decode(stored); err != nil {
		return append(strconv.AppendQuote(append(dst, `"error":`...), err.Error()), "}}"...)
	}
	member := func(name string, f float64) {
		if dst[len(dst)-1] != '{' {
			dst = append(dst, ',')
		}
		style := byte('f')
		if size := math.Abs(f); size != 0 && (size < 1e-6 || size >= 1e21) {
			style = 'e'
		}
		dst = strconv.AppendFloat(append(append(append(dst, '"'), name...), `":`...), f, style, -1, 64)
	}
	if member("count", d.Count()); !d.IsEmpty() {
		member("sum", d.Sum)
		member("min", d.Min)
		member("max", d.Max)
	}
	if d.zeros > 0 {
		member("zeros", d.zeros)
	}
	dst = append(dst, `,"scales":[`...)
	for i, l := range d.layers {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = append(dst, '{')
		if member("gamma", l.gamma); l.offset != 0 {
			member("offset", l.offset)
		}
		if l.interpolation != sketchpb.IndexMapping_NONE {
			dst = fmt.Appendf(dst, `,"interpolation":%q`, strings.ToLower(l.interpolation.String()))
		}
		for side, bins := range l.sides {
			if len(bins) > 0 {
				dst = append(dst, [...]string{`,"positive":{`, `,"negative":{`}[side]...)
				for _, b := range bins {
					member(strconv.Itoa(int(b.index)), b.count)
				}
				dst = append(dst, '}')
			}
		}
		dst = append(dst, '}')
	}
	return append(dst, "]}}"...)
}
