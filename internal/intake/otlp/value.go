package otlp

import (
	"encoding/base64"
	"math"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/intake/event"
	"github.com/varve-db/varve/internal/intake/telemetry"
	"github.com/varve-db/varve/internal/intake/wire"
)

// The fields of an AnyValue that hold others.
const arrayValue, mapValue = 5, 6

// scalar reads an AnyValue. If that is an array or a map, it returns which, with the message in the value's Bytes.
func (d *decoder) scalar(message []byte) (value column.Value, nested int) {
	f := d.Fields(message)
	for f.Next() {
		switch f.Number {
		case 1:
			value, nested = telemetry.Text(f.Bytes()), 0
		case 2:
			value, nested = column.BoolValue(f.Varint() != 0), 0
		case 3:
			value, nested = column.IntValue(int64(f.Varint())), 0
		case 4:
			value, nested = column.FloatValue(f.Double()), 0
		case arrayValue, mapValue:
			value, nested = column.Value{Bytes: f.Bytes()}, int(f.Number)
		case 7:
			value, nested = column.Value{Type: column.Text, Bytes: base64.StdEncoding.AppendEncode(nil, f.Bytes())}, 0
		}
	}
	return value, nested
}

// attribute adds a KeyValue to a list.
func (d *decoder) attribute(list *telemetry.Attributes, message []byte) {
	key, encoded := d.Fields(message).Pair()
	if value, nested := d.scalar(encoded); nested == 0 {
		d.Check(list.Add(key, value, d.at))
	} else {
		d.name = append(d.name[:0], key...)
		d.flatten(list, encoded, 1)
	}
}

// flatten adds an AnyValue under d.name, as a JSON event would have it: a map gives dotted names, and an array is JSON.
func (d *decoder) flatten(list *telemetry.Attributes, encoded []byte, depth int) {
	value, nested := d.scalar(encoded)
	if nested != mapValue || len(value.Bytes) == 0 {
		if nested != 0 {
			value = column.Value{Type: column.JSON, Bytes: d.appendValue(make([]byte, 0, len(encoded)+8), encoded, depth)}
		}
		d.Check(list.Add(d.name, value, d.at))
		return
	}
	d.checkDepth(depth)
	d.Check(d.b.CheckName(d.name, d.at))
	prefix, f := len(d.name), d.Fields(value.Bytes)
	for f.Next() {
		if f.Number == 1 {
			key, inner := f.Message().Pair()
			d.name = append(append(d.name[:prefix], '.'), key...)
			d.flatten(list, inner, depth+1)
		}
	}
}

func (d *decoder) checkDepth(depth int) {
	if depth >= d.b.Limits.MaxNesting {
		d.Check(tooDeep(d.b))
	}
}

func tooDeep(b *event.Builder) error {
	return fault.Invalid.New("too_deep", "a value nests more than %d levels deep (--max-nesting)", b.Limits.MaxNesting)
}

// appendValue appends an AnyValue as JSON.
func (d *decoder) appendValue(dst, encoded []byte, depth int) []byte {
	value, nested := d.scalar(encoded)
	if nested == 0 {
		return value.AppendJSON(dst)
	}
	d.checkDepth(depth)
	f, brackets := d.Fields(value.Bytes), "[]"
	if nested == mapValue {
		brackets = "{}"
	}
	for dst = append(dst, brackets[0]); f.Next(); {
		if f.Number == 1 && nested == mapValue {
			dst = d.appendPair(dst, f.Bytes(), depth+1)
		} else if f.Number == 1 {
			dst = d.appendValue(d.separate(dst), f.Bytes(), depth+1)
		}
	}
	return append(dst, brackets[1])
}

func (d *decoder) appendPair(dst, message []byte, depth int) []byte {
	key, value := d.Fields(message).Pair()
	return d.appendValue(append(column.AppendJSONString(d.separate(dst), event.Text(key)), ':'), value, depth)
}

// separate readies JSON for another member or element. JSON can be many times the size of its protobuf, so it is held to the limit as it grows.
func (d *decoder) separate(dst []byte) []byte {
	if len(dst) > int(d.b.Limits.MaxEventSize) {
		d.Check(fault.TooLarge.New("event_too_large", "an event is larger than %v (--max-event-size)", d.b.Limits.MaxEventSize))
	}
	if last := dst[len(dst)-1]; last != '[' && last != '{' {
		dst = append(dst, ',')
	}
	return dst
}

// member appends a member to an open object, unless its value is NULL.
func (d *decoder) member(dst []byte, name string, value column.Value) []byte {
	if value.IsNull() {
		return dst
	}
	return value.AppendJSON(append(column.AppendJSONString(d.separate(dst), name), ':'))
}

// appendList appends the messages in one field of a record as an array of objects, which have their attributes in a given field.
func (d *decoder) appendList(dst, record []byte, field, attributes int, member func(dst []byte, f wire.Fields) []byte) []byte {
	const lastMember = 6
	list := d.Fields(record)
	for dst = append(dst, '['); list.Next(); {
		if int(list.Number) != field {
			continue
		}
		dst = append(d.separate(dst), '{')
		for number := range protowire.Number(lastMember + 1) { // in one order whatever the sender's, since JSON is compared as text
			for f := list.Message(); f.Next(); {
				if f.Number == number {
					dst = member(dst, f)
				}
			}
		}
		opened := false
		for f := list.Message(); f.Next(); {
			if int(f.Number) == attributes {
				if !opened {
					dst, opened = append(d.separate(dst), `"attributes":{`...), true
				}
				dst = d.appendPair(dst, f.Bytes(), 1)
			}
		}
		if dst = append(dst, '}'); opened {
			dst = append(dst, '}')
		}
	}
	return append(dst, ']')
}

// addList gives the current event what appendList makes.
func (d *decoder) addList(to *event.Field, record []byte, field, attributes int, member func(dst []byte, f wire.Fields) []byte) {
	d.json = d.appendList(d.json[:0], record, field, attributes, member)
	d.b.AddBytes(to, column.JSON, d.json)
}

// instant returns a time for JSON.
func instant(nanos uint64) column.Value {
	if nanos == 0 || nanos > math.MaxInt64 {
		return count(nanos)
	}
	return column.Value{Type: column.Time, Word: int64(nanos)}
}
