package parquetjson

import (
	"bytes"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/fault"
)

// A row is put together from the levels of its columns. The first column under a node says whether the node is there
// and whether it has a further item; where it is not there, each column under it has one entry to pass over.

func (r *Reader) row() {
	for _, c := range r.root.leaves {
		if c.repetition > 0 && c.more() && c.repetitions[c.at] != 0 {
			r.fail(damaged("the lists in column %s do not match those beside it", c.quoted()))
		}
	}
	r.content(r.root)
	r.out = append(r.out, '\n')
}

// absent reports whether a node is NULL or has no items, and if so passes over it.
func (r *Reader) absent(n *node) bool {
	if n.leaves[0].level() >= n.definition && r.err == nil {
		return false
	}
	for _, c := range n.leaves {
		if c.level() >= n.definition {
			r.fail(damaged("the NULLs in column %s do not match those beside it", c.quoted()))
		}
		c.at += int(column.Bit(r.err == nil))
	}
	return true
}

func (r *Reader) field(n *node) {
	switch {
	case n.repeated:
		r.items(n, "[]", r.content)
	case r.absent(n):
		r.out = append(r.out, "null"...)
	default:
		r.content(n)
	}
}

func (r *Reader) content(n *node) {
	switch n.shape {
	case asValue:
		if value, ok := n.leaves[0].take(); ok {
			r.out = n.leaves[0].spell(r.out, value)
		}
	case asList, asOnly:
		r.field(n.children[0])
	case asMap:
		r.items(n.children[0], "{}", r.entry)
	case asObject:
		r.object(n)
	}
	if len(r.out)-r.rowStart > int(r.limits.Memory/4) {
		r.fail(fault.TooLarge.New("event_too_large", "row %d of the Parquet file is larger than %v", r.done+1, r.limits.Memory/4))
	}
}

// object leaves out a group or map that is NULL, whose name a declared table need not have. Other NULLs override a default.
func (r *Reader) object(n *node) {
	r.out = append(r.out, '{')
	first := len(r.out)
	for _, child := range n.children {
		before := len(r.out)
		if before > first {
			r.out = append(r.out, ',')
		}
		r.out = append(r.out, child.key...)
		start := len(r.out)
		r.field(child)
		if value := r.out[start:]; child.shape == asMap && string(value) == "null" || child.shape == asObject && (string(value) == "null" || string(value) == "{}") {
			r.out = r.out[:before]
		}
	}
	r.out = append(r.out, '}')
}

func (r *Reader) items(n *node, brackets string, item func(*node)) {
	r.out = append(r.out, brackets[0])
	for c, more := n.leaves[0], !r.absent(n); more; {
		item(n)
		if more = c.more() && c.repetitions[c.at] == n.repetition; more {
			r.out = append(r.out, ',')
		}
	}
	r.out = append(r.out, brackets[1])
}

// entry appends a key of any type as a member's name, and its value.
func (r *Reader) entry(n *node) {
	start := len(r.out)
	if r.field(n.children[0]); r.err == nil && r.out[start] != '"' {
		r.out = column.AppendJSONString(r.out[:start], bytes.Clone(r.out[start:]))
	}
	r.out = append(r.out, ':')
	r.field(n.children[1])
}
