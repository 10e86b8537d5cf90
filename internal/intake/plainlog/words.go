package plainlog

import "bytes"

// longestWord bounds the search for a closing bracket.
const longestWord = 256

// How a word must stand to be a level.
const (
	anywhere  = iota + 1
	withColon // PostgreSQL's, which are also common words
	enclosed  // MySQL's
)

func levelKind(word []byte) int {
	var upper [len("INFORMATION")]byte
	if len(word) < 3 || len(word) > len(upper) {
		return 0
	}
	for i, c := range word {
		upper[i] = c &^ 0x20
	}
	switch string(upper[:len(word)]) {
	case "INFO", "DEBUG", "WARN", "WARNING", "ERROR", "TRACE", "FATAL", "NOTICE", "CRITICAL", "CRIT", "ALERT", "EMERG", "EMERGENCY", "PANIC", "DPANIC",
		"SEVERE", "FINE", "FINER", "FINEST", "VERBOSE", "INFORMATION", "ERR", "INF", "WRN", "DBG", "FTL", "VRB", "TRC":
		return anywhere
	case "LOG", "DETAIL", "HINT", "STATEMENT", "CONTEXT", "QUERY", "LOCATION", "CONFIG":
		return withColon
	case "NOTE", "SYSTEM":
		return enclosed
	}
	return 0
}

// IsLevel reports whether a word names a level, apart from any brackets or colon.
func IsLevel(word []byte) bool { return levelKind(bytes.Trim(word, "[]:")) == anywhere }

// takeLevel returns how much of a word is a level, with its marks, or 0. One that is not in capitals or
// brackets could start a sentence, and counts only as the first word, and set apart from what follows.
func (h *head) takeLevel(word, after []byte, first bool) int {
	if closer := word[len(word)-1]; len(word) > 2 && (word[0] == '[' && closer == ']' || word[0] == '<' && closer == '>') {
		inner := bytes.TrimSpace(word[1 : len(word)-1])
		colon := bytes.IndexByte(inner, ':')
		level := inner[colon+1:]
		if kind := levelKind(bytes.TrimRight(level, "12345678")); kind == 0 || kind == withColon || colon >= 0 && (!first || !h.timed()) {
			return 0
		}
		h.level, h.module, h.bracketed = level, inner[:max(colon, 0)], true
		return len(word)
	}
	start, end := 0, 0
	if word[len(word)-1] == ':' && first && h.timed() { // Monolog writes channel.LEVEL:
		start = bytes.LastIndexByte(word, '.') + 1
	}
	for end = start; end < len(word) && isLetter(word[end]); {
		end++
	}
	level, mark := word[start:end], byte(' ')
	if end < len(word) {
		mark = word[end]
	}
	apart := mark == ':' || mark == ' ' && (bytes.HasPrefix(after, []byte("  ")) || isSetApart(after))
	switch kind := levelKind(level); {
	case kind == 0 || kind == enclosed || bytes.IndexByte([]byte(" :]/,["), mark) < 0:
		return 0
	case !isUpper(level) && (kind != anywhere || !first || !apart || start > 0), kind == withColon && mark != ':':
		return 0
	}
	if h.level = level; start > 0 {
		h.note(word[:start-1])
	}
	return end
}

func isDigit(c byte) bool  { return c-'0' <= 9 }
func isLetter(c byte) bool { return c|0x20-'a' < 26 }

func all(word []byte, from, to byte) bool {
	for _, c := range word {
		if c-from > to-from {
			return false
		}
	}
	return len(word) > 0
}

func isNumber(word []byte) bool { return len(word) <= 18 && all(word, '0', '9') }
func isUpper(word []byte) bool  { return all(word, 'A', 'Z') }

// isSetApart reports whether the text after a word starts with a separator of columns.
func isSetApart(after []byte) bool {
	rest := bytes.TrimLeft(after, " ")
	return len(rest) > 0 && (rest[0] == '|' || rest[0] == '\t' || bytes.HasPrefix(rest, []byte("- ")))
}

// isProse reports whether a word could be one of a sentence.
func isProse(word, after []byte) bool {
	for _, c := range bytes.TrimRight(word, ":,.") {
		if !isLetter(c) && c < 0x80 {
			return false
		}
	}
	return !isSetApart(after)
}

// isLabel reports whether a word before a time says whose line it is: [name], name |, or the 1:M of Redis.
func isLabel(word, after []byte) bool {
	n := len(word)
	return word[0] == '[' && word[n-1] == ']' || bytes.HasPrefix(bytes.TrimLeft(after, " "), []byte("|")) || n > 2 && word[n-2] == ':' && isNumber(word[:n-2])
}

func startsPair(word []byte) bool { return word[0] != '[' && bytes.IndexByte(word, '=') > 0 }

// nextWord cuts a word from a text that is not empty. Brackets hold one together.
func nextWord(text []byte) (word, after []byte) {
	if text[0] == '[' {
		depth := 0
		for i, c := range text[:min(len(text), longestWord)] {
			switch c {
			case '[':
				depth++
			case ']':
				if depth--; depth == 0 {
					return text[:i+1], text[i+1:]
				}
			}
		}
	}
	end := 1
	for end < len(text) && text[end] != ' ' && text[end] != '\t' && text[end] != '|' {
		end++
	}
	return text[:end], text[end:]
}

// uncoloured returns a text without a terminal's codes for colour, and for clearing the rest of a line. It copies one that has any.
func uncoloured(text []byte) []byte {
	const escape = 0x1b
	at := bytes.IndexByte(text, escape)
	if at < 0 {
		return text
	}
	plain := make([]byte, 0, len(text))
	for ; at >= 0; at = bytes.IndexByte(text, escape) {
		code, opened := bytes.CutPrefix(text[at+1:], []byte("["))
		if end := bytes.TrimLeft(code, "0123456789;:"); opened && len(end) > 0 && (end[0] == 'm' || end[0] == 'K') {
			plain, text = append(plain, text[:at]...), end[1:]
		} else {
			plain, text = append(plain, text[:at+1]...), text[at+1:]
		}
	}
	return append(plain, text...)
}

func skipBlanks(text []byte) []byte {
	for len(text) > 0 && (text[0] == ' ' || text[0] == '\t') {
		text = text[1:]
	}
	return text
}

// skipGap passes over what lies between two words of a head.
func skipGap(text []byte) []byte {
	for text = skipBlanks(text); len(text) > 0; text = skipBlanks(text[1:]) {
		if c := text[0]; c != '|' && c != ':' && c != ',' && (c != '-' || len(text) < 2 || text[1] != ' ') {
			break
		}
	}
	return text
}

// skipSeparator passes over what lies between a head and its message, which may itself start with a dash or a colon.
func skipSeparator(text []byte) []byte {
	if len(text) > 0 && (text[0] == ':' || text[0] == ']' || text[0] == ',') {
		return skipBlanks(text[1:])
	}
	text = skipBlanks(text)
	for _, separator := range [...]string{"- ", "|", "-- : ", "-- ", "--- ", ": "} {
		if len(text) >= len(separator) && text[0] == separator[0] && string(text[:len(separator)]) == separator {
			return skipBlanks(text[len(separator):])
		}
	}
	return text
}
