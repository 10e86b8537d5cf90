package bulk

import (
	"bytes"
	"slices"

	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/intake/jsonevents"
)

// An Action is what an item asks for.
type Action uint8

// The actions. An item has none if its first line cannot be read.
const (
	none Action = iota
	Index
	Create
	Update
	Delete
)

var actionNames = []string{Index: "index", Create: "create", Update: "update", Delete: "delete"}

func (a Action) String() string { return actionNames[a] }

// metadata is what Elasticsearch allows in an action, beside _index and _id.
var metadata = []string{
	"_type", "pipeline", "routing", "_routing", "parent", "_parent", "version", "_version", "version_type", "_version_type", "op_type", "_source",
	"if_seq_no", "if_primary_term", "retry_on_conflict", "_retry_on_conflict", "require_alias", "require_data_stream",
	"dynamic_templates", "dynamic_template_params", "list_executed_pipelines",
}

// A header is an item's first line.
type header struct {
	line      []byte
	action    Action
	index, id []byte
	strange   bool // whether it has a member that Elasticsearch does not know
	// What the line has on each side of the id, if it has one.
	before, after []byte
}

func readHeader(line []byte) header {
	c, h := jsonevents.Cursor{Text: line}, header{line: line}
	if !c.Enter('{') {
		return h
	}
	action := slices.Index(actionNames, string(c.Name()))
	if action <= 0 {
		return h
	}
	for more := c.Enter('{'); more; more = c.More('}') {
		switch name, value := c.Name(), c.Value(); string(name) {
		case "_index":
			h.index = scalar(&c, value)
		case "_id":
			h.id, h.before, h.after = scalar(&c, value), line[:c.At-len(value)], line[c.At:]
		default:
			h.strange = h.strange || !slices.Contains(metadata, string(name))
		}
	}
	if c.Skip('}') && c.Done() {
		h.action = Action(action)
	}
	return h
}

// follow reads the next item's header, if it is this one again or differs only in its id, as most do.
func (h *header) follow(line []byte) bool {
	if h.before == nil || h.action == none {
		return bytes.Equal(line, h.line)
	}
	value, starts := bytes.CutPrefix(line, h.before)
	value, ends := bytes.CutSuffix(value, h.after)
	id, ok := jsonevents.Unquote(value, nil)
	h.line, h.id = line, id
	return starts && ends && ok
}

// scalar returns the text of a string or a number, and nil for null.
func scalar(c *jsonevents.Cursor, value []byte) []byte {
	if text, ok := jsonevents.Unquote(value, nil); ok || string(value) == "null" {
		return text
	}
	c.Failed = c.Failed || value[0] != '-' && value[0]-'0' > 9
	return value
}

// A scanner finds the items of a body.
type scanner struct {
	text []byte
	at   int

	// The current item, and the offsets of its two lines. The document is nil if there is none.
	header
	document          []byte
	start, documentAt int
}

// nextLine returns the next line that is not blank, and its offset.
func (s *scanner) nextLine() (line []byte, start int) {
	for s.at < len(s.text) {
		line, start = s.text[s.at:], s.at
		if end := bytes.IndexByte(line, '\n'); end >= 0 {
			line = line[:end+1]
		}
		if s.at += len(line); line[0] > ' ' || len(bytes.Trim(line, " \t\r\n")) > 0 {
			return bytes.TrimRight(line, "\r\n"), start
		}
	}
	return nil, s.at
}

func (s *scanner) next() bool {
	line, start := s.nextLine()
	if line == nil {
		return false
	} else if !s.follow(line) {
		s.header = readHeader(line)
	}
	s.start, s.document = start, nil
	if s.action == none || s.action == Delete {
		return true
	}
	after := s.at
	if s.document, s.documentAt = s.nextLine(); s.documentAt > after && readHeader(s.document).action != none {
		s.document, s.at = nil, after // the blank line was its document
	}
	return true
}

var (
	errDelete     = fault.Invalid.New("unsupported", "delete is not supported: a stored event cannot be removed by its _id")
	errScript     = fault.Invalid.New("unsupported", "an update by script is not supported: a stored event cannot be changed; send the whole document")
	errNoDocument = fault.Invalid.New("malformed", "an action has no document after it")
	errNoDoc      = fault.Invalid.New("malformed", `an update has no "doc"`)
)

// stored returns the JSON that the current item stores, or else why it stores nothing.
func (s *scanner) stored() (document []byte, refusal *fault.Error) {
	switch {
	case s.action == Delete:
		return nil, errDelete
	case s.document == nil:
		return nil, errNoDocument
	case s.action != Update:
		return s.document, nil
	}
	c := jsonevents.Cursor{Text: s.document}
	for more := c.Enter('{'); more; more = c.More('}') {
		switch name, value := c.Name(), c.Value(); string(name) {
		case "script":
			return nil, errScript
		case "doc":
			document = value
		}
	}
	if !c.Done() {
		return s.document, nil // to be kept as a malformed event
	} else if document == nil {
		return nil, errNoDoc
	}
	return document, nil
}
