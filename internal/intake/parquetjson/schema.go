package parquetjson

import (
	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/format"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
)

// maxDepth keeps levels within a byte.
const maxDepth = 250

type shape uint8

const (
	asValue shape = iota
	asObject
	asList // a group around one repeated field
	asMap  // a group around a repeated key and value
	asOnly // the repeated group in a list, which stands for its one field
)

// A node is a field of the schema.
type node struct {
	name     string
	key      []byte // the name as that of a JSON member
	shape    shape
	repeated bool
	// definition is the level at which it is present, and repetition the one at which it has a further item.
	definition, repetition byte
	children               []*node
	leaves                 []*leaf
}

// A schemaReader builds the tree that a list of elements spells, depth first.
type schemaReader struct {
	*Reader
	elements []format.SchemaElement
	leaves   []*leaf
}

func (r *Reader) readSchema(elements []format.SchemaElement) (*node, error) {
	s := &schemaReader{Reader: r, elements: elements}
	root, err := s.node(&node{}, 0)
	if err == nil && (len(s.elements) > 0 || root.shape == asValue) {
		return nil, damaged("its schema is not a tree")
	}
	return root, err
}

func (s *schemaReader) node(parent *node, depth int) (*node, error) {
	const nodeSize = 512
	if len(s.elements) == 0 {
		return nil, damaged("its schema is cut short")
	} else if depth > maxDepth {
		return nil, unsupported("it has more than %d levels of nesting", maxDepth)
	}
	e := &s.elements[0]
	if err := s.charge(nodeSize + 6*int64(len(e.Name))); err != nil {
		return nil, err
	}
	n := &node{name: e.Name, key: append(column.AppendJSONString(nil, e.Name), ':'), definition: parent.definition, repetition: parent.repetition}
	if s.elements = s.elements[1:]; depth > 0 && e.RepetitionType.V != format.Required {
		n.repeated = e.RepetitionType.V == format.Repeated
		n.definition, n.repetition = n.definition+1, n.repetition+byte(column.Bit(n.repeated))
	}
	first := len(s.leaves)
	for range e.NumChildren.V {
		child, err := s.node(n, depth+1)
		if err != nil {
			return nil, err
		}
		n.children = append(n.children, child)
	}
	if _, isVariant := e.LogicalType.Value.(*format.VariantType); isVariant {
		return nil, unsupported("column %s is a VARIANT; write it as JSON", fault.Quote(e.Name))
	} else if len(n.children) == 0 {
		c, err := newLeaf(s.Reader, n, e)
		if s.leaves = append(s.leaves, c); err != nil {
			return nil, err
		}
	} else if n.shape = asObject; depth > 0 {
		n.annotate(e)
	}
	n.leaves = s.leaves[first:]
	return n, nil
}

// annotate recognises lists and maps, also as older writers lay them out.
func (n *node) annotate(e *format.SchemaElement) {
	item := n.children[0]
	if len(n.children) > 1 || !item.repeated {
		return
	}
	_, isList := e.LogicalType.Value.(*format.ListType)
	_, isMap := e.LogicalType.Value.(*format.MapType)
	if old := e.ConvertedType; old.Valid {
		isList, isMap = isList || old.V == deprecated.List, isMap || old.V == deprecated.Map || old.V == deprecated.MapKeyValue
	}
	switch {
	case isMap && len(item.children) == 2:
		n.shape = asMap
	case isList || isMap:
		if n.shape = asList; len(item.children) == 1 && !item.children[0].repeated && item.name != "array" && item.name != n.name+"_tuple" {
			item.shape = asOnly
		}
	}
}
