// Package wire reads protobuf messages field by field, without copying them.
package wire

import (
	"fmt"
	"math"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/varve-db/varve/internal/fault"
)

// A Reader keeps its first error, after which every message is empty, so that parsing reads straight through.
type Reader struct {
	// Subject says what the bytes should be, for messages.
	Subject string
	Err     error
}

// Check keeps an error, unless there is one already.
func (r *Reader) Check(err error) {
	if r.Err == nil {
		r.Err = err
	}
}

// Fail says what is wrong with the bytes.
func (r *Reader) Fail(format string, args ...any) {
	if r.Err == nil {
		r.Err = fault.Invalid.New("malformed", "the body is not %s: %s", r.Subject, fmt.Sprintf(format, args...))
	}
}

// Fields returns the fields of a message, positioned before the first.
func (r *Reader) Fields(message []byte) Fields { return Fields{reader: r, rest: message} }

// Fields steps through a message. Asking for a value of another wire type than it has is an error, which is how another message shows.
type Fields struct {
	Number protowire.Number

	reader *Reader
	rest   []byte
	kind   protowire.Type
	word   uint64
	bytes  []byte
}

// Next moves to the next field, and reports whether there is one.
func (f *Fields) Next() bool {
	rest := f.rest
	if len(rest) == 0 || f.reader.Err != nil {
		return false
	}
	// Most fields are short texts or messages, with one byte of tag and one of length.
	if tag := rest[0]; len(rest) > 1 && tag&0x87 == byte(protowire.BytesType) && tag > 7 && rest[1] < 0x80 && int(rest[1])+2 <= len(rest) {
		end := int(rest[1]) + 2
		f.Number, f.kind, f.bytes, f.rest = protowire.Number(tag>>3), protowire.BytesType, rest[2:end], rest[end:]
		return true
	}
	var n int
	if f.Number, f.kind, n = protowire.ConsumeTag(rest); n > 0 {
		switch rest = rest[n:]; f.kind {
		case protowire.BytesType:
			f.bytes, n = protowire.ConsumeBytes(rest)
		case protowire.VarintType:
			f.word, n = protowire.ConsumeVarint(rest)
		case protowire.Fixed64Type:
			f.word, n = protowire.ConsumeFixed64(rest)
		case protowire.Fixed32Type:
			var word uint32
			word, n = protowire.ConsumeFixed32(rest)
			f.word = uint64(word)
		default:
			n = -1
		}
	}
	if n < 0 {
		f.reader.Fail("a field is damaged or cut short")
		return false
	}
	f.rest = rest[n:]
	return true
}

// Left returns how many bytes of the message come after the current field.
func (f *Fields) Left() int { return len(f.rest) }

// Pair reads a message of two texts or messages, as labels and attributes are.
func (f Fields) Pair() (name, value []byte) {
	for f.Next() {
		switch f.Number {
		case 1:
			name = f.Bytes()
		case 2:
			value = f.Bytes()
		}
	}
	return name, value
}

func (f *Fields) mismatch(want protowire.Type) {
	f.reader.Fail("field %d of a message has wire type %d, not %d", f.Number, f.kind, want)
	f.word, f.bytes = 0, nil
}

// Bytes returns a text, bytes or a message.
func (f *Fields) Bytes() []byte {
	if f.kind != protowire.BytesType {
		f.mismatch(protowire.BytesType)
	}
	return f.bytes
}

// Word returns a number of a wire type.
func (f *Fields) Word(kind protowire.Type) uint64 {
	if f.kind != kind {
		f.mismatch(kind)
	}
	return f.word
}

// Message returns the fields of a message.
func (f *Fields) Message() Fields { return f.reader.Fields(f.Bytes()) }

// Varint returns an integer, an enum or a boolean.
func (f *Fields) Varint() uint64 { return f.Word(protowire.VarintType) }

// Sint32 returns a zigzag integer.
func (f *Fields) Sint32() int32 { return int32(protowire.DecodeZigZag(f.Varint() & math.MaxUint32)) }

// Fixed32 returns a fixed32.
func (f *Fields) Fixed32() uint64 { return f.Word(protowire.Fixed32Type) }

// Fixed64 returns a fixed64.
func (f *Fields) Fixed64() uint64 { return f.Word(protowire.Fixed64Type) }

// Double returns a double.
func (f *Fields) Double() float64 { return math.Float64frombits(f.Fixed64()) }

// Each visits the numbers of a repeated field of varints or fixed64s, packed or not, until the Reader has an error.
func (f *Fields) Each(kind protowire.Type, visit func(word uint64)) {
	if f.kind != protowire.BytesType {
		visit(f.Word(kind))
		return
	}
	consume := protowire.ConsumeVarint
	if kind == protowire.Fixed64Type {
		consume = protowire.ConsumeFixed64
	}
	for rest := f.bytes; len(rest) > 0 && f.reader.Err == nil; {
		word, n := consume(rest)
		if n < 0 {
			f.reader.Fail("a list of numbers is damaged or cut short")
			return
		}
		visit(word)
		rest = rest[n:]
	}
}
