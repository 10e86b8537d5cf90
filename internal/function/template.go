package function

import (
	"strings"
	"unicode/utf8"

	"github.com/varve-db/varve/internal/column"
)

var templateManual = Topic{"Templates", "A template for times has PostgreSQL's fields: `YYYY YY IYYY Q MM Month Mon WW IW W DDD DD D ID Day Dy HH24 HH12 HH MI SS MS US FF1`–`FF6 SSSS AM " +
	"TZ TZH TZM OF J CC` and their variants, with `FM` before one, `TH` after one, and text in double quotes. One for numbers has `9 0 . , D G S MI PL SG PR FM`.", []Entry{
	{"to_char(time, template), to_char(interval, template)", "A time or an interval as text.", "to_char(timestamp '2026-03-01 15:04', 'Dy, FMDDth Mon YYYY HH12:MI am')", "Sun, 1st Mar 2026 03:04 pm"},
	{"to_char(number, template)", "A number as text.", "to_char(-1234.5, 'FM9,999,990.00')", "-1,234.50"},
	{"to_timestamp(text, template), to_date(text, template)", "Reads a time or a date. From a field, text that does not fit is NULL. Weeks, quarters and centuries cannot be read.",
		"to_timestamp('01/03/26 3:04 PM', 'DD/MM/YY HH:MI AM')", "2026-03-01 15:04:00+00"},
}}

func templates() []*Scalar {
	list := []*Scalar{parser("to_timestamp", instant, timeReader(instant)), parser("to_date", date, timeReader(date))}
	for _, t := range []column.Type{instant, local, interval} {
		list = append(list, zoned(prepared("to_char", text, []int{1}, timeWriter, t, text)))
	}
	return append(list, prepared("to_char", text, []int{1}, numberWriter, numeric, text), prepared("to_char", text, []int{1}, numberWriter, double, text))
}

// A piece of a template is a field, under its name in capitals, or else some text.
type piece struct {
	field, spelled string
	trimmed        bool   // by FM
	ordinal        string // TH or th
}

// fieldNames has each name before those that it starts with.
var fieldNames = strings.Fields(`A.D. A.M. B.C. P.M. AD AM BC PM CC DAY DDD DD DY D FF1 FF2 FF3 FF4 FF5 FF6 FX HH24 HH12 HH IDDD ID IW IYYY IYY IY I J
	MI MM MONTH MON MS OF Q RM SSSSS SSSS SS TZH TZM TZ US WW W Y,YYY YYYY YYY YY Y`)

func cutField(s string) (name string) {
	for _, name := range fieldNames {
		isWord := name == "DAY" || name == "DY" || strings.HasPrefix(name, "MON")
		if lower := strings.ToLower(name); strings.HasPrefix(s, name) || strings.HasPrefix(s, lower) || isWord && strings.HasPrefix(s, name[:1]+lower[1:]) {
			return name
		}
	}
	return ""
}

// maxTemplateSize bounds what is made of a template, which the query's account does not see.
const maxTemplateSize = 4 << 10

func checkTemplate(template []byte) error {
	if len(template) > maxTemplateSize {
		return badArgument("a template may have at most %d bytes", maxTemplateSize)
	}
	return nil
}

// cutText returns the character, or the text in double quotes, that a template starts with.
func cutText(s string) (literal, rest string) {
	if s[0] != '"' {
		if strings.HasPrefix(s, `\"`) {
			s = s[1:]
		}
		_, size := utf8.DecodeRuneInString(s)
		return s[:size], s[size:]
	}
	var b []byte
	for s = s[1:]; s != "" && s[0] != '"'; s = s[1:] {
		if s[0] == '\\' && len(s) > 1 {
			s = s[1:]
		}
		b = append(b, s[0])
	}
	return string(b), strings.TrimPrefix(s, `"`)
}

func piecesOf(template []byte) (pieces []piece, _ error) {
	if err := checkTemplate(template); err != nil {
		return nil, err
	}
	for s := string(template); s != ""; {
		var p piece
		if prefix := s[:min(len(s), 2)]; strings.Contains(" FM fm TM tm ", " "+prefix+" ") {
			if s, p.trimmed = s[2:], true; s == "" {
				break
			}
		}
		if p.field = cutField(s); p.field == "" {
			p.spelled, s = cutText(s)
		} else if p.spelled, s = s[:len(p.field)], s[len(p.field):]; strings.HasPrefix(s, "TH") || strings.HasPrefix(s, "th") {
			p.ordinal, s = s[:2], s[2:]
		}
		if p.field != "FX" {
			pieces = append(pieces, p)
		}
	}
	return pieces, nil
}
