package otlp

import (
	"github.com/varve-db/varve/internal/intake/event"
	"github.com/varve-db/varve/internal/intake/jsonevents"
)

// A scanner reads the tokens of JSON, and says what is wrong with them. After its first failure it is at the end of the text.
type scanner struct {
	jsonevents.Cursor
	// expected says what should have been at failedAt, and is empty until something fails.
	expected           string
	failedAt           int
	unescaped, decoded []byte // scratch
}

func (s *scanner) fail(expected string) {
	if s.expected == "" {
		s.expected, s.failedAt = expected, s.At
	}
	s.At = len(s.Text)
}

func scannerAt(text []byte, at int) scanner {
	return scanner{Cursor: jsonevents.Cursor{Text: text, At: at}}
}

func (s *scanner) expect(c byte) bool {
	ok := s.Skip(c)
	if !ok {
		s.fail("'" + string(rune(c)) + "'")
	}
	return ok
}

// next reads what follows a member or an element, and reports whether another comes.
func (s *scanner) next(closing byte) bool {
	if s.Skip(',') {
		return true
	} else if !s.Skip(closing) {
		s.fail("',' or '" + string(rune(closing)) + "'")
	}
	return false
}

func (s *scanner) literal(word string) bool {
	return s.Peek() == word[0] && spells(&s.Cursor, word)
}

func (s *scanner) number() []byte {
	s.Peek()
	_, _, size := event.Number(s.Text[s.At:])
	if size == 0 {
		s.fail("a number")
	}
	s.At += size
	return s.Text[s.At-size : s.At]
}

// string returns what a string holds, which lasts until the next.
func (s *scanner) string() []byte {
	if s.Peek() != '"' {
		s.fail("text in quotes")
		return nil
	} else if text, ok := s.PlainString(); ok {
		return text
	}
	c := s.Cursor
	text, ok := jsonevents.Unquote(c.Value(), &s.unescaped)
	if !ok {
		s.fail("text with valid escapes and a closing quote")
		return nil
	}
	s.At = c.At
	return text
}
