// Package pgtypes lists the types of PostgreSQL that clients may name, and the engine's type for each.
package pgtypes

import (
	"slices"

	"github.com/varve-db/varve/internal/column"
)

// A Type is a row of pg_type, and that of its arrays.
type Type struct {
	OID, ArrayOID uint32
	Name, SQLName string
	Size          int16 // -1 if it varies
	Category      string
	Type          column.Type
}

// The OIDs of the types whose binary form is not that of their engine type.
const (
	OID   = 26
	JSON  = 114
	UUID  = 2950
	JSONB = 3802
)

// all has first the type that stands for each of the engine's.
var all = []Type{
	{25, 1009, "text", "text", -1, "S", column.Text},
	{16, 1000, "bool", "boolean", 1, "B", column.Bool},
	{20, 1016, "int8", "bigint", 8, "N", column.Int},
	{701, 1022, "float8", "double precision", 8, "N", column.Float},
	{1700, 1231, "numeric", "numeric", -1, "N", column.Numeric},
	{JSONB, 3807, "jsonb", "jsonb", -1, "U", column.JSON},
	{1184, 1185, "timestamptz", "timestamp with time zone", 8, "D", column.Time},
	{1114, 1115, "timestamp", "timestamp without time zone", 8, "D", column.LocalTime},
	{1082, 1182, "date", "date", 4, "D", column.Date},
	{1186, 1187, "interval", "interval", 16, "T", column.Interval},
	{869, 1041, "inet", "inet", -1, "I", column.Inet},
	{17, 1001, "bytea", "bytea", -1, "U", column.Sketch},

	{18, 1002, "char", `"char"`, 1, "Z", column.Text},
	{19, 1003, "name", "name", 64, "S", column.Text},
	{21, 1005, "int2", "smallint", 2, "N", column.Int},
	{23, 1007, "int4", "integer", 4, "N", column.Int},
	{OID, 1028, "oid", "oid", 4, "N", column.Int},
	{JSON, 199, "json", "json", -1, "U", column.JSON},
	{650, 651, "cidr", "cidr", -1, "I", column.Inet},
	{700, 1021, "float4", "real", 4, "N", column.Float},
	{1042, 1014, "bpchar", "character", -1, "S", column.Text},
	{1043, 1015, "varchar", "character varying", -1, "S", column.Text},
	{UUID, 2951, "uuid", "uuid", 16, "U", column.Text},
}

// All lists the types.
func All() []Type { return slices.Clone(all) }

// Find returns the first type that passes a test.
func Find(test func(Type) bool) (Type, bool) {
	if i := slices.IndexFunc(all, test); i >= 0 {
		return all[i], true
	}
	return Type{}, false
}

// ByOID returns the type with an OID, or that of its elements.
func ByOID(oid uint32) (_ Type, isArray, found bool) {
	t, found := Find(func(t Type) bool { return t.OID == oid || t.ArrayOID == oid })
	return t, found && t.ArrayOID == oid, found
}

// Of returns the type under which clients see one of the engine's, or its elements. A mixed value is text.
func Of(t column.Type) Type {
	if found, ok := Find(func(p Type) bool { return p.Type == t.Element() }); ok {
		return found
	}
	return all[0]
}

// Describe returns the OID and size of one of the engine's types.
func Describe(t column.Type) (oid uint32, size int16) {
	if t.IsArray() {
		return Of(t).ArrayOID, -1
	}
	return Of(t).OID, Of(t).Size
}

// Engine returns the engine's type for an OID, or Unknown.
func Engine(oid uint32) column.Type {
	t, isArray, _ := ByOID(oid)
	if isArray {
		return t.Type.Array()
	}
	return t.Type
}
