package jsonevents

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/varve-db/varve/internal/fault"
)

const (
	maxPathSize = 4 << 10
	maxNamed    = 8
)

// An Unwrapper reads objects that each hold an array of records, and gives the arrays.
// It puts spaces in place of all else, so that lines keep their numbers.
type Unwrapper struct {
	source io.Reader
	name   string // with dots, if it is in inner objects
	line   int

	depth, arrayDepth int      // arrayDepth is that of the array being given, or 0
	keys              []string // of the members that are open, while they lead to the array
	quoted, escaped   bool
	text              []byte // the last string outside the array, with its quotes
	found             bool   // in the current object
	left              []string
	err               error
}

// Unwrap returns the arrays under a name in the objects of a text.
func Unwrap(text io.Reader, name string, firstLine int) *Unwrapper {
	return &Unwrapper{source: text, name: name, line: max(firstLine, 1)}
}

func (u *Unwrapper) Read(p []byte) (n int, err error) {
	if u.err != nil {
		return 0, u.err
	}
	n, err = u.source.Read(p)
	for at := 0; at < n; at++ {
		if u.quoted && !u.escaped && u.arrayDepth > 0 {
			if at = plain(p[:n], at); at == n {
				break
			}
		}
		c, given := p[at], u.arrayDepth > 0
		if u.step(c); u.err != nil {
			return at, u.err
		} else if c == '\n' {
			u.line++
		} else if !given && u.arrayDepth == 0 {
			p[at] = ' '
		}
	}
	if err == io.EOF && u.depth > 0 {
		u.err = fault.Invalid.New("malformed", "line %d: the JSON ends inside the object around the records", u.line)
		return n, u.err
	}
	return n, err
}

func (u *Unwrapper) step(c byte) {
	outside := u.arrayDepth == 0
	switch {
	case u.quoted:
		if u.quoted, u.escaped = u.escaped || c != '"', !u.escaped && c == '\\'; outside && len(u.text) < maxPathSize {
			u.text = append(u.text, c)
		}
	case isSpace(c):
	case u.depth == 0 && c != '{':
		u.refuse(fmt.Sprintf("%q is outside any object", c))
	case c == '"':
		u.quoted, u.text = true, append(u.text[:0], c)
	case c == ':' && outside:
		u.member()
	case c == '{' || c == '[':
		if c == '[' && outside && len(u.keys) == u.depth && strings.Join(u.keys, ".") == u.name {
			u.arrayDepth, u.found = u.depth+1, true
		}
		u.depth++
	case c == '}' || c == ']':
		if u.depth == u.arrayDepth {
			u.arrayDepth = 0
		}
		u.depth--
		if u.keys = u.keys[:min(len(u.keys), u.depth)]; u.depth == 0 {
			if !u.found {
				u.refuse("an object has no array " + fault.Quote(u.name))
			}
			u.found = false
		}
	}
}

// member notes the key that has just been read.
func (u *Unwrapper) member() {
	if len(u.keys) < u.depth-1 {
		return // it is inside one that leads nowhere
	}
	key := string(bytes.Trim(u.text, `"`))
	_ = json.Unmarshal(u.text, &key) // one that is too long stays as it is
	u.keys = append(u.keys[:u.depth-1], key)
	if path := strings.Join(u.keys, "."); !strings.HasPrefix(u.name+".", path+".") {
		if u.keys = u.keys[:u.depth-1]; len(u.left) < maxNamed && path != "type" && !slices.Contains(u.left, fault.Quote(path)) {
			u.left = append(u.left, fault.Quote(path))
		}
	}
}

func (u *Unwrapper) refuse(why string) {
	u.err = fault.Invalid.New("malformed", "line %d: %s; set records (--records) to the name of the array of events, or to none if each object is one event", u.line, why)
}

// Warnings says, once all has been read, what was left out.
func (u *Unwrapper) Warnings() []string {
	if len(u.left) == 0 {
		return nil
	}
	return []string{fmt.Sprintf("the events are those in %s; what is beside that array (%s) was not stored, which records=none (--records) would change",
		fault.Quote(u.name), strings.Join(u.left, ", "))}
}
