package function

import (
	"bytes"
	"crypto/md5"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"encoding/hex"
	"hash"
	"unicode/utf8"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
)

var digestManual = Topic{"Hashes and encodings", "There is no `bytea`: these take and give text.", []Entry{
	{"md5(text), sha224(text), sha256(text), sha384(text), sha512(text)", "The hash, in hex. `encode(sha256(x), 'hex')` is the same.", "left(sha256('abc'), 16)", "ba7816bf8f01cfea"},
	{"encode(text, format), decode(text, format)", "To and from `hex` or `base64`. What is decoded must be UTF-8; from a field, anything else is NULL.", "encode('abc', 'base64'), decode('6869', 'hex')", "YWJj, hi"},
}}

func digests() []*Scalar {
	list := []*Scalar{prepared("encode", text, []int{1}, encoder, text, text), parser("decode", text, decoder)}
	for name, create := range map[string]func() hash.Hash{"md5": md5.New, "sha224": sha256.New224, "sha256": sha256.New, "sha384": sha512.New384, "sha512": sha512.New} {
		list = append(list, define(name, text, func(c Context, args []*column.Vector, out *column.Vector) error {
			h, sum := create(), make([]byte, 0, sha512.Size)
			return building(func(_ Context, dst []byte, args []column.Value) ([]byte, error) {
				h.Reset()
				h.Write(args[0].Bytes)
				return hex.AppendEncode(dst, h.Sum(sum)), nil
			})(c, args, out)
		}, text))
	}
	return list
}

func unknownEncoding(name column.Value) error {
	return badArgument("the encodings are hex and base64, not %s", fault.Quote(name.Bytes))
}

func encoder(fixed []column.Value) (Kernel, error) {
	encode := map[string]func(dst, src []byte) []byte{"hex": hex.AppendEncode, "base64": appendBase64}[string(bytes.ToLower(fixed[0].Bytes))]
	if encode == nil {
		return nil, unknownEncoding(fixed[0])
	}
	return building(func(_ Context, dst []byte, args []column.Value) ([]byte, error) {
		return encode(dst, args[0].Bytes), nil
	}), nil
}

// appendBase64 ends each full line of 76 characters, as PostgreSQL does.
func appendBase64(dst, b []byte) []byte {
	const perLine = 57
	for ; len(b) >= perLine; b = b[perLine:] {
		dst = append(base64.StdEncoding.AppendEncode(dst, b[:perLine]), '\n')
	}
	return base64.StdEncoding.AppendEncode(dst, b)
}

func decoder(name column.Value) (reader, error) {
	decode := map[string]func(dst, src []byte) ([]byte, error){"hex": hex.AppendDecode, "base64": base64.StdEncoding.AppendDecode}[string(bytes.ToLower(name.Bytes))]
	if decode == nil {
		return nil, unknownEncoding(name)
	}
	return func(_ Context, b []byte) (column.Value, bool) {
		decoded, err := decode(nil, b)
		return textOf(decoded), err == nil && utf8.Valid(decoded)
	}, nil
}

// A reader reports whether a text is in its format.
type reader func(c Context, b []byte) (column.Value, bool)

// parser defines a function of a text and its format. Like a cast, it fails for a text that it cannot read, unless that is a field's.
func parser(name string, result column.Type, compile func(format column.Value) (reader, error)) *Scalar {
	form := func(name string, onFailure OnFailure) *Scalar {
		return zoned(prepared(name, result, []int{1}, func(fixed []column.Value) (Kernel, error) {
			read, err := compile(fixed[0])
			return eachRow(func(c Context, args []column.Value, out *column.Vector) error {
				if value, ok := read(c, args[0].Bytes); ok {
					out.Append(value)
				} else if out.AppendNull(); onFailure == Fail {
					return fault.Invalid.New("invalid_value", "%s cannot read %s as %s", name, fault.Quote(args[0].Bytes), fault.Quote(args[1].Bytes))
				}
				return nil
			}), err
		}, text, text))
	}
	s := form(name, Fail)
	s.ForFields = form("try_"+name, GiveNull)
	return s
}
