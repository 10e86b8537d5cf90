package plainlog

import (
	"bytes"

	"github.com/varve-db/varve/internal/intake/lines"
	"github.com/varve-db/varve/internal/intake/logtime"
)

// A head has at most this many words before its time, and between that and its level.
const mostBefore, mostBetween = 3, 5

// A head is what comes before the text of an event's first line.
type head struct {
	stamp      logtime.Stamp
	level, pid []byte
	module     []byte // that Apache writes with the level
	bracketed  bool   // whether the level is
	context    [mostBefore + mostBetween + 1][]byte
	words      int // in context
	message    int // the offset of the text, once the line is uncoloured
}

func (h *head) timed() bool { return h.stamp.Form != logtime.None }

func (h *head) reset() {
	h.stamp.Form, h.level, h.pid, h.module, h.bracketed, h.words, h.message = logtime.None, nil, nil, nil, false, 0, 0
}

// read reports whether a line has a head. That depends on the line alone, so a file reads the same wherever it is cut.
func (h *head) read(line []byte) bool {
	h.reset()
	line = uncoloured(line)
	rest, ok := h.klog(line)
	if !ok {
		h.reset()
		rest, ok = h.general(line)
	}
	if !ok {
		h.reset()
		return false
	}
	h.message = len(line) - len(rest)
	return true
}

// note keeps a word that is neither the time nor the level.
func (h *head) note(word []byte) {
	if number := bytes.Trim(word, "[]#:"); h.pid == nil && isNumber(number) {
		h.pid = number
	} else if len(word) > 0 {
		h.context[h.words] = word
		h.words++
	}
}

var klogLevels = map[byte][]byte{'I': []byte("info"), 'W': []byte("warning"), 'E': []byte("error"), 'F': []byte("fatal")}

// klog reads I0131 15:04:05.000000 42 file.go:7], as Kubernetes and glog write it.
func (h *head) klog(line []byte) (rest []byte, ok bool) {
	if len(line) < 2 || line[0] < 'E' || !isDigit(line[1]) || klogLevels[line[0]] == nil {
		return nil, false
	}
	rest, ok = h.stamp.ScanKlog(line[1:])
	header, rest, found := bytes.Cut(rest, []byte("]"))
	thread, source, _ := bytes.Cut(bytes.TrimLeft(header, " "), []byte(" "))
	h.level = klogLevels[line[0]]
	h.note(thread)
	h.note(source)
	return bytes.TrimPrefix(rest, []byte(" ")), ok && found && h.pid != nil
}

// general looks for the time among the first few words.
func (h *head) general(line []byte) (rest []byte, ok bool) {
	rest = line
	padded := lines.Indented(rest) // as a short level may be
	if padded {
		rest = rest[1:]
	}
	if len(rest) == 0 || lines.Indented(rest) {
		return nil, false
	}
	var afterLevel []byte // if that is the first word
	prose := false
	for i := 0; i <= mostBefore && len(rest) > 0; i++ {
		if after, open, found := h.time(rest); found && (i > 0 || !padded) {
			// Deeper in a line, a time may as well be part of a sentence.
			doubtful := h.stamp.Weak && (open || rest[0] != '[' || h.stamp.Form != logtime.Epoch) || prose && (rest[0] != '[' || i != mostBefore)
			if after = h.afterTime(after, open); afterLevel != nil && prose || doubtful && h.level == nil {
				break
			}
			return after, true
		}
		word, after := nextWord(rest)
		if i == 0 && !startsPair(word) {
			if n := h.takeLevel(word, after, true); n > 0 && (h.bracketed || isUpper(h.level)) {
				afterLevel = skipSeparator(rest[n:])
				rest = skipGap(afterLevel)
				continue
			}
		}
		if i == 0 {
			if h.level, h.module, h.bracketed = nil, nil, false; padded || word[0] == '{' {
				return nil, false
			}
		}
		if i == mostBefore || startsPair(word) {
			break
		}
		if prose = prose || !isLabel(word, after); len(word) != 2 || word[1] != ',' { // Ruby starts with the level's initial
			h.note(word)
		}
		rest = bytes.TrimLeft(after, " \t|")
	}
	h.stamp.Form, h.pid, h.words = logtime.None, nil, 0
	return afterLevel, afterLevel != nil
}

// time reads a time, perhaps in brackets. It reports whether they are still open after it.
func (h *head) time(text []byte) (rest []byte, open, ok bool) {
	text, open = bytes.CutPrefix(text, []byte("["))
	if rest, ok = h.stamp.Scan(text); !ok {
		return nil, false, false
	}
	rest = h.stamp.TakeZone(rest)
	switch {
	case len(rest) == 0:
	case open && rest[0] == ']':
		return rest[1:], false, true
	case rest[0] == ',' && startsWithLevel(rest[1:]):
	case rest[0] == ';' || rest[0] == '"' || rest[0] == ',' && len(rest) > 1 && rest[1] != ' ': // a cell of a table
		h.stamp.Form = logtime.None
		return nil, false, false
	}
	return rest, open, true
}

// afterTime looks for the level among the next few words, and returns the message.
func (h *head) afterTime(text []byte, open bool) []byte {
	message := skipSeparator(text)
	pid, words, plain := h.pid, h.words, 0
	for i, rest := 0, skipGap(text); h.level == nil && i <= mostBetween && len(rest) > 0 && plain <= 1; i++ {
		word, after := nextWord(rest)
		if n := h.takeLevel(word, after, i == 0); n > 0 {
			message, pid, words = skipSeparator(rest[n:]), h.pid, h.words
			open = open && !bytes.ContainsRune(text[:len(text)-len(message)], ']')
		} else if i == 2 && h.pid != nil && h.stamp.Form == logtime.NoYear && len(word) == 1 && bytes.ContainsAny(word, "VDIWEF") { // Android's
			h.level, message, pid, words = word, skipSeparator(after), h.pid, h.words
		} else if i < mostBetween {
			if h.note(word); isProse(word, after) {
				plain++
			}
			rest = skipGap(after)
		}
	}
	h.pid, h.words = pid, words
	if end := bytes.IndexByte(message[:min(len(message), longestWord)], ']'); open && end >= 0 {
		h.note(bytes.Trim(message[:end], "/ "))
		return skipSeparator(message[end+1:])
	}
	return message
}

func startsWithLevel(cells []byte) bool {
	cell, _, found := bytes.Cut(cells[:min(len(cells), longestWord)], []byte(","))
	return found && isUpper(cell) && IsLevel(cell)
}
