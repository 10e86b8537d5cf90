// Package column defines the types of values, and the vectors and batches that hold them.
package column

// Type is the type of a value. The numbers are stored in fragments and in the catalog.
type Type uint8

// Each type is held either as a 64-bit word or as bytes.
const (
	Unknown   Type = 0  // bytes: NULL, or a quoted literal whose context has not given it a type
	Bool      Type = 1  // word: 0 or 1
	Int       Type = 2  // word
	Float     Type = 3  // word: IEEE 754 bits
	Text      Type = 4  // bytes: UTF-8
	JSON      Type = 5  // bytes: JSON without white space
	Time      Type = 6  // word: nanoseconds since 1970, UTC
	Mixed     Type = 7  // bytes: the value's own Type, then its word (little-endian) or bytes
	Numeric   Type = 8  // bytes: decimal digits, with an optional sign and point
	Date      Type = 9  // word: days since 1970
	LocalTime Type = 10 // word: nanoseconds since 1970 on a wall clock
	Interval  Type = 11 // bytes: see Span
	Sketch    Type = 12 // bytes: a summary of many values, which can be merged with others
	Inet      Type = 13 // bytes: see InetValue
	HLL       Type = 14 // bytes: a HyperLogLog
)

var typeNames = [...]string{
	Unknown: "unknown", Bool: "boolean", Int: "bigint", Float: "double precision", Text: "text", JSON: "jsonb",
	Time: "timestamptz", Mixed: "mixed", Numeric: "numeric", Date: "date", LocalTime: "timestamp", Interval: "interval",
	Sketch: "sketch", Inet: "inet", HLL: "hll",
}

// String returns the type's name in SQL.
func (t Type) String() string {
	if t.IsArray() {
		return t.Element().String() + "[]"
	} else if !t.Valid() {
		return "invalid"
	}
	return typeNames[t]
}

// Valid reports whether this release knows the type, and it is not that of an array.
func (t Type) Valid() bool { return int(t) < len(typeNames) }

// IsWord reports whether values of the type are 64-bit words, rather than bytes.
func (t Type) IsWord() bool {
	return 1<<t&(1<<Bool|1<<Int|1<<Float|1<<Time|1<<Date|1<<LocalTime) != 0
}

// IsNumber reports whether the type is bigint, double precision or numeric.
func (t Type) IsNumber() bool { return t == Int || t == Float || t == Numeric }

// Kinds is the set of types that a field has held.
type Kinds uint16

// Kind returns the set that holds only t.
func (t Type) Kind() Kinds { return 1 << t }

// Has reports whether t is in the set.
func (k Kinds) Has(t Type) bool { return k&t.Kind() != 0 }

// Type returns the type under which SQL sees a field that has held these kinds.
func (k Kinds) Type() Type {
	if k == Int.Kind()|Float.Kind() {
		return Float
	}
	for t := Bool; t.Valid(); t++ {
		if k == t.Kind() {
			return t
		}
	}
	return Mixed
}
