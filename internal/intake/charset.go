package intake

import (
	"bytes"
	"fmt"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"

	"github.com/varve-db/varve/internal/fault"
	"github.com/varve-db/varve/internal/intake/event"
)

// sniffSize is how much of the start of some data says what it is.
const sniffSize = 512

var utf8Mark = []byte("\xef\xbb\xbf")

// utf16Of returns the encoding of data that is UTF-16, or nil. Without
// a byte-order mark, that shows as a zero in every other byte.
func utf16Of(data []byte) encoding.Encoding {
	var zeros [2]int
	head := data[:min(len(data), sniffSize)]
	for i, c := range head {
		if c == 0 {
			zeros[i%2]++
		}
	}
	switch most := len(head) / 4; {
	case bytes.HasPrefix(data, []byte("\xff\xfe")), zeros[1] > most && zeros[0] <= most/8:
		return unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)
	case bytes.HasPrefix(data, []byte("\xfe\xff")), zeros[0] > most && zeros[1] <= most/8:
		return unicode.UTF16(unicode.BigEndian, unicode.UseBOM)
	}
	return nil
}

// binaryFiles are what people may take for a file of events, by how they start.
var binaryFiles = map[string]string{
	"PAR1\x15": "a Parquet file, which must be read whole", "PK\x03\x04": "a zip archive or a spreadsheet", "\xd0\xcf\x11\xe0": "a spreadsheet", "%PDF-": "a PDF",
	"\xfd7zXZ": "compressed with xz", "BZh91AY": "compressed with bzip2", "\x04\x22\x4d\x18": "compressed with LZ4",
	"SQLite format 3\x00": "a SQLite database", "\x7fELF": "a program", "\x89PNG": "an image",
	"\xff\xfe\x00\x00": "in UTF-32", "\x00\x00\xfe\xff": "in UTF-32",
}

func refuseBinary(data []byte) error {
	refuse := func(what string) error {
		return fault.Invalid.New("unsupported_format", "this is %s; send JSON, CSV, text or Parquet, as it is or compressed with gzip or zstd", what)
	}
	for start, what := range binaryFiles {
		if bytes.HasPrefix(data, []byte(start)) {
			return refuse(what)
		}
	}
	const tarMarkAt = 257 // after the name of the first file
	if len(data) > tarMarkAt && bytes.HasPrefix(data[tarMarkAt-1:], []byte("\x00ustar")) {
		return refuse("a tar archive")
	}
	return nil
}

// toUTF8 returns data as valid UTF-8 without a byte-order mark, and a warning if it had to guess.
func toUTF8(data []byte, firstLine int) (text []byte, warning string, err error) {
	if err := refuseBinary(data); err != nil {
		return nil, "", err
	}
	if wide := utf16Of(data); wide != nil {
		if data, err = wide.NewDecoder().Bytes(data); err != nil {
			return nil, "", fault.Invalid.New("malformed", "invalid UTF-16: %v", err)
		}
	}
	if data = bytes.TrimPrefix(data, utf8Mark); endsLinesWithCR(data) {
		data = bytes.ReplaceAll(data, []byte("\r"), []byte("\n"))
	}
	if utf8.Valid(data) {
		return data, "", nil
	}
	text = event.Text(data)
	at := 0
	for at < len(data) && data[at] == text[at] {
		at++
	}
	return text, fmt.Sprintf("line %d: bytes that are not UTF-8 were read as Windows-1252", lineOf(data, at, firstLine)), nil
}

// endsLinesWithCR recognises the files of old Macs, which some spreadsheets still write.
func endsLinesWithCR(text []byte) bool {
	return bytes.IndexByte(text, '\n') < 0 && bytes.IndexByte(text, '\r') >= 0
}
