package otlp

import (
	"strings"

	"github.com/varve-db/varve/internal/column"
	"github.com/varve-db/varve/internal/intake/event"
	"github.com/varve-db/varve/internal/intake/jsonevents"
)

// A scanner reads the tokens of JSON. After its first failure it is at the end of the text.
type scanner struct {
	text []byte
	at   int
	// expected says what should have been at failedAt, and is empty until something fails.
	expected           string
	failedAt           int
	unescaped, decoded []byte // scratch
}

func (s *scanner) fail(expected string) {
	if s.expected == "" {
		s.expected, s.failedAt = expected, s.at
	}
	s.at = len(s.text)
}

// peek passes over white space, and returns the next byte or 0.
func (s *scanner) peek() byte {
	for ; s.at < len(s.text); s.at++ {
		if c := s.text[s.at]; c > ' ' || c != ' ' && c != '\n' && c != '\r' && c != '\t' {
			return c
		}
	}
	return 0
}

func (s *scanner) take(c byte) bool {
	if s.peek() != c {
		return false
	}
	s.at++
	return true
}

func (s *scanner) expect(c byte) bool {
	ok := s.take(c)
	if !ok {
		s.fail("'" + string(rune(c)) + "'")
	}
	return ok
}

// next reads what follows a member or an element, and reports whether another comes.
func (s *scanner) next(closing byte) bool {
	if s.take(',') {
		return true
	} else if !s.take(closing) {
		s.fail("',' or '" + string(rune(closing)) + "'")
	}
	return false
}

func (s *scanner) literal(word string) bool {
	if s.peek() != word[0] || !strings.HasPrefix(column.View(s.text[s.at:]), word) {
		return false
	}
	s.at += len(word)
	return true
}

func (s *scanner) number() []byte {
	s.peek()
	_, _, size := event.Number(s.text[s.at:])
	if size == 0 {
		s.fail("a number")
	}
	s.at += size
	return s.text[s.at-size : s.at]
}

// string returns what a string holds, which lasts until the next.
func (s *scanner) string() []byte {
	if s.peek() != '"' {
		s.fail("text in quotes")
		return nil
	}
	c := jsonevents.Cursor{Text: s.text, At: s.at}
	text, ok := jsonevents.Unquote(c.Value(), &s.unescaped)
	if !ok {
		s.fail("text with valid escapes and a closing quote")
		return nil
	}
	s.at = c.At
	return text
}
