package csvevents

import (
	"encoding/hex"
	"strconv"
	"strings"

	"github.com/varve-db/varve/internal/fault"
)

// Options are what a sender may say about its CSV. What is left empty is found from the content.
type Options struct {
	Separator   string // one character, or a name in separatorNames
	Decimal     string // point or comma
	Header      string // the number of its line, or none
	Columns     string // names, between commas, in place of a header's
	TextColumns string // names, between commas, of the columns whose cells are all text
	// Seen is what the other parts of the same file have shown: the traits of each column, in hex.
	Seen string
}

// noSeparator is that of a file with one column.
const noSeparator = '\n'

var separatorNames = map[string]byte{"comma": ',', "tab": '\t', `\t`: '\t', "semicolon": ';', "pipe": '|', "space": ' ', "none": noSeparator}

var decimalMarks = map[string]byte{"": 0, "point": '.', ".": '.', "comma": ',', ",": ','}

// settings are Options that have been read.
type settings struct {
	separator, decimal byte // 0 if not given
	headerLine         int  // 0 if not given
	noHeader           bool
	columns, texts     []string
	seen               []byte
}

// Check returns an error if an option has a value that it cannot have.
func (o Options) Check() error {
	_, err := o.read()
	return err
}

func (o Options) read() (s settings, err error) {
	refuse := func(name, value, values string) (settings, error) {
		return s, fault.Invalid.New("invalid_option", "%s is %s, not %s", name, values, fault.Quote(value))
	}
	if s.separator = separatorNames[o.Separator]; len(o.Separator) == 1 && canSeparate(o.Separator[0]) {
		s.separator = o.Separator[0]
	} else if s.separator == 0 && o.Separator != "" {
		return refuse("separator", o.Separator, "comma, semicolon, tab, pipe, space, none or one ASCII sign")
	}
	var known bool
	if s.decimal, known = decimalMarks[o.Decimal]; !known {
		return refuse("decimal", o.Decimal, "point or comma")
	}
	// To look for a header where the sender gives the names could lose a row of text.
	if s.noHeader = o.Header == "none" || o.Header == "" && o.Columns != ""; !s.noHeader && o.Header != "" {
		if s.headerLine, err = strconv.Atoi(o.Header); err != nil || s.headerLine < 1 {
			return refuse("header", o.Header, "the number of a line, or none")
		}
	}
	if s.seen, err = hex.DecodeString(o.Seen); err != nil || len(s.seen) > maxCells {
		return refuse("seen", o.Seen, "two hex digits for each column")
	}
	s.columns, s.texts = list(o.Columns), list(o.TextColumns)
	return s, nil
}

func canSeparate(c byte) bool {
	return c > 0 && c < 0x80 && c != '"' && c != '\r' && c != '\n' && !isDigit(c) && c|0x20-'a' >= 26
}

func list(names string) (each []string) {
	for name := range strings.SplitSeq(names, ",") {
		if names != "" {
			each = append(each, strings.TrimSpace(name))
		}
	}
	return each
}
