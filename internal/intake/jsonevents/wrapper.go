package jsonevents

import (
	"bytes"
	"slices"
	"strings"

	"github.com/varve-db/varve/internal/intake/event"
)

// recordNames are what services and exports call their array of records, and envelopeNames what they put beside it.
// partNames are those of the first that events also use for their own parts.
var (
	recordNames   = strings.Fields("records features data results result events rows items value values entries logs hits docs documents objects")
	partNames     = strings.Fields("items value values objects")
	envelopeNames = strings.Fields(`type kind object apiversion version name crs bbox meta metadata links _links status success ok took
		count total totalcount totalresults size page pages perpage pagesize limit offset pagination paging
		next previous cursor nextcursor nexttoken nextpagetoken hasmore url @odata.context @odata.count @odata.nextlink`)
)

func among(names []string, name string) bool {
	name = strings.ToLower(name)
	return slices.Contains(names, name) || slices.Contains(names, strings.NewReplacer("_", "", "-", "").Replace(name))
}

// An outline is the members of the object that a text starts with, as far as the text goes.
type outline struct {
	arrays []string // the names of those that are arrays of objects, or empty
	others []string
	plural bool // whether the last of arrays has several objects
	empty  bool // or none
	rest   []byte
}

func outlineOf(text []byte) (o outline, ok bool) {
	const maxMembers = 64
	p := &parser{b: new(event.Builder), text: text}
	p.b.Limits.MaxNesting, p.b.LineOf = 1000, func(int) int { return 0 }
	at := p.space(0)
	if p.peek(at) != '{' {
		return o, false
	}
	for at, more := p.space(at+1), true; len(o.arrays)+len(o.others) < maxMembers; {
		raw, end := p.string(at)
		name := string(raw)
		if at = p.colon(end); at >= 0 {
			if at = p.space(at); OpensArray(text[at:]) && (p.peek(p.space(at+1)) == '{' || among(recordNames, name)) {
				first := p.space(at + 1)
				_, o.plural = p.separator(p.skip(first, 2), ']')
				o.arrays, o.empty = append(o.arrays, name), p.peek(first) == ']'
			} else {
				o.others = append(o.others, name)
			}
			at, more = p.separator(p.skip(at, 1), '}')
		}
		if at < 0 { // either the text is only the start of a long one, or the object is broken
			const longestWord = len(`\u0000`)
			return o, p.refusal == nil && p.problemAt >= len(text)-longestWord
		} else if !more {
			o.rest = bytes.TrimSpace(text[at+1:])
			return o, true
		}
	}
	return o, false
}

// FindRecords returns the name of the array, if the start of a text is a wrapper around an array of records, and otherwise "".
//
// One event can hold an array of objects too, as an order holds its items. So a request is taken for a wrapper only if it has
// nothing of its own to say. A whole file is seldom one event, and need only lack a time and a message.
func FindRecords(head []byte, isFile bool) string {
	o, ok := outlineOf(head)
	if len(o.arrays) > 1 {
		for _, name := range o.arrays {
			if !among(recordNames, name) {
				o.others = append(o.others, name)
			}
		}
		o.arrays = slices.DeleteFunc(o.arrays, func(name string) bool { return !among(recordNames, name) })
	}
	if !ok || len(o.arrays) != 1 {
		return ""
	}
	name, alone := o.arrays[0], len(o.rest) == 0
	enveloped := !slices.ContainsFunc(o.others, func(other string) bool { return !among(envelopeNames, other) })
	eventful := slices.ContainsFunc(o.others, func(other string) bool { return event.IsTimeName(other) || other == event.MessageName })
	switch {
	case name == "Records" && len(o.others) == 0, name == "features" && enveloped && slices.Contains(o.others, "type"):
	case !alone, o.empty && len(o.others) > 0 && !isFile:
		return ""
	case among(recordNames, name) && enveloped && (len(o.others) > 0 || !among(partNames, name)), isFile && o.plural && !eventful:
	default:
		return ""
	}
	return name
}
