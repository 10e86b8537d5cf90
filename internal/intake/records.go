package intake

import (
	"bytes"
	"io"

	"github.com/varve-db/varve/internal/intake/jsonevents"
)

// NoRecords is the option Records for JSON in which each object is an event.
const NoRecords = "none"

// recordsOf returns the name of the array that holds the events of a text with this start, or "".
func recordsOf(f *format, head []byte, options Options, isFile bool) string {
	switch {
	case f.name != "json" || options.Records == NoRecords:
		return ""
	case options.Records != "" || options.Format == "ndjson" || options.Format == "jsonl":
		return options.Records
	}
	return jsonevents.FindRecords(head, isFile)
}

// unwrapped returns a request's text without any wrapper around its events.
func unwrapped(f *format, text []byte, options Options) (events []byte, warnings []string, err error) {
	name := recordsOf(f, text, options, false)
	if name == "" {
		return text, nil, nil
	}
	unwrapper := jsonevents.Unwrap(bytes.NewReader(text), name, options.FirstLine)
	into := bytes.NewBuffer(make([]byte, 0, len(text)+bytes.MinRead))
	_, err = io.Copy(into, unwrapper)
	return into.Bytes(), unwrapper.Warnings(), err
}
