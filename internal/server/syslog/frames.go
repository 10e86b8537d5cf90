package syslog

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"math"
	"unicode/utf8"

	"github.com/varve-db/varve/internal/access"
)

// A framer splits a stream into messages, in either framing of RFC 6587: a count of bytes and a space before
// each, or a line feed after it. It never waits for a byte beyond the end of a message.
type framer struct {
	source  *bufio.Reader
	limit   int
	counted bool // whether a frame has had a count
	text    []byte
	size    int // of the frame, of which text may be only the start
}

// keptBuffer is the most that a connection holds on to between messages.
const keptBuffer = 32 << 10

// foreign names the protocol of a client that has come to the wrong port. Any web page can make a browser send HTTP to it.
func (f *framer) foreign() string {
	if _, err := f.source.Peek(1); err != nil {
		return ""
	}
	head, _ := f.source.Peek(f.source.Buffered())
	if bytes.HasPrefix(head, []byte("\x16\x03")) {
		return "TLS, which needs --syslog-tls-listen"
	}
	line, _, whole := bytes.Cut(head, []byte("\n"))
	for _, start := range [...]string{"GET /", "POST /", "PUT /", "HEAD /", "OPTIONS /"} {
		if bytes.HasPrefix(line, []byte(start)) && (!whole || bytes.HasSuffix(line, []byte(" HTTP/1.1\r"))) {
			return "HTTP"
		}
	}
	return ""
}

// next returns a message, which lasts until the next call and may be empty. With an error, it is what had arrived of the last.
func (f *framer) next() (text []byte, problem flaw, err error) {
	if f.text, f.size = f.text[:0], 0; cap(f.text) > keptBuffer {
		f.text = nil
	}
	size, counted, err := f.count()
	if !counted {
		size = math.MaxInt
	}
	for ended := false; err == nil && !ended && f.size < size; {
		if _, err = f.source.Peek(1); err != nil {
			break
		}
		chunk, _ := f.source.Peek(min(f.source.Buffered(), size-f.size))
		used := len(chunk)
		if end := lineEnd(chunk); !counted && end >= 0 {
			chunk, used, ended = chunk[:end], end+1, true
		}
		f.keep(chunk)
		_, _ = f.source.Discard(used) // they are in the buffer
	}
	switch text = trimEnd(f.text); {
	case len(text) > f.limit || f.size > len(f.text):
		return cutText(text, f.limit), tooLong, err
	case err != nil && (counted || !errors.Is(err, io.EOF)): // a sender that closes need not end its last line
		return text, cutOff, err
	}
	return text, sound, err
}

// keep leaves room beyond the limit for the end of a line.
func (f *framer) keep(chunk []byte) {
	f.size += len(chunk)
	f.text = append(f.text, chunk[:min(len(chunk), f.limit+len("\r\n")-len(f.text))]...)
}

// count reads the count of a frame, if it has one. A line may start with a number too, so the first count must be followed by a priority or a token.
func (f *framer) count() (size int, counted bool, err error) {
	const mostDigits = 9
	for n := 1; n <= mostDigits+1; n++ {
		head, err := f.source.Peek(n)
		for err == nil && head[n-1] == ' ' && n > 1 && !f.counted && isShortOfPrefix(head[n:]) {
			head, err = f.source.Peek(len(head) + 1)
		}
		if err != nil {
			f.keep(head)
			return 0, false, err
		}
		if c := head[n-1]; c == ' ' && n > 1 && (f.counted || head[n] == '<' || string(head[n:]) == access.SecretPrefix) {
			f.counted = true
			_, err = f.source.Discard(n)
			return size, true, err
		} else if c-'0' > 9 || c == '0' && n == 1 {
			break
		}
		size = size*10 + int(head[n-1]-'0')
	}
	return 0, false, nil
}

// isShortOfPrefix reports whether more bytes could make some the prefix of a secret.
func isShortOfPrefix(text []byte) bool {
	return len(text) < len(access.SecretPrefix) && string(text) == access.SecretPrefix[:len(text)]
}

// lineEnd also takes a NUL, with which some devices and Python's handler end a message.
func lineEnd(chunk []byte) int {
	end := bytes.IndexByte(chunk, '\n')
	if end >= 0 {
		chunk = chunk[:end]
	}
	if nul := bytes.IndexByte(chunk, 0); nul >= 0 {
		return nul
	}
	return end
}

func trimEnd(text []byte) []byte { return bytes.TrimRight(text, "\r\n\x00") }

// cutText cuts between characters.
func cutText(text []byte, limit int) []byte {
	end := min(limit, len(text))
	for end < len(text) && end > max(limit-utf8.UTFMax+1, 0) && !utf8.RuneStart(text[end]) {
		end--
	}
	return text[:end]
}
