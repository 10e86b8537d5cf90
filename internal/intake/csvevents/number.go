package csvevents

import "bytes"

// A number is a cell that is one in some country's spelling.
type number struct {
	body     []byte // without its sign
	negative bool
	// mark is the decimal mark that its spelling implies, or 0 if it implies none.
	mark byte
	// either is the one sign in a number such as 1,234, which may be a decimal mark or stand between thousands.
	either byte
	// grouped says that it has signs between its thousands.
	grouped bool
	// doubtful says that it could as well be a code, a telephone number or a note: 10.100.200, 555 123 456, (7).
	doubtful bool
}

func isDigit(c byte) bool { return c-'0' <= 9 }

// mayBeNumber looks at the first byte of a cell. 0xe2 starts the typographic minus.
func mayBeNumber(c byte) bool { return isDigit(c) || c == '-' || c == '(' || c == 0xe2 }

// groupSigns are what stands between thousands, apart from points and commas.
var groupSigns = []string{" ", "'", "\u00a0", "\u202f", "\u2009", "\u2019"}

func signAt(text []byte) string {
	switch text[0] {
	case '.':
		return "."
	case ',':
		return ","
	case ' ', '\'', 0xc2, 0xe2:
		for _, sign := range groupSigns {
			if len(text) >= len(sign) && string(text[:len(sign)]) == sign {
				return sign
			}
		}
	}
	return ""
}

func countDigits(text []byte) int {
	n := 0
	for n < len(text) && isDigit(text[n]) {
		n++
	}
	return n
}

// scan reads a cell that is not empty.
func (n *number) scan(text []byte) bool {
	*n = number{body: text, negative: true}
	switch last := len(text) - 1; {
	case text[0] == '-':
		n.body = text[1:]
	case text[0] == 0xe2:
		n.body = bytes.TrimPrefix(text, []byte("\u2212"))
	case text[0] == '(' && text[last] == ')':
		n.body, n.doubtful = text[1:last], true
	case text[last] == '-':
		n.body, n.doubtful = text[:last], true
	default:
		n.negative = false
	}
	first := countDigits(n.body)
	if first == 0 || first > 1 && n.body[0] == '0' {
		return false
	}
	rest := n.body[first:]
	if len(rest) > 0 && first <= 3 && n.body[0] != '0' {
		rest = n.thousands(first, rest)
	}
	if len(rest) == 0 {
		return n.mark != ',' || !isAddress(n.body)
	}
	decimals := countDigits(rest[1:])
	if rest[0] != '.' && rest[0] != ',' || decimals == 0 || n.mark != 0 && n.mark != rest[0] {
		return false
	}
	n.mark, n.doubtful, rest = rest[0], false, rest[1+decimals:]
	if len(rest) > 1 && rest[0]|0x20 == 'e' && !n.grouped {
		if rest = rest[1:]; len(rest) > 1 && (rest[0] == '+' || rest[0] == '-') {
			rest = rest[1:]
		}
		rest = rest[countDigits(rest):]
	}
	return len(rest) == 0
}

// thousands reads the groups that follow the first digits, and returns what is left. If they are not groups, that is all of it.
func (n *number) thousands(first int, text []byte) []byte {
	sign, rest := signAt(text), text
	var twos, threes int
	for sign != "" && len(rest) > 0 && signAt(rest) == sign {
		digits := countDigits(rest[len(sign):])
		switch {
		case digits == 3:
			threes++
		case digits == 2 && threes == 0 && sign == "," && first <= 2: // as in India: 12,34,567
			twos++
		default:
			return text
		}
		rest = rest[len(sign)+digits:]
	}
	if threes == 0 || twos > 0 && threes > 1 {
		return text
	}
	switch isMark := sign == "." || sign == ","; {
	case isMark && threes+twos == 1 && len(rest) == 0:
		n.either, n.doubtful = sign[0], false
		return nil
	case isMark && len(rest) > 0 && rest[0]|0x20 == 'e':
		return text
	case isMark:
		n.mark = '.' + ',' - sign[0]
	}
	n.grouped, n.doubtful = true, n.doubtful || twos > 0 || sign == " " || sign == "."
	return rest
}

// isAddress reports whether groups of three digits between points are an IP address.
func isAddress(groups []byte) bool {
	n := 0
	for group := range bytes.SplitSeq(groups, []byte(".")) {
		if n++; group[0] == '0' || len(group) == 3 && string(group) > "255" {
			return false
		}
	}
	return n == 4
}

// appendPlain appends the number as JSON and SQL spell it, given its decimal mark.
func (n *number) appendPlain(dst []byte, mark byte) []byte {
	if n.negative {
		dst = append(dst, '-')
	}
	for _, c := range n.body {
		if c == mark {
			dst = append(dst, '.')
		} else if isDigit(c) || c|0x20 == 'e' || c == '+' || c == '-' {
			dst = append(dst, c)
		}
	}
	return dst
}

// isList reports whether a cell that is no number has only digits and several marks, as 1,2,3 and 1.10.2 do.
func isList(text []byte) bool {
	marks := 0
	for _, c := range text {
		if c == '.' || c == ',' {
			marks++
		} else if !isDigit(c) {
			return false
		}
	}
	return marks > 1
}
